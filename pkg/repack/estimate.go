package repack

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/spend"
)

// Estimate is what a cluster pays, and what it would pay under a fresh plan of equal safety.
type Estimate struct {
	*Cluster
	Now, After spend.Bill
	// Unchanged says why each of the Kept nodes stays.
	Unchanged map[*cluster.Node]Why
	// priced is the snapshot before any pod was kept off spot.
	priced  *cluster.Snapshot
	hasSpot bool
}

// NewEstimate plans a cluster afresh. It claims no saving from moving a pod to spot, from spreading replicas less, or from a node that
// would have to stay. Unconverted holds the names of the nodes whose NodePool has no Provisioner. It returns nil if no node has a price.
func NewEstimate(snapshot *cluster.Snapshot, unconverted map[string]bool) *Estimate {
	e := &Estimate{priced: withComparablePrices(snapshot), Unchanged: map[*cluster.Node]Why{}, hasSpot: HasSpot(snapshot)}
	if !lo.SomeBy(e.priced.Nodes, func(node *cluster.Node) bool { return node.Price > 0 }) {
		return nil
	}
	running := e.priced
	if e.hasSpot {
		running = keptOffSpot(running)
	}
	for _, node := range running.Nodes {
		if why := whyUnchanged(running, node, unconverted); why.Reason != "" {
			e.Unchanged[node] = why
		}
	}
	var after []*cluster.Node
	for {
		e.Cluster = Plan(running, func(node *cluster.Node) bool { return !lo.HasKey(e.Unchanged, node) })
		for node, refused := range e.Stranded {
			e.Unchanged[node] = Why{NoPlace, whose(refused.Pod) + " could run on no new node: " + refused.Reason}
		}
		after = spend.NodesAfter(e.Result, e.Kept)
		if !e.keepLessSpread(running.Nodes, after) {
			break
		}
	}
	e.Now, e.After = spend.BillOf(running, spend.WithSpare(running.Nodes, e.SpareBefore)), spend.BillOf(running, after)
	return e
}

func whose(pod *cluster.Pod) string {
	if pod.Spare != nil {
		return "the pods that " + pod.Spare.Owner.String() + " keeps room for"
	}
	return pod.Key()
}

// SpotSaving returns the extra saving per hour if every pod could move to spot where its Provisioner allows that.
func (e *Estimate) SpotSaving() float64 {
	if !e.hasSpot {
		return 0
	}
	stays := map[string]bool{}
	for node, why := range e.Unchanged {
		stays[node.Name] = why.Reason != NoPlace
	}
	free := Plan(e.priced, func(node *cluster.Node) bool { return !stays[node.Name] })
	return max(e.After.Total()-spend.BillOf(e.priced, spend.NodesAfter(free.Result, free.Kept)).Total(), 0)
}

// withComparablePrices prices each node as recorded at its launch. A node that is not ours gets the best discount that a Provisioner
// states for its like, since a discount on new nodes alone would look like a saving.
func withComparablePrices(snapshot *cluster.Snapshot) *cluster.Snapshot {
	return withNodes(snapshot, func(node *cluster.Node) {
		node.Price = node.RecordedPrice()
		if node.Machine != nil || node.Type == nil {
			return
		}
		list, set := node.Price, lo.Assign(node.Type.Labels(), node.Labels)
		set[v1alpha1.LabelCapacityType] = string(node.CapacityType)
		for _, source := range snapshot.NodeSources {
			node.Price = min(node.Price, source.Costs.Adjust(list, set))
		}
	})
}

// withNodes returns a snapshot with changed copies of the nodes.
func withNodes(snapshot *cluster.Snapshot, change func(*cluster.Node)) *cluster.Snapshot {
	changed := *snapshot
	changed.Nodes = lo.Map(snapshot.Nodes, func(node *cluster.Node, _ int) *cluster.Node {
		node = new(*node)
		change(node)
		return node
	})
	return &changed
}
