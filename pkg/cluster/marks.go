package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Our marks on a node follow from our decisions. If they changed which DaemonSets belong on it, or whether it meets
// its requirements, an action would undo its own reason.

// ExcludeBalancersValue is the value that tells our load balancer label from someone else's.
const ExcludeBalancersValue = "fleetwright"

func isOurTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case v1alpha1.TaintUnregistered, v1alpha1.TaintHeld, v1alpha1.TaintDisrupted, v1alpha1.TaintSteering:
		return true
	default:
		return false
	}
}

func isHard(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

func withoutOurExclusion(set labels.Set) labels.Set {
	if set[corev1.LabelNodeExcludeBalancers] != ExcludeBalancersValue {
		return set
	}
	set = maps.Clone(set)
	delete(set, corev1.LabelNodeExcludeBalancers)
	return set
}
