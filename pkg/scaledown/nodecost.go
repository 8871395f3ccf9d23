package scaledown

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A ReplicaSet deletes the pods of lowest cost first, and a pod without the annotation costs 0. All of our costs are below that.
// Each follows from the pod's node alone, so it seldom has to be written again.
const (
	// stepCost is added for each step of the fill order, so that pods leave the nodes first that get new ones last.
	stepCost = -500_000_000
	// Surplus nodes are told apart by their rank, in levels of rankPerLevel.
	rankPerLevel = 0.1
	rankLevels   = 25
	levelCost    = stepCost / rankLevels
	// ageStep is the difference in nodes' ages that lowers the cost by one.
	ageStep = time.Second
)

// costEpoch is when a node's pods would cost -1. Later nodes' cost less, as far as stepCost after 15 years.
var costEpoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// nodeCosts returns what the pods on each node should cost. Where a NodeSource has a third step, its earlier steps get no cost:
// a scale-in seldom reaches them, and their pods would be written to each time that they changed places.
func nodeCosts(
	removable sets.Set[*cluster.Node], ranked [][]nodeLoad, orders map[*cluster.Node]cluster.FillOrder,
) map[*cluster.Node]int32 {
	costs := make(map[*cluster.Node]int32, len(removable))
	for node := range removable {
		costs[node] = stepCost*int32(orders[node]) + ageCost(node)
	}
	for _, loads := range ranked {
		hasThird := slices.ContainsFunc(loads, func(load nodeLoad) bool { return orders[load.Node] == cluster.FillThird })
		for _, load := range loads {
			switch order := orders[load.Node]; {
			case order == cluster.Surplus:
				level := int32(lo.Clamp(load.rank/rankPerLevel, 0, rankLevels))
				costs[load.Node] = stepCost*int32(order) + levelCost*(rankLevels-level) + ageCost(load.Node)/rankLevels
			case order < cluster.FillThird && hasThird:
				delete(costs, load.Node)
			}
		}
	}
	return costs
}

// ageCost puts the newest node first. It was launched for the replicas that came last, so a scale-in that undoes a scale-out
// leaves it empty.
func ageCost(node *cluster.Node) int32 {
	return -1 - int32(lo.Clamp(node.Machine.CreationTimestamp.Sub(costEpoch)/ageStep, 0, -stepCost-1))
}
