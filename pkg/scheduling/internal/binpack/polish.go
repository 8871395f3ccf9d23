package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// polisher repacks a few bins at a time, mostly wasteful ones, and keeps each result that costs no more.
// Results of equal cost gather the idle room in one bin, which a later try can then shrink.
type polisher struct {
	*solver
	bins   []*bin
	prices *prices
	// value holds each item's worth, and units each class's prices.
	value []float64
	units [][]float64
	// sizes are the kinds that no other beats, whatever their class.
	sizes []*kind
	// best is the cheapest packing found in this try, and limit what the next must cost less than.
	best, path []*bin
	limit      float64
	// pairs and longer are memory that options reuses.
	pairs, longer []option
}

// polish improves bins until the steps run out, or their cost is near a bound such as floor.
func (s *solver) polish(bins []*bin, floor float64) []*bin {
	if len(bins) == 0 {
		return nil
	}
	p := newPolisher(s, bins)
	cost, stale := costOf(bins), 0
	for tries := 0; s.steps < s.allowed && cost > max(floor, p.prices.bound)*goodEnough && stale < p.patience(); tries++ {
		if len(p.bins) < 32 || tries%(len(p.bins)/8) == 0 {
			p.tidy()
		}
		stale++
		if saving := p.try(p.choose()); saving > 0 {
			cost, stale = cost-saving, 0
		}
	}
	p.tidy()
	return p.bins
}

// patience is how many tries in a row may save nothing. With many bins, those are a fair sample of all.
func (p *polisher) patience() int {
	const few, triesPerBin, sample = 64, 60, 40
	if len(p.bins) > few {
		return sample + len(p.bins)/4
	}
	return triesPerBin * len(p.bins)
}

func newPolisher(s *solver, bins []*bin) *polisher {
	packed := s.contents(bins)
	budgets := s.budgets
	s.budgets = nil
	p := &polisher{solver: s, bins: bins, prices: s.relax(packed, unclipped), value: make([]float64, len(s.items))}
	s.budgets = budgets
	for i, value := range s.values(packed, p.prices) {
		p.value[packed[i].item] = value
	}
	for class := range s.classes {
		p.units = append(p.units, s.unitIn(class, p.prices))
	}
	p.sizes = frontier(slices.DeleteFunc(slices.Clone(s.kinds), func(k *kind) bool { return !s.open.Has(k.class) }))
	for _, b := range bins {
		b.waste = b.kind.cost - p.worth(b.shares)
	}
	return p
}

func (p *polisher) worth(shares pool) float64 {
	worth := 0.0
	for _, sh := range shares {
		worth += p.value[sh.item] * float64(sh.count)
	}
	return worth
}

// tidy drops the bins that have been used up, and puts the most wasteful first.
func (p *polisher) tidy() {
	p.bins = slices.DeleteFunc(p.bins, func(b *bin) bool { return b.copies == 0 })
	slices.SortStableFunc(p.bins, func(a, b *bin) int { return cmp.Compare(b.waste, a.waste) })
	p.steps += 4 * len(p.bins)
}

// choose picks a few bins. One that has copies may be picked more than once.
func (p *polisher) choose() []*bin {
	var chosen []*bin
	want := [...]int{2, 2, 2, 3, 3, 4}[p.random.IntN(6)]
	for tries := 0; tries < 3*want && len(chosen) < want; tries++ {
		draw := p.random.Float64()
		if tries%2 == 0 {
			draw *= draw * draw
		}
		if b := p.bins[int(draw*float64(len(p.bins)))]; lo.Count(chosen, b) < b.copies {
			chosen = append(chosen, b)
		}
	}
	p.steps += 100
	return chosen
}

// try repacks some bins, as often as they all have copies, and returns the saving.
func (p *polisher) try(old []*bin) float64 {
	var items pool
	cost, times := 0.0, math.MaxInt
	for _, b := range old {
		items, cost, times = items.plus(b.shares, 1), cost+b.kind.cost, min(times, b.copies/lo.Count(old, b))
		p.spend(b.kind, -1)
	}
	p.best, p.limit = nil, cost*(1+1e-9)
	if p.budgets == nil && p.isSmall(items, exactSteps/100) {
		p.best = p.exact(items)
	} else {
		p.search(items, 0, len(old)+1)
	}
	saving := cost - costOf(p.best)
	if saving < cost*1e-9 {
		saving = 0
	}
	// With budgets, only one exchange is known to be affordable. One that saves nothing is not worth a new pattern.
	if p.budgets != nil {
		times = 1
	}
	if p.best == nil || saving == 0 && slices.ContainsFunc(old, func(b *bin) bool { return b.copies > times }) {
		for _, b := range old {
			p.spend(b.kind, 1)
		}
		return 0
	}
	for _, b := range old {
		b.copies -= times
	}
	for _, b := range p.best {
		b.copies, b.waste = times, b.kind.cost-p.worth(b.shares)
		p.spend(b.kind, 1)
	}
	p.bins = append(p.bins, p.best...)
	return saving * float64(times)
}

// search packs items into at most some more bins, after the path's, which cost spent.
func (p *polisher) search(items pool, spent float64, bins int) {
	load := p.loadOf(items)
	if p.together(items) {
		if k := p.cheapest(items, load); k != nil && spent+k.cost < p.limit {
			p.best = append(slices.Clone(p.path), &bin{kind: k, shares: items, load: load, copies: 1})
			p.limit = (spent + k.cost) * (1 - 1e-9)
		}
	}
	if bins == 1 {
		return
	}
	how, fewest := p.styleFor(items)
	if fewest > bins {
		return
	}
	class := p.classFor(items)
	how.unit = p.vary(p.units[class])
	for _, option := range p.options(class, load, p.worth(items), p.limit-spent, fewest, bins) {
		if spent+option.bound >= p.limit {
			continue
		}
		shares := p.fill(items, option.kind, how)
		rest := items.plus(shares, -1)
		if len(shares) == 0 || len(rest) == 0 {
			continue
		}
		b := p.binOf(shares)
		if spent+b.kind.cost+p.worth(rest) >= p.limit {
			continue
		}
		p.spend(b.kind, 1)
		p.path = append(p.path, b)
		p.search(rest, spent+b.kind.cost, option.after)
		p.path = p.path[:len(p.path)-1]
		p.spend(b.kind, -1)
	}
}

// styleFor returns a random way to fill the next bin, and the fewest bins that the items' marks allow.
func (p *polisher) styleFor(items pool) (how style, fewest int) {
	how = style{balance: math.Exp2(8*p.random.Float64() - 1), narrowFirst: len(p.regions) > 1 && p.random.IntN(4) > 0}
	if needed := p.binsNeeded(items, 1)[0]; len(needed) > 0 {
		if fewest = int(slices.Max(needed)); fewest > 1 {
			how.urgency = p.urgencies(items, func(it *item) float64 {
				bins, _ := need(it, needed)
				return (bins - 1) / float64(fewest-1)
			})
		}
	}
	return how, fewest
}

// classFor returns a class of one of the items, and of one that cannot go everywhere if there is such.
func (p *polisher) classFor(items pool) int {
	start := p.random.IntN(len(items))
	it := &p.items[items[start].item]
	for i := 1; i < len(items) && !it.narrow; i++ {
		it = &p.items[items[(start+i)%len(items)].item]
	}
	classes := slices.Collect(p.reaches[it.reach].classes.Clone().Intersect(p.open).All())
	return classes[p.random.IntN(len(classes))]
}

func (p *polisher) vary(unit []float64) []float64 {
	varied := make([]float64, len(unit))
	for d, price := range unit {
		varied[d] = price * math.Exp2(4*p.random.Float64()-2)
	}
	return varied
}
