package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// localSearch repacks a few bins at a time, mostly those with a high reduced cost, and keeps each result that costs no more.
// Results of equal cost gather the free capacity in one bin, which a later move can then shrink.
type localSearch struct {
	*solver
	bins    []*bin
	relaxed *relaxation
	// values holds each item's dual value, and classDuals each class's dual values.
	values     []float64
	classDuals [][]float64
	// undominated lists the open types that no other dominates, whatever their class.
	undominated []*binType

	// Within one move, path is the bins chosen so far, best is the cheapest packing, and cutoff is the cost to beat.
	best, path []*bin
	cutoff     float64
	// pairs and deep are memory that branches reuses.
	pairs, deep []branch
}

// improveLocally improves a packing until the steps run out, it stops gaining, or its cost is near a lower bound.
func (s *solver) improveLocally(bins []*bin, bound float64) []*bin {
	if len(bins) == 0 {
		return nil
	}
	ls := newLocalSearch(s, bins)
	cost := costOf(bins)
	goal := max(bound, ls.relaxed.bound) * tuning.optimalGap
	for moves, sinceGain := 0, 0; s.steps < s.maxSteps && cost > goal && sinceGain < ls.patience(); moves++ {
		// With many bins, sorting before every move would take most of the time.
		if len(ls.bins) < 32 || moves%(len(ls.bins)/8) == 0 {
			ls.sortBins()
		}
		sinceGain++
		if saving := ls.move(ls.drawBins()); saving > 0 {
			cost -= saving
			sinceGain = 0
		}
	}
	ls.sortBins()
	return ls.bins
}

func newLocalSearch(s *solver, bins []*bin) *localSearch {
	packed := s.itemsIn(bins)
	// The bins may have used up the limits, but moves give them back, so the dual values must cover every type.
	remaining := s.remaining
	s.remaining = nil
	ls := &localSearch{solver: s, bins: bins, relaxed: s.solveRelaxation(packed, unclipped), values: make([]float64, len(s.items))}
	s.remaining = remaining
	for i, value := range s.itemValues(packed, ls.relaxed) {
		ls.values[packed[i].item] = value
	}
	ls.classDuals = lo.Times(len(s.classes), func(class int) []float64 { return s.dualsIn(class, ls.relaxed) })
	ls.undominated = undominated(lo.Filter(s.types, func(t *binType, _ int) bool { return s.open.Has(t.class) }))
	for _, b := range bins {
		b.reducedCost = b.typ.cost - b.contents.value(ls.values)
	}
	return ls
}

// patience is how many moves in a row may save nothing. With many bins, that many moves are a fair sample of all.
func (ls *localSearch) patience() int {
	if len(ls.bins) > tuning.fewBins {
		return tuning.basePatience + len(ls.bins)/4
	}
	return tuning.patiencePerBin * len(ls.bins)
}

// sortBins drops the bins that have no copies left, and puts those with the highest reduced cost first.
func (ls *localSearch) sortBins() {
	ls.bins = slices.DeleteFunc(ls.bins, func(b *bin) bool { return b.copies == 0 })
	slices.SortStableFunc(ls.bins, func(a, b *bin) int { return cmp.Compare(b.reducedCost, a.reducedCost) })
	ls.steps += 4 * len(ls.bins)
}

// drawBins picks a few bins at random. One that has several copies may be picked more than once.
func (ls *localSearch) drawBins() []*bin {
	var drawn []*bin
	want := tuning.binsPerRepack[ls.random.IntN(len(tuning.binsPerRepack))]
	for tries := 0; tries < 3*want && len(drawn) < want; tries++ {
		position := ls.random.Float64()
		if tries%2 == 0 { // Every other draw favours the front of the list.
			position *= position * position
		}
		if b := ls.bins[int(position*float64(len(ls.bins)))]; lo.Count(drawn, b) < b.copies {
			drawn = append(drawn, b)
		}
	}
	ls.steps += 100
	return drawn
}

// move repacks some bins, as many times as they all have copies, and returns the saving.
func (ls *localSearch) move(old []*bin) float64 {
	var items multiset
	cost := 0.0
	times := math.MaxInt
	for _, b := range old {
		items = items.plus(b.contents, 1)
		cost += b.typ.cost
		times = min(times, b.copies/lo.Count(old, b))
		ls.useLimits(b.typ, -1)
	}
	if ls.remaining != nil { // Only one exchange is known to be within the limits.
		times = 1
	}
	repacked := ls.repack(items, cost, len(old)+1)
	saving := cost - costOf(repacked)
	if saving < cost*epsilon {
		saving = 0
	}
	// A move that saves nothing must not make the list of patterns longer.
	if repacked == nil || saving == 0 && slices.ContainsFunc(old, func(b *bin) bool { return b.copies > times }) {
		for _, b := range old {
			ls.useLimits(b.typ, 1)
		}
		return 0
	}
	for _, b := range old {
		b.copies -= times
	}
	for _, b := range repacked {
		b.copies = times
		b.reducedCost = b.typ.cost - b.contents.value(ls.values)
		ls.useLimits(b.typ, 1)
	}
	ls.bins = append(ls.bins, repacked...)
	return saving * float64(times)
}
