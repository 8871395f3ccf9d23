package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// PastPods says what became of the pods that have left a node while the State followed it. Daemons do not count.
type PastPods struct {
	// Ran is true once one has left that had started.
	Ran bool
	// Completed is true once one has ended by itself, whatever its exit code.
	Completed bool
	// Evicted is true once the kubelet has rejected one, or one has been evicted. Preemption does not count.
	Evicted bool
}

// recordPodEnd records how a pod that is about to be removed has ended. The object is its last state.
func (s *State) recordPodEnd(pod *Pod, object *corev1.Pod) {
	if pod.NodeName == "" || pod.Assumed || pod.BelongsToNode() {
		return
	}
	phase, disruption := object.Status.Phase, podCondition(object, corev1.DisruptionTarget)
	disrupted := disruption.Status == corev1.ConditionTrue
	// A pod whose containers merely failed has no reason.
	failedByKubelet := phase == corev1.PodFailed && object.Status.Reason != "" && object.Status.Reason != "DeadlineExceeded"
	ended := phase == corev1.PodSucceeded || phase == corev1.PodFailed
	completed := ended && !failedByKubelet && !disrupted && object.DeletionTimestamp == nil
	s.nodes.edit(pod.NodeName, func(entry *nodeEntry) {
		entry.past.Ran = entry.past.Ran || !pod.Starting || completed
		entry.past.Completed = entry.past.Completed || completed
		entry.past.Evicted = entry.past.Evicted || failedByKubelet || (disrupted && disruption.Reason != corev1.PodReasonPreemptionByScheduler)
	})
}

// EndsNormally reports whether a pod has run on the node and is stopping through no fault of the node's, as in a
// rollout: nothing has evicted it, and no cordon or taint would keep it from coming back.
func (n *Node) EndsNormally(pod *Pod) bool {
	repels := func(taint corev1.Taint) bool { return isHard(taint) && !pod.Shape.tolerates(taint) }
	return pod.Terminating() && !pod.Starting && !pod.Disrupted &&
		n.Phase == Open && !n.Object.Spec.Unschedulable && !slices.ContainsFunc(n.Taints, repels)
}

// Fruitless returns the records of its launches and actions that did not achieve what they were for.
func (s *NodeSource) Fruitless() []v1alpha1.Fruitless {
	if s.Pool != nil {
		return s.Pool.PoolStatus().Fruitless
	}
	return s.Provisioner.Status.Fruitless
}
