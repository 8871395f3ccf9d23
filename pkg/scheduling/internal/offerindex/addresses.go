package offerindex

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// podsDim is the dimension of a Space that counts pods.
const podsDim = 2

// scarce reports whether one of a seller's subnets may have too few addresses for one more machine.
func (s *seller) scarce(free cluster.FreeAddresses) bool {
	if s.Provisioner == nil {
		return false
	}
	for _, subnet := range s.Provisioner.Status.Subnets {
		if left, known := free[subnet.ID]; known && left < cluster.PlentyOfAddresses {
			return true
		}
	}
	return false
}

// ShortOfAddresses reports whether some subnet may have too few addresses for one more machine.
func (m *Index) ShortOfAddresses() bool {
	return slices.ContainsFunc(m.sellers, func(s *seller) bool { return s.scarce(m.Addresses) })
}

// addressSupply is what one machine could get from the emptiest subnet of its zone.
type addressSupply struct {
	// subnet is "" where there is plenty.
	subnet  string
	free    int
	use     catalog.AddressUse
	daemons int
}

func (m *Index) addressSupply(shelf *nodeTemplate, offering int, free cluster.FreeAddresses) addressSupply {
	o := shelf.offerings[offering]
	subnet := free.Emptiest(shelf.NodeSource, o.Zone)
	if subnet == "" {
		return addressSupply{}
	}
	daemons := lo.CountBy(shelf.runs, func(runs bitset.Set) bool { return runs.Has(offering) }) + len(o.OtherDaemons)
	return addressSupply{subnet, free[subnet], m.snapshot.AddressUse(shelf.NodeSource, o.Type), daemons}
}

// pods returns how many pods, up to most, get an address.
func (s addressSupply) pods(most int) int {
	if s.subnet == "" {
		return most
	}
	daemons := catalog.AddressedPods(0, s.daemons)
	return max(s.use.PodsWithin(s.free, most+daemons)-daemons, 0)
}

func (s addressSupply) takes(pods int) int {
	return s.use.Takes(catalog.AddressedPods(pods, s.daemons))
}

// ample reports whether the CNI also gets its spare addresses.
func (s addressSupply) ample(pods int) bool { return s.subnet == "" || s.takes(pods) <= s.free }

func (m *Index) whereAddresses(name string, holds func(addressSupply) bool) *Set {
	return m.across(name, func(s *nodeTemplate) bitset.Set {
		set := s.none()
		if !s.scarce(m.Addresses) {
			return set
		}
		for i := range s.offerings {
			if holds(m.addressSupply(s, i, m.Addresses)) {
				set.Add(i)
			}
		}
		return set
	})
}

const (
	subnetsFull       = "subnets full"
	subnetsNearlyFull = "subnets nearly full"
)

// InFullSubnets returns the offerings whose subnets have no address for a pod.
func (m *Index) InFullSubnets() *Set {
	return m.whereAddresses(subnetsFull, func(s addressSupply) bool { return s.pods(1) == 0 })
}

// InNearlyFullSubnets returns the offerings whose subnets have fewer addresses than a node with one pod takes.
func (m *Index) InNearlyFullSubnets() *Set {
	return m.whereAddresses(subnetsNearlyFull, func(s addressSupply) bool { return !s.ample(1) })
}

// TakeAddresses counts a machine's addresses as used for good.
func (m *Index) TakeAddresses(supplier *cluster.NodeSource, offering *cluster.Offering, subnet string, pods int) {
	subnet = cmp.Or(subnet, m.Addresses.Emptiest(supplier, offering.Zone))
	m.Addresses.Take(subnet, m.snapshot.AddressUse(supplier, offering.Type).Takes(pods))
	if m.ShortOfAddresses() {
		delete(m.named, subnetsFull)
		delete(m.named, subnetsNearlyFull)
	}
}

// capPodSlots lowers each offering's room to the pods that get an address. It leaves one, so that a full subnet shows as
// a shortage and not as a machine that is too small.
func (s *ResourceSpace) capPodSlots(shelf *nodeTemplate, rooms []int64) {
	if !shelf.scarce(s.market.Addresses) {
		return
	}
	for i := range shelf.offerings {
		if room := s.roomIn(rooms, i); room[podsDim] > 0 {
			room[podsDim] = int64(max(s.market.addressSupply(shelf, i, s.market.Addresses).pods(int(room[podsDim])), 1))
		}
	}
}

// withAddresses narrows an order's similar offerings and twins to the zones that serve it best: those with all that its
// machine takes, or else with all that it needs, or else with addresses for the most pods. It returns those pods too.
func (p *LaunchBuilder) withAddresses(order PackedBin, similar, twins []int) (keptSimilar, keptTwins []int, pods int) {
	shelf, m, wanted := order.Class.shelf, p.space.market, int(order.Load[podsDim])
	merit, best := map[int]int{}, 0
	for _, i := range slices.Concat(twins, similar) {
		if !slices.Contains(twins, i) && !affords(m.uses(shelf.seller, i), p.Remaining) {
			continue
		}
		supply := m.addressSupply(shelf, i, p.addresses)
		merit[i] = supply.pods(wanted)
		if supply.ample(wanted) {
			merit[i] = wanted + 1
		}
		best = max(best, merit[i])
	}
	if best == 0 {
		return nil, nil, 0
	}
	isBest := func(i, _ int) bool { return merit[i] == best }
	keptSimilar, keptTwins = lo.Filter(similar, isBest), lo.Filter(twins, isBest)
	if len(keptTwins) == 0 {
		keptTwins = keptSimilar[:1]
	}
	return keptSimilar, keptTwins, min(best, wanted)
}

// takeAddresses counts a machine's addresses, and returns its subnet if its launch must be told which to use.
func (p *LaunchBuilder) takeAddresses(shelf *nodeTemplate, planned, pods int) string {
	supply := p.space.market.addressSupply(shelf, planned, p.addresses)
	// A launch puts a whole batch in the subnet that is emptiest now, which is right for as long as that lasts.
	usual := p.space.market.addressSupply(shelf, planned, p.space.market.Addresses)
	usual.free = p.addresses[usual.subnet]
	if usual.subnet == supply.subnet || usual.ample(pods) {
		p.addresses.Take(usual.subnet, usual.takes(pods))
		return ""
	}
	p.addresses.Take(supply.subnet, supply.takes(pods))
	return supply.subnet
}
