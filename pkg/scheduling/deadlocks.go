package scheduling

import (
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A drain can deadlock: maxSkew blocks an evicted pod's successor, because kube-scheduler still counts the pods on the draining
// node, while their PodDisruptionBudget blocks the next eviction until that successor runs. The way out is a node in a zone
// that the successor can go to now.

// blockedAfter is far longer than a successor waits for the room that an action has found for it.
const blockedAfter = time.Minute

// isBlocked reports whether a pod with zone rules has long had no node.
func isBlocked(pod *cluster.Pod, now time.Time) bool {
	return pod.Unschedulable && now.Sub(pod.Created) >= blockedAfter && pod.Shape.Unsupported == "" && SpansNodes(pod.Shape)
}

// blocksOthers returns a test of whether a draining pod counts against a blocked one, so that the two must be planned together.
// It does its work when first asked, as most plans meet no drain.
func blocksOthers(snapshot *cluster.Snapshot) func(*cluster.Pod) bool {
	blockedIn := sync.OnceValue(func() map[string][]*cluster.Shape { return blockedShapes(snapshot) })
	blocks := map[*cluster.Shape]bool{}
	return func(pod *cluster.Pod) bool {
		if _, known := blocks[pod.Shape]; !known {
			blocks[pod.Shape] = slices.ContainsFunc(blockedIn()[pod.Namespace], func(blocked *cluster.Shape) bool {
				return blocked.ID == pod.NextShape().ID || spreadCounts(blocked, pod.Shape)
			})
		}
		return blocks[pod.Shape]
	}
}

// blockedShapes returns the shapes of the blocked pods, by namespace.
func blockedShapes(snapshot *cluster.Snapshot) map[string][]*cluster.Shape {
	blocked := map[string][]*cluster.Shape{}
	seen := map[*cluster.Shape]bool{}
	for _, pod := range snapshot.Pending {
		if !seen[pod.Shape] && isBlocked(pod, snapshot.Now) {
			seen[pod.Shape] = true
			blocked[pod.Namespace] = append(blocked[pod.Namespace], pod.Shape)
		}
	}
	return blocked
}

// machinesForDeadlocks returns the machines that let blocked pods run while the draining pods that their rules count stay where
// they are. A plan for the time after the drains may have no room in the only zone that is open to them now.
func machinesForDeadlocks(snapshot *cluster.Snapshot, backoffs *backoff.Launches) []*Machine {
	pods := deadlockedPods(snapshot)
	if len(pods) == 0 {
		return nil
	}
	p := newPlanner(snapshot, backoffs).withLeavingNodes().emptyProblem()
	p.setPods(requestsFor(pods))
	return searchPreferences(p).best.machines
}

func deadlockedPods(snapshot *cluster.Snapshot) []*cluster.Pod {
	var draining []*cluster.Pod
	for _, node := range snapshot.Nodes {
		if isLeaving(node) {
			draining = append(draining, node.Pods...) // Released pods count too.
		}
	}
	if len(draining) == 0 {
		return nil
	}
	deadlocked := map[*cluster.Shape]bool{}
	return lo.Filter(snapshot.Pending, func(pod *cluster.Pod, _ int) bool {
		if pod.Terminating() || pod.Shape.Priority < snapshot.Policy.PriorityCutoff || !isBlocked(pod, snapshot.Now) {
			return false
		}
		if snapshot.PodGroupOf(pod.Shape).IsGang() {
			return false // These machines are planned with no regard to minCount.
		}
		if _, known := deadlocked[pod.Shape]; !known {
			deadlocked[pod.Shape] = slices.ContainsFunc(draining, func(other *cluster.Pod) bool {
				return other.Namespace == pod.Namespace && (other.Workload() == pod.Workload() || spreadCounts(pod.Shape, other.Shape))
			})
		}
		return deadlocked[pod.Shape]
	})
}

// spreadCounts reports whether one of a shape's required spreads counts the pods of another shape.
func spreadCounts(shape, other *cluster.Shape) bool {
	return slices.ContainsFunc(shape.Spread, func(spread corev1.TopologySpreadConstraint) bool {
		selector, err := metav1.LabelSelectorAsSelector(spread.LabelSelector)
		return err == nil && spread.WhenUnsatisfiable == corev1.DoNotSchedule && selector.Matches(other.Labels)
	})
}
