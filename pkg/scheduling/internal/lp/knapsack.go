package lp

import "math"

// Knapsack is a fractional knapsack problem with a few dimensions, solved by the simplex method for bounded variables.
type Knapsack struct {
	// Amounts holds how much of each item the last solve took. Duals holds what doubling each dimension would add, at the margin.
	Amounts, Duals []float64
	// Steps counts the arithmetic of the last solve.
	Steps int

	dims  int
	items []KnapsackItem
	// basis holds each row's basic item, or auxiliary for a slack, and levels its amount.
	basis                      []int
	inverse, levels, direction []float64
}

// KnapsackItem may be taken in any amount up to Max. Its Size is in shares of the knapsack's capacity.
type KnapsackItem struct {
	Size       []float64
	Value, Max float64
}

// Solve takes the most valuable amounts of the items.
func (s *Knapsack) Solve(dims int, items []KnapsackItem) {
	*s = Knapsack{
		dims: dims, items: items, Amounts: zeroed(s.Amounts, len(items)), Duals: zeroed(s.Duals, dims),
		basis: zeroed(s.basis, dims), inverse: zeroed(s.inverse, dims*dims), levels: zeroed(s.levels, dims),
		direction: zeroed(s.direction, dims),
	}
	for d := range dims {
		s.basis[d], s.inverse[d*dims+d], s.levels[d] = auxiliary, 1, 1
	}
	for range 20 + 2*len(items) {
		entering, item, gain := s.choose()
		if gain == 0 {
			break
		}
		s.move(entering, item, gain)
	}
	for d, i := range s.basis {
		if i != auxiliary {
			s.Amounts[i] = s.levels[d]
		}
	}
}

// choose returns the item to take more of, or less of if the gain is negative.
func (s *Knapsack) choose() (entering int, item KnapsackItem, gain float64) {
	s.Steps += len(s.items) * s.dims
	for d, dual := range s.Duals {
		if dual < -tolerance {
			slack := KnapsackItem{Size: make([]float64, s.dims), Max: math.Inf(1)}
			slack.Size[d] = 1
			return auxiliary, slack, -dual
		}
	}
	best := tolerance
	for i := range s.items {
		candidate := &s.items[i]
		margin := candidate.Value
		for d, share := range candidate.Size {
			margin -= s.Duals[d] * share
		}
		// An item outside the basis is at one of its bounds, and one inside it has no margin.
		if total := math.Abs(margin) * candidate.Max; total > best && (margin > 0) == (s.Amounts[i] == 0) {
			best, entering, item, gain = total, i, *candidate, margin
		}
	}
	return entering, item, gain
}

func (s *Knapsack) move(entering int, item KnapsackItem, gain float64) {
	n := s.dims
	sign := math.Copysign(1, gain)
	leaving, step := s.ratioTest(item, sign)
	for row, d := range s.direction {
		s.levels[row] -= sign * d * step
	}
	if leaving < 0 {
		if entering != auxiliary {
			s.Amounts[entering] = item.Max - s.Amounts[entering]
		}
		return
	}
	if i := s.basis[leaving]; i != auxiliary {
		s.Amounts[i] = s.items[i].Max * math.Round(s.levels[leaving]/s.items[i].Max)
	}
	s.basis[leaving], s.levels[leaving] = entering, step
	if sign < 0 {
		s.levels[leaving] = item.Max - step
	}
	pivotRow := s.inverse[leaving*n : (leaving+1)*n]
	for k := range pivotRow {
		pivotRow[k] /= s.direction[leaving]
		s.Duals[k] += gain * pivotRow[k]
	}
	for row, d := range s.direction {
		for k := 0; row != leaving && k < n; k++ {
			s.inverse[row*n+k] -= d * pivotRow[k]
		}
	}
}

// ratioTest returns how far an item can move, and the row that stops it, or -1 if its own bound does.
func (s *Knapsack) ratioTest(item KnapsackItem, sign float64) (leaving int, step float64) {
	leaving, step = -1, item.Max
	for row := range s.dims {
		d := 0.0
		for k, share := range item.Size {
			d += s.inverse[row*s.dims+k] * share
		}
		s.direction[row] = d
		d *= sign
		limit := math.Inf(1)
		if i := s.basis[row]; d > tolerance {
			limit = s.levels[row] / d
		} else if d < -tolerance && i != auxiliary {
			limit = (s.levels[row] - s.items[i].Max) / d
		}
		if limit < step {
			leaving, step = row, max(limit, 0)
		}
	}
	return leaving, step
}
