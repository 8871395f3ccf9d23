package binpack

import "math"

// isSmall reports whether solveExactly would take at most this many steps.
func (s *solver) isSmall(items multiset, steps float64) bool {
	states, splits := 1.0, 1.0
	for _, e := range items {
		n := float64(e.count)
		states *= n + 1
		splits = splits * (n + 1) * (n + 2) / 2
		if states*float64(20+len(s.types)/2)+splits > steps {
			return false
		}
	}
	return true
}

// solveExactly returns the cheapest packing of a few items, or nil if there is none. It is a dynamic program over subsets:
// the best packing of a subset is one bin plus the best packing of the rest. A subset's state is a mixed-radix number whose
// digits are its counts.
func (s *solver) solveExactly(items multiset) []*bin {
	strides := make([]int, len(items))
	states := 1
	for i, e := range items {
		strides[i] = states
		states *= e.count + 1
	}
	// For each state: its cost in a single bin, its least cost in any number, and the state of the first of those bins.
	single, best, first := make([]float64, states), make([]float64, states), make([]int, states)
	digits, scratch := make([]int, len(items)), make([]int, len(items))
	load := make([]int64, s.dims)
	var contents multiset
	for state := 1; state < states; state++ {
		lowest := 0
		for ; digits[lowest] == items[lowest].count; lowest++ {
			AddTo(load, s.items[items[lowest].item].size, -digits[lowest])
			digits[lowest] = 0
		}
		digits[lowest]++
		AddTo(load, s.items[items[lowest].item].size, 1)

		single[state] = math.Inf(1)
		contents = appendSubset(contents[:0], items, strides, state)
		fitsWithOneLess := !math.IsInf(single[state-strides[lowest]], 1)
		if fitsWithOneLess && s.mayShareBin(contents) {
			if t := s.cheapestType(contents, load); t != nil {
				single[state] = t.cost
			}
		}
		best[state], first[state] = s.bestSplit(state, digits[lowest:], scratch[lowest:], strides[lowest:], single, best)
		s.steps += 20
	}
	if math.IsInf(best[states-1], 1) {
		return nil
	}
	var bins []*bin
	for state := states - 1; state > 0; state -= first[state] {
		bins = append(bins, s.binOf(appendSubset(nil, items, strides, first[state])))
	}
	return bins
}

// bestSplit tries as the first bin every subset that has a copy of the state's first item, since some bin must have one.
func (s *solver) bestSplit(state int, digits, subDigits, strides []int, single, best []float64) (cost float64, first int) {
	cost, first = single[state], state
	clear(subDigits)
	subDigits[0] = 1
	for subset := strides[0]; ; {
		if total := single[subset] + best[state-subset]; subset != state && total < cost*(1-1e-12) {
			cost, first = total, subset
		}
		s.steps++
		// Count up like an odometer whose first digit never falls below 1.
		i := 0
		for ; i < len(digits) && subDigits[i] == digits[i]; i++ {
			least := 1 - min(i, 1)
			subset -= (subDigits[i] - least) * strides[i]
			subDigits[i] = least
		}
		if i == len(digits) {
			return cost, first
		}
		subset += strides[i]
		subDigits[i]++
	}
}

func appendSubset(subset, items multiset, strides []int, state int) multiset {
	for i, e := range items {
		if count := state / strides[i] % (e.count + 1); count > 0 {
			subset = append(subset, entry{e.item, count})
		}
	}
	return subset
}
