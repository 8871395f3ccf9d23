package scheduling

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// stalledAfter is far longer than a successor waits for the room that an action has found for it.
const stalledAfter = time.Minute

// stalls finds the drains that zone rules have locked. It works when first asked, as most plans meet no drain.
type stalls struct {
	// refused are the shapes with zone rules that have long had no node, by namespace.
	refused map[string][]*cluster.Shape
	fellows map[*cluster.Shape]bool
}

// locksDrain reports whether a draining pod counts against one that has long been refused. kube-scheduler still counts it,
// and its PodDisruptionBudget may keep it there until the other runs. Planning them together makes room in a zone that
// the other can go to now.
func (j *job) locksDrain(pod *cluster.Pod) bool {
	if j.stalls.fellows == nil {
		j.stalls = stalls{longRefused(j.snapshot), map[*cluster.Shape]bool{}}
	}
	fellow, known := j.stalls.fellows[pod.Shape]
	if !known {
		fellow = slices.ContainsFunc(j.stalls.refused[pod.Namespace], func(refused *cluster.Shape) bool {
			return refused.ID == pod.Shape.ID || spreadCounts(refused, pod.Shape)
		})
		j.stalls.fellows[pod.Shape] = fellow
	}
	return fellow
}

func longRefused(snapshot *cluster.Snapshot) map[string][]*cluster.Shape {
	refused, seen := map[string][]*cluster.Shape{}, map[*cluster.Shape]bool{}
	for _, pod := range snapshot.Pending {
		if pod.Unschedulable && !seen[pod.Shape] && snapshot.Now.Sub(pod.Created) >= stalledAfter && pod.Shape.Unsupported == "" && SpansNodes(pod.Shape) {
			refused[pod.Namespace], seen[pod.Shape] = append(refused[pod.Namespace], pod.Shape), true
		}
	}
	return refused
}

func spreadCounts(shape, other *cluster.Shape) bool {
	return slices.ContainsFunc(shape.Spread, func(spread corev1.TopologySpreadConstraint) bool {
		selector, err := metav1.LabelSelectorAsSelector(spread.LabelSelector)
		return err == nil && spread.WhenUnsatisfiable == corev1.DoNotSchedule && selector.Matches(other.Labels)
	})
}
