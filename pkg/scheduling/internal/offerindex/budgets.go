package offerindex

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// Limit is a limit on one resource, the free slots of a capacity reservation, or what is left of a vCPU quota.
type Limit struct {
	// Source is empty for a limit on the whole cluster, a reservation and a quota.
	Source      string
	Reservation string
	Quota       *cluster.Quota
	Resource    corev1.ResourceName
	Max, Used   int64
}

func (m *Index) addLimits(supplier string, limits corev1.ResourceList, used cluster.Usage) []int {
	var ids []int
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		budget := Limit{Source: supplier, Resource: name, Max: catalog.ValueOf(name, limits[name]), Used: used.Capacity.Get(name)}
		if name == v1alpha1.ResourceNodes {
			budget.Used = used.Nodes
		}
		ids, m.Limits = append(ids, len(m.Limits)), append(m.Limits, budget)
	}
	return ids
}

func (m *Index) addReservation(id string, room map[string]int) {
	if id == "" {
		return
	}
	if _, known := m.reservations[id]; !known {
		m.reservations[id] = len(m.Limits)
		m.Limits = append(m.Limits, Limit{Reservation: id, Resource: v1alpha1.ResourceNodes, Max: int64(room[id])})
	}
}

func (m *Index) addQuotas(quotas []cluster.Quota) {
	for i, quota := range quotas {
		m.quotas = append(m.quotas, len(m.Limits))
		m.Limits = append(m.Limits, Limit{
			Quota: &quotas[i], Resource: corev1.ResourceCPU, Max: milli(quota.Limit), Used: milli(quota.Launched + quota.Planned),
		})
	}
}

func milli(vCPUs int) int64 { return int64(vCPUs) * 1000 }

// Remaining returns what is left of each budget.
func (m *Index) Remaining() []int64 {
	left := make([]int64, len(m.Limits))
	for i, budget := range m.Limits {
		left[i] = max(0, budget.Max-budget.Used)
	}
	return left
}

// uses returns what a machine takes from budgets when it may be launched as any of some offerings.
func (m *Index) uses(s *seller, offerings ...int) []binpack.LimitUse {
	var uses []binpack.LimitUse
	for _, id := range s.limits {
		amount := int64(1)
		if name := m.Limits[id].Resource; name != v1alpha1.ResourceNodes {
			amount = 0
			for _, i := range offerings {
				amount = max(amount, s.offerings[i].Capacity.Get(name))
			}
		}
		if amount > 0 {
			uses = append(uses, binpack.LimitUse{Limit: id, Amount: amount})
		}
	}
	for _, id := range m.quotas {
		vCPUs := 0
		for _, i := range offerings {
			if o := s.offerings[i]; m.Limits[id].Quota.Covers(o.CapacityType, o.Type) {
				vCPUs = max(vCPUs, o.Type.VCPU)
			}
		}
		if vCPUs > 0 {
			uses = append(uses, binpack.LimitUse{Limit: id, Amount: milli(vCPUs)})
		}
	}
	if id := s.offerings[offerings[0]].Reservation; id != "" {
		uses = append(uses, binpack.LimitUse{Limit: m.reservations[id], Amount: 1})
	}
	return uses
}

// overdraft returns the first use that is more than its budget has left.
func overdraft(uses []binpack.LimitUse, left []int64) (binpack.LimitUse, bool) {
	return lo.Find(uses, func(use binpack.LimitUse) bool { return use.Amount > left[use.Limit] })
}

func affords(uses []binpack.LimitUse, left []int64) bool {
	_, found := overdraft(uses, left)
	return !found
}

const affordable = "affordable"

// WithinLimits returns the offerings of which the budgets allow at least one more.
func (m *Index) WithinLimits() *Set {
	var left []int64
	return m.across(affordable, func(s *nodeTemplate) bitset.Set {
		if len(m.Limits) == 0 {
			return s.all()
		}
		if left == nil {
			left = m.Remaining()
		}
		set := s.none()
		for i := range s.offerings {
			if affords(m.uses(s.seller, i), left) {
				set.Add(i)
			}
		}
		return set
	})
}

// WithinRemaining returns the offerings of a set of which one more can be bought when so much is left of each budget.
func (m *Index) WithinRemaining(set *Set, left []int64) *Set {
	if len(m.Limits) == 0 {
		return set
	}
	var racks []*rack
	for _, r := range set.racks {
		within := r.shelf.none()
		for i := range r.offerings.All() {
			if affords(m.uses(r.shelf.seller, i), left) {
				within.Add(i)
			}
		}
		racks = append(racks, m.rack(r.shelf, within))
	}
	return m.set(racks)
}

// BlockingLimit returns a budget that stops the cheapest offering of a set, when so much is left of each, and how
// much of it that offering needs.
func (m *Index) BlockingLimit(set *Set, left []int64) (budget Limit, needs int64, found bool) {
	for _, r := range set.racks {
		for i := range r.offerings.All() {
			if use, found := overdraft(m.uses(r.shelf.seller, i), left); found {
				budget = m.Limits[use.Limit]
				budget.Used = max(budget.Used, budget.Max-left[use.Limit])
				return budget, use.Amount, true
			}
		}
	}
	return Limit{}, 0, false
}

// CountAgainstLimits takes a machine from the budgets for good. It counts as the largest of its candidates.
func (m *Index) CountAgainstLimits(supplier *cluster.NodeSource, planned *cluster.Offering, candidates []v1alpha1.Candidate) {
	at := slices.IndexFunc(m.sellers, func(s *seller) bool { return s.NodeSource == supplier })
	if len(m.Limits) == 0 || at < 0 {
		return
	}
	s := m.sellers[at]
	// The planned offering may be a copy with a larger disk.
	offerings := []int{slices.IndexFunc(s.offerings, func(o *cluster.Offering) bool {
		return o.Type == planned.Type && o.CapacityType == planned.CapacityType && o.Reservation == planned.Reservation
	})}
	for i, offering := range s.offerings {
		isIt := func(c v1alpha1.Candidate) bool { return c.InstanceType == offering.Type.Name }
		if offering.CapacityType == planned.CapacityType && slices.ContainsFunc(candidates, isIt) {
			offerings = append(offerings, i)
		}
	}
	for _, use := range m.uses(s, offerings...) {
		budget := &m.Limits[use.Limit]
		budget.Used += max(use.Amount, planned.Capacity.Get(budget.Resource))
	}
	delete(m.named, affordable)
}
