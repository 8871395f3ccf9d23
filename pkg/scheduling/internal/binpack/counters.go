package binpack

import (
	"math"
	"slices"
)

// counters follows the CounterRules of the items in the bin that is being filled.
type counters struct {
	state []counter
	// undo holds the earlier states, so that a search can backtrack.
	undo []savedCounter
}

// A counter's limit is the lowest Cap among the bin's items.
type counter struct{ count, limit int32 }

type savedCounter struct {
	index int
	was   counter
}

// allowed returns how many more items with these rules the bin may take.
func (c *counters) allowed(rules []CounterRule) int {
	allowed := int32(math.MaxInt32)
	for _, rule := range rules {
		state := c.state[rule.Counter]
		left := min(state.limit, rule.Cap) - state.count
		if left < rule.Adds {
			return 0
		}
		if rule.Adds > 0 {
			allowed = min(allowed, left/rule.Adds)
		}
	}
	return int(allowed)
}

func (c *counters) add(rules []CounterRule, count int) {
	for _, rule := range rules {
		state := &c.state[rule.Counter]
		c.undo = append(c.undo, savedCounter{rule.Counter, *state})
		state.count += rule.Adds * int32(count)
		state.limit = min(state.limit, rule.Cap)
	}
}

// rewind goes back to when undo had this length.
func (c *counters) rewind(length int) {
	for _, saved := range slices.Backward(c.undo[length:]) {
		c.state[saved.index] = saved.was
	}
	c.undo = c.undo[:length]
}

// mayShareBin reports whether the counters allow some items in one bin.
func (s *solver) mayShareBin(items multiset) bool {
	if len(s.counters.state) == 0 {
		return true
	}
	defer s.counters.rewind(0)
	for _, e := range items {
		rules := s.items[e.item].counters
		if s.counters.allowed(rules) < e.count {
			return false
		}
		s.counters.add(rules, e.count)
	}
	return true
}

// limitsItself reports whether a rule caps the copies of its own item in a bin.
func (r CounterRule) limitsItself() bool { return r.Cap != NoCap && r.Adds > 0 }

// binsNeeded returns the fewest bins that each counter forces in each of the first few row groups. Five items that must all
// be apart need five bins, however small they are.
func (s *solver) binsNeeded(items multiset, groups int) [][]float64 {
	counters := len(s.counters.state)
	byGroup := make([][]float64, groups)
	if counters == 0 {
		return byGroup
	}
	needed := make([]float64, groups*counters)
	// No bin's counter can exceed the loosest cap among the items.
	loosest := make([]int32, groups*counters)
	for _, e := range items {
		it := &s.items[e.item]
		for _, rule := range it.counters {
			for _, g := range s.classSets[it.classSet].rowGroups {
				if at := g*counters + rule.Counter; g < groups && rule.limitsItself() {
					needed[at] += float64(rule.Adds) * float64(e.count)
					loosest[at] = max(loosest[at], rule.Cap)
				}
			}
		}
	}
	for at, limit := range loosest {
		if limit > 1 {
			needed[at] = math.Ceil(needed[at] / float64(limit))
		}
	}
	s.steps += groups * (len(items) + counters)
	return slices.AppendSeq(byGroup[:0], slices.Chunk(needed, counters))
}

// tightestRule returns the item's rule whose counter needs the most bins, and that number.
func (it *item) tightestRule(needed []float64) (tightest CounterRule, bins float64) {
	for _, rule := range it.counters {
		if rule.limitsItself() && needed[rule.Counter] > bins {
			tightest, bins = rule, needed[rule.Counter]
		}
	}
	return tightest, bins
}
