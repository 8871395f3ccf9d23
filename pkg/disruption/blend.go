package disruption

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// blends is how many other groups are tried when the head of the ranking gains nothing.
const blends = 12

// blend looks further when a tight budget allows only a few nodes at once. The most wasteful few are often
// wasteful in the same way, and gain only beside nodes that have the opposite resource idle.
func (d *decider) blend(ranked []*candidate) {
	pool := lo.Filter(ranked, func(c *candidate, _ int) bool { return wasteful(c) })
	size := len(d.head(pool, groupNodes, groupPods))
	if size < 2 || size == len(pool) || size == groupNodes {
		return
	}
	order, pods := alternate(pool, ranked), 0
	options := scheduling.Options{Closed: d.closedToSavings}
	var best *trial
	for i := 0; i < blends && len(order) >= 2 && pods < groupPods; i++ {
		group := d.head(order, size, groupPods)
		if len(group) < 2 {
			break
		}
		// The next group overlaps this one by half.
		order, pods = order[len(group)/2:], pods+lo.SumBy(group, func(c *candidate) int { return c.evictions })
		if t := d.try(group, options); t.code != NoPlace && (best == nil || t.gain > best.gain) {
			best = t
		}
	}
	if best == nil {
		return
	}
	if best = d.refine(lo.Ternary(best.code == "", best, nil), best.group, options); best != nil {
		d.take(underutilized, best.group, best.plan)
	}
}

// alternate keeps the order of a ranking as far as it can, while any run of it asks for memory and CPU in about
// the proportion of the whole fleet.
func alternate(pool, fleet []*candidate) []*candidate {
	memoryPerCPU := share(
		lo.SumBy(fleet, func(c *candidate) int64 { return c.Requested.Memory }),
		lo.SumBy(fleet, func(c *candidate) int64 { return c.Requested.MilliCPU }))
	surplus := func(c *candidate) float64 {
		return float64(c.Requested.Memory) - memoryPerCPU*float64(c.Requested.MilliCPU)
	}
	heavy, light := lo.FilterReject(pool, func(c *candidate, _ int) bool { return surplus(c) > 0 })
	var order []*candidate
	for balance := 0.0; len(heavy)+len(light) > 0; {
		from := &heavy
		if len(heavy) == 0 || (balance > 0 && len(light) > 0) {
			from = &light
		}
		order, balance, *from = append(order, (*from)[0]), balance+surplus((*from)[0]), (*from)[1:]
	}
	return order
}
