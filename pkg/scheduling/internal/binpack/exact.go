package binpack

import "math"

// exactSteps is the most that a whole problem may take to be solved exactly.
const exactSteps = 1e6

// isSmall reports whether exact would take at most this many steps.
func (s *solver) isSmall(p pool, steps float64) bool {
	states, splits := 1.0, 1.0
	for _, sh := range p {
		n := float64(sh.count)
		states, splits = states*(n+1), splits*(n+1)*(n+2)/2
		if states*float64(20+len(s.kinds)/2)+splits > steps {
			return false
		}
	}
	return true
}

// exact returns the cheapest packing of a small pool, or nil if there is none. Every sub-pool is a number whose
// digits are its counts, and its best packing is one bin plus the best packing of the rest.
func (s *solver) exact(p pool) []*bin {
	strides, states := make([]int, len(p)), 1
	for i, sh := range p {
		strides[i], states = states, states*(sh.count+1)
	}
	single, best, first := make([]float64, states), make([]float64, states), make([]int, states)
	digits, sub, load := make([]int, len(p)), make([]int, len(p)), make([]int64, s.dims)
	var shares pool
	for state := 1; state < states; state++ {
		lowest := 0
		for ; digits[lowest] == p[lowest].count; lowest++ {
			addTo(load, s.items[p[lowest].item].size, -digits[lowest])
			digits[lowest] = 0
		}
		digits[lowest]++
		addTo(load, s.items[p[lowest].item].size, 1)

		single[state] = math.Inf(1)
		if shares = subPool(shares[:0], p, strides, state); !math.IsInf(single[state-strides[lowest]], 1) && s.together(shares) {
			if k := s.cheapest(shares, load); k != nil {
				single[state] = k.cost
			}
		}
		best[state], first[state] = s.bestSplit(state, digits[lowest:], sub[lowest:], strides[lowest:], single, best)
		s.steps += 20
	}
	if math.IsInf(best[states-1], 1) {
		return nil
	}
	var bins []*bin
	for state := states - 1; state > 0; state -= first[state] {
		bins = append(bins, s.binOf(subPool(nil, p, strides, first[state])))
	}
	return bins
}

// bestSplit tries each bin that has one of the state's first item, which some bin must.
func (s *solver) bestSplit(state int, digits, sub, strides []int, single, best []float64) (cost float64, first int) {
	cost, first = single[state], state
	clear(sub)
	sub[0] = 1
	for part := strides[0]; ; {
		if total := single[part] + best[state-part]; part != state && total < cost*(1-1e-12) {
			cost, first = total, part
		}
		s.steps++
		i := 0
		for ; i < len(digits) && sub[i] == digits[i]; i++ {
			least := 1 - min(i, 1)
			part, sub[i] = part-(sub[i]-least)*strides[i], least
		}
		if i == len(digits) {
			return cost, first
		}
		part, sub[i] = part+strides[i], sub[i]+1
	}
}

func subPool(shares, p pool, strides []int, state int) pool {
	for i, sh := range p {
		if count := state / strides[i] % (sh.count + 1); count > 0 {
			shares = append(shares, share{sh.item, count})
		}
	}
	return shares
}
