package state

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Our marks on a node follow from our decisions. If they changed which DaemonSets belong on it, or whether it meets
// its requirements, an action would undo its own reason.

func isOurTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case v1alpha1.TaintUnregistered, v1alpha1.TaintHeld, v1alpha1.TaintDisrupted, v1alpha1.TaintSteering:
		return true
	default:
		return false
	}
}

func withoutOurExclusion(set labels.Set) labels.Set {
	if set[corev1.LabelNodeExcludeBalancers] != cluster.ExcludeBalancersValue {
		return set
	}
	set = maps.Clone(set)
	delete(set, corev1.LabelNodeExcludeBalancers)
	return set
}
