package binpack

import (
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
)

// repack returns a packing of the items of a few bins that costs no more than they do, or nil. Unless the items are few enough
// to solve exactly, it runs a randomised branch and bound over the types of at most maxBins bins.
func (ls *localSearch) repack(items multiset, cost float64, maxBins int) []*bin {
	if ls.remaining == nil && ls.isSmall(items, tuning.repackExactSteps) {
		return ls.solveExactly(items)
	}
	ls.best = nil
	ls.cutoff = cost * (1 + epsilon)
	ls.search(items, 0, maxBins)
	return ls.best
}

// search packs items into at most maxBins more bins. spent is the cost of the bins on the path.
func (ls *localSearch) search(items multiset, spent float64, maxBins int) {
	load := ls.loadOf(items)
	if ls.mayShareBin(items) {
		if t := ls.cheapestType(items, load); t != nil && spent+t.cost < ls.cutoff {
			ls.best = append(slices.Clone(ls.path), &bin{typ: t, contents: items, load: load, copies: 1})
			ls.cutoff = (spent + t.cost) * (1 - epsilon)
		}
	}
	if maxBins == 1 {
		return
	}
	rule, minBins := ls.randomFillRule(items)
	if minBins > maxBins {
		return
	}
	class := ls.randomClass(items)
	// Each dual value is scaled by a random factor from 1/4 to 4.
	rule.duals = lo.Map(ls.classDuals[class], func(dual float64, _ int) float64 { return dual * math.Exp2(4*ls.random.Float64()-2) })
	for _, next := range ls.branches(class, load, items.value(ls.values), ls.cutoff-spent, minBins, maxBins) {
		if spent+next.bound >= ls.cutoff {
			continue
		}
		contents := ls.fill(items, next.typ, rule)
		rest := items.minus(contents)
		if len(contents) == 0 || len(rest) == 0 {
			continue
		}
		b := ls.binOf(contents)
		if spent+b.typ.cost+rest.value(ls.values) >= ls.cutoff {
			continue
		}
		ls.useLimits(b.typ, 1)
		ls.path = append(ls.path, b)
		ls.search(rest, spent+b.typ.cost, next.binsAfter)
		ls.path = ls.path[:len(ls.path)-1]
		ls.useLimits(b.typ, -1)
	}
}

// randomFillRule returns a way to fill the next bin, and the fewest bins that the items' counters allow.
func (ls *localSearch) randomFillRule(items multiset) (rule fillRule, minBins int) {
	rule.balance = math.Exp2(8*ls.random.Float64() - 1) // From 1/2 to 128.
	if len(ls.rowGroups) > 1 {
		rule.restrictedFirst = ls.random.IntN(4) > 0
	}
	needed := ls.binsNeeded(items, 1)[0]
	minBins = int(lo.Max(needed))
	if minBins > 1 {
		rule.priorities = ls.prioritise(items, func(it *item) float64 {
			_, bins := it.tightestRule(needed)
			return (bins - 1) / float64(minBins-1)
		})
	}
	return rule, minBins
}

// randomClass returns a class that accepts one of the items, and a restricted one if there is any.
func (ls *localSearch) randomClass(items multiset) int {
	start := ls.random.IntN(len(items))
	it := &ls.items[items[start].item]
	for i := 1; i < len(items) && !it.restricted; i++ {
		it = &ls.items[items[(start+i)%len(items)].item]
	}
	classes := slices.Collect(ls.classesFor(it).Clone().Intersect(ls.open).All())
	return classes[ls.random.IntN(len(classes))]
}

// A branch is a type for the next bin, the most bins that may follow it, and the least that they could all cost.
type branch struct {
	typ       *binType
	binsAfter int
	bound     float64
}

// branches draws a few types that leave items for one more bin, and a few that leave items for several.
func (ls *localSearch) branches(class int, load []int64, value, cutoff float64, minBins, maxBins int) []branch {
	ls.pairs, ls.deep = ls.pairs[:0], ls.deep[:0]
	rest := make([]int64, ls.dims)
	for _, t := range ls.classes[class] {
		if t.cost >= cutoff {
			break
		}
		unusedValue, restValue := 0.0, 0.0
		for d, capacity := range t.capacity {
			rest[d] = load[d] - capacity
			unusedValue += ls.classDuals[class][d] * float64(max(0, -rest[d]))
			restValue += ls.relaxed.duals[0][d] * float64(max(0, rest[d]))
		}
		ls.steps += 8
		bound := t.cost + max(0, value-ls.relaxed.typeValue[t.id]+unusedValue)
		if bound >= cutoff || ls.allowedBins(t) <= 0 {
			continue
		}
		if maxBins > 2 {
			ls.deep = append(ls.deep, branch{t, maxBins - 1, bound})
		}
		if minBins > 2 {
			continue
		}
		if last := ls.cheapestBetween(rest, restValue, cutoff-t.cost); last != nil {
			ls.pairs = append(ls.pairs, branch{t, 1, max(bound, t.cost+last.cost)})
		}
	}
	drawn := make([]branch, 0, tuning.pairBranches+tuning.deepBranches)
	drawn = ls.appendDrawn(drawn, ls.pairs, tuning.pairBranches)
	return ls.appendDrawn(drawn, ls.deep, tuning.deepBranches)
}

// cheapestBetween returns the cheapest type that holds a load, among those that cost from low to below high, or nil.
func (ls *localSearch) cheapestBetween(load []int64, low, high float64) *binType {
	ls.steps += 8
	first := sort.Search(len(ls.undominated), func(i int) bool { return ls.undominated[i].cost >= low*(1-epsilon) })
	for _, t := range ls.undominated[first:] {
		ls.steps++
		if t.cost >= high {
			break
		}
		if Fits(load, t.capacity) {
			return t
		}
	}
	return nil
}

// appendDrawn draws n branches without replacement. Each is the better of two at random, which favours low bounds.
func (ls *localSearch) appendDrawn(drawn, from []branch, n int) []branch {
	for ; n > 0 && len(from) > 0; n-- {
		at := ls.random.IntN(len(from))
		if other := ls.random.IntN(len(from)); from[other].bound < from[at].bound {
			at = other
		}
		drawn = append(drawn, from[at])
		from[at] = from[len(from)-1]
		from = from[:len(from)-1]
	}
	return drawn
}
