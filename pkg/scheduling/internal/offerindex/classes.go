package offerindex

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// Objective is what a packing minimises.
type Objective int

const (
	// ByCost minimises Offering.Cost. Plans use it.
	ByCost Objective = iota
	// ByPrice minimises Offering.Price. Lower bounds use it, so it also leaves out limits and minValues.
	ByPrice
)

// Class is the offerings of one template that accept the same pods, as bin types. Dominated offerings are left out.
type Class struct {
	binpack.Class
	template *nodeTemplate
	// offerings holds, for each type, its own offering and then the others that its launch needs to meet minValues.
	offerings [][]int
}

// Offering returns what one of the class's types is launched as.
func (c *Class) Offering(typ int) *cluster.Offering { return c.template.offerings[c.offerings[typ][0]] }

// CheapestFor returns the cheapest type that holds a size, or -1.
func (c *Class) CheapestFor(size []int64) int {
	return slices.IndexFunc(c.Types, func(t binpack.BinType) bool { return binpack.Fits(size, t.Capacity) })
}

type classKey struct {
	subset    *subset
	objective Objective
}

// classesOf returns up to two classes for a subset. Each weight has two tiers: its reserved offerings, and then the rest.
func (s *ResourceSpace) classesOf(sub *subset, objective Objective) []*Class {
	key := classKey{sub, objective}
	if classes, cached := s.classes[key]; cached {
		return classes
	}
	reserved := sub.offerings.Clone().Filter(func(i int) bool { return sub.template.offerings[i].InReservation() })
	var classes []*Class
	for tier, offerings := range [...]bitset.Set{reserved, sub.offerings.Clone().Subtract(reserved)} {
		if class := s.newClass(sub.template, offerings, objective); len(class.Types) > 0 {
			class.Tier = 2*sub.template.rank + tier
			classes = append(classes, class)
		}
	}
	s.classes[key] = classes
	return classes
}

func (s *ResourceSpace) newClass(t *nodeTemplate, offerings bitset.Set, objective Objective) *Class {
	class := &Class{template: t}
	capacities := s.capacitiesOf(t)
	order := slices.AppendSeq(make([]int, 0, offerings.Len()), offerings.All())
	if objective == ByPrice {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t.offerings[a].Price, t.offerings[b].Price) })
	}
	// Meeting minValues is slow, and comes out the same for one type in each of its zones, so it is done once.
	type launchKind struct {
		instanceType *cluster.TypeCapacity
		capacityType v1alpha1.CapacityType
		reservation  string
	}
	tried := map[launchKind][]int64{}
	for _, i := range order {
		o := t.offerings[i]
		binType := binpack.BinType{Cost: o.Price, Capacity: capacities.of(i)}
		if objective == ByCost {
			binType.Cost = o.Cost
			binType.Uses = s.index.uses(t.sourceIndex, i)
		}
		if slices.Min(binType.Capacity) < 0 || dominated(binType, class.Types) {
			continue
		}
		together := []int{i}
		if t.needsMinValues(objective) {
			kind := launchKind{o.TypeCapacity, o.CapacityType, o.Reservation}
			if slices.Equal(tried[kind], binType.Capacity) {
				continue
			}
			tried[kind] = binType.Capacity
			together, binType.Capacity = s.meetMinValues(t, order, i)
			if together == nil {
				continue
			}
			binType.Uses = s.index.uses(t.sourceIndex, together...)
			if dominated(binType, class.Types) {
				continue
			}
		}
		class.Types = append(class.Types, binType)
		class.offerings = append(class.offerings, together)
	}
	return class
}

// dominated reports whether one of some types that cost no more has as much capacity, and uses no more of any limit.
func dominated(t binpack.BinType, cheaper []binpack.BinType) bool {
	usesMore := func(use binpack.LimitUse) bool {
		return !slices.ContainsFunc(t.Uses, func(own binpack.LimitUse) bool { return own.Limit == use.Limit && own.Amount >= use.Amount })
	}
	for i := len(cheaper) - 1; i >= 0; i-- {
		if binpack.Fits(t.Capacity, cheaper[i].Capacity) && !slices.ContainsFunc(cheaper[i].Uses, usesMore) {
			return true
		}
	}
	return false
}

// NodeCost is what one new node would cost, and where it would come from.
type NodeCost struct {
	Tier   int
	Cost   float64
	Source *cluster.NodeSource
}

// Compare orders by tier and then by cost.
func (c NodeCost) Compare(other NodeCost) int {
	return cmp.Or(c.Tier-other.Tier, cmp.Compare(c.Cost, other.Cost))
}

// Cheapest returns the cheapest node of the first tier, among a set's offerings that hold a size, if there is one.
func (s *ResourceSpace) Cheapest(set *Set, size []int64) (best NodeCost, found bool) {
	for _, sub := range set.subsets {
		for _, class := range s.classesOf(sub, ByCost) {
			if i := class.CheapestFor(size); i >= 0 {
				if node := (NodeCost{class.Tier, class.Types[i].Cost, sub.template.NodeSource}); !found || node.Compare(best) < 0 {
					best, found = node, true
				}
			}
		}
	}
	return best, found
}
