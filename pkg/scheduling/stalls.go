package scheduling

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/backoff"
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
func (j *problem) locksDrain(pod *cluster.Pod) bool {
	if j.stalls.fellows == nil {
		j.stalls = stalls{longRefused(j.snapshot), map[*cluster.Shape]bool{}}
	}
	fellow, known := j.stalls.fellows[pod.Shape]
	if !known {
		fellow = slices.ContainsFunc(j.stalls.refused[pod.Namespace], func(refused *cluster.Shape) bool {
			return refused.ID == pod.NextShape().ID || spreadCounts(refused, pod.Shape)
		})
		j.stalls.fellows[pod.Shape] = fellow
	}
	return fellow
}

func longRefused(snapshot *cluster.Snapshot) map[string][]*cluster.Shape {
	refused, seen := map[string][]*cluster.Shape{}, map[*cluster.Shape]bool{}
	for _, pod := range snapshot.Pending {
		if !seen[pod.Shape] && isLongRefused(pod, snapshot.Now) {
			refused[pod.Namespace], seen[pod.Shape] = append(refused[pod.Namespace], pod.Shape), true
		}
	}
	return refused
}

func isLongRefused(pod *cluster.Pod, now time.Time) bool {
	return pod.Unschedulable && now.Sub(pod.Created) >= stalledAfter && pod.Shape.Unsupported == "" && SpansNodes(pod.Shape)
}

// unlockingMachines returns the machines that let long refused pods run while the draining pods that their rules count
// stay where they are. A plan for the time after the drains may have no room in the only zone that is open to them now.
func unlockingMachines(gate *backoff.Launches, snapshot *cluster.Snapshot) []*Machine {
	var draining []*cluster.Pod
	for _, node := range snapshot.Nodes {
		if isLeaving(node) {
			draining = append(draining, node.Pods...) // Released pods count too.
		}
	}
	var applicants []podRequest
	locked := map[*cluster.Shape]bool{}
	for _, pod := range snapshot.Pending {
		if len(draining) == 0 || pod.Terminating() || pod.Shape.Priority < snapshot.Policy.PriorityCutoff || !isLongRefused(pod, snapshot.Now) {
			continue
		}
		if _, known := locked[pod.Shape]; !known {
			locked[pod.Shape] = slices.ContainsFunc(draining, func(other *cluster.Pod) bool {
				return other.Namespace == pod.Namespace && (other.Workload() == pod.Workload() || spreadCounts(pod.Shape, other.Shape))
			})
		}
		if locked[pod.Shape] {
			applicants = append(applicants, podRequest{pod, mayLaunch})
		}
	}
	if len(applicants) == 0 {
		return nil
	}
	p := newPlannerOfAllNodes(snapshot)
	p.gate = gate
	j := &problem{Planner: p, nodesIn: maps.Clone(p.zoneCounts)}
	j.admit(applicants)
	return j.result(j.solve().best).Machines
}

func spreadCounts(shape, other *cluster.Shape) bool {
	return slices.ContainsFunc(shape.Spread, func(spread corev1.TopologySpreadConstraint) bool {
		selector, err := metav1.LabelSelectorAsSelector(spread.LabelSelector)
		return err == nil && spread.WhenUnsatisfiable == corev1.DoNotSchedule && selector.Matches(other.Labels)
	})
}
