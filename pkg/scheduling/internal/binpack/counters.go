package binpack

import (
	"math"
	"slices"
)

// counters follows the marks of the items in one bin.
type counters struct {
	state []counter
	trail []savedCounter
}

type counter struct{ count, most int32 }

type savedCounter struct {
	at  int
	was counter
}

func newCounters(n int) counters {
	state := make([]counter, n)
	for i := range state {
		state[i].most = NoCap
	}
	return counters{state: state}
}

// room returns how many more items with these marks the bin may take.
func (c *counters) room(marks []CounterRule) int {
	room := int32(math.MaxInt32)
	for _, m := range marks {
		state := c.state[m.Counter]
		left := min(state.most, m.Cap) - state.count
		if left < m.Adds {
			return 0
		}
		if m.Adds > 0 {
			room = min(room, left/m.Adds)
		}
	}
	return int(room)
}

func (c *counters) add(marks []CounterRule, count int) {
	for _, m := range marks {
		state := &c.state[m.Counter]
		c.trail = append(c.trail, savedCounter{m.Counter, *state})
		state.count, state.most = state.count+m.Adds*int32(count), min(state.most, m.Cap)
	}
}

// rewind goes back to when the trail had this length.
func (c *counters) rewind(length int) {
	for i := len(c.trail) - 1; i >= length; i-- {
		c.state[c.trail[i].at] = c.trail[i].was
	}
	c.trail = c.trail[:length]
}

// together reports whether the marks let a pool's items share one bin.
func (s *solver) together(p pool) bool {
	if len(s.counters.state) == 0 {
		return true
	}
	defer s.counters.rewind(0)
	for _, sh := range p {
		marks := s.items[sh.item].marks
		if s.counters.room(marks) < sh.count {
			return false
		}
		s.counters.add(marks, sh.count)
	}
	return true
}

// binsNeeded returns, for each of the first few regions and each counter, how many bins the items that cap the counter
// and can go nowhere else need at least.
func (s *solver) binsNeeded(p pool, regions int) [][]float64 {
	counters, byRegion := len(s.counters.state), make([][]float64, regions)
	if counters == 0 {
		return byRegion
	}
	// Each bin's items take up at most the whole of the loosest cap among them.
	needed, loosest := make([]float64, regions*counters), make([]int32, regions*counters)
	for _, sh := range p {
		it := &s.items[sh.item]
		for _, m := range it.marks {
			for _, r := range s.reaches[it.reach].regions {
				if at := r*counters + m.Counter; r < regions && m.Cap != NoCap && m.Adds > 0 {
					needed[at] += float64(m.Adds) * float64(sh.count)
					loosest[at] = max(loosest[at], m.Cap)
				}
			}
		}
	}
	for at, most := range loosest {
		if most > 1 {
			needed[at] = math.Ceil(needed[at] / float64(most))
		}
	}
	s.steps += regions * (len(p) + counters)
	return slices.AppendSeq(byRegion[:0], slices.Chunk(needed, counters))
}

// need returns the most bins that one of an item's counters needs, and the mark that ties it to that counter.
func need(it *item, needed []float64) (bins float64, tie CounterRule) {
	for _, m := range it.marks {
		if m.Cap != NoCap && m.Adds > 0 && needed[m.Counter] > bins {
			bins, tie = needed[m.Counter], m
		}
	}
	return bins, tie
}
