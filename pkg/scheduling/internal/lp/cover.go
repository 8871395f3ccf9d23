// Package lp solves small covering programs: buy amounts of columns, at the least cost, so that every row's
// demand is met.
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

// Covering is a covering program, solved by the revised simplex method. Columns may be added between solves.
type Covering struct {
	// Steps counts the arithmetic done so far.
	Steps int

	rows    int
	costs   []float64
	entries []Entry
	// ends holds where each column's entries end.
	ends []int
	// shortlist holds the columns that a pivot looks at before it looks at all.
	shortlist []int
	// basis holds each row's basic column. The negative numbers are the starting columns and the surpluses.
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
		// Unequal nudges keep the method from cycling among equal vertices.
		c.amounts[i] = d * (1 + 1e-10*float64(1+i*7%31))
		c.basis[i], c.inverse[i*n+i] = auxiliary, 1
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
		if gain == 0 || !c.pivot(entering, entries, gain) {
			return
		}
	}
}

// start meets each row from a column of its own, which is dearer than any real way to meet it.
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

// choose returns the column that is worth the most for its cost, and by how much its worth exceeds its cost.
func (c *Covering) choose() (column int, entries []Entry, gain float64) {
	if c.rows == 0 {
		return 0, nil, 0
	}
	if lowest := slices.Min(c.duals); lowest < -tolerance*slices.Max(c.duals) {
		return auxiliary, []Entry{{slices.Index(c.duals, lowest), -1}}, -lowest
	}
	if column, gain = c.sift(); gain == 0 {
		for j := range c.costs {
			c.shortlist = append(c.shortlist, j)
		}
		if column, gain = c.sift(); gain == 0 {
			return 0, nil, 0
		}
	}
	return column, c.column(column), gain
}

// sift returns the best column of the shortlist, and keeps in it only those that are nearly worth their cost. When
// none is worth more, it is left empty.
func (c *Covering) sift() (column int, gain float64) {
	const nearly = 0.97
	best, kept := 1+tolerance, c.shortlist[:0]
	for _, j := range c.shortlist {
		entries, columnValue := c.column(j), 0.0
		for _, e := range entries {
			columnValue += c.duals[e.Row] * e.Value
		}
		if c.Steps += len(entries); columnValue > nearly*c.costs[j] {
			kept = append(kept, j)
		}
		if columnValue > best*c.costs[j] {
			best, column, gain = columnValue/c.costs[j], j, columnValue-c.costs[j]
		}
	}
	if c.shortlist = kept; gain == 0 {
		c.shortlist = kept[:0]
	}
	return column, gain
}

func (c *Covering) pivot(entering int, entries []Entry, gain float64) bool {
	n, leaving, step := c.rows, -1, math.Inf(1)
	for i := range n {
		d := 0.0
		for _, e := range entries {
			d += c.inverse[i*n+e.Row] * e.Value
		}
		if c.direction[i] = d; d > tolerance && c.amounts[i]/d < step {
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

// Dual returns what one more unit of a row's demand would cost.
func (c *Covering) Dual(row int) float64 { return max(0, c.duals[row]) }

// Amounts returns how much of each column is bought.
func (c *Covering) Amounts() []float64 {
	amounts := make([]float64, len(c.costs))
	for i, j := range c.basis {
		if j != auxiliary {
			amounts[j] = c.amounts[i]
		}
	}
	return amounts
}

// ColumnValue returns what a column's entries are worth at the rows' prices.
func (c *Covering) ColumnValue(column int) float64 {
	columnValue := 0.0
	for _, e := range c.column(column) {
		columnValue += c.Dual(e.Row) * e.Value
	}
	return columnValue
}
