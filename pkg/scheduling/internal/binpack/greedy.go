package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// roundGreedily rounds the LP relaxation to whole bins. Each round solves it for the items that are left, and opens the bin
// whose contents have the most dual value for its cost. It also returns the items that the limits left out.
func (s *solver) roundGreedily(items multiset, effort Effort) (bins []*bin, left multiset) {
	// Many distinct items are packed in slices. Each takes every stride-th item, so that it has the same mix as the whole.
	stride := (len(items) + tuning.sliceItems - 1) / tuning.sliceItems
	for first := range stride {
		var slice multiset
		for at := first; at < len(items); at += stride {
			slice = append(slice, items[at])
		}
		left = left.plus(slice, 1)
		carried := tuning.sliceCarry
		if first == stride-1 {
			carried = 0
		}
		for len(left) > carried {
			b := s.nextBin(left, effort)
			if b == nil {
				break
			}
			s.useLimits(b.typ, b.copies)
			bins = append(bins, b)
			left = left.plus(b.contents, -b.copies)
		}
	}
	return bins, left
}

func (s *solver) nextBin(items multiset, effort Effort) *bin {
	relaxed := s.solveRelaxation(items, clipped)
	if b := s.bestBinIn(s.classesToServeFirst(items), items, relaxed, effort); b != nil {
		return b
	}
	return s.bestBinIn(s.open, items, relaxed, effort)
}

// classesToServeFirst returns the classes of the restricted items with the most demand. That keeps the unrestricted items,
// which can fill any gap, for last.
func (s *solver) classesToServeFirst(items multiset) bitset.Set {
	demand := make([]float64, len(s.classSets))
	for _, e := range items {
		if it := &s.items[e.item]; it.restricted {
			demand[it.classSet] += it.relativeSize * float64(e.count)
		}
	}
	if most := slices.Max(demand); most > 0 {
		return s.classSets[slices.Index(demand, most)].classes.Clone().Intersect(s.open)
	}
	return s.open
}

// binSelection is one round's search for the next bin.
type binSelection struct {
	*solver
	unpacked multiset
	relaxed  *relaxation
	// values holds the dual value of each entry of unpacked.
	values []float64
	rule   fillRule

	best *bin
	// bestRatio is the best bin's value over its cost. filledAs is the type that it was filled as, before it was shrunk to fit.
	bestRatio float64
	filledAs  *binType
}

// bestBinIn fills the most promising types of some classes, and returns the best bin with the times to repeat it.
func (s *solver) bestBinIn(classes bitset.Set, items multiset, relaxed *relaxation, effort Effort) *bin {
	sel := binSelection{solver: s, unpacked: items, relaxed: relaxed, values: s.itemValues(items, relaxed)}
	sel.rule = fillRule{priorities: s.prioritiesFor(items, relaxed), balance: tuning.strictBalance}
	roundsLeft := min(relaxed.bins(), float64(len(items)))
	maxSteps := s.steps + int(min(tuning.roundSteps, tuning.allRoundsSteps/roundsLeft)*math.Sqrt(float64(effort)))
	maxCost := relaxed.maxNextCost()
	for tried, t := range s.typesByPromise(classes, relaxed) {
		outOfSteps := tried >= tuning.minTypesTried && s.steps > maxSteps
		if sel.best != nil && (t.cost > maxCost || !sel.couldWin(t, tuning.typeGain) || outOfSteps) {
			break
		}
		sel.try(t)
	}
	if sel.best == nil {
		return nil
	}
	if sel.couldWin(sel.filledAs, tuning.optimalGap) {
		sel.rule.balance = tuning.looseBalance
		sel.try(sel.filledAs)
	}
	// Repeating the bin far more often than the LP relaxation opens its type would leave a lopsided rest.
	b := sel.best
	possible := items.timesContained(b.contents)
	wanted := max(possible/2, int(relaxed.amount[b.typ.id]))
	b.copies = max(1, min(possible, wanted, s.allowedBins(b.typ)))
	return b
}

// couldWin reports whether a perfectly full bin of a type would beat the best bin by a factor.
func (sel *binSelection) couldWin(t *binType, factor float64) bool {
	return sel.relaxed.typeValue[t.id]/t.cost > sel.bestRatio*factor
}

func (sel *binSelection) try(t *binType) {
	relaxed := sel.relaxed
	sel.rule.duals = sel.dualsIn(t.class, relaxed)
	for d, floor := range relaxed.dualFloor {
		sel.rule.duals[d] = max(sel.rule.duals[d], floor)
	}
	contents := sel.fill(sel.unpacked, t, sel.rule)
	if len(contents) == 0 {
		return
	}
	b := sel.binOf(contents)
	ratio := sel.valueOf(contents) / b.typ.cost
	// A large bin can change the dual values, so its real value is what it takes off the bound.
	if ratio > sel.bestRatio && b.typ.cost > tuning.largeBinShare*relaxed.bound && relaxed.amount[b.typ.id] < 1 {
		rest := sel.solveRelaxation(sel.unpacked.minus(contents), clipped)
		ratio = min(ratio, (relaxed.bound-rest.bound)/b.typ.cost)
	}
	if sel.best == nil || ratio > sel.bestRatio {
		sel.best, sel.bestRatio, sel.filledAs = b, ratio, t
	}
}

func (sel *binSelection) valueOf(contents multiset) (value float64) {
	at := 0
	for _, e := range contents {
		for sel.unpacked[at].item != e.item {
			at++
		}
		value += sel.values[at] * float64(e.count)
	}
	return value
}

// typesByPromise returns the allowed types of some classes, by falling value of a full bin over its cost.
func (s *solver) typesByPromise(classes bitset.Set, relaxed *relaxation) []*binType {
	types := s.typesIn(classes)
	maxCost := relaxed.maxNextCost()
	// Ratios are rounded, so that the many types which the LP relaxation finds equal are ordered by what it spends on them.
	const precision = 1e6
	ratios := make([]int, len(s.types))
	for _, t := range types {
		ratios[t.id] = int(relaxed.typeValue[t.id] / t.cost * precision)
		if t.cost > maxCost {
			ratios[t.id] -= precision
		}
	}
	slices.SortFunc(types, func(a, b *binType) int {
		if c := ratios[b.id] - ratios[a.id]; c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(relaxed.amount[b.id]*b.cost, relaxed.amount[a.id]*a.cost), a.id-b.id)
	})
	s.steps += 30 * len(types)
	return types
}

// maxNextCost returns the most that the next bin should cost. When counters set the number of bins, the small bins go first,
// since they need the widest choice of items to fill well.
func (r *relaxation) maxNextCost() float64 {
	mean := r.bound / r.bins()
	binRowIsTight := func(duals []float64) bool { return duals[len(duals)-1] > 1e-6*mean }
	if slices.ContainsFunc(r.duals, binRowIsTight) {
		return tuning.maxCostOverMean * mean
	}
	return math.Inf(1)
}

// prioritiesFor compares the bins that each item's counters need with those that are still to be opened.
func (s *solver) prioritiesFor(items multiset, relaxed *relaxation) []priority {
	if len(s.counters.state) == 0 {
		return nil
	}
	bins := make([]float64, len(s.rowGroups))
	for _, t := range relaxed.basis {
		for g, group := range s.rowGroups {
			if group.Has(t.class) {
				bins[g] += relaxed.amount[t.id]
			}
		}
	}
	return s.prioritise(items, func(it *item) (share float64) {
		for _, g := range s.classSets[it.classSet].rowGroups {
			_, needed := it.tightestRule(relaxed.binsNeeded[g])
			share = max(share, needed/max(bins[g], 1))
		}
		return share
	})
}
