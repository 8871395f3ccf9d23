package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A machine has more than cluster.MaxVCPUs only for a pod that needs or names such a size, or that requests its
// accelerator. The cap is applied to lots, when their domains and the pods that affinities tie together are known,
// so it never leaves a pod without a machine.

// capSizes narrows each lot to the sizes that may be bought for it. Other pods then fill the room that is left on
// oversized machines.
func (a *attempt) capSizes() {
	uncapped, closed := make(map[*lot]*offerindex.Set, len(a.lots)), a.index.None()
	for _, l := range a.lots {
		exempt := a.index.None()
		for _, m := range l.members {
			exempt = exempt.Or(a.exemptFromCap(m.task.shape, m.task.node))
		}
		uncapped[l] = l.offers
		l.offers = a.space.WithinSizeCap(l.offers, exempt, l.size)
		closed = closed.Or(uncapped[l].Without(l.offers))
	}
	others, large := lo.FilterReject(a.lots, func(l *lot, _ int) bool { return l.offers.And(closed).Empty() })
	if len(large) == 0 || len(others) == 0 {
		return
	}
	for _, machine := range a.packOversized(large) {
		for _, l := range others {
			a.backfill(machine, l, uncapped[l])
		}
		a.lots = append(a.lots, machine.lot)
	}
	a.lots = slices.DeleteFunc(a.lots, func(l *lot) bool { return l.copies == 0 })
}

// exemptFromCap returns the offerings that a pod may have whatever their size.
func (j *problem) exemptFromCap(shape *cluster.Shape, node constraints.NodeRules) *offerindex.Set {
	return j.namedBy(node, cluster.NamesSize).Or(j.index.WithAccelerator(shape.Requests))
}

// An oversized is one machine above the cap, as a lot of all its pods.
type oversized struct {
	*lot
	room  []int64
	quote offerindex.NodeCost
	rank  int
}

// packOversized packs some lots by themselves, and takes from them the pods that end up on oversized machines.
func (a *attempt) packOversized(lots []*lot) []oversized {
	stocks, _ := stocksOf(lots, len(a.index.Limits) > 0)
	problem, layout := a.problemOf(stocks, offerindex.ByCost)
	effort := binpack.Quick
	if a.options.Thorough {
		effort = binpack.Thorough
	}
	var machines []oversized
	for _, bin := range binpack.Solve(problem, effort) {
		class := layout.Classes[bin.Class]
		if !class.Offering(bin.Type).Oversized {
			continue
		}
		typ := class.Types[bin.Type]
		for range bin.Copies {
			all := &lot{copies: 1, tied: true, offers: stocks[bin.Contents[0].Item].offers, size: make([]int64, len(typ.Capacity))}
			for _, share := range bin.Contents {
				for range share.Count {
					l := stocks[share.Item].draw()
					all.absorb(l, l.offers)
				}
			}
			machines = append(machines, oversized{all, typ.Capacity, offerindex.NodeCost{Tier: class.Tier, Cost: typ.Cost}, all.firstRank()})
		}
	}
	return machines
}

// backfill moves as many copies of a lot onto a machine as fit without raising its cost. offers is what they can run on.
func (a *attempt) backfill(machine oversized, l *lot, offers *offerindex.Set) {
	if l.copies == 0 || !fitTogether(machine.size, l.size, machine.room) {
		return
	}
	// Under a limit, an important pod must not depend on a machine for less important ones.
	if len(a.index.Limits) > 0 && l.firstRank() < machine.rank {
		return
	}
	if own, _ := a.space.Cheapest(l.offers, l.size); own.Tier < machine.quote.Tier {
		return
	}
	for ; l.copies > 0 && fitTogether(machine.size, l.size, machine.room); l.copies-- {
		fuller := *machine.lot
		fuller.absorb(l, offers)
		quote, found := a.space.Cheapest(fuller.offers, fuller.size)
		if !found || quote.Compare(machine.quote) > 0 || !withinCaps(fuller.marks) {
			return
		}
		*machine.lot = fuller
	}
}

func fitTogether(a, b, room []int64) bool {
	for d := range room {
		if a[d]+b[d] > room[d] {
			return false
		}
	}
	return true
}

// absorb adds one copy of another lot, which can run on some offerings. A copy of l made before keeps its contents.
func (l *lot) absorb(other *lot, offers *offerindex.Set) {
	l.members = append(l.members, other.members...)
	l.offers = l.offers.And(offers)
	l.marks = mergeMarks(slices.Concat(l.marks, other.marks))
	l.liked = cmp.Or(l.liked, other.liked)
	l.oneZone = l.oneZone || other.oneZone
	l.size = slices.Clone(l.size)
	for d, amount := range other.size {
		l.size[d] += amount
	}
}

// firstRank is that of the lot's most important pod.
func (l *lot) firstRank() int {
	return slices.MinFunc(l.members, func(a, b member) int { return a.task.rank - b.task.rank }).task.rank
}

// capRelaxed applies the cap to a lot for each group, as far as every plan must keep it: any pod may be on a size
// that may be bought for some other.
func (j *problem) capRelaxed(lots []*lot) {
	onSale, open := j.index.Available().And(j.index.WithinLimits()), j.index.None()
	for i, l := range lots {
		g := j.groups[i]
		exempt := j.exemptFromCap(g.shape, g.node)
		if slices.ContainsFunc(g.terms, isHostAffinity) {
			exempt = l.offers
		}
		open = open.Or(j.space.WithinSizeCap(l.offers, exempt, l.size))
		open = open.Or(j.space.WithinSizeCap(l.offers.And(onSale), exempt, l.size))
	}
	for _, l := range lots {
		l.offers = l.offers.And(open)
	}
}

func isHostAffinity(term constraints.Term) bool {
	return term.Kind == constraints.Affinity && term.Counter.Key.IsHostname
}
