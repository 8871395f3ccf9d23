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
	switch {
	case machine == nil && (deleted || node.CordonedByOther() || !isReady(object, offline)):
		return Closed
	case machine == nil:
		return Open
	case deleted || machine.DeletionTimestamp != nil || machine.Is(v1alpha1.ConditionInstanceGone):
		return Leaving
	case machine.Status.Disruption != nil:
		return Chosen
	case machine.LostStatus(), node.CordonedByOther():
		return Closed
	case !machine.Is(v1alpha1.ConditionInitialized):
		return phaseOfNew(node)
	case object == nil || !isReady(object, offline):
		return Closed
	case node.OnHold():
		return Held
	default:
		return Open
	}
}

func phaseOfNew(node *Node) Phase {
	machine := node.Machine
	refused := meta.IsStatusConditionFalse(machine.Status.Conditions, v1alpha1.ConditionLaunched)
	if refused || machine.Is(v1alpha1.ConditionOverdue) || (node.Object == nil && machine.Is(v1alpha1.ConditionRegistered)) {
		return Closed
	}
	return Booting
}

// CordonedByOther reports whether it has a cordon that is not ours to lift.
func (n *Node) CordonedByOther() bool {
	if n.Object == nil || !n.Object.Spec.Unschedulable {
		return false
	}
	return n.Machine == nil || n.Object.Annotations[v1alpha1.AnnotationHold] == ""
}

// OnHold reports whether it has the taint of a hold, or our cordon.
func (n *Node) OnHold() bool {
	if n.Object == nil || n.Machine == nil {
		return false
	}
	tainted := slices.ContainsFunc(n.Object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintHeld })
	return tainted || (n.Object.Spec.Unschedulable && !n.CordonedByOther())
}

// ignoresTaint reports whether a taint is a passing one of ours, which plans look past. Kubernetes mirrors a cordon in a
// taint, which outlasts it for a moment.
func (n *Node) ignoresTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case v1alpha1.TaintSteering:
		return true
	case v1alpha1.TaintHeld:
		return n.Machine != nil
	case corev1.TaintNodeUnschedulable:
		return !n.CordonedByOther()
	default:
		return false
	}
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
