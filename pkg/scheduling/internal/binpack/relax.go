package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// The relaxation treats items as fluid. For each region, which is a set of classes, the bins bought there must
// have room for the items that can go nowhere else, and be as many as those items' marks need.

// mostRegions bounds the relaxation's rows.
const mostRegions = 12

func (s *solver) chooseRegions() {
	bulk := make([]float64, len(s.reaches))
	for _, sh := range s.all {
		bulk[s.items[sh.item].reach] += s.items[sh.item].bulk * float64(sh.count)
	}
	order := lo.Range(len(s.reaches))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bulk[b], bulk[a]) })
	s.regions = []bitset.Set{s.open.Clone()}
	for _, r := range order {
		if classes := s.reaches[r].classes; len(s.regions) < mostRegions && !s.open.SubsetOf(classes) {
			s.regions = append(s.regions, classes)
		}
	}
	for i := range s.reaches {
		for r, region := range s.regions {
			if s.reaches[i].classes.SubsetOf(region) {
				s.reaches[i].regions = append(s.reaches[i].regions, r)
			}
		}
	}
}

// prices is the relaxation's solution.
type prices struct {
	// unit holds, for each region, a price for each dimension and then one for a bin as such.
	unit [][]float64
	// needed holds each region's binsNeeded.
	needed [][]float64
	// bought and worth hold, for each kind, how many are bought and the most that its contents can be worth.
	bought, worth []float64
	// basket holds the kinds that are bought.
	basket []*kind
	// bound is a cost that no packing can beat.
	bound float64
	// hedge holds the least price that a fill gives each dimension. One that is free but nearly used up would
	// have a price as soon as a few bins left it idle.
	hedge []float64
}

func (p *prices) bins() float64 {
	bins := 0.0
	for _, k := range p.basket {
		bins += p.bought[k.id]
	}
	return bins
}

// clipping says whether room beyond the whole demand counts. No real bin can use it, so leaving it out is as
// valid and tighter, but gives prices that hold only for that demand.
type clipping bool

const (
	clipped   clipping = true
	unclipped clipping = false
)

func (s *solver) relax(p pool, clip clipping) *prices {
	width := s.dims + 1
	result := &prices{bought: make([]float64, len(s.kinds)), worth: make([]float64, len(s.kinds))}
	demand, smallest := s.demand(p, result)
	// Rows are scaled to a demand of 1.
	rowOf, ones := make([]int, len(demand)), make([]float64, 0, len(demand))
	for i, amount := range demand {
		if rowOf[i] = len(ones); amount > 0 {
			ones = append(ones, 1)
		}
	}
	s.cover.Reset(ones)
	columns := s.columns(smallest, demand[:s.dims], clip)
	s.cover.Grow(len(columns), len(columns)*min(len(ones), 2*width))
	entries := make([]lp.Entry, 0, len(ones))
	for _, k := range columns {
		s.cover.Add(k.cost, s.entries(entries, k, demand, rowOf, clip))
	}
	s.cover.Solve()
	s.steps += s.cover.Steps + len(columns)*len(ones)

	// Prices that overvalue some bin, if the solve was cut short, are scaled until none does.
	excess := 1.0
	for j, amount := range s.cover.Amounts() {
		k := columns[j]
		result.bought[k.id], result.worth[k.id] = amount, s.cover.ColumnValue(j)
		if amount > 0 {
			result.basket = append(result.basket, k)
		}
		excess = max(excess, result.worth[k.id]/k.cost)
	}
	unit := make([]float64, len(demand))
	for i, amount := range demand {
		if amount > 0 {
			unit[i] = s.cover.Dual(rowOf[i]) / amount / excess
			result.bound += unit[i] * amount
		}
	}
	result.unit = slices.Collect(slices.Chunk(unit, width))
	result.hedge = hedges(demand[:s.dims], result)
	return result
}

// fullHedge is the share of the whole cost that a dimension is given when it is used up.
const fullHedge = 0.25

func hedges(demand []float64, prices *prices) []float64 {
	hedge := make([]float64, len(demand))
	for d, amount := range demand {
		room := 0.0
		for _, k := range prices.basket {
			room += prices.bought[k.id] * min(float64(k.room[d]), amount)
		}
		if amount > 0 && room > 0 {
			hedge[d] = fullHedge * math.Pow(min(amount/room, 1), 4) * prices.bound / amount
		}
	}
	return hedge
}

// columns returns the kinds that could be worth buying for a demand.
func (s *solver) columns(smallest []int64, demand []float64, clip clipping) []*kind {
	whole := make([]int64, s.dims)
	for d, amount := range demand {
		whole[d] = int64(min(math.Ceil(max(amount, 0)), math.MaxInt64/2))
	}
	// Once room is clipped, a kind that holds the whole demand is as good as any dearer one of its class.
	covered := -1
	return slices.DeleteFunc(s.kindsIn(s.open), func(k *kind) bool {
		if k.class == covered || !Fits(smallest, k.room) {
			return true
		}
		if clip == clipped && Fits(whole, k.room) {
			covered = k.class
		}
		return false
	})
}

// demand returns each region's rows end to end, and the least of each dimension that any item takes.
func (s *solver) demand(p pool, result *prices) (demand []float64, smallest []int64) {
	width := s.dims + 1
	demand, smallest = make([]float64, len(s.regions)*width), slices.Repeat([]int64{math.MaxInt64}, s.dims)
	for _, sh := range p {
		it := &s.items[sh.item]
		for d, amount := range it.size {
			smallest[d] = min(smallest[d], amount)
			for _, r := range s.reaches[it.reach].regions {
				demand[r*width+d] += float64(amount) * float64(sh.count)
			}
		}
	}
	s.steps += 2 * len(p) * s.dims
	result.needed = s.binsNeeded(p, len(s.regions))
	for r, needed := range result.needed {
		if len(needed) > 0 {
			demand[r*width+s.dims] = slices.Max(needed) - float64(s.spare.Bins)
		}
		for d, room := range s.spare.Capacity {
			demand[r*width+d] -= room
		}
	}
	return demand, smallest
}

func (s *solver) entries(entries []lp.Entry, k *kind, demand []float64, rowOf []int, clip clipping) []lp.Entry {
	width := s.dims + 1
	for r, region := range s.regions {
		if !region.Has(k.class) {
			continue
		}
		for d, amount := range demand[r*width : (r+1)*width] {
			room := 1.0
			if d < s.dims {
				room = float64(k.room[d])
			}
			if clip {
				room = min(room, amount)
			}
			if amount > 0 && room > 0 {
				entries = append(entries, lp.Entry{Row: rowOf[r*width+d], Value: room / amount})
			}
		}
	}
	return entries
}

// values returns what one of each of the pool's items is worth. The price of a bin as such is shared among the
// counters that need the most bins, or nearly.
func (s *solver) values(p pool, prices *prices) []float64 {
	perCounter := make([][]float64, len(s.regions))
	for r, needed := range prices.needed {
		if price := prices.unit[r][s.dims]; price > 0 {
			perCounter[r] = shareOut(price, needed)
		}
	}
	values := make([]float64, len(p))
	for i, sh := range p {
		it := &s.items[sh.item]
		for _, r := range s.reaches[it.reach].regions {
			for d, amount := range it.size {
				values[i] += prices.unit[r][d] * float64(amount)
			}
			if perCounter[r] == nil {
				continue
			}
			if bins, tie := need(it, prices.needed[r]); bins > 0 {
				values[i] += perCounter[r][tie.Counter] * float64(tie.Adds) / float64(tie.Cap)
			}
		}
	}
	s.steps += 2 * len(p) * s.dims
	return values
}

func shareOut(price float64, needed []float64) []float64 {
	const sharpness = 8
	shares, most, total := make([]float64, len(needed)), slices.Max(needed), 0.0
	for c, bins := range needed {
		shares[c] = math.Pow(bins/most, sharpness)
		total += shares[c]
	}
	for c := range shares {
		shares[c] *= price / total
	}
	return shares
}

// unitIn returns the price of each dimension within a class.
func (s *solver) unitIn(class int, prices *prices) []float64 {
	unit := make([]float64, s.dims)
	for r, region := range s.regions {
		if region.Has(class) {
			for d := range unit {
				unit[d] += prices.unit[r][d]
			}
		}
	}
	return unit
}
