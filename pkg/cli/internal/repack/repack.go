// Package repack plans a running cluster again from nothing, to show what it could cost.
package repack

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Cluster is a cluster whose nodes have been bought again, as far as they can be.
type Cluster struct {
	// Solution places the pods of the nodes that go, and the pending ones, as safely as they run now.
	*scheduling.Solution
	// Kept are the nodes that stay as they are, with their pods.
	Kept []*cluster.Node
	// Stranded has, for each replaceable node that is kept all the same, a pod that could run nowhere else.
	Stranded map[*cluster.Node]scheduling.Unschedulable
	// emptied is the snapshot without the nodes that go.
	emptied *cluster.Snapshot
}

// FurtherSaving is how much less an hour it would cost with only what the Provisioners' placements keep.
func (c *Cluster) FurtherSaving() float64 {
	if !c.KeepsMore {
		return 0
	}
	return max(c.Price-scheduling.Plan(c.emptied).Price, 0)
}

// Plan replaces the nodes that are replaceable. Budgets and annotations are set aside: they decide when a
// node goes, and this is about where the cluster could end up.
func Plan(snapshot *cluster.Snapshot, replaceable func(*cluster.Node) bool) *Cluster {
	stranded := map[*cluster.Node]scheduling.Unschedulable{}
	for {
		gone, kept := lo.FilterReject(snapshot.Nodes, func(node *cluster.Node, _ int) bool {
			return replaceable(node) && !InFixedPool(snapshot, node) && !lo.HasKey(stranded, node)
		})
		emptied, homes := without(snapshot, gone, kept)
		result, before := scheduling.SolveKeepingSpread(emptied, snapshot), len(stranded)
		for _, refused := range result.Unschedulable {
			if home := homes[refused.Pod]; home != nil && !lo.HasKey(stranded, home) {
				stranded[home] = refused
			}
		}
		if len(stranded) == before {
			return &Cluster{Solution: result, Kept: kept, Stranded: stranded, emptied: emptied}
		}
	}
}

// InFixedPool reports whether a node is in a pool whose size does not follow demand, and so stays however idle.
func InFixedPool(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	supplier := snapshot.NodeSource(node.Source)
	return supplier != nil && supplier.Pool != nil && !v1alpha1.Autoscales(supplier.Pool)
}

// without returns a snapshot in which some nodes were never bought, and says where their pods were.
func without(snapshot *cluster.Snapshot, gone, kept []*cluster.Node) (*cluster.Snapshot, map[*cluster.Pod]*cluster.Node) {
	emptied := *snapshot
	emptied.Nodes, emptied.Used, emptied.ReservationSlots = kept, usage(kept, ""), lo.Assign(snapshot.ReservationSlots)
	// A pod that runs already needs a place whatever its priority.
	emptied.Policy.PriorityCutoff = math.MinInt32
	emptied.Pending = slices.DeleteFunc(slices.Clone(snapshot.Pending), func(pod *cluster.Pod) bool { return pod.Shape.Priority < snapshot.Policy.PriorityCutoff })
	emptied.NodeSources = lo.Map(snapshot.NodeSources, func(supplier *cluster.NodeSource, _ int) *cluster.NodeSource {
		refunded := *supplier
		refunded.Used = usage(kept, supplier.Name)
		return &refunded
	})
	homes := map[*cluster.Pod]*cluster.Node{}
	for _, node := range gone {
		if node.Machine != nil && node.Machine.Spec.CapacityReservation != "" {
			emptied.ReservationSlots[node.Machine.Spec.CapacityReservation]++
		}
		for _, pod := range node.Pods {
			if pod.Moves() {
				// It keeps its NodeName, so it is spread like a pod that we move, and not left to kube-scheduler.
				moved := *pod.AsSuccessor()
				moved.Assumed, moved.Unschedulable = false, true
				emptied.Pending, homes[&moved] = append(emptied.Pending, &moved), node
			}
		}
	}
	return &emptied, homes
}

// usage sums our nodes: those of one Supplier, or else all.
func usage(nodes []*cluster.Node, supplier string) (used cluster.Usage) {
	for _, node := range nodes {
		if node.Source == "" || supplier != "" && node.Source != supplier {
			continue
		}
		capacity := node.Allocatable
		if node.Type != nil {
			capacity = capacity.Max(catalog.Resources{MilliCPU: int64(node.Type.VCPU) * 1000, Memory: node.Type.MemoryMiB << 20})
		}
		used.Nodes, used.Capacity = used.Nodes+1, used.Capacity.Add(capacity)
	}
	return used
}
