package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// sackSteps is about what preparing a knapsack takes, for each item.
const sackSteps = 40

// knapsack finds the most valuable contents for one kind of bin, by branch and bound. Its bound merges the
// dimensions into one, weighted by the prices of the knapsack whose items may be cut.
type knapsack struct {
	*solver
	kind *kind
	// fitting lists the items that fit the bin, and fluid has the same ones.
	fitting []int
	fluid   []lp.KnapsackItem
	// ceiling is a worth that no contents exceeded at the last solve.
	ceiling float64
	// unit holds the fluid knapsack's last prices.
	unit []float64

	choices []choice
	room    []int64
	nodes   int
	// best is what the contents must be worth more than, and found the contents that have set it.
	best  float64
	found []pool
	path  pool
}

// A choice is an item that has some value.
type choice struct {
	item, most int
	// fluid is how many the fluid knapsack takes.
	fluid                  int
	value, weight, density float64
}

func newKnapsack(s *solver, k *kind) *knapsack {
	n := &knapsack{solver: s, kind: k}
	shares := make([]float64, 0, len(s.all)*s.dims)
	for _, sh := range s.all {
		it := &s.items[sh.item]
		most := min(sh.count, timesIn(it.size, k.room), s.counters.room(it.marks))
		if most <= 0 || !s.takes(k.class, it) {
			continue
		}
		for d, amount := range it.size {
			shares = append(shares, float64(amount)/max(float64(k.room[d]), 1))
		}
		n.fitting, n.fluid = append(n.fitting, sh.item), append(n.fluid, lp.KnapsackItem{Size: shares[len(shares)-s.dims:], Max: float64(most)})
	}
	return n
}

// solve returns the contents, among those that it finds within a number of nodes, that are worth more than the
// bin costs, and sets the ceiling.
func (n *knapsack) solve(values []float64, nodes int) []pool {
	const margin = 1.0001
	n.room, n.best, n.found = append(n.room[:0], n.kind.room...), n.kind.cost*margin, nil
	if n.ceiling = n.roughCeiling(values); n.ceiling <= n.best {
		return nil
	}
	capacity := n.weigh(values)
	if n.ceiling = n.reach(0, capacity); n.ceiling <= n.best {
		return nil
	}
	n.nodes = nodes
	n.nearFluid(capacity)
	n.nodes = nodes
	if n.branch(0, 0, capacity); n.nodes > 0 {
		n.ceiling = n.best
	}
	const mostFound = 3
	found := n.found[max(0, len(n.found)-mostFound):]
	for i, shares := range found {
		found[i] = nil
		for _, sh := range shares {
			found[i] = found[i].plus(pool{sh}, 1)
		}
	}
	return found
}

// roughCeiling bounds the contents' worth by what the whole bin costs at the last solve's prices, plus what each
// item is worth above its own. That is far quicker than weighing, and rules out most kinds in most rounds.
func (n *knapsack) roughCeiling(values []float64) float64 {
	if n.unit == nil {
		return math.Inf(1)
	}
	ceiling := lo.Sum(n.unit)
	for i, item := range n.fitting {
		surplus := values[item] / n.kind.cost
		for d, share := range n.fluid[i].Size {
			surplus -= n.unit[d] * share
		}
		ceiling += max(surplus, 0) * n.fluid[i].Max
	}
	n.steps += len(n.fitting)
	return ceiling * n.kind.cost
}

// weigh lists the choices, the densest first, and returns the weight that the bin holds.
func (n *knapsack) weigh(values []float64) (capacity float64) {
	for i, item := range n.fitting {
		n.fluid[i].Value = values[item] / n.kind.cost
	}
	n.sack.Solve(n.dims, n.fluid)
	// Any weights give a true bound, so long as none is negative.
	for d, price := range n.sack.Duals {
		n.sack.Duals[d] = max(price, 1e-6)
		capacity += n.sack.Duals[d]
	}
	n.unit, n.choices = append(n.unit[:0], n.sack.Duals...), n.choices[:0]
	for i, item := range n.fitting {
		c := choice{item: item, most: int(n.fluid[i].Max), fluid: int(n.sack.Amounts[i]), value: values[item]}
		for d, share := range n.fluid[i].Size {
			c.weight += n.sack.Duals[d] * share
		}
		if c.density = c.value / c.weight; c.value > 0 {
			n.choices = append(n.choices, c)
		}
	}
	slices.SortFunc(n.choices, func(a, b choice) int { return cmp.Compare(b.density, a.density) })
	n.steps += n.sack.Steps/2 + sackSteps/2*len(n.choices)
	return capacity * (1 + 1e-9)
}

// nearFluid searches the contents that have most of what the fluid knapsack takes.
func (n *knapsack) nearFluid(capacity float64) {
	worth := 0.0
	for i := range n.choices {
		c := &n.choices[i]
		it := &n.items[c.item]
		if c.fluid = min(c.fluid-min(c.most-c.fluid, 1), timesIn(it.size, n.room), n.counters.room(it.marks)); c.fluid <= 0 {
			c.fluid = 0
			continue
		}
		n.enter(c, c.fluid)
		worth, capacity, c.most = worth+float64(c.fluid)*c.value, capacity-float64(c.fluid)*c.weight, c.most-c.fluid
	}
	if len(n.path) > 0 {
		n.branch(0, worth, capacity)
	}
	for i := range n.choices {
		n.choices[i].most += n.choices[i].fluid
	}
	n.counters.rewind(0)
	n.room, n.path = append(n.room[:0], n.kind.room...), n.path[:0]
}

func (n *knapsack) enter(c *choice, count int) {
	it := &n.items[c.item]
	n.counters.add(it.marks, count)
	addTo(n.room, it.size, -count)
	n.path = append(n.path, share{c.item, count})
}

func (n *knapsack) branch(from int, worth, capacity float64) {
	if worth > n.best {
		n.best, n.found = worth, append(n.found, slices.Clone(n.path))
	}
	for i := from; i < len(n.choices) && n.nodes > 0; i++ {
		c := &n.choices[i]
		it := &n.items[c.item]
		if n.steps++; !Fits(it.size, n.room) {
			continue
		}
		if worth+n.reach(i, capacity) <= n.best {
			return
		}
		for count := min(c.most, timesIn(it.size, n.room), n.counters.room(it.marks)); count > 0 && n.nodes > 0; count-- {
			n.nodes--
			n.steps += 20
			trail := len(n.counters.trail)
			n.enter(c, count)
			n.branch(i+1, worth+float64(count)*c.value, capacity-float64(count)*c.weight)
			n.path = n.path[:len(n.path)-1]
			addTo(n.room, it.size, count)
			n.counters.rewind(trail)
		}
	}
}

// reach returns the most that the choices from one on could add.
func (n *knapsack) reach(from int, capacity float64) float64 {
	worth := 0.0
	for i := from; i < len(n.choices); i++ {
		c := &n.choices[i]
		size := n.items[c.item].size
		if n.steps++; !Fits(size, n.room) {
			continue
		}
		n.steps += 4
		most := float64(min(c.most, timesIn(size, n.room)))
		if c.weight*most >= capacity {
			return worth + capacity*c.density
		}
		worth, capacity = worth+c.value*most, capacity-c.weight*most
	}
	return worth
}
