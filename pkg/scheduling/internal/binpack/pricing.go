package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// pricingStepsPerItem is about what it takes to prepare a pricing problem.
const pricingStepsPerItem = 40

// pricingProblem finds the most valuable pattern for one bin type. That is a knapsack problem in several dimensions, solved by
// branch and bound. The bound comes from a surrogate constraint, which merges the dimensions into one weight by the dual values
// of the fractional knapsack.
type pricingProblem struct {
	*solver
	typ *binType
	// fitting lists the items that can go in the bin, and fractional has the same items for the fractional knapsack.
	fitting    []int
	fractional []lp.KnapsackItem
	// upperBound is a value that no pattern could exceed at the last solve.
	upperBound float64
	// duals holds the fractional knapsack's last dual values.
	duals []float64

	// The rest is the state of the search. path is the current contents, and found lists the paths that have raised bestValue.
	variables []variable
	free      []int64
	nodesLeft int
	bestValue float64
	path      multiset
	found     []multiset
}

// A variable is how many copies of an item to take, from 0 to max.
type variable struct {
	item, max int
	// fixed is how many copies searchNearFractional starts with.
	fixed                  int
	value, weight, density float64
}

func newPricingProblem(s *solver, t *binType) *pricingProblem {
	p := &pricingProblem{solver: s, typ: t}
	shares := make([]float64, 0, len(s.all)*s.dims)
	for _, e := range s.all {
		it := &s.items[e.item]
		most := min(e.count, s.copiesThatFit(it, t.capacity))
		if most <= 0 || !s.accepts(t.class, it) {
			continue
		}
		for d, amount := range it.size {
			shares = append(shares, float64(amount)/max(float64(t.capacity[d]), 1))
		}
		p.fitting = append(p.fitting, e.item)
		p.fractional = append(p.fractional, lp.KnapsackItem{Size: shares[len(shares)-s.dims:], Max: float64(most)})
	}
	return p
}

// solve returns the best patterns whose value exceeds the bin's cost, among those that it finds within a number of
// branch-and-bound nodes. It also sets upperBound.
func (p *pricingProblem) solve(values []float64, nodes int) []multiset {
	p.free = append(p.free[:0], p.typ.capacity...)
	p.bestValue = p.typ.cost * tuning.patternGain
	p.found = nil
	p.upperBound = p.lagrangianBound(values)
	if p.upperBound <= p.bestValue {
		return nil
	}
	capacity := p.setVariables(values)
	p.upperBound = p.surrogateBound(0, capacity)
	if p.upperBound <= p.bestValue {
		return nil
	}
	p.nodesLeft = nodes
	p.searchNearFractional(capacity)
	p.nodesLeft = nodes
	p.branch(0, 0, capacity)
	if p.nodesLeft > 0 { // The search was complete.
		p.upperBound = p.bestValue
	}
	// A path is in the order of the search, and may name an item twice.
	best := p.found[max(0, len(p.found)-tuning.patternsPerSolve):]
	for i, path := range best {
		best[i] = nil
		for _, e := range path {
			best[i] = best[i].plus(multiset{e}, 1)
		}
	}
	return best
}

// lagrangianBound bounds a pattern's value with the dual values of the last solve. That is far faster than solving the
// fractional knapsack again, and rules out most types in most rounds.
func (p *pricingProblem) lagrangianBound(values []float64) float64 {
	if p.duals == nil {
		return math.Inf(1)
	}
	bound := lo.Sum(p.duals)
	for i, item := range p.fitting {
		surplus := values[item] / p.typ.cost
		for d, share := range p.fractional[i].Size {
			surplus -= p.duals[d] * share
		}
		bound += max(surplus, 0) * p.fractional[i].Max
	}
	p.steps += len(p.fitting)
	return bound * p.typ.cost
}

// setVariables lists the items that have a value, by falling value per weight, and returns the weight that the bin holds.
func (p *pricingProblem) setVariables(values []float64) (capacity float64) {
	for i, item := range p.fitting {
		p.fractional[i].Value = values[item] / p.typ.cost
	}
	p.knapsack.Solve(p.dims, p.fractional)
	// Any positive multipliers give a true bound.
	p.duals = p.duals[:0]
	for _, dual := range p.knapsack.Duals {
		p.duals = append(p.duals, max(dual, 1e-6))
	}
	p.variables = p.variables[:0]
	for i, item := range p.fitting {
		v := variable{item: item, max: int(p.fractional[i].Max), fixed: int(p.knapsack.Amounts[i]), value: values[item]}
		for d, share := range p.fractional[i].Size {
			v.weight += p.duals[d] * share
		}
		if v.value > 0 {
			v.density = v.value / v.weight
			p.variables = append(p.variables, v)
		}
	}
	slices.SortFunc(p.variables, func(a, b variable) int { return cmp.Compare(b.density, a.density) })
	p.steps += p.knapsack.Steps/2 + pricingStepsPerItem/2*len(p.variables)
	return lo.Sum(p.duals) * (1 + epsilon)
}

// searchNearFractional fixes most of what the fractional knapsack takes, and searches the rest. That finds a good pattern early.
func (p *pricingProblem) searchNearFractional(capacity float64) {
	value := 0.0
	for i := range p.variables {
		v := &p.variables[i]
		if v.fixed < v.max {
			v.fixed--
		}
		v.fixed = max(0, min(v.fixed, p.copiesThatFit(&p.items[v.item], p.free)))
		if v.fixed > 0 {
			p.push(v, v.fixed)
			value += float64(v.fixed) * v.value
			capacity -= float64(v.fixed) * v.weight
			v.max -= v.fixed
		}
	}
	if len(p.path) > 0 {
		p.branch(0, value, capacity)
	}
	for i := range p.variables {
		p.variables[i].max += p.variables[i].fixed
	}
	p.counters.rewind(0)
	copy(p.free, p.typ.capacity)
	p.path = p.path[:0]
}

func (p *pricingProblem) push(v *variable, count int) {
	it := &p.items[v.item]
	p.counters.add(it.counters, count)
	AddTo(p.free, it.size, -count)
	p.path = append(p.path, entry{v.item, count})
}

func (p *pricingProblem) branch(from int, value, capacity float64) {
	if value > p.bestValue {
		p.bestValue = value
		p.found = append(p.found, slices.Clone(p.path))
	}
	for i := from; i < len(p.variables) && p.nodesLeft > 0; i++ {
		v := &p.variables[i]
		it := &p.items[v.item]
		p.steps++
		if !Fits(it.size, p.free) {
			continue
		}
		if value+p.surrogateBound(i, capacity) <= p.bestValue {
			return
		}
		for count := min(v.max, p.copiesThatFit(it, p.free)); count > 0 && p.nodesLeft > 0; count-- {
			p.nodesLeft--
			p.steps += 20
			checkpoint := len(p.counters.undo)
			p.push(v, count)
			p.branch(i+1, value+float64(count)*v.value, capacity-float64(count)*v.weight)
			p.path = p.path[:len(p.path)-1]
			AddTo(p.free, it.size, count)
			p.counters.rewind(checkpoint)
		}
	}
}

// surrogateBound returns the most value that the variables from one on could add within a weight.
func (p *pricingProblem) surrogateBound(from int, capacity float64) (value float64) {
	for i := from; i < len(p.variables); i++ {
		v := &p.variables[i]
		size := p.items[v.item].size
		p.steps++
		if !Fits(size, p.free) {
			continue
		}
		p.steps += 4
		count := float64(min(v.max, timesIn(size, p.free)))
		if v.weight*count >= capacity {
			return value + capacity*v.density
		}
		value += v.value * count
		capacity -= v.weight * count
	}
	return value
}
