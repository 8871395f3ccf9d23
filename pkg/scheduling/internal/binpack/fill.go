package binpack

import (
	"math"
	"slices"
)

// A style is one way to fill a bin.
type style struct {
	// unit is the price of each dimension.
	unit []float64
	// balance is how much it matters, beside taking large items first, that no dimension runs out early.
	balance float64
	// narrowFirst takes the items that not every class will take before the others.
	narrowFirst bool
	// urgency holds that of each of the pool's items, or is nil.
	urgency []urgency
	// base is what the bin holds already, if anything.
	base *bin
}

// urgency says how early in a fill an item goes in.
type urgency int8

const (
	ordinary urgency = iota
	// narrow is an item that not every class will take.
	narrow
	// urgent is an item whose marks need half of the bins that are left, and critical one whose marks need all.
	urgent
	critical
)

// filler is the memory that fills reuse.
type filler struct {
	pool  pool
	kind  *kind
	taken []int
	room  []int64
	// scale turns an amount into a share of the bin, and weight is each dimension's share of the bin's worth.
	scale, weight, left []float64
	// whole holds the pool's lanes, and lanes what is left of them.
	whole, lanes []lane
}

// fill returns the items of a pool that it would put in one bin of a kind.
func (s *solver) fill(p pool, k *kind, how style) pool {
	f := &s.filler
	// Fills of one pool come in runs, and a pool is never changed in place.
	if len(p) != len(f.pool) || len(p) == 0 || &p[0] != &f.pool[0] {
		f.whole = s.lanesOf(f.whole[:0], p)
	}
	f.start(p, k, how.unit)
	if how.base != nil {
		addTo(f.room, how.base.load, -1)
		for _, sh := range how.base.shares {
			s.counters.add(s.items[sh.item].marks, sh.count)
		}
	}
	for _, least := range [...]urgency{critical, urgent, narrow, ordinary} {
		if least == ordinary || least == narrow && how.narrowFirst || least > narrow && slices.Contains(how.urgency, least) {
			s.pick(how, least)
		}
	}
	s.counters.rewind(0)

	kinds := 0
	for _, count := range f.taken {
		kinds += min(count, 1)
	}
	shares := make(pool, 0, kinds)
	for at, count := range f.taken {
		if count > 0 {
			shares = append(shares, share{p[at].item, count})
		}
	}
	return shares
}

func (f *filler) start(p pool, k *kind, unit []float64) {
	f.pool, f.kind = p, k
	f.taken = append(f.taken[:0], make([]int, len(p))...)
	f.room = append(f.room[:0], k.room...)
	f.scale, f.weight, f.left = f.scale[:0], f.weight[:0], append(f.left[:0], unit...)
	total := math.SmallestNonzeroFloat64
	for d, room := range k.room {
		total += unit[d] * float64(room)
	}
	for d, room := range k.room {
		f.scale = append(f.scale, 1/max(float64(room), 1))
		f.weight = append(f.weight, unit[d]*float64(room)/total)
	}
}

// pick adds items until none fits. Each time it weighs the largest item of each lane: its worth, less a
// penalty for the room that would be stranded if the scarcest dimension ran out first.
func (s *solver) pick(how style, least urgency) {
	f := &s.filler
	f.lanes = append(f.lanes[:0], f.whole...)
	s.steps += 40 + 3*len(f.pool)
	for {
		for d, room := range f.room {
			if f.left[d] = float64(room) * f.scale[d]; f.kind.room[d] == 0 {
				f.left[d] = 1
			}
		}
		best, bestScore, live := -1, math.Inf(-1), f.lanes[:0]
		for _, l := range f.lanes {
			for l.at < l.end && !s.usable(l.at, how.urgency, least) {
				l.at++
			}
			if l.at == l.end {
				continue
			}
			live = append(live, l)
			if score := f.score(s.items[f.pool[l.at].item].size, how.balance); score > bestScore {
				best, bestScore = l.at, score
			}
		}
		if f.lanes = live; best < 0 {
			return
		}
		s.steps += 10 + 8*len(live)
		// While there is room for many, several are taken at once.
		const stride = 8
		s.take(best, min(s.most(best), max(1, timesIn(s.items[f.pool[best].item].size, f.room)/stride)))
	}
}

func (f *filler) score(size []int64, balance float64) float64 {
	scale, weight, left := f.scale[:len(size)], f.weight[:len(size)], f.left[:len(size)]
	worth, scarcest := 0.0, 1.0
	for d, amount := range size {
		after := left[d] - float64(amount)*scale[d]
		worth += weight[d] * after
		if after < scarcest {
			scarcest = after
		}
	}
	stranded := worth - scarcest
	return -worth - balance*stranded*stranded/(worth+1e-9)
}

func (s *solver) usable(at int, urgencies []urgency, least urgency) bool {
	f := &s.filler
	if f.taken[at] == f.pool[at].count || least > narrow && urgencies[at] < least {
		return false
	}
	it := &s.items[f.pool[at].item]
	return (it.narrow || least != narrow) && Fits(it.size, f.room) && s.takes(f.kind.class, it) && s.counters.room(it.marks) > 0
}

// most returns how many more of an item could go in.
func (s *solver) most(at int) int {
	f := &s.filler
	it := &s.items[f.pool[at].item]
	return min(f.pool[at].count-f.taken[at], s.counters.room(it.marks), timesIn(it.size, f.room))
}

func (s *solver) take(at, count int) {
	f := &s.filler
	it := &s.items[f.pool[at].item]
	f.taken[at] += count
	addTo(f.room, it.size, -count)
	s.counters.add(it.marks, count)
}
