// Package repack plans a running cluster again from nothing, to show what it could cost. Start at NewEstimate.
package repack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Cluster is the result of planning a cluster again, with as many of its nodes replaced as possible.
type Cluster struct {
	// Solution places the pending pods and those of the replaced nodes, at least as spread as they are now.
	*scheduling.Solution
	// Kept are the nodes that stay as they are, with their pods.
	Kept []*cluster.Node
	// Stranded holds the replaceable nodes that must stay, each with a pod of it that could run nowhere else.
	Stranded map[*cluster.Node]scheduling.Unschedulable
	// SpareBefore says where spare room is before any node is replaced.
	SpareBefore scheduling.SpareResult
	// emptied is the snapshot without the nodes that go.
	emptied *cluster.Snapshot
}

// FurtherSaving returns the extra saving per hour if pods were only as spread as their Provisioners' placement requires.
func (c *Cluster) FurtherSaving() float64 {
	if !c.KeepsMore {
		return 0
	}
	return max(c.Price-scheduling.Plan(c.emptied).Price, 0)
}

// Plan plans the pods of all replaceable nodes again. It ignores budgets and annotations: those decide when a node is removed,
// and this shows where the cluster could end up. If a pod finds no place, its node is kept and the plan is repeated.
func Plan(snapshot *cluster.Snapshot, replaceable func(*cluster.Node) bool) *Cluster {
	stranded := map[*cluster.Node]scheduling.Unschedulable{}
	spareBefore := scheduling.FitSpare(snapshot)
	spareNodes := spareBefore.Nodes()
	for {
		gone, kept := lo.FilterReject(snapshot.Nodes, func(node *cluster.Node, _ int) bool {
			return replaceable(node) && len(node.Booked) == 0 && !inFixedPool(snapshot, node) && !lo.HasKey(stranded, node)
		})
		emptied, oldNodes := without(snapshot, gone, kept)
		result := scheduling.SolveKeepingSpread(emptied, snapshot)
		before := len(stranded)
		for _, refused := range slices.Concat(result.Unschedulable, result.Spare.Unplaced) {
			node := cmp.Or(oldNodes[refused.Pod], spareNodes[refused.Pod])
			if node != nil && !lo.HasKey(stranded, node) && slices.Contains(gone, node) {
				stranded[node] = refused
			}
		}
		if len(stranded) == before {
			return &Cluster{Solution: result, Kept: kept, Stranded: stranded, SpareBefore: spareBefore, emptied: emptied}
		}
	}
}

// inFixedPool reports whether a node is of a pool or Provisioner whose size does not follow demand, and so stays however idle.
func inFixedPool(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	source := snapshot.NodeSource(node.Source)
	return source != nil && (!source.Autoscales || source.IsFixed())
}

// without returns a snapshot in which the pods of the gone nodes are pending, and the node that each of them was on.
func without(snapshot *cluster.Snapshot, gone, kept []*cluster.Node) (*cluster.Snapshot, map[*cluster.Pod]*cluster.Node) {
	emptied := *snapshot
	emptied.Nodes, emptied.Used = kept, usage(kept, "")
	emptied.ReservationSlots = lo.Assign(snapshot.ReservationSlots)
	// A pod that runs already needs a place whatever its priority.
	emptied.Policy.PriorityCutoff = math.MinInt32
	emptied.Pending = slices.DeleteFunc(slices.Clone(snapshot.Pending), func(pod *cluster.Pod) bool {
		return pod.Shape.Priority < snapshot.Policy.PriorityCutoff
	})
	emptied.NodeSources = lo.Map(snapshot.NodeSources, func(source *cluster.NodeSource, _ int) *cluster.NodeSource {
		remaining := *source
		remaining.Used = usage(kept, source.Name)
		return &remaining
	})
	emptied.DeductCovered(cluster.CoveredBySource)
	oldNodes := map[*cluster.Pod]*cluster.Node{}
	for _, node := range gone {
		if node.Machine != nil && node.Machine.Spec.CapacityReservation != "" {
			emptied.ReservationSlots[node.Machine.Spec.CapacityReservation]++
		}
		for _, pod := range node.Pods {
			if pod.Moves() {
				// It keeps its NodeName, so it is spread like a pod that we move, and not left to kube-scheduler.
				moved := *pod.AsSuccessor()
				moved.Assumed, moved.Unschedulable = false, true
				emptied.Pending = append(emptied.Pending, &moved)
				oldNodes[&moved] = node
			}
		}
	}
	return &emptied, oldNodes
}

// usage sums our nodes: those of one NodeSource, or else all.
func usage(nodes []*cluster.Node, source string) (used cluster.Usage) {
	for _, node := range nodes {
		if node.Source == "" || source != "" && node.Source != source {
			continue
		}
		capacity := node.Allocatable
		if node.Type != nil {
			capacity = capacity.Max(catalog.Resources{MilliCPU: int64(node.Type.VCPU) * 1000, Memory: node.Type.MemoryMiB << 20})
		}
		used = used.Add(cluster.NodeUsage(capacity, node.Price))
	}
	return used
}
