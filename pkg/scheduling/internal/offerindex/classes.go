package offerindex

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// Objective is what a packing is to minimise.
type Objective int

const (
	// ByCost is for plans.
	ByCost Objective = iota
	// ByPrice is for bounds, so it also leaves out limits and minValues.
	ByPrice
)

// Class is the offerings of one shelf that take the same pods, less those that another beats on every count.
type Class struct {
	binpack.Class
	shelf *nodeTemplate
	// offerings holds, for each type, its offering and then those that go with it to meet minValues.
	offerings [][]int
}

type classKey struct {
	rack    *rack
	measure Objective
}

// classesOf returns a rack's reserved offerings, which are paid for already and so go first, and its others.
func (s *ResourceSpace) classesOf(r *rack, measure Objective) []*Class {
	if classes, done := s.classes[classKey{r, measure}]; done {
		return classes
	}
	reserved := r.shelf.where(func(o *cluster.Offering) bool { return o.CapacityType == v1alpha1.Reserved }).Intersect(r.offerings)
	var classes []*Class
	for tier, offerings := range [...]bitset.Set{reserved, r.offerings.Clone().Subtract(reserved)} {
		if class := s.frontier(r.shelf, offerings, measure); len(class.Types) > 0 {
			class.Tier = 2*r.shelf.rank + tier
			classes = append(classes, class)
		}
	}
	s.classes[classKey{r, measure}] = classes
	return classes
}

func (s *ResourceSpace) frontier(shelf *nodeTemplate, offerings bitset.Set, measure Objective) *Class {
	class, rooms := &Class{shelf: shelf}, s.roomsOf(shelf)
	order := slices.AppendSeq(make([]int, 0, offerings.Len()), offerings.All())
	if measure == ByPrice {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(shelf.offerings[a].Price, shelf.offerings[b].Price) })
	}
	// Finding company is slow, and comes out the same for one type in each of its zones.
	type launch struct {
		sizing       *cluster.TypeCapacity
		capacityType v1alpha1.CapacityType
		reservation  string
	}
	accompanied := map[launch][]int64{}
	for _, i := range order {
		t := binpack.BinType{Cost: shelf.offerings[i].Price, Capacity: s.roomIn(rooms, i)}
		if measure == ByCost {
			t.Cost, t.Uses = shelf.offerings[i].Cost, s.market.uses(shelf.seller, i)
		}
		if slices.Min(t.Capacity) < 0 || beaten(t, class.Types) {
			continue
		}
		together := []int{i}
		if measure == ByCost && len(shelf.MinValues) > 0 {
			like := launch{shelf.offerings[i].TypeCapacity, shelf.offerings[i].CapacityType, shelf.offerings[i].Reservation}
			if slices.Equal(accompanied[like], t.Capacity) {
				continue
			}
			accompanied[like] = t.Capacity
			if together, t.Capacity = s.company(shelf, order, i); together == nil {
				continue
			}
			if t.Uses = s.market.uses(shelf.seller, together...); beaten(t, class.Types) {
				continue
			}
		}
		class.Types, class.offerings = append(class.Types, t), append(class.offerings, together)
	}
	return class
}

// beaten reports whether one of some types, which cost no more, has as much room and uses no more.
func beaten(t binpack.BinType, cheaper []binpack.BinType) bool {
	exceeds := func(use binpack.LimitUse) bool {
		return !slices.ContainsFunc(t.Uses, func(own binpack.LimitUse) bool { return own.Limit == use.Limit && own.Amount >= use.Amount })
	}
	for i := len(cheaper) - 1; i >= 0; i-- {
		if binpack.Fits(t.Capacity, cheaper[i].Capacity) && !slices.ContainsFunc(cheaper[i].Uses, exceeds) {
			return true
		}
	}
	return false
}

// NodeCost is the best way to buy room for a size.
type NodeCost struct {
	Tier   int
	Cost   float64
	Source *cluster.NodeSource
}

// Compare orders quotes by tier and then by cost.
func (q NodeCost) Compare(other NodeCost) int {
	return cmp.Or(q.Tier-other.Tier, cmp.Compare(q.Cost, other.Cost))
}

// Cheapest returns the best offer in a set for a machine that holds a size, if there is one.
func (s *ResourceSpace) Cheapest(set *Set, size []int64) (best NodeCost, found bool) {
	for _, r := range set.racks {
		for _, class := range s.classesOf(r, ByCost) {
			if i := slices.IndexFunc(class.Types, func(t binpack.BinType) bool { return binpack.Fits(size, t.Capacity) }); i >= 0 {
				if q := (NodeCost{class.Tier, class.Types[i].Cost, r.shelf.NodeSource}); !found || q.Compare(best) < 0 {
					best, found = q, true
				}
			}
		}
	}
	return best, found
}
