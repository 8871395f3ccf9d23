package binpack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// keepWithin returns the bins of all parts, after packing again those that overdraw a budget.
func keepWithin(p *Problem, parts []part, packed [][]Bin, effort Effort) []Bin {
	all := slices.Concat(packed...)
	after := p.left(all)
	overdraws := func(b Bin) bool {
		return slices.ContainsFunc(p.Classes[b.Class].Types[b.Type].Uses, func(use LimitUse) bool { return after[use.Limit] < 0 })
	}
	var kept []Bin
	var again part
	for i, bins := range packed {
		if !slices.ContainsFunc(bins, overdraws) {
			kept = append(kept, bins...)
			continue
		}
		for _, m := range parts[i] {
			again = append(again, member{m.item, m.count, p.classesFor(&p.Items[m.item], false)})
		}
	}
	if len(again) == 0 {
		return all
	}
	r := newRationer(p, again, p.left(kept), effort)
	return append(kept, r.export(r.solve())...)
}

// left returns the budgets once some bins are paid for.
func (p *Problem) left(bins []Bin) []int64 {
	left := slices.Clone(p.Limits)
	for _, b := range bins {
		for _, use := range p.Classes[b.Class].Types[b.Type].Uses {
			left[use.Limit] -= use.Amount * int64(b.Copies)
		}
	}
	return left
}

// rationer packs as much as budgets allow.
type rationer struct {
	*solver
	effort Effort
	start  []int64
	costs  []float64
	// tiers holds the classes of each tier, and ranks the items of each rank, the earliest first.
	tiers []bitset.Set
	ranks []pool
}

// A ration is one attempt's outcome.
type ration struct {
	// bins holds those of each tier.
	bins    [][]*bin
	budgets []int64
	// missing holds how many items of each rank are left out.
	missing []int
}

func newRationer(p *Problem, part part, budgets []int64, effort Effort) *rationer {
	r := &rationer{solver: newSolver(p, part, true), effort: effort, start: budgets}
	byTier, byRank := map[int]bitset.Set{}, map[int]pool{}
	for _, k := range r.kinds {
		r.costs = append(r.costs, k.cost)
		tier := p.Classes[k.source].Tier
		if byTier[tier] == nil {
			byTier[tier] = bitset.New(len(r.classes))
		}
		byTier[tier].Add(k.class)
	}
	for _, sh := range r.all {
		rank := r.items[sh.item].rank
		byRank[rank] = append(byRank[rank], sh)
	}
	r.tiers, r.ranks = inKeyOrder(byTier), inKeyOrder(byRank)
	return r
}

func inKeyOrder[V any](m map[int]V) []V {
	var values []V
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// scarcities say how much a bin's share of the budgets adds to its cost. At 0 the cheapest bins are bought until
// the budgets run out; at the highest, those that make the budgets go furthest.
var scarcities = [...]float64{0, 1, 100}

func (r *rationer) solve() []*bin {
	if len(r.ranks) == 1 {
		return slices.Concat(r.finish(r.bestAttempt(r.ranks, r.effort)).bins...)
	}
	// A quick pass, rank by rank, chooses the items. It makes many small bins, and so does filling what is then left
	// of the budgets. So those items are packed once more, together, for as long as that makes room for many more.
	const mostRepacks = 4
	best := r.bestAttempt(r.ranks, Quick)
	for range mostRepacks {
		chosen := r.contents(slices.Concat(best.bins...))
		if together := r.bestAttempt([]pool{chosen}, r.effort); together.missing[0] == 0 && together.cost() < best.cost() {
			best = together
		}
		if best = r.finish(best); r.contents(slices.Concat(best.bins...)).total() <= chosen.total()+chosen.total()/100 {
			break
		}
	}
	// Where few are left out, packing with no regard for rank may fit them all.
	if left := lo.Sum(best.missing); left > 0 && left < r.all.total()/4 {
		if all := r.bestAttempt([]pool{r.all}, r.effort); all.missing[0] == 0 {
			best = r.finish(all)
		}
	}
	return slices.Concat(best.bins...)
}

// finish polishes a ration, and adds the items that then fit.
func (r *rationer) finish(best ration) ration {
	r.budgets = best.budgets
	for tier, open := range r.tiers {
		r.open = open
		r.allow(polishSteps(r.all.total(), countOf(best.bins[tier]), 1) * float64(r.effort) / float64(len(r.tiers)))
		best.bins[tier] = r.polish(best.bins[tier], 0)
	}
	// What that has saved of the budgets goes to the items that are still out.
	packed := r.contents(slices.Concat(best.bins...))
	left := make([]pool, len(r.ranks))
	for i, rank := range r.ranks {
		left[i] = rank.plus(packed, -1)
	}
	return r.extend(best.bins, left)
}

func (r ration) cost() float64 { return costOf(slices.Concat(r.bins...)) }

func (r *rationer) bestAttempt(ranks []pool, effort Effort) ration {
	usual := r.effort
	defer func() {
		r.effort = usual
		r.setCosts(0)
	}()
	r.effort = effort
	var best ration
	for i, scarcity := range scarcities {
		r.setCosts(scarcity)
		r.budgets = slices.Clone(r.start)
		if next := r.extend(make([][]*bin, len(r.tiers)), ranks); i == 0 || slices.Compare(next.missing, best.missing) < 0 {
			best = next
		}
		if slices.Max(best.missing) == 0 {
			break
		}
	}
	return best
}

func (r *rationer) setCosts(scarcity float64) {
	drains, totalCost, totalDrain := make([]float64, len(r.kinds)), 0.0, leastCost
	for i, k := range r.kinds {
		for _, use := range k.uses {
			drains[i] += float64(use.Amount) / float64(max(r.start[use.Limit], use.Amount))
		}
		totalCost, totalDrain = totalCost+r.costs[i], totalDrain+drains[i]
	}
	for i, k := range r.kinds {
		k.cost = r.costs[i] + scarcity*drains[i]*totalCost/totalDrain
	}
	for _, kinds := range r.classes {
		slices.SortFunc(kinds, func(a, b *kind) int { return cmp.Or(cmp.Compare(a.cost, b.cost), a.id-b.id) })
	}
}

// extend adds items to each tier's bins, rank by rank, while the budgets last. Ranks that all fit need not be told
// apart, so it first tries half of them together, then a quarter, and so on.
func (r *rationer) extend(bins [][]*bin, ranks []pool) ration {
	result := ration{bins: bins, budgets: r.budgets}
	for width := len(ranks) / 2; width > 1; width /= 2 {
		if r.packWhole(bins, ranks[:width]) {
			result.missing, ranks = append(result.missing, make([]int, width)...), ranks[width:]
		}
	}
	for _, rank := range ranks {
		result.missing = append(result.missing, r.packTiers(bins, rank).total())
	}
	return result
}

// packWhole adds either all of some ranks or nothing, and reports which.
func (r *rationer) packWhole(bins [][]*bin, ranks []pool) bool {
	var all pool
	for _, rank := range ranks {
		all = all.plus(rank, 1)
	}
	trial, budgets := make([][]*bin, len(bins)), slices.Clone(r.budgets)
	for tier := range bins {
		for _, b := range bins[tier] {
			trial[tier] = append(trial[tier], new(*b))
		}
	}
	if len(r.packTiers(trial, all)) > 0 {
		copy(r.budgets, budgets)
		return false
	}
	copy(bins, trial)
	return true
}

// packTiers returns the items that no tier has room for.
func (r *rationer) packTiers(bins [][]*bin, left pool) pool {
	for tier, open := range r.tiers {
		if len(left) > 0 {
			bins[tier], left = r.packTier(open, bins[tier], left)
		}
	}
	return left
}

// packTier adds what it can of a pool to the bins of one tier, and returns the rest.
func (r *rationer) packTier(tier bitset.Set, bins []*bin, p pool) ([]*bin, pool) {
	var left pool
	for len(p) > 0 {
		neighbourhoods, spanning := r.layer(p)
		for _, items := range neighbourhoods {
			var here pool
			for _, sh := range items {
				if !r.reaches[r.items[sh.item].reach].classes.Clone().Intersect(tier).Empty() {
					here = append(here, sh)
				}
			}
			r.open = r.classesOf(here).Intersect(tier)
			more, rest := r.greedy(here, r.effort)
			bins, left = append(bins, more...), left.plus(items.plus(here, -1), 1).plus(rest, 1)
		}
		p = spanning
	}
	r.open = tier
	return r.topUp(bins, left, true)
}
