package binpack

import (
	"math"
	"slices"
)

// A fillRule says how to choose the items for one bin.
type fillRule struct {
	// duals holds the value of a unit of each dimension.
	duals []float64
	// balance is how much it matters, beside taking large items first, that no dimension runs out early.
	balance float64
	// restrictedFirst takes the restricted items before the ordinary ones.
	restrictedFirst bool
	// priorities holds the priority of each entry of the multiset, or is nil.
	priorities []priority
	// base is what the bin holds already, if anything.
	base *bin
}

// priority says how early in a fill an item goes in.
type priority int8

const (
	ordinary   priority = iota
	restricted          // Not every class accepts the item.
	urgent              // Its counters need half of the bins that are left.
	critical            // Its counters need all of them.
)

// prioritise returns each entry's priority, given the share of the bins that its counters need. It is nil if all are ordinary.
func (s *solver) prioritise(items multiset, shareOfBins func(*item) float64) []priority {
	var priorities []priority
	for at, e := range items {
		it := &s.items[e.item]
		if len(it.counters) == 0 {
			continue
		}
		if share := shareOfBins(it); share >= tuning.urgentShare {
			if priorities == nil {
				priorities = make([]priority, len(items))
			}
			priorities[at] = urgent
			if share >= tuning.criticalShare {
				priorities[at] = critical
			}
		}
	}
	s.steps += 4 * len(items)
	return priorities
}

// filler is the state of the current fill.
type filler struct {
	items multiset
	typ   *binType
	// taken counts the copies of each entry that are in the bin, and free is the capacity that is left.
	taken []int
	free  []int64
	// For each dimension, scale turns an amount into a share of the bin, weight is the dimension's share of the bin's value,
	// and freeShare is the share that is still free.
	scale, weight, freeShare []float64
	// buckets holds the buckets of items, and live what is left of them.
	buckets, live []bucket
}

// fill chooses the contents of one bin. It is first-fit decreasing, adapted to several dimensions: it keeps adding a largest
// item that fits, and among items of different proportions takes the one that leaves the bin best balanced.
func (s *solver) fill(items multiset, t *binType, rule fillRule) multiset {
	f := &s.filler
	// One multiset is filled from many times in a row, so its buckets are kept.
	if len(items) != len(f.items) || len(items) == 0 || &items[0] != &f.items[0] {
		f.buckets = s.appendBuckets(f.buckets[:0], items)
	}
	f.reset(items, t, rule.duals)
	if rule.base != nil {
		AddTo(f.free, rule.base.load, -1)
		for _, e := range rule.base.contents {
			s.counters.add(s.items[e.item].counters, e.count)
		}
	}
	for _, level := range [...]priority{critical, urgent} {
		if slices.Contains(rule.priorities, level) {
			s.addWhileFitting(rule, level)
		}
	}
	if rule.restrictedFirst {
		s.addWhileFitting(rule, restricted)
	}
	s.addWhileFitting(rule, ordinary)
	s.counters.rewind(0)

	distinct := 0
	for _, count := range f.taken {
		distinct += min(count, 1)
	}
	contents := make(multiset, 0, distinct)
	for at, count := range f.taken {
		if count > 0 {
			contents = append(contents, entry{items[at].item, count})
		}
	}
	return contents
}

func (f *filler) reset(items multiset, t *binType, duals []float64) {
	f.items, f.typ = items, t
	f.taken = append(f.taken[:0], make([]int, len(items))...)
	f.free = append(f.free[:0], t.capacity...)
	f.scale, f.weight, f.freeShare = f.scale[:0], f.weight[:0], f.freeShare[:0]
	total := math.SmallestNonzeroFloat64
	for d, capacity := range t.capacity {
		total += duals[d] * float64(capacity)
	}
	for d, capacity := range t.capacity {
		f.scale = append(f.scale, 1/max(float64(capacity), 1))
		f.weight = append(f.weight, duals[d]*float64(capacity)/total)
		f.freeShare = append(f.freeShare, 1)
	}
}

// addWhileFitting adds items of at least some priority until none fits. Each pick compares the largest item of each bucket.
func (s *solver) addWhileFitting(rule fillRule, level priority) {
	f := &s.filler
	f.live = append(f.live[:0], f.buckets...)
	s.steps += 40 + 3*len(f.items)
	for {
		for d, free := range f.free {
			if f.typ.capacity[d] != 0 {
				f.freeShare[d] = float64(free) * f.scale[d]
			}
		}
		best, bestScore := -1, math.Inf(-1)
		live := f.live[:0]
		for _, b := range f.live {
			b.first = s.firstAddable(b, rule.priorities, level)
			if b.first == b.end {
				continue
			}
			live = append(live, b)
			if score := f.score(s.items[f.items[b.first].item].size, rule.balance); score > bestScore {
				best, bestScore = b.first, score
			}
		}
		f.live = live
		if best < 0 {
			return
		}
		s.steps += 10 + 8*len(live)
		s.take(best)
	}
}

// firstAddable returns the position of a bucket's largest item that can go in the bin, or else the bucket's end.
func (s *solver) firstAddable(b bucket, priorities []priority, level priority) int {
	f := &s.filler
	for at := b.first; at < b.end; at++ {
		it := &s.items[f.items[at].item]
		if !Fits(it.size, f.free) || f.taken[at] == f.items[at].count {
			continue
		}
		if level > restricted && priorities[at] < level || level == restricted && !it.restricted {
			continue
		}
		if s.accepts(f.typ.class, it) && s.counters.allowed(it.counters) > 0 {
			return at
		}
	}
	return b.end
}

// score is higher the less value an item leaves free, less a penalty for the capacity that would be stranded if the scarcest
// dimension ran out first.
func (f *filler) score(size []int64, balance float64) float64 {
	scale, weight, freeShare := f.scale[:len(size)], f.weight[:len(size)], f.freeShare[:len(size)]
	freeValue, scarcest := 0.0, 1.0
	for d, amount := range size {
		after := freeShare[d] - float64(amount)*scale[d]
		freeValue += weight[d] * after
		if after < scarcest {
			scarcest = after
		}
	}
	stranded := freeValue - scarcest
	return -freeValue - balance*stranded*stranded/(freeValue+epsilon)
}

// take adds an entry's item to the bin. While there is room for many copies, it adds several at once.
func (s *solver) take(at int) {
	f := &s.filler
	it := &s.items[f.items[at].item]
	count := min(f.items[at].count-f.taken[at], s.counters.allowed(it.counters))
	if count > 1 {
		count = min(count, max(1, timesIn(it.size, f.free)/tuning.takeDivisor))
	}
	f.taken[at] += count
	AddTo(f.free, it.size, -count)
	s.counters.add(it.counters, count)
}

// topUp adds items to bins that are open already, and returns the bins and the items that are left. With grow, a bin may
// become a more expensive type.
func (s *solver) topUp(bins []*bin, left multiset, grow bool) ([]*bin, multiset) {
	for _, b := range slices.Clone(bins) {
		for b.copies > 0 && len(left) > 0 {
			s.useLimits(b.typ, -1)
			added := s.additions(b, left, grow)
			if len(added) == 0 {
				s.useLimits(b.typ, 1)
				break
			}
			fuller := s.binOf(b.contents.plus(added, 1))
			s.useLimits(fuller.typ, 1)
			b.copies--
			bins = append(bins, fuller)
			left = left.minus(added)
		}
	}
	return slices.DeleteFunc(bins, func(b *bin) bool { return b.copies == 0 }), left
}

// additions returns the most items that one more fill could add to a bin.
func (s *solver) additions(b *bin, left multiset, grow bool) (added multiset) {
	classes := s.classesForAny(left).Intersect(s.open)
	for _, e := range b.contents {
		classes.Intersect(s.classesFor(&s.items[e.item]))
	}
	types := s.typesIn(classes)
	if !grow {
		// The same type in another zone may accept an item that this one does not.
		types = slices.DeleteFunc(types, func(t *binType) bool { return t == b.typ || t.cost != b.typ.cost })
		types = slices.Insert(types, 0, b.typ)
	}
	rule := fillRule{duals: make([]float64, s.dims), balance: tuning.strictBalance, base: b}
	for _, t := range types {
		if !Fits(b.load, t.capacity) {
			continue
		}
		for d, capacity := range t.capacity {
			rule.duals[d] = 1 / max(float64(capacity), 1)
		}
		if more := s.fill(left, t, rule); more.total() > added.total() {
			added = more
		}
	}
	return added
}
