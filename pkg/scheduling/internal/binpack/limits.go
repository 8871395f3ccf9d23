package binpack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// enforceLimits returns the bins of all components, after packing again those components that exceed a limit.
func enforceLimits(p *Problem, components []component, packed [][]Bin, effort Effort) []Bin {
	remaining := p.remainingAfter(slices.Concat(packed...))
	exceedsLimit := func(b Bin) bool {
		return slices.ContainsFunc(p.Classes[b.Class].Types[b.Type].Uses, func(use LimitUse) bool { return remaining[use.Limit] < 0 })
	}
	var kept []Bin
	var again component
	for i, bins := range packed {
		if !slices.ContainsFunc(bins, exceedsLimit) {
			kept = append(kept, bins...)
			continue
		}
		for _, m := range components[i] {
			again = append(again, member{m.item, m.count, p.usableClasses(&p.Items[m.item], allTiers)})
		}
	}
	if len(again) == 0 {
		return kept
	}
	packer := newLimitedPacker(p, again, p.remainingAfter(kept), effort)
	return append(kept, packer.export(packer.solve().allBins())...)
}

// FillLimits packs items until the limits run out, and makes no effort to leave fewer out. It is quicker than Solve where the
// limits are known to be too small.
func FillLimits(p *Problem) []Bin {
	all := slices.Concat(splitComponents(p, allTiers)...)
	if len(all) == 0 {
		return nil
	}
	l := newLimitedPacker(p, all, p.Limits, Quick)
	l.remaining = slices.Clone(p.Limits)
	return l.export(l.improve(l.addRanks(make([][]*bin, len(l.tiers)), l.ranks, Quick)).allBins())
}

func (p *Problem) remainingAfter(bins []Bin) []int64 {
	remaining := slices.Clone(p.Limits)
	for _, b := range bins {
		UseLimits(remaining, p.Classes[b.Class].Types[b.Type].Uses, b.Copies)
	}
	return remaining
}

// limitedPacker packs as many items as the limits allow, rank by rank and tier by tier.
type limitedPacker struct {
	*solver
	effort Effort
	// limits holds what is available of each limit before any bin is opened.
	limits []int64
	// realCosts holds each type's cost without a penalty.
	realCosts []float64
	// tiers holds the classes of each tier, and ranks the items of each rank, from the first.
	tiers []bitset.Set
	ranks []multiset
}

// limitedPacking is the outcome of one attempt.
type limitedPacking struct {
	binsByTier [][]*bin
	remaining  []int64
	// missing holds how many items of each rank are left out.
	missing []int
}

func (p limitedPacking) allBins() []*bin { return slices.Concat(p.binsByTier...) }

func newLimitedPacker(p *Problem, c component, limits []int64, effort Effort) *limitedPacker {
	l := &limitedPacker{solver: newSolver(p, c, keepingLimits), effort: effort, limits: limits}
	byTier := map[int]bitset.Set{}
	for _, t := range l.types {
		l.realCosts = append(l.realCosts, t.cost)
		tier := p.Classes[t.problemClass].Tier
		if byTier[tier] == nil {
			byTier[tier] = bitset.New(len(l.classes))
		}
		byTier[tier].Add(t.class)
	}
	l.tiers = inKeyOrder(byTier)
	l.ranks = inKeyOrder(lo.GroupBy(l.all, func(e entry) int { return l.items[e.item].rank }))
	return l
}

func inKeyOrder[V any](m map[int]V) []V {
	return lo.Map(slices.Sorted(maps.Keys(m)), func(key, _ int) V { return m[key] })
}

func (l *limitedPacker) solve() limitedPacking {
	if len(l.ranks) == 1 {
		return l.improve(l.bestAttempt(l.ranks, l.effort))
	}
	// A quick pass, rank by rank, chooses the items. It makes many small bins, and so does using up the rest of the limits. So
	// the chosen items are packed again together, for as long as that makes room for over 1% more.
	best := l.bestAttempt(l.ranks, Quick)
	for range tuning.maxRepacks {
		chosen := l.itemsIn(best.allBins())
		together := l.bestAttempt([]multiset{chosen}, l.effort)
		if together.missing[0] == 0 && costOf(together.allBins()) < costOf(best.allBins()) {
			best = together
		}
		best = l.improve(best)
		if l.itemsIn(best.allBins()).total() <= chosen.total()+chosen.total()/100 {
			break
		}
	}
	// When under a quarter are left out, packing with no regard for rank may fit them all.
	if missing := lo.Sum(best.missing); missing > 0 && missing < l.all.total()/4 {
		if all := l.bestAttempt([]multiset{l.all}, l.effort); all.missing[0] == 0 {
			best = l.improve(all)
		}
	}
	return best
}

// improve runs the local search on each tier, and gives what that frees of the limits to the items that are still out.
func (l *limitedPacker) improve(packing limitedPacking) limitedPacking {
	l.remaining = packing.remaining
	for tier, bins := range packing.binsByTier {
		l.open = l.tiers[tier]
		l.allowSteps(localSearchSteps(l.all.total(), countOf(bins), 1) * float64(l.effort) / float64(len(l.tiers)))
		packing.binsByTier[tier] = l.improveLocally(bins, 0)
	}
	packed := l.itemsIn(packing.allBins())
	left := lo.Map(l.ranks, func(rank multiset, _ int) multiset { return rank.minus(packed) })
	return l.addRanks(packing.binsByTier, left, l.effort)
}

// bestAttempt packs with rising penalties on the use of limits, until everything fits. With no penalty it opens the cheapest
// bins, and with the highest those that make the limits go furthest.
func (l *limitedPacker) bestAttempt(ranks []multiset, effort Effort) limitedPacking {
	defer l.setPenalty(0)
	var best limitedPacking
	for i, penalty := range tuning.limitPenalties {
		l.setPenalty(penalty)
		l.remaining = slices.Clone(l.limits)
		next := l.addRanks(make([][]*bin, len(l.tiers)), ranks, effort)
		if i == 0 || slices.Compare(next.missing, best.missing) < 0 {
			best = next
		}
		if slices.Max(best.missing) == 0 {
			break
		}
	}
	return best
}

// setPenalty adds to each type's cost its share of the limits. At a penalty of 1, that doubles the types' total cost.
func (l *limitedPacker) setPenalty(penalty float64) {
	shares := make([]float64, len(l.types))
	totalCost, totalShare := lo.Sum(l.realCosts), epsilon
	for i, t := range l.types {
		for _, use := range t.uses {
			shares[i] += float64(use.Amount) / float64(max(l.limits[use.Limit], use.Amount))
		}
		totalShare += shares[i]
	}
	for i, t := range l.types {
		t.cost = l.realCosts[i] + penalty*shares[i]*totalCost/totalShare
	}
	for _, types := range l.classes {
		slices.SortFunc(types, func(a, b *binType) int { return cmp.Or(cmp.Compare(a.cost, b.cost), a.id-b.id) })
	}
}

// addRanks adds items to each tier's bins, rank by rank, while the limits last. Ranks that all fit pack better together, so it
// first tries half of them at once, then a quarter, and so on.
func (l *limitedPacker) addRanks(binsByTier [][]*bin, ranks []multiset, effort Effort) limitedPacking {
	result := limitedPacking{binsByTier: binsByTier, remaining: l.remaining}
	for width := len(ranks) / 2; width > 1; width /= 2 {
		added := l.addAllOrNothing(binsByTier, ranks[:width], effort)
		if added {
			result.missing = append(result.missing, make([]int, width)...)
			ranks = ranks[width:]
		}
	}
	for _, rank := range ranks {
		result.missing = append(result.missing, l.addToTiers(binsByTier, rank, effort).total())
	}
	return result
}

func (l *limitedPacker) addAllOrNothing(binsByTier [][]*bin, ranks []multiset, effort Effort) (added bool) {
	var items multiset
	for _, rank := range ranks {
		items = items.plus(rank, 1)
	}
	before := slices.Clone(l.remaining)
	trial := make([][]*bin, len(binsByTier))
	for tier, bins := range binsByTier {
		trial[tier] = lo.Map(bins, func(b *bin, _ int) *bin { return new(*b) })
	}
	if left := l.addToTiers(trial, items, effort); len(left) > 0 {
		copy(l.remaining, before)
		return false
	}
	copy(binsByTier, trial)
	return true
}

// addToTiers adds items to the first tier that has room for them, and returns those that are left.
func (l *limitedPacker) addToTiers(binsByTier [][]*bin, left multiset, effort Effort) multiset {
	for tier, classes := range l.tiers {
		if len(left) > 0 {
			binsByTier[tier], left = l.addToTier(classes, binsByTier[tier], left, effort)
		}
	}
	return left
}

func (l *limitedPacker) addToTier(tier bitset.Set, bins []*bin, items multiset, effort Effort) ([]*bin, multiset) {
	inTier := func(e entry, _ int) bool { return !l.classesFor(&l.items[e.item]).Clone().Intersect(tier).Empty() }
	var left multiset
	for len(items) > 0 {
		subproblems, linking := l.decompose(items)
		for _, subproblem := range subproblems {
			here, elsewhere := lo.FilterReject(subproblem, inTier)
			l.open = l.classesForAny(here).Intersect(tier)
			opened, rest := l.roundGreedily(here, effort)
			bins = append(bins, opened...)
			left = left.plus(elsewhere, 1).plus(rest, 1)
		}
		items = linking
	}
	l.open = tier
	return l.topUp(bins, left, true)
}
