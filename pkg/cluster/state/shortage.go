package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

func compareScopes(s, other cluster.Scope) int {
	return cmp.Or(
		cmp.Compare(s.CapacityType, other.CapacityType), cmp.Compare(s.InstanceType, other.InstanceType),
		cmp.Compare(s.Zone, other.Zone), cmp.Compare(s.Subnet, other.Subnet), cmp.Compare(s.Tenancy, other.Tenancy),
		cmp.Compare(s.Reservation, other.Reservation), cmp.Compare(s.Provisioner, other.Provisioner),
	)
}

// AddShortage remembers a launch failure. Of two with the same scope, the one that lasts longer is kept.
func (s *Cache) AddShortage(shortage cluster.Shortage) {
	s.change(func() Change {
		at, known := slices.BinarySearchFunc(s.shortages, shortage.Scope, func(stored cluster.Shortage, scope cluster.Scope) int {
			return compareScopes(stored.Scope, scope)
		})
		switch {
		case !known:
			s.shortages = slices.Insert(s.shortages, at, shortage)
		case shortage.Until.After(s.shortages[at].Until):
			s.shortages[at] = shortage
		default:
			return 0
		}
		s.stale |= staleOfferings
		return NodeSources
	})
}

// Shortages returns the ones that have not expired, sorted by scope.
func (s *Cache) Shortages(now time.Time) []cluster.Shortage {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expireShortages(now)
	return slices.Clone(s.shortages)
}

func (s *Cache) expireShortages(now time.Time) {
	before := len(s.shortages) + len(s.inferred)
	s.shortages = slices.DeleteFunc(s.shortages, func(shortage cluster.Shortage) bool { return !shortage.Until.After(now) })
	maps.DeleteFunc(s.inferred, func(_ launchKind, shortage inferredShortage) bool { return !shortage.until.After(now) })
	if len(s.shortages)+len(s.inferred) < before {
		s.stale |= staleOfferings
	}
}

// applyShortages makes an offering unavailable if a shortage or a zonal shift covers it, or its Capacity Block is about to end.
func (b *offeringBuilder) applyShortages(offering *cluster.Offering) {
	if shift := b.state.shifts.inEffect.Of(offering.Zone, offering.ZoneID); shift != nil {
		offering.Unavailable = cluster.DescribeShift(shift)
		return
	}
	offering.Unavailable = cmp.Or(b.state.blocks.whyClosed(offering.Reservation), b.shortage(offering))
	if offering.Unavailable != "" || len(b.state.inferred) == 0 {
		return
	}
	kind := launchKind{b.source.provisioner.Name, offering.CapacityType, offering.Type.Accelerated(), offering.Type.Dedicated}
	if inferred, found := b.state.inferred[kind]; found && inferred.covers(offering) {
		offering.Unavailable, offering.LastResort = "similar launches have failed with "+inferred.reason, true
	}
}

// shortage returns the reason why none of the zone's subnets can launch the offering, if that is so.
func (b *offeringBuilder) shortage(offering *cluster.Offering) string {
	if len(b.state.shortages) == 0 {
		return ""
	}
	launch := cluster.Scope{
		CapacityType: offering.CapacityType, InstanceType: offering.Type.Name, Tenancy: offering.Type.Tenancy(),
		Zone: offering.Zone, Reservation: offering.Reservation, Provisioner: b.source.provisioner.Name,
	}
	var reason string
	subnets := b.subnets[offering.Zone]
	for i := range max(len(subnets), 1) {
		launch.Subnet = lo.NthOrEmpty(subnets, i).ID
		at := slices.IndexFunc(b.state.shortages, func(shortage cluster.Shortage) bool { return shortage.Scope.Covers(launch) })
		if at < 0 {
			return ""
		}
		reason = cmp.Or(reason, b.state.shortages[at].Reason, "a recent launch failed")
	}
	return reason
}

// EC2 reports only the offerings that it tried, and a Provisioner has hundreds. Trying them all, twenty types to a call,
// would use up much of a spot interruption's warning. So offerings that resemble the failed ones are assumed to be short
// too.

// inferredShortage is the narrowest scope that covers all recent capacity failures of one launchKind.
type inferredShortage struct {
	traits offeringTraits
	reason string
	until  time.Time
}

// launchKind separates failures that say nothing about each other.
type launchKind struct {
	provisioner  string
	capacityType v1alpha1.CapacityType
	accelerated  bool
	dedicated    bool
}

// offeringTraits is what some offerings have in common. A field is zero where they differ.
type offeringTraits struct {
	family, instanceType, zone string
	vCPUs                      int
}

func traitsOf(t *catalog.InstanceType, zone string) offeringTraits {
	return offeringTraits{family: t.Family(), instanceType: t.Name, zone: zone, vCPUs: t.VCPU}
}

func (p offeringTraits) sharedWith(other offeringTraits) offeringTraits {
	return offeringTraits{
		family: ifEqual(p.family, other.family), instanceType: ifEqual(p.instanceType, other.instanceType),
		zone: ifEqual(p.zone, other.zone), vCPUs: ifEqual(p.vCPUs, other.vCPUs),
	}
}

func ifEqual[T comparable](a, b T) (shared T) {
	if a == b {
		return a
	}
	return shared
}

func (s inferredShortage) covers(offering *cluster.Offering) bool {
	traits := s.traits
	if traits.zone != "" {
		traits.vCPUs = 0 // When all failures are in one zone, the zone is a likelier cause than the size.
	}
	return traits.sharedWith(traitsOf(offering.Type, offering.Zone)) == traits
}

// InferShortage takes the offerings that had no capacity for a batch that was left unfilled. For the time given, the
// Provisioner's offerings that share their common traits become a last resort.
func (s *Cache) InferShortage(provisioner string, failed []cluster.Shortage, now time.Time, ttl time.Duration) {
	s.change(func() Change {
		s.expireShortages(now)
		before := maps.Clone(s.inferred)
		for _, shortage := range failed {
			if t := s.catalog.Type(shortage.Scope.InstanceType); t != nil {
				dedicated := shortage.Scope.Tenancy == v1alpha1.TenancyDedicated
				kind := launchKind{provisioner, shortage.Scope.CapacityType, t.Accelerated(), dedicated}
				s.widenInferred(kind, inferredShortage{traitsOf(t, shortage.Scope.Zone), shortage.Reason, now.Add(ttl)})
			}
		}
		// Spot is tried zone by zone. By the time it fails in a second zone, its few calls are used up and no other size
		// is tried.
		for kind, stored := range s.inferred {
			if kind.capacityType == v1alpha1.Spot && stored.traits.zone != "" {
				stored.traits.vCPUs = 0
				s.inferred[kind] = stored
			}
		}
		if maps.Equal(before, s.inferred) {
			return 0
		}
		s.stale |= staleOfferings
		return NodeSources
	})
}

// widenInferred extends the inferred shortage to cover one more failure. A failure that is already covered does not
// prolong it, or one scarce type could keep it alive for ever.
func (s *Cache) widenInferred(kind launchKind, failure inferredShortage) {
	stored, known := s.inferred[kind]
	if known {
		failure.traits = failure.traits.sharedWith(stored.traits)
	}
	if failure.traits != stored.traits {
		s.inferred = collections.WithEntry(s.inferred, kind, failure)
	}
}
