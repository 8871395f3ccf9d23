package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Shortage is a launch failure that is remembered for a while. It covers the offerings that match every
// field of its scope that is set.
type Shortage struct {
	Scope Scope
	// Reason is AWS's error code.
	Reason string
	Until  time.Time
}

// Scope is how far a launch failure reaches.
type Scope struct {
	CapacityType v1alpha1.CapacityType
	InstanceType string
	Zone         string
	// Subnet makes a zone unavailable to a Provisioner once all of its subnets there are short.
	Subnet      string
	Reservation string
	Provisioner string
}

// Covers reports whether a launch, described by all of its fields, is within the scope.
func (s Scope) Covers(launch Scope) bool {
	return within(s.CapacityType, launch.CapacityType) && within(s.InstanceType, launch.InstanceType) &&
		within(s.Zone, launch.Zone) && within(s.Subnet, launch.Subnet) &&
		within(s.Reservation, launch.Reservation) && within(s.Provisioner, launch.Provisioner)
}

func within[T ~string](scope, value T) bool { return scope == "" || scope == value }

func (s Scope) compare(other Scope) int {
	return cmp.Or(
		cmp.Compare(s.CapacityType, other.CapacityType), cmp.Compare(s.InstanceType, other.InstanceType),
		cmp.Compare(s.Zone, other.Zone), cmp.Compare(s.Subnet, other.Subnet),
		cmp.Compare(s.Reservation, other.Reservation), cmp.Compare(s.Provisioner, other.Provisioner),
	)
}

// AddShortage remembers a launch failure. Of two with the same scope, the one that lasts longer is kept.
func (s *State) AddShortage(shortage Shortage) {
	s.change(func() Change {
		at, known := slices.BinarySearchFunc(s.shortages, shortage.Scope, func(held Shortage, scope Scope) int {
			return held.Scope.compare(scope)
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
func (s *State) Shortages(now time.Time) []Shortage {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expireShortages(now)
	return slices.Clone(s.shortages)
}

func (s *State) expireShortages(now time.Time) {
	before := len(s.shortages) + len(s.inferred)
	s.shortages = slices.DeleteFunc(s.shortages, func(shortage Shortage) bool { return !shortage.Until.After(now) })
	s.inferred = slices.DeleteFunc(s.inferred, func(shortage inferredShortage) bool { return !shortage.until.After(now) })
	if len(s.shortages)+len(s.inferred) < before {
		s.stale |= staleOfferings
	}
}

// applyShortages makes an offering unavailable if a shortage covers it.
func (b *offeringBuilder) applyShortages(offering *Offering) {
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
func (b *offeringBuilder) shortage(offering *Offering) string {
	if len(b.state.shortages) == 0 {
		return ""
	}
	launch := Scope{
		CapacityType: offering.CapacityType, InstanceType: offering.Type.Name,
		Zone: offering.Zone, Reservation: offering.Reservation, Provisioner: b.source.provisioner.Name,
	}
	var reason string
	subnets := b.subnets[offering.Zone]
	for i := range max(len(subnets), 1) {
		launch.Subnet = lo.NthOrEmpty(subnets, i).ID
		at := slices.IndexFunc(b.state.shortages, func(shortage Shortage) bool { return shortage.Scope.Covers(launch) })
		if at < 0 {
			return ""
		}
		reason = cmp.Or(reason, b.state.shortages[at].Reason, "a recent launch failed")
	}
	return reason
}
