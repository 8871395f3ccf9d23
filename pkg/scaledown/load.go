package scaledown

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// These keep the taints from coming and going with every pod. Each is a share of a node's size.
const (
	// surplusMargin is how much emptier another node must be to take a surplus node's place.
	surplusMargin = 0.15
	// stepMargin is the same for each earlier step of the fill order.
	stepMargin = 0.1
)

// A node empties only with its last pod, so its rank counts more than its requests.
const (
	// jobWeight is what a Job counts for, beside a pod that would have to be evicted. It ends by itself, but cannot be hurried.
	jobWeight = 0.4
	// perDoubling is added for each doubling of the number of its pods.
	perDoubling = 0.15
)

// nodeLoad measures a node in average pods.
type nodeLoad struct {
	*cluster.Node
	// pods is what its pods come to, and room how many more it could take. Spare room counts as pods.
	pods, room float64
	// onlySpare is true for a node that has spare room and no pods.
	onlySpare bool
	// rank is lowest for the node that should empty first. It leaves spare room out, or a node that is really empty would be filled first.
	rank float64
}

// rankedLoads measures the nodes of one NodeSource, and sorts them by rank.
func rankedLoads(
	nodes []*cluster.Node, ledger *cluster.Ledger, spare map[*cluster.Node]catalog.Resources, scales func(*cluster.Pod) bool,
) []nodeLoad {
	average := averagePod(nodes)
	loads := lo.Map(nodes, func(node *cluster.Node, _ int) nodeLoad {
		load := loadOf(node, average, spare[node], scales)
		if node.Price > 0 {
			// To empty a covered node would leave its commitment idle.
			load.rank += ledger.CoveredAtMargin(node.Instance()) / node.Price
		}
		return load
	})
	slices.SortStableFunc(loads, func(a, b nodeLoad) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), b.Machine.CreationTimestamp.Compare(a.Machine.CreationTimestamp.Time))
	})
	return loads
}

func loadOf(node *cluster.Node, average, spare catalog.Resources, scales func(*cluster.Pod) bool) nodeLoad {
	var moving catalog.Resources
	// staying counts the pods that no scale-in takes away.
	staying := 0.0
	for _, pod := range node.Pods {
		if !pod.Moves() {
			continue
		}
		moving = moving.Add(pod.Shape.Requests)
		switch {
		case pod.IsJob():
			staying += jobWeight
		case !scales(pod):
			staying++
		}
	}
	free := node.Free().Sub(spare)
	needed := moving.Add(spare)
	load := nodeLoad{
		Node: node, onlySpare: spare.Pods > 0 && node.MovingPods() == 0,
		pods: max(ratio(needed.MilliCPU, average.MilliCPU), ratio(needed.Memory, average.Memory)),
		room: max(math.Floor(min(ratio(free.MilliCPU, average.MilliCPU), ratio(free.Memory, average.Memory), float64(free.Pods))), 0),
	}
	used := (ratio(moving.MilliCPU, node.Allocatable.MilliCPU) + ratio(moving.Memory, node.Allocatable.Memory)) / 2
	load.rank = used + staying*ratio(average.MilliCPU, node.Allocatable.MilliCPU) + perDoubling*math.Log2(float64(1+moving.Pods))
	order := node.FillOrder()
	load.rank -= stepMargin * float64(min(order, cluster.FillThird))
	if order == cluster.Surplus {
		load.rank -= surplusMargin
	}
	if node.Machine.Is(v1alpha1.ConditionOutdated) {
		load.rank-- // It has to go anyway.
	}
	return load
}

func averagePod(nodes []*cluster.Node) catalog.Resources {
	var sum catalog.Resources
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if pod.Moves() {
				sum = sum.Add(pod.Shape.Requests)
			}
		}
	}
	count := max(sum.Pods, 1)
	return catalog.Resources{MilliCPU: sum.MilliCPU / count, Memory: sum.Memory / count}
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
