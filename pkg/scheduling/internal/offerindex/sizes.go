package offerindex

import (
	"slices"
	"strconv"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// where returns the offerings that pass a test, which the name must identify.
func (m *Index) where(name string, holds func(*cluster.Offering) bool) *Set {
	return m.across(name, func(s *nodeTemplate) bitset.Set { return s.where(holds) })
}

func isReserved(o *cluster.Offering) bool { return o.CapacityType == v1alpha1.Reserved }

// Oversized returns the offerings that are launched only for pods that need or name their size. A reservation is
// paid for already, so it is never among them.
func (m *Index) Oversized() *Set {
	return m.where("oversized", func(o *cluster.Offering) bool { return o.Oversized && !isReserved(o) })
}

// OnlyByName returns the offerings that are launched only for pods that name them. To select a reservation names its type.
func (m *Index) OnlyByName() *Set {
	return m.where("only by name", func(o *cluster.Offering) bool { return o.OnlyByName && !isReserved(o) })
}

// Retired returns the offerings of previous-generation families.
func (m *Index) Retired() *Set {
	return m.where("retired", func(o *cluster.Offering) bool { return o.Type.Retired() })
}

// WithAccelerator returns the offerings that have an accelerator which is requested.
func (m *Index) WithAccelerator(requests catalog.Resources) *Set {
	set := m.None()
	for _, amount := range requests.Extended {
		has := func(o *cluster.Offering) bool { return o.Type.Accelerators().Get(amount.Name) > 0 }
		set = set.Or(m.where("accelerator "+string(amount.Name), has))
	}
	return set
}

func (m *Index) upTo(vcpus int) *Set {
	return m.where("vcpus "+strconv.Itoa(vcpus), func(o *cluster.Offering) bool { return o.Type.VCPU <= vcpus })
}

// unreserved returns the offerings of the Suppliers of one rank, but for reservations.
func (m *Index) unreserved(rank int) *Set {
	return m.across("unreserved "+strconv.Itoa(rank), func(s *nodeTemplate) bitset.Set {
		if s.rank != rank {
			return nil
		}
		return s.where(func(o *cluster.Offering) bool { return !isReserved(o) })
	})
}

// WithinSizeCap takes the oversized offerings out of a set, but for those that are exempt or that a size needs.
// Each weight is judged by itself, so the cap never sends a pod to a Supplier of a lower weight.
func (s *ResourceSpace) WithinSizeCap(set, exempt *Set, size []int64) *Set {
	m := s.market
	kept := set.Without(m.Oversized().Without(exempt))
	if kept == set {
		return set
	}
	usual, rank := m.upTo(cluster.MaxVCPUs).Or(exempt), -1
	for _, r := range set.racks {
		if r.shelf.rank == rank {
			continue
		}
		rank = r.shelf.rank
		peers := set.And(m.unreserved(rank))
		if _, fits := s.Cheapest(peers.And(usual), size); !fits {
			kept = kept.Or(s.upToCheapest(peers, size))
		}
	}
	return kept
}

// upToCheapest returns the offerings of a set that have no more vCPUs than the cheapest machine for a size. The very
// smallest that fits would be a poor limit, since it may be of a family that costs several times as much.
func (s *ResourceSpace) upToCheapest(set *Set, size []int64) *Set {
	cheapest, found := s.Cheapest(set, size)
	if !found {
		return s.market.None()
	}
	var sizes []int
	for _, r := range set.racks {
		for i := range r.offerings.All() {
			if vcpus := r.shelf.offerings[i].Type.VCPU; vcpus > cluster.MaxVCPUs && !slices.Contains(sizes, vcpus) {
				sizes = append(sizes, vcpus)
			}
		}
	}
	slices.Sort(sizes)
	for _, vcpus := range sizes {
		within := set.And(s.market.upTo(vcpus))
		if quote, fits := s.Cheapest(within, size); fits && quote.Cost <= cheapest.Cost {
			return within
		}
	}
	return set
}

// Offering returns what one of the class's types is launched as.
func (c *Class) Offering(typ int) *cluster.Offering { return c.shelf.offerings[c.offerings[typ][0]] }
