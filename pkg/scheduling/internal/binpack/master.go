package binpack

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// master is the master problem of column generation. A pattern is one way to fill a bin, and the master problem chooses how
// often to use each pattern so that every item is covered. It starts with a few patterns, and the pricing problems add more.
// Unlike the LP relaxation it knows that items cannot be cut, so it is the better guide where they are large.
type master struct {
	*solver
	program  lp.Covering
	patterns []*bin
	pricing  []*pricingProblem
	// feasibleDuals holds item values at which no pattern's value exceeds its cost. bound is the value of all items at those, so
	// no packing costs less.
	feasibleDuals []float64
	bound         float64
}

// improveByColumnGeneration returns the cheaper of a packing and the master problem's rounded solution, and a lower bound.
func (s *solver) improveByColumnGeneration(bins []*bin, effort Effort) ([]*bin, float64) {
	count := countOf(bins)
	if count < tuning.minBinsPerItem*len(s.all) {
		return bins, 0
	}
	if relaxed := s.solveRelaxation(s.all, clipped); costOf(bins) < relaxed.bound*tuning.columnGenerationGap {
		return bins, 0
	}
	s.allowSteps(masterSteps(count) * float64(effort))
	m := s.generateColumns(bins)
	if m == nil {
		return bins, 0
	}
	if rounded := m.round(effort); costOf(rounded) < costOf(bins) {
		bins = rounded
	}
	return bins, m.bound
}

// generateColumns solves the master problem as far as the steps allow. It returns nil if the problem is too large.
func (s *solver) generateColumns(initial []*bin) *master {
	stepsToStart := 4 * len(s.types) * len(s.all) * pricingStepsPerItem
	if len(s.all) > tuning.maxMasterItems || s.steps+stepsToStart > s.maxSteps {
		return nil
	}
	m := &master{solver: s, pricing: lo.Map(s.types, func(t *binType, _ int) *pricingProblem { return newPricingProblem(s, t) })}
	m.program.Reset(lo.Map(s.all, func(e entry, _ int) float64 { return float64(e.count) }))
	for _, b := range initial {
		m.addPattern(b)
	}
	for _, e := range s.all {
		m.addPattern(s.singleItemPattern(e))
	}
	m.feasibleDuals = s.itemValues(s.all, s.solveRelaxation(s.all, unclipped))
	m.bound = s.all.value(m.feasibleDuals)
	for nodes := tuning.firstNodes; ; {
		before := m.program.Steps
		m.program.Solve()
		s.steps += (m.program.Steps - before) / 2
		duals := lo.Times(len(s.all), m.program.Dual)
		if s.steps > s.maxSteps || nodes > tuning.maxNodes || s.all.value(duals) < m.bound*tuning.optimalGap {
			return m
		}
		progressed := m.price(duals, nodes)
		if !progressed {
			nodes *= 4
		}
	}
}

// singleItemPattern returns the bin that holds only copies of one item, at the least cost for each.
func (s *solver) singleItemPattern(e entry) *bin {
	it := &s.items[e.item]
	var best *binType
	bestCount := 0
	for _, t := range s.types {
		count := min(e.count, s.copiesThatFit(it, t.capacity))
		if count > 0 && s.accepts(t.class, it) && (best == nil || t.cost*float64(bestCount) < best.cost*float64(count)) {
			best, bestCount = t, count
		}
	}
	s.steps += 5 * len(s.types)
	return s.binOf(multiset{{e.item, bestCount}})
}

func (m *master) addPattern(b *bin) {
	column := lo.Map(b.contents, func(e entry, _ int) lp.Entry { return lp.Entry{Row: e.item, Value: float64(e.count)} })
	m.program.Add(b.typ.cost, column)
	m.patterns = append(m.patterns, b)
}

// price adds patterns whose value exceeds their cost, and reports whether it found any or raised the bound. The master's dual
// values swing widely between solves, so it first tries a point between the best feasible ones and them (dual smoothing).
func (m *master) price(duals []float64, nodes int) bool {
	for _, step := range tuning.smoothing {
		values := lo.Map(m.feasibleDuals, func(feasible float64, i int) float64 { return feasible + step*(duals[i]-feasible) })
		patternsBefore := len(m.patterns)
		// excess holds, for each item, the most by which a bin that accepts it could be valued above its cost.
		excess := slices.Repeat([]float64{1}, len(values))
		var improving []*pricingProblem
		for _, p := range m.pricing {
			if m.addSolutions(p, values, nodes) > 0 {
				improving = append(improving, p)
			}
			for _, item := range p.fitting {
				excess[item] = max(excess[item], p.upperBound/p.typ.cost)
			}
		}
		for _, p := range improving {
			m.addVariants(p, slices.Clone(values), nodes, tuning.maxVariants/len(improving))
		}
		// Dividing by the excess makes the values feasible, so they give a lower bound.
		for i := range values {
			values[i] /= excess[i]
		}
		bound := m.all.value(values)
		boundRose := bound > m.bound*tuning.optimalGap
		if bound > m.bound {
			m.feasibleDuals, m.bound = values, bound
		}
		if boundRose || len(m.patterns) > patternsBefore {
			return true
		}
	}
	return false
}

// addSolutions solves a pricing problem, adds the patterns that it finds, and returns their number.
func (m *master) addSolutions(p *pricingProblem, values []float64, nodes int) int {
	found := p.solve(values, nodes)
	for _, contents := range found {
		m.addPattern(m.binOf(contents))
	}
	return len(found)
}

// addVariants adds more patterns of one type. Each does without the item that the pattern before would run out of first.
func (m *master) addVariants(p *pricingProblem, values []float64, nodes, variants int) {
	for range variants {
		scarcest := slices.MinFunc(p.found[len(p.found)-1], func(a, b entry) int {
			return m.all[a.item].count*b.count - m.all[b.item].count*a.count
		})
		values[scarcest.item] = 0
		if m.addSolutions(p, values, nodes) == 0 {
			return
		}
	}
}

// round rounds each pattern's amount down to whole bins, and packs the items that are left greedily.
func (m *master) round(effort Effort) []*bin {
	var bins []*bin
	left := m.all
	for j, amount := range m.program.Amounts() {
		b := *m.patterns[j]
		b.copies = min(int(amount+1e-6), left.timesContained(b.contents))
		if b.copies > 0 {
			bins = append(bins, &b)
			left = left.plus(b.contents, -b.copies)
		}
	}
	rest, _ := m.roundGreedily(left, effort)
	return append(bins, rest...)
}
