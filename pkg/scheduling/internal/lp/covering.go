// Package lp solves the packer's two kinds of small linear program by the simplex method. Covering serves the LP relaxation
// and the master problem, and Knapsack gives the pricing problem its bound.
package lp

import (
	"math"
	"slices"
)

// Entry is how much of a row's demand one unit of a column meets.
type Entry struct {
	Row   int
	Value float64
}

// Covering is the linear program: minimise c·x subject to Ax >= demand and x >= 0. It is solved by the revised simplex
// method. Columns may be added between solves, and a solve starts from the last one's basis.
type Covering struct {
	// Steps counts the arithmetic done so far.
	Steps int

	rows    int
	costs   []float64
	entries []Entry
	// ends holds where each column's entries end.
	ends []int
	// shortlist holds the columns that are priced first. The rest are priced only when none of these improves.
	shortlist []int
	// basis holds each row's basic column, or auxiliary for an artificial or a surplus variable.
	basis                              []int
	inverse, amounts, duals, direction []float64
	started                            bool
}

const (
	tolerance = 1e-9
	auxiliary = -1
)

// Reset starts a program with these demands and no columns, and reuses the memory of the last one.
func (c *Covering) Reset(demand []float64) {
	n := len(demand)
	*c = Covering{
		rows: n, costs: c.costs[:0], entries: c.entries[:0], ends: c.ends[:0], shortlist: c.shortlist[:0],
		basis: zeroed(c.basis, n), inverse: zeroed(c.inverse, n*n), amounts: zeroed(c.amounts, n),
		duals: zeroed(c.duals, n), direction: zeroed(c.direction, n),
	}
	for i, d := range demand {
		// Perturbing each demand differently keeps the method from cycling on degenerate vertices.
		c.amounts[i] = d * (1 + 1e-10*float64(1+i*7%31))
		c.basis[i] = auxiliary
		c.inverse[i*n+i] = 1
	}
}

func zeroed[T any](list []T, n int) []T {
	list = slices.Grow(list[:0], n)[:n]
	clear(list)
	return list
}

// Grow makes room for more columns and entries.
func (c *Covering) Grow(columns, entries int) {
	c.costs, c.ends, c.entries = slices.Grow(c.costs, columns), slices.Grow(c.ends, columns), slices.Grow(c.entries, entries)
}

// Add adds a column, whose cost must be above 0. Columns are numbered from 0.
func (c *Covering) Add(cost float64, entries []Entry) {
	c.costs = append(c.costs, cost)
	c.entries = append(c.entries, entries...)
	c.ends = append(c.ends, len(c.entries))
}

func (c *Covering) column(j int) []Entry {
	if j == 0 {
		return c.entries[:c.ends[0]]
	}
	return c.entries[c.ends[j-1]:c.ends[j]]
}

// Solve moves toward the optimum, and stops there or after a number of pivots that grows with the rows.
// A row that no column of the first solve covers is taken as met.
func (c *Covering) Solve() {
	if !c.started {
		c.start()
	}
	for range 50 + 20*c.rows {
		entering, entries, gain := c.choose()
		if gain == 0 {
			return
		}
		moved := c.pivot(entering, entries, gain)
		if !moved {
			return
		}
	}
}

// start meets each row from an artificial column, which costs twice as much as the cheapest real way to meet it.
func (c *Covering) start() {
	c.started = true
	for j, cost := range c.costs {
		for _, e := range c.column(j) {
			if dual := 2 * cost / e.Value; c.duals[e.Row] == 0 || dual < c.duals[e.Row] {
				c.duals[e.Row] = dual
			}
		}
	}
}

// choose returns the entering column, and by how much its dual value exceeds its cost. That gain is 0 at the optimum.
func (c *Covering) choose() (column int, entries []Entry, gain float64) {
	if c.rows == 0 {
		return 0, nil, 0
	}
	if lowest := slices.Min(c.duals); lowest < -tolerance*slices.Max(c.duals) {
		return auxiliary, []Entry{{slices.Index(c.duals, lowest), -1}}, -lowest
	}
	column, gain = c.sift()
	if gain == 0 {
		for j := range c.costs {
			c.shortlist = append(c.shortlist, j)
		}
		column, gain = c.sift()
	}
	if gain == 0 {
		return 0, nil, 0
	}
	return column, c.column(column), gain
}

// sift returns the shortlist's column with the most dual value for its cost, and keeps only those that come near their cost.
// If none exceeds its cost, it empties the shortlist.
func (c *Covering) sift() (column int, gain float64) {
	const nearly = 0.97
	best := 1 + tolerance
	kept := c.shortlist[:0]
	for _, j := range c.shortlist {
		entries, value := c.column(j), 0.0
		for _, e := range entries {
			value += c.duals[e.Row] * e.Value
		}
		c.Steps += len(entries)
		if value > nearly*c.costs[j] {
			kept = append(kept, j)
		}
		if value > best*c.costs[j] {
			best, column, gain = value/c.costs[j], j, value-c.costs[j]
		}
	}
	c.shortlist = kept
	if gain == 0 {
		c.shortlist = kept[:0]
	}
	return column, gain
}

func (c *Covering) pivot(entering int, entries []Entry, gain float64) bool {
	n := c.rows
	leaving, step := -1, math.Inf(1)
	for i := range n {
		d := 0.0
		for _, e := range entries {
			d += c.inverse[i*n+e.Row] * e.Value
		}
		c.direction[i] = d
		if d > tolerance && c.amounts[i]/d < step {
			leaving, step = i, c.amounts[i]/d
		}
	}
	if leaving < 0 {
		return false
	}
	pivotRow := c.inverse[leaving*n : (leaving+1)*n]
	for k := range pivotRow {
		pivotRow[k] /= c.direction[leaving]
		c.duals[k] -= gain * pivotRow[k]
	}
	for i, d := range c.direction {
		if i == leaving || d == 0 {
			continue
		}
		row := c.inverse[i*n:][:len(pivotRow)]
		for k, value := range pivotRow {
			row[k] -= d * value
		}
		c.amounts[i] = max(0, c.amounts[i]-d*step)
		c.Steps += n
	}
	c.basis[leaving], c.amounts[leaving] = entering, step
	return true
}

// Dual returns a row's dual value: what one more unit of its demand would cost.
func (c *Covering) Dual(row int) float64 { return max(0, c.duals[row]) }

// Amounts returns x, the amount of each column in the solution.
func (c *Covering) Amounts() []float64 {
	amounts := make([]float64, len(c.costs))
	for i, j := range c.basis {
		if j != auxiliary {
			amounts[j] = c.amounts[i]
		}
	}
	return amounts
}

// ColumnValue returns the dual value of a column's entries.
func (c *Covering) ColumnValue(column int) float64 {
	value := 0.0
	for _, e := range c.column(column) {
		value += c.Dual(e.Row) * e.Value
	}
	return value
}
