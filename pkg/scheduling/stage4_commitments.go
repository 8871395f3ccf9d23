package scheduling

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// The packer knows one cost for each bin, but what a covered node adds to the bill depends on all the others. So the pods are first
// packed as if there were no commitment. Then some bins are packed again into the commitments that this leaves unused, and each
// such change is kept only if the ledger shows that it costs less. The work grows with the commitments, and not with the plan.

const (
	// refillRounds is how often the bins of each capacity type are packed again.
	refillRounds = 2
	// refillMargin is how much more than is unused one round takes apart, since covered types may hold the pods for less.
	refillMargin = 1.25
	// minRefillSaving is a difference in dollars an hour that is more than rounding.
	minRefillSaving = 1e-6
)

// A commitmentFiller improves a packing. The ledger includes its bins, whose Class is an index into classes.
type commitmentFiller struct {
	*problem
	items   []*packItem
	classes []*offerindex.Class
	bins    []binpack.Bin
	ledger  *cluster.Ledger
	unused  []offerindex.Coverage
}

// useCommitments returns bins for the same items that fill the commitments, and the classes that they refer to. For each bin,
// covered has the offerings that its launch must keep to, or nil.
func useCommitments(
	p *problem, items []*packItem, bins []binpack.Bin, classes []*offerindex.Class,
) (filled []binpack.Bin, all []*offerindex.Class, covered []*offerindex.Set) {
	if len(p.ledger.Commitments()) == 0 {
		return bins, classes, make([]*offerindex.Set, len(bins))
	}
	f := &commitmentFiller{problem: p, items: items, classes: slices.Clip(classes), bins: bins}
	f.ledger = p.ledger.After(nil, f.instancesOf(bins))
	f.unused = p.index.UnusedCoverage(f.ledger)
	// A commitment saves more on pods that would pay the on-demand price than on those that could have spot.
	for _, capacityType := range []v1alpha1.CapacityType{v1alpha1.OnDemand, v1alpha1.Spot} {
		for range refillRounds {
			if !f.refill(capacityType) {
				break
			}
		}
	}
	for _, coverage := range f.unused {
		f.straddle(coverage.Offerings)
	}
	filled, covered = f.splitByCoverage()
	return filled, f.classes, covered
}

func (f *commitmentFiller) offeringOf(bin binpack.Bin) *cluster.Offering {
	return f.classes[bin.Class].Offering(bin.Type)
}

func (f *commitmentFiller) instancesOf(bins []binpack.Bin) []cluster.Instance {
	return lo.FlatMap(bins, func(bin binpack.Bin, _ int) []cluster.Instance {
		return slices.Repeat([]cluster.Instance{f.offeringOf(bin).Instance()}, bin.Copies)
	})
}

// pays reports whether a bin's instance may add to the bill. It cannot if a commitment that covers it has some left over.
func (f *commitmentFiller) pays(bin binpack.Bin) bool {
	o := f.offeringOf(bin)
	return !o.InReservation() && !slices.ContainsFunc(f.unused, func(c offerindex.Coverage) bool { return c.Draw(o) > 0 })
}

// lastTier returns the last tier that a bin's items may move to. The weights of Provisioners hold among on-demand nodes, but no
// weight leaves a commitment idle for spot.
func (f *commitmentFiller) lastTier(bin binpack.Bin) int {
	if f.offeringOf(bin).CapacityType == v1alpha1.Spot {
		return math.MaxInt
	}
	return f.classes[bin.Class].Tier
}

// limitsLeft returns what some bins leave of the limits.
func (f *commitmentFiller) limitsLeft(bins []binpack.Bin) []int64 {
	left := f.index.Remaining()
	for _, bin := range bins {
		binpack.UseLimits(left, f.classes[bin.Class].Types[bin.Type].Uses, bin.Copies)
	}
	return left
}

// replace puts some bins in the place of others if that costs less, and reports whether it did.
func (f *commitmentFiller) replace(kept, removed, added []binpack.Bin) bool {
	cost := func(bin binpack.Bin) float64 { return f.offeringOf(bin).Cost * float64(bin.Copies) }
	ledger := f.ledger.After(f.instancesOf(removed), f.instancesOf(added))
	if cluster.CostLessCovered(lo.SumBy(added, cost)-lo.SumBy(removed, cost), ledger.Covered()-f.ledger.Covered()) > -minRefillSaving {
		return false
	}
	f.bins, f.ledger, f.unused = slices.Concat(kept, added), ledger, f.index.UnusedCoverage(ledger)
	return true
}

// refill takes some bins of a capacity type apart, fills whole covered nodes with their items, and packs the rest as usual.
func (f *commitmentFiller) refill(capacityType v1alpha1.CapacityType) (saved bool) {
	usable := lo.Filter(f.unused, func(c offerindex.Coverage, _ int) bool { return c.CoversWhole(c.Offerings.First()) })
	kept, removed := f.chooseBins(capacityType, usable)
	if len(removed) == 0 {
		return false
	}
	counts := map[int]int{}
	addContents(counts, removed, 1)
	covered := f.packCovered(counts, usable, f.lastTier(removed[0]), f.limitsLeft(kept))
	if len(covered) == 0 {
		return false
	}
	addContents(counts, covered, -1)
	rest := f.packRest(counts, f.limitsLeft(slices.Concat(kept, covered)))
	addContents(counts, rest, -1)
	return len(counts) == 0 && f.replace(kept, removed, slices.Concat(covered, rest))
}

// addContents adds the items of some bins to their counts, so many times. It keeps no count of 0.
func addContents(counts map[int]int, bins []binpack.Bin, times int) {
	for _, bin := range bins {
		for _, content := range bin.Contents {
			counts[content.Item] += content.Count * bin.Copies * times
			if counts[content.Item] == 0 {
				delete(counts, content.Item)
			}
		}
	}
}

// chooseBins picks enough bins of one tier to fill some commitments, those with the least discount first.
func (f *commitmentFiller) chooseBins(capacityType v1alpha1.CapacityType, usable []offerindex.Coverage) (kept, removed []binpack.Bin) {
	if len(usable) == 0 {
		return f.bins, nil
	}
	covered := f.index.None()
	for _, c := range usable {
		covered = covered.Or(c.Offerings)
	}
	listPrice := func(bin binpack.Bin) float64 { return max(f.offeringOf(bin).Type.OnDemand, minRefillSaving) }
	paidShare := func(bin binpack.Bin) float64 { return f.offeringOf(bin).Price / listPrice(bin) }
	wanted := refillMargin * lo.SumBy(usable, offerindex.Coverage.ListPrice)
	for _, bin := range slices.SortedStableFunc(slices.Values(f.bins), func(a, b binpack.Bin) int {
		return cmp.Compare(paidShare(b), paidShare(a))
	}) {
		sameTier := len(removed) == 0 || f.lastTier(bin) == f.lastTier(removed[0])
		if wanted > 0 && sameTier && f.offeringOf(bin).CapacityType == capacityType && f.pays(bin) && f.couldUse(bin, covered) {
			taken := bin
			taken.Copies = int(min(float64(bin.Copies), math.Ceil(wanted/listPrice(bin))))
			removed = append(removed, taken)
			wanted -= float64(taken.Copies) * listPrice(bin)
			bin.Copies -= taken.Copies
		}
		if bin.Copies > 0 {
			kept = append(kept, bin)
		}
	}
	return kept, removed
}

// couldUse reports whether one of a bin's items could move to some offerings.
func (f *commitmentFiller) couldUse(bin binpack.Bin, offerings *offerindex.Set) bool {
	return slices.ContainsFunc(bin.Contents, func(content binpack.ItemCount) bool {
		b := f.items[content.Item].like
		node, found := f.space.Cheapest(b.offers.And(offerings), b.size)
		return found && node.Tier <= f.lastTier(bin)
	})
}

// subset returns the items that have a count, with those counts, and their indexes.
func (f *commitmentFiller) subset(counts map[int]int) (items []*packItem, indexes []int) {
	indexes = slices.Sorted(maps.Keys(counts))
	return lo.Map(indexes, func(i, _ int) *packItem { return &packItem{like: f.items[i].like, count: counts[i]} }), indexes
}

// adopt renumbers the bins of a subset's problem, whose classes it takes in.
func (f *commitmentFiller) adopt(bins []binpack.Bin, indexes []int, classes []*offerindex.Class) []binpack.Bin {
	for i := range bins {
		bins[i].Class += len(f.classes)
		bins[i].Contents = lo.Map(bins[i].Contents, func(content binpack.ItemCount, _ int) binpack.ItemCount {
			return binpack.ItemCount{Item: indexes[content.Item], Count: content.Count}
		})
	}
	f.classes = append(f.classes, classes...)
	return bins
}

// packCovered packs as many of some items as the commitments cover whole nodes for.
func (f *commitmentFiller) packCovered(counts map[int]int, usable []offerindex.Coverage, lastTier int, limits []int64) []binpack.Bin {
	items, indexes := f.subset(counts)
	stated := &binpack.Problem{Limits: limits, Items: lo.Map(items, func(item *packItem, _ int) binpack.Item { return item.stated(nil) })}
	var classes []*offerindex.Class
	for _, c := range usable {
		sets := lo.Map(items, func(item *packItem, _ int) *offerindex.Set { return item.like.offers.And(c.Offerings) })
		partition := f.space.Partition(sets, offerindex.ByCost)
		for i, set := range sets {
			for _, class := range partition.ClassesOf[set] {
				if partition.Classes[class].Tier <= lastTier {
					stated.Items[i].Classes = append(stated.Items[i].Classes, len(classes)+class)
				}
			}
		}
		c.AddTo(stated, partition.Classes)
		classes = append(classes, partition.Classes...)
	}
	return f.adopt(binpack.FillLimits(stated), indexes, classes)
}

func (f *commitmentFiller) packRest(counts map[int]int, limits []int64) []binpack.Bin {
	if len(counts) == 0 {
		return nil
	}
	items, indexes := f.subset(counts)
	stated, partition := packingProblem(f.problem, items, offerindex.ByCost)
	stated.Limits = limits
	return f.adopt(binpack.Solve(stated, binpack.Quick), indexes, partition.Classes)
}

// straddle gives the rest of a commitment to one node that it covers only in part. That node pays the on-demand price for the
// other part, which may still be less than it pays now.
func (f *commitmentFiller) straddle(offerings *offerindex.Set) {
	coverage, unused := lo.Find(f.unused, func(c offerindex.Coverage) bool { return c.Offerings == offerings })
	if !unused {
		return
	}
	var bestClass *offerindex.Class
	best, bestType, bestSaving := -1, 0, minRefillSaving
	for i, bin := range f.bins {
		if !f.pays(bin) {
			continue
		}
		packed := describeBin(bin, f.items, f.classes)
		for _, class := range f.space.Partition([]*offerindex.Set{packed.Allowed.And(offerings)}, offerindex.ByCost).Classes {
			typ := class.CheapestFor(packed.Load)
			if typ < 0 || class.Tier > f.lastTier(bin) {
				continue
			}
			if saving := f.offeringOf(bin).Cost - coverage.CostOf(class.Offering(typ)); saving > bestSaving {
				best, bestClass, bestType, bestSaving = i, class, typ, saving
			}
		}
	}
	if best >= 0 {
		f.changeType(best, bestClass, bestType)
	}
}

// changeType launches one copy of a bin as another type, if the limits allow that and it costs less.
func (f *commitmentFiller) changeType(i int, class *offerindex.Class, typ int) {
	removed := f.bins[i]
	removed.Copies = 1
	added := binpack.Bin{Class: len(f.classes), Type: typ, Contents: removed.Contents, Copies: 1}
	f.classes = append(f.classes, class)
	kept := slices.Clone(f.bins)
	kept[i].Copies--
	kept = slices.DeleteFunc(kept, func(bin binpack.Bin) bool { return bin.Copies == 0 })
	if lo.Min(f.limitsLeft(append(slices.Clip(kept), added))) >= 0 {
		f.replace(kept, []binpack.Bin{removed}, []binpack.Bin{added})
	}
}

// splitByCoverage sets apart the copies of each bin that a commitment covers, and returns the offerings that it covers beside them.
func (f *commitmentFiller) splitByCoverage() (split []binpack.Bin, covered []*offerindex.Set) {
	unused := f.index.UnusedCoverage(f.problem.ledger)
	for _, bin := range f.bins {
		for i := range unused {
			c := &unused[i]
			draw := c.Draw(f.offeringOf(bin))
			if draw == 0 || c.Left < minRefillSaving || bin.Copies == 0 {
				continue
			}
			part := bin
			part.Copies = int(min(float64(bin.Copies), math.Ceil((c.Left-minRefillSaving/2)/draw)))
			c.Left -= float64(part.Copies) * draw
			bin.Copies -= part.Copies
			split, covered = append(split, part), append(covered, c.Offerings)
		}
		if bin.Copies > 0 {
			split, covered = append(split, bin), append(covered, nil)
		}
	}
	return split, covered
}
