package scaledown

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// minNodesToOrder gives each step at least two nodes. With fewer, a deploy would often put every replica on one.
const minNodesToOrder = 6

// fillOrders returns each node's step, and the loads of each NodeSource's nodes. Left to itself, kube-scheduler chooses the emptiest
// node, which leaves a small gap on every node and no room for a large pod on any.
//
// Each NodeSource is taken by itself, since pods seldom may move between them. Nodes with accelerators are left out: their free CPU
// says nothing of their room, and must not draw other pods to them.
func fillOrders(
	snapshot *cluster.Snapshot, workloads cluster.Workloads, scaling sets.Set[*cluster.Workload], removable sets.Set[*cluster.Node],
) (orders map[*cluster.Node]cluster.FillOrder, ranked [][]nodeLoad) {
	bySource := map[string][]*cluster.Node{}
	for node := range snapshot.Machines() {
		if node.Phase == cluster.Open && (node.Type == nil || len(node.Type.Accelerators().Extended) == 0) {
			bySource[node.Source] = append(bySource[node.Source], node)
		}
	}
	ledger := snapshot.Ledger(snapshot.Nodes)
	spare := map[*cluster.Node]catalog.Resources{}
	for pod, node := range scheduling.FitSpare(snapshot).Nodes() {
		spare[node] = spare[node].Add(pod.Shape.Requests)
	}
	immovable := func(pod *cluster.Pod) bool { return eviction.Immovable(pod, workloads.Of(pod), snapshot.Now) }
	preferred := preferredNodes(snapshot)
	mayTaint := func(node *cluster.Node) bool { return removable.Has(node) && !preferred.Has(node) }
	// A node with an immovable pod stays anyway, so its room is better filled than another's.
	mayEmpty := func(node *cluster.Node) bool { return mayTaint(node) && !slices.ContainsFunc(node.Pods, immovable) }

	orders = map[*cluster.Node]cluster.FillOrder{}
	for _, nodes := range bySource {
		loads := rankedLoads(nodes, ledger, spare, func(pod *cluster.Pod) bool { return scaling.Has(workloads.Of(pod)) })
		ranked = append(ranked, loads)
		services := servicesOn(loads, workloads)
		surplus, rest := splitSurplus(loads, nodesToKeep(services), mayEmpty)
		for _, load := range surplus {
			orders[load.Node] = cluster.Surplus
		}
		if len(rest) < minNodesToOrder {
			continue
		}
		for i, load := range rest {
			switch {
			case !mayTaint(load.Node):
			case load.Missing != nil: // Its free room may be meant for pods that cannot start yet.
				orders[load.Node] = cluster.FillThird
			default:
				orders[load.Node] = cluster.FillOrder((len(rest) - 1 - i) * int(cluster.Surplus) / len(rest))
			}
		}
		avoidStacking(orders, rest, services, mayTaint)
	}
	return orders, ranked
}
