// Package binpack puts items into the cheapest bins: it solves variable-sized vector bin packing. It knows sizes, costs
// and limits, and nothing of Kubernetes.
//
// Start with Solve in solve.go, which runs the stages in order. Every tuning constant is in tuning.go. The manual's page
// concepts/packing.md has the linear programs and a worked example.
//
// A search ends after a number of steps, never by the clock, so that a problem always has the same answer. What a loop
// adds to solver.steps is a rough measure of its work.
package binpack

import "math"

// Problem is the items to pack and the bins to choose from. All sizes and capacities have the same length.
type Problem struct {
	Items   []Item
	Classes []Class
	// Limits holds what remains of each quantity that bins use up, such as a Provisioner's CPU limit.
	Limits []int64
}

// Item is a number of identical things to pack.
type Item struct {
	Size  []int64
	Count int
	// Classes lists the classes that the item may go in, in rising order.
	Classes  []int
	Counters []CounterRule
	// Rank decides which items are packed when limits run out. The lowest goes first.
	Rank int
}

// CounterRule ties an item to a counter that every bin has. Counters keep items apart: items that each add 1 to a counter
// and cap it at 1 never share a bin.
type CounterRule struct {
	Counter int
	// Adds is what each copy of the item adds to the counter.
	Adds int32
	// Cap is the most that the counter may reach in a bin that holds the item.
	Cap int32
}

// NoCap is the Cap of an item that is only counted.
const NoCap = math.MaxInt32

// Class is a group of bin types that accept the same items.
type Class struct {
	// Types is sorted by cost.
	Types []BinType
	// Tier orders the classes. An item goes in a later tier only when limits have closed the earlier ones.
	Tier int
}

// BinType is one size of bin.
type BinType struct {
	Cost     float64
	Capacity []int64
	Uses     []LimitUse
}

// LimitUse is what one bin takes from one of the problem's Limits.
type LimitUse struct {
	Limit  int
	Amount int64
}

// UseLimits takes the uses of so many bins out of what remains of each limit. A negative number gives them back.
func UseLimits(remaining []int64, uses []LimitUse, bins int) {
	for _, use := range uses {
		remaining[use.Limit] -= use.Amount * int64(bins)
	}
}

// Bin is a number of bins with the same type and contents.
type Bin struct {
	Class, Type int
	Contents    []ItemCount
	Copies      int
}

// ItemCount is how many copies of an item a bin holds.
type ItemCount struct{ Item, Count int }

// Effort is how hard to search, as a share of the usual number of steps.
type Effort float64

// Callers search with one of these efforts.
const (
	Quick    Effort = 0.02
	Thorough Effort = 1
)

// Fits reports whether a size is within a capacity in every dimension.
func Fits(size, capacity []int64) bool {
	capacity = capacity[:len(size)]
	for d, amount := range size {
		if amount > capacity[d] {
			return false
		}
	}
	return true
}

// timesIn returns how many times a size fits in a capacity.
func timesIn(size, capacity []int64) int {
	times := int64(math.MaxInt32)
	for d, amount := range size {
		if amount > 0 {
			times = min(times, capacity[d]/amount)
		}
	}
	return int(times)
}

// AddTo adds a size to a load so many times.
func AddTo(load, size []int64, count int) {
	load = load[:len(size)]
	for d, amount := range size {
		load[d] += amount * int64(count)
	}
}
