package binpack

import "github.com/samber/lo"

// A bin is a pattern, which is a type with its contents, and how many times the packing repeats it.
type bin struct {
	typ      *binType
	contents multiset
	load     []int64
	copies   int
	// reducedCost is its cost less the dual value of its contents. Only the local search sets it.
	reducedCost float64
}

// binOf returns the cheapest bin for some items, or nil. The caller has checked their counters.
func (s *solver) binOf(contents multiset) *bin {
	load := s.loadOf(contents)
	if t := s.cheapestType(contents, load); t != nil {
		return &bin{typ: t, contents: contents, load: load, copies: 1}
	}
	return nil
}

func (s *solver) loadOf(contents multiset) []int64 {
	load := make([]int64, s.dims)
	for _, e := range contents {
		AddTo(load, s.items[e.item].size, e.count)
	}
	s.steps += 2 * len(contents)
	return load
}

// cheapestType returns the cheapest type that accepts some items, holds their load and is within the limits, or nil.
func (s *solver) cheapestType(contents multiset, load []int64) *binType {
	copy(s.common, s.open)
	for _, e := range contents {
		if it := &s.items[e.item]; it.restricted {
			s.common.Intersect(s.classesFor(it))
		}
	}
	var best *binType
	for class := range s.common.All() {
		for _, t := range s.classes[class] {
			s.steps++
			if best != nil && t.cost >= best.cost {
				break
			}
			if Fits(load, t.capacity) && s.allowedBins(t) > 0 {
				best = t
				break
			}
		}
	}
	return best
}

// export translates bins back to the problem's numbering.
func (s *solver) export(bins []*bin) []Bin {
	return lo.Map(bins, func(b *bin, _ int) Bin {
		contents := lo.Map(b.contents, func(e entry, _ int) ItemCount { return ItemCount{s.items[e.item].id, e.count} })
		return Bin{Class: b.typ.problemClass, Type: b.typ.problemType, Contents: contents, Copies: b.copies}
	})
}

// itemsIn returns everything that some bins hold.
func (s *solver) itemsIn(bins []*bin) multiset {
	counts := make([]int, len(s.items))
	for _, b := range bins {
		for _, e := range b.contents {
			counts[e.item] += e.count * b.copies
		}
	}
	var packed multiset
	for item, count := range counts {
		if count > 0 {
			packed = append(packed, entry{item, count})
		}
	}
	return packed
}

func costOf(bins []*bin) float64 {
	return lo.SumBy(bins, func(b *bin) float64 { return b.typ.cost * float64(b.copies) })
}

func countOf(bins []*bin) int { return lo.SumBy(bins, func(b *bin) int { return b.copies }) }
