package scaledown

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// roomToStay is the share of a surplus node's pods that the others must still have room for. It takes all of them to become so.
// The difference keeps the taint from coming and going with every pod.
const roomToStay = 0.5

// splitSurplus takes the emptiest nodes for as long as the rest have room for their pods, and leaves at least keep. It looks at
// resources alone, since a wrong hint costs little: a pod that fits nowhere else still goes to a surplus node.
// A node that has only spare room is there to receive pods, so it is never surplus.
func splitSurplus(loads []nodeLoad, keep int, mayEmpty func(*cluster.Node) bool) (surplus, rest []nodeLoad) {
	room := lo.SumBy(loads, func(load nodeLoad) float64 { return load.room })
	inZone := lo.CountValuesBy(loads, func(load nodeLoad) string { return load.Zone })
	for _, load := range loads {
		needed := 1.0
		if load.FillOrder() == cluster.Surplus {
			needed = roomToStay
		}
		// With only surplus nodes in a zone, spread replicas would leave it.
		lastInZone := keep > 1 && inZone[load.Zone] == 1
		if load.onlySpare || room-load.room < needed*load.pods || len(surplus) >= len(loads)-keep || lastInZone || !mayEmpty(load.Node) {
			rest = append(rest, load)
			continue
		}
		inZone[load.Zone]--
		room -= load.room + load.pods
		surplus = append(surplus, load)
	}
	return surplus, rest
}
