package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// mostLanes bounds the items that a fill compares at each pick.
const mostLanes = 48

// arrange sorts the items into lanes, so that a fill need only look at the largest one that fits in each.
func (s *solver) arrange() {
	total := make([]float64, s.dims)
	for _, it := range s.items {
		for d, amount := range it.size {
			total[d] += float64(amount) * float64(it.count)
		}
	}
	for i := range s.items {
		for d, amount := range s.items[i].size {
			s.items[i].bulk += float64(amount) / max(total[d], 1)
		}
	}
	for _, grain := range [...]float64{1000, 12, 8, 5, 3, 1} {
		if s.assignLanes(total, grain) {
			break
		}
	}
	// Of equal items, those with the fewest places to go come first.
	hosts := func(it *item) int { return min(len(it.marks), 1) * it.count }
	order := lo.ToSlicePtr(s.items)
	slices.SortFunc(order, func(a, b *item) int {
		if c := cmp.Or(a.lane-b.lane, cmp.Compare(b.bulk, a.bulk)); c != 0 {
			return c
		}
		return cmp.Or(hosts(b)-hosts(a), s.reaches[a.reach].classes.Len()-s.reaches[b.reach].classes.Len(), a.id-b.id)
	})
	s.items, s.all = make([]item, len(order)), make(pool, len(order))
	// Fills read the sizes in this order, which is much quicker from one block.
	sizes := make([]int64, 0, len(order)*s.dims)
	for i, it := range order {
		sizes = append(sizes, it.size...)
		it.size = sizes[i*s.dims:]
		s.items[i], s.all[i] = *it, share{i, it.count}
	}
}

// assignLanes rounds each item's proportions to a grain, and reports whether that makes few enough lanes.
func (s *solver) assignLanes(total []float64, grain float64) bool {
	lanes := map[uint64]int{}
	for i := range s.items {
		it, key := &s.items[i], uint64(0)
		for d, amount := range it.size {
			key = key*1021 + uint64(grain*float64(amount)/max(total[d], 1)/max(it.bulk, math.SmallestNonzeroFloat64))
		}
		if it.lane = number(lanes, key); len(lanes) > mostLanes && grain > 1 {
			return false
		}
	}
	return true
}

// A lane is the places in the pool, from at up to end, that a fill has not yet ruled out.
type lane struct{ at, end int }

func (s *solver) lanesOf(lanes []lane, p pool) []lane {
	for at, sh := range p {
		if at == 0 || s.items[sh.item].lane != s.items[p[at-1].item].lane {
			lanes = append(lanes, lane{at: at})
		}
		lanes[len(lanes)-1].end = at + 1
	}
	return lanes
}
