package cluster

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func phaseOf(node *Node, offline bool) Phase {
	object, machine := node.Object, node.Machine
	deleted := object != nil && object.DeletionTimestamp != nil
	if machine == nil {
		return lo.Ternary(deleted || cordonedByOther(node) || !isReady(object, offline), Closed, Open)
	}
	switch {
	case deleted || machine.DeletionTimestamp != nil || machine.Is(v1alpha1.ConditionInstanceGone):
		return Leaving
	case machine.Status.Disruption != nil:
		return Chosen
	case object == nil && (machine.Is(v1alpha1.ConditionRegistered) || machine.Is(v1alpha1.ConditionInitialized)):
		return Closed
	case cordonedByOther(node) || meta.IsStatusConditionFalse(machine.Status.Conditions, v1alpha1.ConditionLaunched):
		return Closed
	case !machine.Is(v1alpha1.ConditionInitialized):
		return lo.Ternary(machine.Is(v1alpha1.ConditionOverdue), Closed, Booting)
	case !isReady(object, offline):
		return Closed
	default:
		return lo.Ternary(object.Spec.Unschedulable, Held, Open)
	}
}

func cordonedByOther(node *Node) bool {
	if node.Object == nil || !node.Object.Spec.Unschedulable {
		return false
	}
	return node.Machine == nil || node.Object.Annotations[v1alpha1.AnnotationHold] != node.Machine.Name
}

// isReady takes a Node in a file to be ready unless it says otherwise.
func isReady(node *corev1.Node, offline bool) bool {
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }) {
		return false
	}
	status := readiness(node)
	return status == corev1.ConditionTrue || status == "" && offline
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	ready, _ := lo.Find(node.Status.Conditions, func(condition corev1.NodeCondition) bool { return condition.Type == corev1.NodeReady })
	return ready.Status
}
