// Package binpack puts items into the cheapest bins. It knows sizes, costs and limits, and nothing of Kubernetes.
//
// A problem is split into parts that share no class of bin. A small part is solved exactly. For any other, a
// fluid relaxation prices each dimension, greedy rounds open the bin that holds the most worth for its cost, a
// pattern program is tried where bins repeat, and a polish repacks a few bins at a time. Parts that then overdraw
// a budget are packed again by a rationer.
//
// Searches end after a count of steps, never by the clock, so that a problem always has the same answer. The
// numbers that loops add to that count are rough measures of their work.
package binpack

import "math"

// Problem is what is to be packed, and the bins that can be bought. All sizes and rooms have one length.
type Problem struct {
	Items   []Item
	Classes []Class
	// Limits holds what is left of each thing that bins use up.
	Limits []int64
}

// Item is a number of things that pack alike.
type Item struct {
	Size  []int64
	Count int
	// Classes are those that it may go in, in rising order.
	Classes  []int
	Counters []CounterRule
	// Rank orders the items when budgets run out: the lowest goes first.
	Rank int
}

// CounterRule ties an item to a counter that each bin has.
type CounterRule struct {
	Counter int
	// Adds is what each such item adds to the counter.
	Adds int32
	// Cap is the most that the counter may reach in a bin with such an item.
	Cap int32
}

// NoCap is the Cap of an item that is only counted.
const NoCap = math.MaxInt32

// Class is the types of bin that take the same items.
type Class struct {
	// Types is sorted by cost.
	Types []BinType
	// Tier orders the classes: an item goes in a later tier only when the earlier ones have run out.
	Tier int
}

// BinType is one size of bin.
type BinType struct {
	Cost     float64
	Capacity []int64
	Uses     []LimitUse
}

// LimitUse is what one bin takes from a budget.
type LimitUse struct {
	Limit  int
	Amount int64
}

// Bin is a number of bins with the same type and contents.
type Bin struct {
	Class, Type int
	Contents    []ItemCount
	Copies      int
}

// ItemCount is how many of an item a bin holds.
type ItemCount struct{ Item, Count int }

// Effort is how hard to search, as a share of the usual number of steps.
type Effort float64

// The usual efforts.
const (
	Quick    Effort = 0.02
	Thorough Effort = 1
)

// Solve packs all that the budgets allow. An item that fits no type is left out.
func Solve(p *Problem, effort Effort) []Bin {
	parts := split(p, true)
	packed := make([][]Bin, len(parts))
	for i, part := range parts {
		s := newSolver(p, part, false)
		packed[i] = s.export(s.solve(effort, 1/float64(len(parts))))
	}
	return keepWithin(p, parts, packed, effort)
}

// DualValues returns what one of each item is worth at the unit prices of the cheapest fluid packing.
func DualValues(p *Problem) []float64 {
	values := make([]float64, len(p.Items))
	for _, part := range split(p, true) {
		s := newSolver(p, part, false)
		prices := s.relax(s.all, unclipped)
		for i, value := range s.values(s.all, prices) {
			values[s.items[s.all[i].item].id] = value
		}
	}
	return values
}

// Spare is room that costs nothing.
type Spare struct {
	Capacity []float64
	Bins     int
}

// LowerBound returns a cost that no packing of all the items can beat, whatever the tiers and budgets. known is the
// cost of some packing, or 0: the search for a tighter bound ends once it is close to that.
func LowerBound(p *Problem, spare Spare, known float64) float64 {
	parts := split(p, false)
	solvers, bounds, total := make([]*solver, len(parts)), make([]float64, len(parts)), 0.0
	for i, part := range parts {
		s := newSolver(p, part, false)
		s.spare = spare
		solvers[i], bounds[i] = s, s.relax(s.all, clipped).bound
		total += bounds[i]
	}
	const closeEnough = 0.98
	for i, s := range solvers {
		if spare.Bins > 0 || known > 0 && total >= closeEnough*known {
			break
		}
		total += max(0, s.tightBound(1/float64(len(parts)))-bounds[i])
	}
	return total
}
