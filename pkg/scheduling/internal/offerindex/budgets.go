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

// Budget is a limit on one resource, the free slots of a capacity reservation, or what is left of a vCPU quota.
type Budget struct {
	// Supplier is empty for a limit on the whole cluster, a reservation and a quota.
	Supplier    string
	Reservation string
	Quota       *cluster.Quota
	Resource    corev1.ResourceName
	Limit, Used int64
}

func (m *Market) addLimits(supplier string, limits corev1.ResourceList, used cluster.Usage) []int {
	var ids []int
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		budget := Budget{Supplier: supplier, Resource: name, Limit: catalog.ValueOf(name, limits[name]), Used: used.Capacity.Get(name)}
		if name == v1alpha1.ResourceNodes {
			budget.Used = used.Nodes
		}
		ids, m.Budgets = append(ids, len(m.Budgets)), append(m.Budgets, budget)
	}
	return ids
}

func (m *Market) addReservation(id string, room map[string]int) {
	if id == "" {
		return
	}
	if _, known := m.reservations[id]; !known {
		m.reservations[id] = len(m.Budgets)
		m.Budgets = append(m.Budgets, Budget{Reservation: id, Resource: v1alpha1.ResourceNodes, Limit: int64(room[id])})
	}
}

func (m *Market) addQuotas(quotas []cluster.Quota) {
	for i, quota := range quotas {
		m.quotas = append(m.quotas, len(m.Budgets))
		m.Budgets = append(m.Budgets, Budget{
			Quota: &quotas[i], Resource: corev1.ResourceCPU, Limit: milli(quota.Limit), Used: milli(quota.Launched + quota.Planned),
		})
	}
}

func milli(vCPUs int) int64 { return int64(vCPUs) * 1000 }

// Left returns what is left of each budget.
func (m *Market) Left() []int64 {
	left := make([]int64, len(m.Budgets))
	for i, budget := range m.Budgets {
		left[i] = max(0, budget.Limit-budget.Used)
	}
	return left
}

// uses returns what a machine takes from budgets when it may be launched as any of some offerings.
func (m *Market) uses(s *seller, offerings ...int) []binpack.Use {
	var uses []binpack.Use
	for _, id := range s.limits {
		amount := int64(1)
		if name := m.Budgets[id].Resource; name != v1alpha1.ResourceNodes {
			amount = 0
			for _, i := range offerings {
				amount = max(amount, s.offerings[i].Capacity.Get(name))
			}
		}
		if amount > 0 {
			uses = append(uses, binpack.Use{Budget: id, Amount: amount})
		}
	}
	for _, id := range m.quotas {
		vCPUs := 0
		for _, i := range offerings {
			if o := s.offerings[i]; m.Budgets[id].Quota.Covers(o.CapacityType, o.Type) {
				vCPUs = max(vCPUs, o.Type.VCPU)
			}
		}
		if vCPUs > 0 {
			uses = append(uses, binpack.Use{Budget: id, Amount: milli(vCPUs)})
		}
	}
	if id := s.offerings[offerings[0]].Reservation; id != "" {
		uses = append(uses, binpack.Use{Budget: m.reservations[id], Amount: 1})
	}
	return uses
}

// overdraft returns the first use that is more than its budget has left.
func overdraft(uses []binpack.Use, left []int64) (binpack.Use, bool) {
	return lo.Find(uses, func(use binpack.Use) bool { return use.Amount > left[use.Budget] })
}

func affords(uses []binpack.Use, left []int64) bool {
	_, found := overdraft(uses, left)
	return !found
}

const affordable = "affordable"

// Affordable returns the offerings of which the budgets allow at least one more.
func (m *Market) Affordable() *Set {
	var left []int64
	return m.across(affordable, func(s *Shelf) bitset.Set {
		if len(m.Budgets) == 0 {
			return s.all()
		}
		if left == nil {
			left = m.Left()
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

// Within returns the offerings of a set of which one more can be bought when so much is left of each budget.
func (m *Market) Within(set *Set, left []int64) *Set {
	if len(m.Budgets) == 0 {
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

// Obstacle returns a budget that stops the cheapest offering of a set, when so much is left of each, and how
// much of it that offering needs.
func (m *Market) Obstacle(set *Set, left []int64) (budget Budget, needs int64, found bool) {
	for _, r := range set.racks {
		for i := range r.offerings.All() {
			if use, found := overdraft(m.uses(r.shelf.seller, i), left); found {
				budget = m.Budgets[use.Budget]
				budget.Used = max(budget.Used, budget.Limit-left[use.Budget])
				return budget, use.Amount, true
			}
		}
	}
	return Budget{}, 0, false
}

// Spend takes a machine from the budgets for good. It counts as the largest of its candidates.
func (m *Market) Spend(supplier *cluster.Supplier, planned *cluster.Offering, candidates []v1alpha1.Candidate) {
	at := slices.IndexFunc(m.sellers, func(s *seller) bool { return s.Supplier == supplier })
	if len(m.Budgets) == 0 || at < 0 {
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
		budget := &m.Budgets[use.Budget]
		budget.Used += max(use.Amount, planned.Capacity.Get(budget.Resource))
	}
	delete(m.named, affordable)
}
