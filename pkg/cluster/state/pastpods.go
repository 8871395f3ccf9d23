package state

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// recordPodEnd records how a pod that is about to be removed has ended. The object is its last state.
func (s *Cache) recordPodEnd(pod *cluster.Pod, object *corev1.Pod) {
	if pod.NodeName == "" || pod.Assumed || pod.BelongsToNode() {
		return
	}
	phase := object.Status.Phase
	disruption := podCondition(object, corev1.DisruptionTarget)
	disrupted := disruption.Status == corev1.ConditionTrue
	// A pod whose containers merely failed has no reason.
	failedByKubelet := phase == corev1.PodFailed && object.Status.Reason != "" && object.Status.Reason != "DeadlineExceeded"
	ended := phase == corev1.PodSucceeded || phase == corev1.PodFailed
	completed := ended && !failedByKubelet && !disrupted && object.DeletionTimestamp == nil
	evicted := disrupted && disruption.Reason != corev1.PodReasonPreemptionByScheduler
	s.nodes.edit(pod.NodeName, func(entry *nodeEntry) {
		entry.past.Ran = entry.past.Ran || !pod.Starting || completed
		entry.past.Completed = entry.past.Completed || completed
		entry.past.Evicted = entry.past.Evicted || failedByKubelet || evicted
	})
}
