package state

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// EC2 names only the pools that it tried, and a Provisioner has hundreds. Trying them all, twenty types to a call, would
// use up much of a spot warning. So what the failed pools have in common is taken to be short as well.

// inferredShortage is the narrowest scope that holds all the pools in which one Provisioner's launches of one kind have
// lately found no capacity.
type inferredShortage struct {
	launchKind
	traits offeringTraits
	reason string
	until  time.Time
}

// launchKind keeps apart the failures that say nothing of each other.
type launchKind struct {
	provisioner  string
	capacityType v1alpha1.CapacityType
	accelerated  bool
}

// offeringTraits is what some pools have in common. A field is zero where they differ.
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

func (s inferredShortage) covers(provisioner string, offering *cluster.Offering) bool {
	traits := s.traits
	if traits.zone != "" {
		traits.vCPUs = 0 // Where the failures are all in one zone, that is a likelier cause than their size.
	}
	return s.launchKind == launchKind{provisioner, offering.CapacityType, offering.Type.Accelerated()} &&
		traits.sharedWith(traitsOf(offering.Type, offering.Zone)) == traits
}

// InferShortage takes the pools that had no capacity for a batch that was left unfilled. For the time given, the
// Provisioner's offerings that are like all of its failed pools become a last resort.
func (s *Cache) InferShortage(provisioner string, failed []cluster.Shortage, now time.Time, ttl time.Duration) {
	s.change(func() Change {
		s.expireShortages(now)
		before := slices.Clone(s.inferred)
		for _, shortage := range failed {
			if t := s.catalog.Type(shortage.Scope.InstanceType); t != nil {
				kind := launchKind{provisioner, shortage.Scope.CapacityType, t.Accelerated()}
				s.widenInferred(inferredShortage{kind, traitsOf(t, shortage.Scope.Zone), shortage.Reason, now.Add(ttl)})
			}
		}
		// Spot that is tried zone by zone has used up its few calls once it fails in a second, so no other size is tried.
		for i, held := range s.inferred {
			if held.capacityType == v1alpha1.Spot && held.traits.zone != "" {
				s.inferred[i].traits.vCPUs = 0
			}
		}
		if slices.Equal(before, s.inferred) {
			return 0
		}
		s.stale |= staleOfferings
		return NodeSources
	})
}

// widenInferred does not prolong a shortage for a pool that it covers already, or one scarce type could keep it for ever.
func (s *Cache) widenInferred(pool inferredShortage) {
	at := slices.IndexFunc(s.inferred, func(held inferredShortage) bool { return held.launchKind == pool.launchKind })
	if at < 0 {
		s.inferred = append(s.inferred, pool)
		return
	}
	pool.traits = pool.traits.sharedWith(s.inferred[at].traits)
	if pool.traits != s.inferred[at].traits {
		s.inferred[at] = pool
	}
}
