package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// sliceItems bounds the items that each round looks at, so that time grows in step with their number.
const sliceItems = 2500

// greedy opens the bin that holds the most worth for its cost, again and again. It returns what it could not pack.
func (s *solver) greedy(p pool, effort Effort) (bins []*bin, left pool) {
	// Each slice takes every stride-th item, so that it has the same mix as the whole.
	stride := (len(p) + sliceItems - 1) / sliceItems
	for first := range stride {
		var slice pool
		for at := first; at < len(p); at += stride {
			slice = append(slice, p[at])
		}
		left = left.plus(slice, 1)
		// The end of each slice is carried into the next, so that only the last has a tail.
		for len(left) > min(stride-1-first, 1)*sliceItems/8 {
			b := s.bestBin(left, effort)
			if b == nil {
				break
			}
			s.spend(b.kind, b.copies)
			bins, left = append(bins, b), left.plus(b.shares, -b.copies)
		}
	}
	return bins, left
}

// Each kind is filled with a strict balance, and the best once more with a loose one.
const strictBalance, looseBalance = 24, 4

func (s *solver) bestBin(p pool, effort Effort) *bin {
	prices := s.relax(p, clipped)
	if b := s.bestIn(s.pressing(p), p, prices, effort); b != nil {
		return b
	}
	return s.bestIn(s.open, p, prices, effort)
}

// A contest finds the next bin.
type contest struct {
	*solver
	pool   pool
	prices *prices
	values []float64
	how    style
	best   *bin
	// ratio is the best bin's worth for its cost, and filled the kind that it was filled as.
	ratio  float64
	filled *kind
}

// bestIn tries the most promising kinds of some classes, and returns the best bin with the times to repeat it.
func (s *solver) bestIn(classes bitset.Set, p pool, prices *prices, effort Effort) *bin {
	const leastTries, roundSteps, allRoundsSteps = 2, 1e5, 1.5e6
	c := contest{solver: s, pool: p, prices: prices, values: s.values(p, prices), how: style{urgency: s.urgency(p, prices), balance: strictBalance}}
	limit := s.steps + int(min(roundSteps, allRoundsSteps/min(prices.bins(), float64(len(p))))*math.Sqrt(float64(effort)))
	dearest := prices.dearest()
	for tries, k := range s.promising(classes, prices) {
		if c.best != nil && (k.cost > dearest || !c.couldWin(k, 1.0002) || tries >= leastTries && s.steps > limit) {
			break
		}
		c.try(k)
	}
	if c.best == nil {
		return nil
	}
	if c.couldWin(c.filled, goodEnough) {
		c.how.balance = looseBalance
		c.try(c.filled)
	}
	// Repeating it beyond what the relaxation buys would leave a lopsided rest.
	times := p.holds(c.best.shares)
	c.best.copies = max(1, min(times, max(times/2, int(prices.bought[c.best.kind.id])), s.affordable(c.best.kind)))
	return c.best
}

func (c *contest) couldWin(k *kind, margin float64) bool {
	return c.prices.worth[k.id]/k.cost > c.ratio*margin
}

func (c *contest) try(k *kind) {
	c.how.unit = c.unitIn(k.class, c.prices)
	for d, least := range c.prices.hedge {
		c.how.unit[d] = max(c.how.unit[d], least)
	}
	shares := c.fill(c.pool, k, c.how)
	if len(shares) == 0 {
		return
	}
	b := c.binOf(shares)
	ratio := worthOf(shares, c.pool, c.values) / b.kind.cost
	// A bin that is a good part of all that is left can change the prices, so its worth is what it takes off the bound.
	const goodPart = 0.05
	if ratio > c.ratio && b.kind.cost > goodPart*c.prices.bound && c.prices.bought[b.kind.id] < 1 {
		ratio = min(ratio, (c.prices.bound-c.relax(c.pool.plus(shares, -1), clipped).bound)/b.kind.cost)
	}
	if c.best == nil || ratio > c.ratio {
		c.best, c.ratio, c.filled = b, ratio, k
	}
}

func worthOf(shares, p pool, values []float64) float64 {
	worth, at := 0.0, 0
	for _, sh := range shares {
		for p[at].item != sh.item {
			at++
		}
		worth += values[at] * float64(sh.count)
	}
	return worth
}

// pressing returns the classes of the bulkiest items that cannot go everywhere. Serving those first keeps the
// others, which can fill any gap, for last.
func (s *solver) pressing(p pool) bitset.Set {
	bulk := make([]float64, len(s.reaches))
	for _, sh := range p {
		if it := &s.items[sh.item]; it.narrow {
			bulk[it.reach] += it.bulk * float64(sh.count)
		}
	}
	if most := slices.Max(bulk); most > 0 {
		return s.reaches[slices.Index(bulk, most)].classes.Clone().Intersect(s.open)
	}
	return s.open
}

// promising returns the kinds that can be bought, the best first by what they could hold for their cost.
func (s *solver) promising(classes bitset.Set, prices *prices) []*kind {
	kinds := s.kindsIn(classes)
	dearest := prices.dearest()
	// Ratios are rounded, so that the many kinds which the relaxation finds equal are ordered by what it buys of them.
	ratios := make([]int, len(s.kinds))
	for _, k := range kinds {
		if ratios[k.id] = int(prices.worth[k.id] / k.cost * 1e6); k.cost > dearest {
			ratios[k.id] -= 1e6
		}
	}
	slices.SortFunc(kinds, func(a, b *kind) int {
		if c := ratios[b.id] - ratios[a.id]; c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(prices.bought[b.id]*b.cost, prices.bought[a.id]*a.cost), a.id-b.id)
	})
	s.steps += 30 * len(kinds)
	return kinds
}

// urgency compares the bins that each item's marks need with those that are still to be opened.
func (s *solver) urgency(p pool, prices *prices) []urgency {
	if len(s.counters.state) == 0 {
		return nil
	}
	bins := make([]float64, len(s.regions))
	for _, k := range prices.basket {
		for r, region := range s.regions {
			if region.Has(k.class) {
				bins[r] += prices.bought[k.id]
			}
		}
	}
	return s.urgencies(p, func(it *item) float64 {
		most := 0.0
		for _, r := range s.reaches[it.reach].regions {
			needed, _ := need(it, prices.needed[r])
			most = max(most, needed/max(bins[r], 1))
		}
		return most
	})
}

// urgencies returns the urgency of each of the pool's items, or nil if none has any.
func (s *solver) urgencies(p pool, shareOfBins func(*item) float64) []urgency {
	var urgencies []urgency
	for at, sh := range p {
		it := &s.items[sh.item]
		if len(it.marks) == 0 {
			continue
		}
		if share := shareOfBins(it); share >= 0.5 {
			if urgencies == nil {
				urgencies = make([]urgency, len(p))
			}
			if urgencies[at] = urgent; share >= 0.99 {
				urgencies[at] = critical
			}
		}
	}
	s.steps += 4 * len(p)
	return urgencies
}

// dearest returns the most that the next bin should cost. When marks set the number of bins, the small ones go
// first, since they need the widest choice of items to fill well.
func (p *prices) dearest() float64 {
	mean := p.bound / p.bins()
	if slices.ContainsFunc(p.unit, func(unit []float64) bool { return unit[len(unit)-1] > 1e-6*mean }) {
		return 1.5 * mean
	}
	return math.Inf(1)
}
