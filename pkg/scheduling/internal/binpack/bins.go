package binpack

type bin struct {
	kind   *kind
	shares pool
	load   []int64
	copies int
	// waste is its cost less what its contents are worth.
	waste float64
}

// binOf returns the cheapest bin for items that may share one, or nil.
func (s *solver) binOf(shares pool) *bin {
	load := s.loadOf(shares)
	if k := s.cheapest(shares, load); k != nil {
		return &bin{kind: k, shares: shares, load: load, copies: 1}
	}
	return nil
}

func (s *solver) loadOf(shares pool) []int64 {
	load := make([]int64, s.dims)
	for _, sh := range shares {
		addTo(load, s.items[sh.item].size, sh.count)
	}
	s.steps += 2 * len(shares)
	return load
}

// cheapest returns the cheapest kind that can be bought to hold a load of these items, or nil.
func (s *solver) cheapest(shares pool, load []int64) *kind {
	copy(s.common, s.open)
	for _, sh := range shares {
		if it := &s.items[sh.item]; it.narrow {
			s.common.Intersect(s.reaches[it.reach].classes)
		}
	}
	var best *kind
	for class := range s.common.All() {
		for _, k := range s.classes[class] {
			if s.steps++; best != nil && k.cost >= best.cost {
				break
			}
			if Fits(load, k.room) && s.affordable(k) > 0 {
				best = k
				break
			}
		}
	}
	return best
}

func (s *solver) export(bins []*bin) []Bin {
	exported := make([]Bin, len(bins))
	for i, b := range bins {
		shares := make([]ItemCount, len(b.shares))
		for j, sh := range b.shares {
			shares[j] = ItemCount{s.items[sh.item].id, sh.count}
		}
		exported[i] = Bin{Class: b.kind.source, Type: b.kind.position, Contents: shares, Copies: b.copies}
	}
	return exported
}

// contents returns all that some bins hold.
func (s *solver) contents(bins []*bin) pool {
	counts := make([]int, len(s.items))
	for _, b := range bins {
		for _, sh := range b.shares {
			counts[sh.item] += sh.count * b.copies
		}
	}
	var packed pool
	for item, count := range counts {
		if count > 0 {
			packed = append(packed, share{item, count})
		}
	}
	return packed
}

func costOf(bins []*bin) float64 {
	cost := 0.0
	for _, b := range bins {
		cost += b.kind.cost * float64(b.copies)
	}
	return cost
}

func countOf(bins []*bin) int {
	count := 0
	for _, b := range bins {
		count += b.copies
	}
	return count
}
