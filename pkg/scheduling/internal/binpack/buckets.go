package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// sortIntoBuckets groups the items by their proportions and sorts each group from the largest, so that a fill need only
// look at the first item that fits in each.
func (s *solver) sortIntoBuckets() {
	demand := make([]float64, s.dims)
	for _, it := range s.items {
		for d, amount := range it.size {
			demand[d] += float64(amount) * float64(it.count)
		}
	}
	for i := range s.items {
		for d, amount := range s.items[i].size {
			s.items[i].relativeSize += float64(amount) / max(demand[d], 1)
		}
	}
	for _, grain := range tuning.bucketGrains {
		if s.assignBuckets(demand, grain) {
			break
		}
	}
	// Among items of equal size, those with the fewest places to go come first.
	countedCopies := func(it *item) int { return min(len(it.counters), 1) * it.count }
	order := lo.ToSlicePtr(s.items)
	slices.SortFunc(order, func(a, b *item) int {
		if c := cmp.Or(a.bucket-b.bucket, cmp.Compare(b.relativeSize, a.relativeSize)); c != 0 {
			return c
		}
		return cmp.Or(countedCopies(b)-countedCopies(a), s.classesFor(a).Len()-s.classesFor(b).Len(), a.id-b.id)
	})
	s.items = make([]item, len(order))
	s.all = make(multiset, len(order))
	// Fills read the sizes in this order, which is much faster from one block of memory.
	sizes := make([]int64, 0, len(order)*s.dims)
	for i, it := range order {
		sizes = append(sizes, it.size...)
		it.size = sizes[i*s.dims:]
		s.items[i] = *it
		s.all[i] = entry{i, it.count}
	}
}

// assignBuckets rounds each item's proportions to multiples of 1/grain, and reports whether that makes few enough buckets.
func (s *solver) assignBuckets(demand []float64, grain float64) bool {
	const radix = 1021 // A prime above every grain.
	buckets := map[uint64]int{}
	for i := range s.items {
		it := &s.items[i]
		var key uint64
		for d, amount := range it.size {
			key = key*radix + uint64(grain*float64(amount)/max(demand[d], 1)/max(it.relativeSize, math.SmallestNonzeroFloat64))
		}
		it.bucket = number(buckets, key)
		if len(buckets) > tuning.maxBuckets && grain > 1 {
			return false
		}
	}
	return true
}

// A bucket is a range of positions in a multiset whose items have about the same proportions.
type bucket struct{ first, end int }

func (s *solver) appendBuckets(buckets []bucket, items multiset) []bucket {
	for at, e := range items {
		if at == 0 || s.items[e.item].bucket != s.items[items[at-1].item].bucket {
			buckets = append(buckets, bucket{first: at})
		}
		buckets[len(buckets)-1].end = at + 1
	}
	return buckets
}
