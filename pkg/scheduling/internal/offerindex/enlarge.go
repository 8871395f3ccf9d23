package offerindex

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
)

// limitMargin is how many more such bins a limit must have room for. Near a limit, the room is kept for pods that exist.
const limitMargin = 4

// laterShare is the share of a node's life for which it is taken to run other pods than its first, where demand keeps changing.
const laterShare = 0.5

// Source returns where a bin's nodes are launched.
func (b *PackedBin) Source() *cluster.NodeSource { return b.Class.template.NodeSource }

// InVCPUs measures the CPU and memory of one node's pods.
func (b *PackedBin) InVCPUs() float64 { return cluster.InVCPUs(b.Load[cpuDim], b.Load[memoryDim]) }

// Enlarge changes a bin to the type that holds its pods, and up to some extra CPU and memory, at the least cost for what it holds.
// Other pods will take their place, so a type also costs more for what it would leave idle under the usual mix of CPU and memory.
// Nodes with accelerators stay as they are, since it is those that they are paid for, and so do reserved and covered ones.
func (b *PackedBin) Enlarge(extra, mix catalog.Resources, limitsLeft []int64) {
	plain := func(typ int) bool {
		offering := b.Class.Offering(typ)
		return len(offering.Type.Accelerators().Extended) == 0 && !offering.InReservation() && !offering.Oversized
	}
	if b.covered || !plain(b.Type) {
		return
	}
	// extraOn is the part of the extra room that a type has, and mixOn the most that it holds of the mix.
	extraOn := func(typ int) catalog.Resources {
		capacity := b.Class.Types[typ].Capacity
		return cluster.Scaled(extra, min(cluster.TimesIn(extra, capacity[cpuDim]-b.Load[cpuDim], capacity[memoryDim]-b.Load[memoryDim]), 1))
	}
	mixOn := func(typ int) catalog.Resources {
		capacity := b.Class.Types[typ].Capacity
		return cluster.Scaled(mix, cluster.TimesIn(mix, capacity[cpuDim], capacity[memoryDim]))
	}
	unitCost := func(typ int) float64 {
		binType := b.Class.Types[typ]
		idle := 1 - inVCPUs(mixOn(typ))/cluster.InVCPUs(binType.Capacity[cpuDim], binType.Capacity[memoryDim])
		return binType.Cost * (1 + laterShare*idle) / (b.InVCPUs() + inVCPUs(extraOn(typ)))
	}
	nearLimit := func(use binpack.LimitUse) bool { return limitMargin*int64(b.Copies)*use.Amount > limitsLeft[use.Limit] }
	forbidden := func(i int) bool { return !b.Allowed.has(b.Class.template, i) }
	best := b.Type
	for typ, binType := range b.Class.Types {
		usable := binpack.Fits(b.Load, binType.Capacity) && plain(typ) &&
			!slices.ContainsFunc(binType.Uses, nearLimit) && !slices.ContainsFunc(b.Class.offerings[typ], forbidden)
		if usable && unitCost(typ) < unitCost(best) {
			best = typ
		}
	}
	if best == b.Type {
		return
	}
	// The launch may choose any type of a similar price that holds the load, so most of what this one was chosen for becomes part of it.
	const kept = 0.8
	more, usual := cluster.Scaled(extraOn(best), kept), cluster.Scaled(mixOn(best), kept)
	b.Type = best
	b.Load[cpuDim] = max(b.Load[cpuDim]+more.MilliCPU, usual.MilliCPU)
	b.Load[memoryDim] = max(b.Load[memoryDim]+more.Memory, usual.Memory)
}

func inVCPUs(amount catalog.Resources) float64 {
	return cluster.InVCPUs(amount.MilliCPU, amount.Memory)
}
