package catalog

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
)

const (
	// unknownFamilyMarkup makes an estimate more expensive than the known type that it was derived from.
	unknownFamilyMarkup = 1.1
	// yuanPerDollar is rough. AWS quotes China's spot prices in yuan, and an estimate must compare with those.
	yuanPerDollar = 7
)

func quotedInYuan(region string) bool { return strings.HasPrefix(region, "cn-") }

// estimator estimates a type's price in a region: its price in us-east-1, times its family's price ratio between the
// two regions.
type estimator struct {
	// byFamily holds the ratios of known prices to those of us-east-1, and medianRatio is the median of all of them.
	byFamily    map[string][]float64
	medianRatio float64
	currency    float64
}

func newEstimator(region string) estimator {
	e := estimator{byFamily: map[string][]float64{}, currency: 1}
	if quotedInYuan(region) {
		e.currency = yuanPerDollar
	}
	for _, prices := range nearestRegionPrices(region) {
		for _, t := range baseCatalog().Types {
			if price, listed := prices.byType[t.Name]; listed {
				e.byFamily[t.Family()] = append(e.byFamily[t.Family()], price/t.OnDemand)
			}
		}
	}
	e.medianRatio = median(lo.Flatten(lo.Values(e.byFamily)))
	return e
}

// nearestRegionPrices returns the region's own prices, or else those of its area, such as eu, or else all.
func nearestRegionPrices(region string) []regionPrices {
	all := builtInPrices()
	area, _, _ := strings.Cut(region, "-")
	return lo.CoalesceSliceOrEmpty(
		lo.Filter(all, func(p regionPrices, _ int) bool { return p.region == region }),
		lo.Filter(all, func(p regionPrices, _ int) bool { return strings.HasPrefix(p.region, area+"-") }),
		all)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (e estimator) price(t *InstanceType) float64 {
	ratio := e.medianRatio
	if ratios := e.byFamily[t.Family()]; len(ratios) > 0 {
		ratio = median(ratios)
	}
	return math.Round(basePrice(t)*ratio*e.currency*1e6) / 1e6
}

// basePrice is the type's price in us-east-1. A type that is not built in gets that of the most similar one,
// scaled to its size.
func basePrice(t *InstanceType) float64 {
	if known := baseCatalog().Type(t.Name); known != nil {
		return known.OnDemand
	}
	similar := slices.MinFunc(baseCatalog().Types, func(a, b *InstanceType) int {
		return cmp.Or(cmp.Compare(distance(t, a), distance(t, b)),
			cmp.Compare(b.generation(), a.generation()), cmp.Compare(a.OnDemand, b.OnDemand))
	})
	price := similar.OnDemand * max(float64(t.VCPU)/float64(similar.VCPU), float64(t.MemoryMiB)/float64(similar.MemoryMiB))
	if similar.Family() != t.Family() {
		price *= unknownFamilyMarkup
	}
	return price
}

// distance measures how different two types are. A difference in kind outweighs any difference in size.
func distance(a, b *InstanceType) float64 {
	const perKind = 100
	kinds := lo.Count([]bool{
		a.Family() == b.Family(), a.category() == b.category(), a.Arch == b.Arch, a.Accelerated() == b.Accelerated(),
		(a.LocalNVMeGB > 0) == (b.LocalNVMeGB > 0),
	}, false)
	apart := func(x, y int64) float64 { return math.Abs(math.Log(float64(x+1) / float64(y+1))) }
	return float64(perKind*kinds) + apart(int64(a.VCPU), int64(b.VCPU)) + apart(a.MemoryMiB, b.MemoryMiB) +
		apart(int64(a.GPUCount+a.NeuronCount), int64(b.GPUCount+b.NeuronCount))
}
