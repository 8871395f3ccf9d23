package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func compareScopes(s, other cluster.Scope) int {
	return cmp.Or(
		cmp.Compare(s.CapacityType, other.CapacityType), cmp.Compare(s.InstanceType, other.InstanceType),
		cmp.Compare(s.Zone, other.Zone), cmp.Compare(s.Subnet, other.Subnet),
		cmp.Compare(s.Reservation, other.Reservation), cmp.Compare(s.Provisioner, other.Provisioner),
	)
}

// AddShortage remembers a launch failure. Of two with the same scope, the one that lasts longer is kept.
func (s *Cache) AddShortage(shortage cluster.Shortage) {
	s.change(func() Change {
		at, known := slices.BinarySearchFunc(s.shortages, shortage.Scope, func(held cluster.Shortage, scope cluster.Scope) int {
			return compareScopes(held.Scope, scope)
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
	s.inferred = slices.DeleteFunc(s.inferred, func(shortage inferredShortage) bool { return !shortage.until.After(now) })
	if len(s.shortages)+len(s.inferred) < before {
		s.stale |= staleOfferings
	}
}

// applyShortages makes an offering unavailable if a shortage covers it.
func (b *offeringBuilder) applyShortages(offering *cluster.Offering) {
	offering.Unavailable = b.shortage(offering)
	if offering.Unavailable != "" {
		return
	}
	for _, inferred := range b.state.inferred {
		if inferred.covers(b.source.provisioner.Name, offering) {
			offering.Unavailable, offering.LastResort = "similar launches have failed with "+inferred.reason, true
		}
	}
}

// shortage returns the reason why none of the zone's subnets can launch the offering, if that is so.
func (b *offeringBuilder) shortage(offering *cluster.Offering) string {
	if len(b.state.shortages) == 0 {
		return ""
	}
	launch := cluster.Scope{
		CapacityType: offering.CapacityType, InstanceType: offering.Type.Name,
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
