package offerindex

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// ShortOfAddresses reports whether some subnet may have too few IP addresses for one more node.
func (x *Index) ShortOfAddresses() bool {
	return slices.ContainsFunc(x.sources, func(s *sourceIndex) bool { return s.shortOfAddresses(x.Addresses) })
}

func (s *sourceIndex) shortOfAddresses(free cluster.FreeAddresses) bool {
	for _, subnet := range s.Subnets {
		if left, known := free[subnet.ID]; known && left < cluster.PlentyOfAddresses {
			return true
		}
	}
	return false
}

// addressSupply is what one new node could get from the emptiest subnet of its zone.
type addressSupply struct {
	// subnet is empty where there are plenty of addresses.
	subnet  string
	free    int
	use     catalog.AddressUse
	daemons int
}

func (x *Index) addressSupply(t *nodeTemplate, offering int, free cluster.FreeAddresses) addressSupply {
	o := t.offerings[offering]
	subnet := free.Emptiest(t.NodeSource, o.Zone)
	if subnet == "" {
		return addressSupply{}
	}
	daemons := lo.CountBy(t.daemonOfferings, func(running bitset.Set) bool { return running.Has(offering) }) + len(o.OtherDaemons)
	return addressSupply{subnet, free[subnet], x.snapshot.AddressUse(t.NodeSource, o.Type), daemons}
}

// pods returns how many of the wanted pods get an address.
func (s addressSupply) pods(wanted int) int {
	if s.subnet == "" {
		return wanted
	}
	daemons := catalog.AddressedPods(0, s.daemons)
	return max(s.use.PodsWithin(s.free, wanted+daemons)-daemons, 0)
}

// takes returns how many addresses the node takes with so many pods, the CNI's spare ones included.
func (s addressSupply) takes(pods int) int {
	return s.use.Allocated(catalog.AddressedPods(pods, s.daemons))
}

// ample reports whether the subnet has all that the node takes.
func (s addressSupply) ample(pods int) bool { return s.subnet == "" || s.takes(pods) <= s.free }

// These queries depend on Index.Addresses, so they leave the cache when it changes.
const (
	queryFullSubnets       = "full subnets"
	queryNearlyFullSubnets = "nearly full subnets"
)

// InFullSubnets returns the offerings whose subnets have no address for a pod.
func (x *Index) InFullSubnets() *Set {
	return x.whereAddresses(queryFullSubnets, func(s addressSupply) bool { return s.pods(1) == 0 })
}

// InNearlyFullSubnets returns the offerings whose subnets have fewer addresses than a node with one pod takes.
func (x *Index) InNearlyFullSubnets() *Set {
	return x.whereAddresses(queryNearlyFullSubnets, func(s addressSupply) bool { return !s.ample(1) })
}

func (x *Index) whereAddresses(name string, test func(addressSupply) bool) *Set {
	return x.query(name, func(t *nodeTemplate) bitset.Set {
		if !t.shortOfAddresses(x.Addresses) {
			return nil
		}
		return t.all().Filter(func(i int) bool { return test(x.addressSupply(t, i, x.Addresses)) })
	})
}

// TakeAddresses counts a planned node's addresses as used, for all later plans on this Index.
func (x *Index) TakeAddresses(source *cluster.NodeSource, offering *cluster.Offering, subnet string, pods int) {
	subnet = cmp.Or(subnet, x.Addresses.Emptiest(source, offering.Zone))
	x.Addresses.Take(subnet, x.snapshot.AddressUse(source, offering.Type).Allocated(pods))
	if x.ShortOfAddresses() {
		delete(x.queries, queryFullSubnets)
		delete(x.queries, queryNearlyFullSubnets)
	}
}

// narrowByAddresses keeps the options in the zones that serve a bin best: those with all the addresses that its node takes, or
// else those with addresses for the most of its pods. It also returns how many pods that is.
func (b *LaunchBuilder) narrowByAddresses(bin PackedBin, all launchOptions) (kept launchOptions, pods int) {
	t, x := bin.Class.template, b.space.index
	wanted := int(bin.Load[podsDim])
	scores := map[int]int{}
	best := 0
	for _, i := range slices.Concat(all.equivalent, all.similar) {
		if !slices.Contains(all.equivalent, i) && !withinLimits(x.uses(t.sourceIndex, i), b.Remaining) {
			continue
		}
		supply := x.addressSupply(t, i, b.addresses)
		scores[i] = supply.pods(wanted)
		if supply.ample(wanted) {
			scores[i] = wanted + 1
		}
		best = max(best, scores[i])
	}
	if best == 0 {
		return launchOptions{}, 0
	}
	isBest := func(i, _ int) bool { return scores[i] == best }
	kept = launchOptions{similar: lo.Filter(all.similar, isBest), equivalent: lo.Filter(all.equivalent, isBest)}
	if len(kept.equivalent) == 0 {
		kept.equivalent = kept.similar[:1]
	}
	return kept, min(best, wanted)
}

// takeAddresses counts a node's addresses, and returns its subnet if its launch must be told which to use.
func (b *LaunchBuilder) takeAddresses(t *nodeTemplate, planned, pods int) string {
	x := b.space.index
	emptiest := x.addressSupply(t, planned, b.addresses)
	// Unless told otherwise, a whole batch is launched in the subnet that was emptiest before the plan.
	usual := x.addressSupply(t, planned, x.Addresses)
	usual.free = b.addresses[usual.subnet]
	if usual.subnet == emptiest.subnet || usual.ample(pods) {
		b.addresses.Take(usual.subnet, usual.takes(pods))
		return ""
	}
	b.addresses.Take(emptiest.subnet, emptiest.takes(pods))
	return emptiest.subnet
}
