package binpack

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// A pattern is one way to fill a bin. The pattern program buys amounts of patterns to cover the items. It starts
// with a few, and adds those whose contents are worth more than their cost at its own prices. Unlike the fluid
// relaxation it knows that items cannot be cut, so it is the better guide where they are large.

// mostPatternItems bounds the pattern program's rows.
const mostPatternItems = 256

type patterns struct {
	*solver
	program lp.Covering
	columns []*bin
	sacks   []*knapsack
	// safe holds values at which no bin's contents are worth more than it costs. bound is what all of the items
	// are worth at those, so no packing costs less.
	safe  []float64
	bound float64
}

// generate solves the pattern program as far as the steps allow, or returns nil if it is too large.
func (s *solver) generate(seeds []*bin) *patterns {
	if len(s.all) > mostPatternItems || s.steps+4*len(s.kinds)*len(s.all)*sackSteps > s.allowed {
		return nil
	}
	g := &patterns{solver: s}
	for _, k := range s.kinds {
		g.sacks = append(g.sacks, newKnapsack(s, k))
	}
	demand := make([]float64, len(s.all))
	for i, sh := range s.all {
		demand[i] = float64(sh.count)
	}
	g.program.Reset(demand)
	for _, b := range seeds {
		g.add(b)
	}
	for _, sh := range s.all {
		g.add(s.bestAlone(sh))
	}
	g.safe = s.values(s.all, s.relax(s.all, unclipped))
	g.bound = g.worth(g.safe)
	const firstNodes, mostNodes = 100, 6400
	for nodes := firstNodes; ; {
		before := g.program.Steps
		g.program.Solve()
		s.steps += (g.program.Steps - before) / 2
		prices := make([]float64, len(s.all))
		for i := range prices {
			prices[i] = g.program.Dual(i)
		}
		if s.steps > s.allowed || nodes > mostNodes || g.worth(prices) < g.bound*goodEnough {
			return g
		}
		if !g.extend(prices, nodes) {
			nodes *= 4
		}
	}
}

// bestAlone returns the bin that holds an item by itself most cheaply.
func (s *solver) bestAlone(sh share) *bin {
	it := &s.items[sh.item]
	var best *kind
	bestCount := 0
	for _, k := range s.kinds {
		count := min(sh.count, timesIn(it.size, k.room), s.counters.room(it.marks))
		if count > 0 && s.takes(k.class, it) && (best == nil || k.cost*float64(bestCount) < best.cost*float64(count)) {
			best, bestCount = k, count
		}
	}
	s.steps += 5 * len(s.kinds)
	return s.binOf(pool{{sh.item, bestCount}})
}

func (g *patterns) add(b *bin) {
	entries := make([]lp.Entry, len(b.shares))
	for i, sh := range b.shares {
		entries[i] = lp.Entry{Row: sh.item, Value: float64(sh.count)}
	}
	g.program.Add(b.kind.cost, entries)
	g.columns = append(g.columns, b)
}

// worth returns what all of the items are worth at some values.
func (g *patterns) worth(values []float64) float64 { return worthOf(g.all, g.all, values) }

// extend adds patterns that are worth more than they cost, and reports whether that or the bound made progress.
// The program's prices swing widely, so it looks at values part of the way from the safe ones toward them.
func (g *patterns) extend(prices []float64, nodes int) bool {
	const mostOthers = 12
	progress := false
	for _, pull := range [...]float64{0.25, 1} {
		values := make([]float64, len(prices))
		for i, price := range prices {
			values[i] = g.safe[i] + pull*(price-g.safe[i])
		}
		// Scaling each item's value by the most that a bin which takes it could be overvalued makes the values safe.
		excess, columns := slices.Repeat([]float64{1}, len(values)), len(g.columns)
		var fruitful []*knapsack
		for _, sack := range g.sacks {
			if g.addAll(sack.solve(values, nodes)) {
				fruitful = append(fruitful, sack)
			}
			for _, item := range sack.fitting {
				excess[item] = max(excess[item], sack.ceiling/sack.kind.cost)
			}
		}
		for _, sack := range fruitful {
			g.addOthers(sack, slices.Clone(values), nodes, mostOthers/len(fruitful))
		}
		for i := range values {
			values[i] /= excess[i]
		}
		if bound := g.worth(values); bound > g.bound {
			progress = bound > g.bound*goodEnough
			g.safe, g.bound = values, bound
		}
		if progress || len(g.columns) > columns {
			return true
		}
	}
	return false
}

func (g *patterns) addAll(found []pool) bool {
	for _, shares := range found {
		g.add(g.binOf(shares))
	}
	return len(found) > 0
}

// addOthers adds more patterns of a kind. Each does without the item that the one before would run out of first.
func (g *patterns) addOthers(sack *knapsack, values []float64, nodes, most int) {
	for range most {
		scarcest := slices.MinFunc(sack.found[len(sack.found)-1], func(a, b share) int {
			return g.all[a.item].count*b.count - g.all[b.item].count*a.count
		})
		if values[scarcest.item] = 0; !g.addAll(sack.solve(values, nodes)) {
			return
		}
	}
}

// round packs the whole bins that the program buys, and the rest greedily.
func (g *patterns) round(effort Effort) []*bin {
	var bins []*bin
	left := g.all
	for j, amount := range g.program.Amounts() {
		b := *g.columns[j]
		if b.copies = min(int(amount+1e-6), left.holds(b.shares)); b.copies > 0 {
			bins, left = append(bins, &b), left.plus(b.shares, -b.copies)
		}
	}
	rest, _ := g.greedy(left, effort)
	return append(bins, rest...)
}

// tightBound returns the best bound that the steps allow.
func (s *solver) tightBound(share float64) float64 {
	if s.isSmall(s.all, exactSteps) {
		return costOf(s.exact(s.all))
	}
	if neighbourhoods, _ := s.layer(s.all); len(neighbourhoods) > 1 {
		// Leaving items out never raises the cost.
		bound := 0.0
		for _, p := range neighbourhoods {
			bound += s.within(p).tightBound(share / float64(len(neighbourhoods)))
		}
		return bound
	}
	fluid := s.relax(s.all, clipped)
	s.allow(baseSteps*share + patternSteps(int(fluid.bins())))
	if g := s.generate(nil); g != nil {
		return max(fluid.bound, g.bound)
	}
	return fluid.bound
}
