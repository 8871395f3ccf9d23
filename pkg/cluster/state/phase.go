package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func (s *Cache) phaseOf(node *cluster.Node) cluster.Phase {
	object, machine := node.Object, node.Machine
	deleted := object != nil && object.DeletionTimestamp != nil
	switch {
	case machine == nil && !deleted && node.DrainRequested():
		return cluster.Leaving
	case machine == nil && (deleted || node.CordonedByOther() || !s.isReady(object)):
		return cluster.Closed
	case machine == nil:
		return cluster.Open
	case deleted || machine.DeletionTimestamp != nil || machine.Is(v1alpha1.ConditionInstanceGone):
		return cluster.Leaving
	case machine.Status.Disruption != nil:
		return cluster.Chosen
	case machine.LostStatus(), machine.IsTrial(), node.CordonedByOther():
		return cluster.Closed
	case !machine.Is(v1alpha1.ConditionInitialized):
		return phaseOfNew(node)
	case object == nil || !s.isReady(object):
		return cluster.Closed
	case node.OnHold():
		return cluster.Held
	default:
		return cluster.Open
	}
}

func phaseOfNew(node *cluster.Node) cluster.Phase {
	machine := node.Machine
	refused := meta.IsStatusConditionFalse(machine.Status.Conditions, v1alpha1.ConditionLaunched)
	if refused || machine.Is(v1alpha1.ConditionOverdue) || (node.Object == nil && machine.Is(v1alpha1.ConditionRegistered)) {
		return cluster.Closed
	}
	return cluster.Booting
}

// ignoresTaint reports whether a taint is one of ours that plans ignore. That includes the taint with
// which Kubernetes mirrors our cordon, and which briefly outlasts it.
func ignoresTaint(n *cluster.Node, taint corev1.Taint) bool {
	switch taint.Key {
	case v1alpha1.TaintHeld:
		return n.Machine != nil
	case corev1.TaintNodeUnschedulable:
		return !n.CordonedByOther()
	default:
		return slices.Contains(unplannedTaints, taint.Key)
	}
}

// isReady reports whether a Node is ready and reachable.
func (s *Cache) isReady(node *corev1.Node) bool {
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }) {
		return false
	}
	status := cluster.ReadyCondition(node).Status
	return status == corev1.ConditionTrue || status == "" && s.options.Offline
}
