package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// namespaceCost has one price for each of the page's bills.
type namespaceCost struct {
	Name   string
	Colour int
	Prices []float64
	// Width is its last price as a percentage of the highest.
	Width float64
}

// idleCapacity stands for what no pod requests. No namespace can have this name.
const idleCapacity = "Idle room"

// costByNamespace splits each node's price evenly over its resources, and each part by what pods request of it.
func costByNamespace(bills []billView) []namespaceCost {
	prices := map[string][]float64{idleCapacity: make([]float64, len(bills))}
	for i, bill := range bills {
		for _, b := range bill.Nodes {
			prices[idleCapacity][i] += b.PricePerHour
			for _, pod := range b.pods {
				if prices[pod.Namespace] == nil {
					prices[pod.Namespace] = make([]float64, len(bills))
				}
				price := b.PricePerHour * b.shareOf(pod)
				prices[pod.Namespace][i] += price
				prices[idleCapacity][i] -= price
			}
		}
	}
	last := len(bills) - 1
	costs := lo.MapToSlice(lo.OmitByKeys(prices, []string{idleCapacity}), func(name string, prices []float64) namespaceCost {
		return namespaceCost{Name: name, Prices: prices}
	})
	slices.SortFunc(costs, func(a, b namespaceCost) int {
		return cmp.Or(cmp.Compare(b.Prices[last], a.Prices[last]), cmp.Compare(a.Name, b.Name))
	})
	for i := range costs {
		costs[i].Colour = min(i, colours)
	}
	costs = append(costs, namespaceCost{Name: idleCapacity, Colour: colours + 1, Prices: prices[idleCapacity]})
	for i := range costs {
		costs[i].Width = 100 * output.Share(costs[i].Prices[last], max(costs[0].Prices[last], prices[idleCapacity][last]))
	}
	return costs
}

func (b nodeView) shareOf(pod *cluster.Pod) float64 {
	var sum, resources float64
	for _, resource := range barResources {
		if room := b.allocatable.Get(resource.name); room > 0 {
			sum += output.Share(pod.Shape.Requests.Get(resource.name), max(room, b.requested.Get(resource.name)))
			resources++
		}
	}
	return output.Share(sum, resources)
}
