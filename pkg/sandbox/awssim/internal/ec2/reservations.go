package ec2

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// reservation is an on-demand capacity reservation or a Capacity Block.
type reservation struct {
	resource
	CapacityReservationID, OwnerID, State, ReservationType                        string
	InstanceType, InstancePlatform, AvailabilityZone, AvailabilityZoneID, Tenancy string
	InstanceMatchCriteria                                                         string
	TotalInstanceCount, AvailableInstanceCount                                    int
	StartDate, EndDate                                                            *time.Time
	Interruptible                                                                 bool

	// reclaimed is true once EC2 has begun to terminate a block's instances.
	reclaimed bool
	// lent is the interruptible reservation that has some of its slots, or nil.
	lent *reservation
}

const active = "active"

func (r *reservation) serves(launch *launchConfig) bool {
	return r.InstanceType == launch.Type.Name && r.AvailabilityZone == launch.Subnet.AvailabilityZone && r.Tenancy == launch.Tenancy() &&
		r.State == active && !r.reclaimed && r.InstancePlatform == launch.Image.billedAs()
}

func (s *Service) openReservations(launch *launchConfig) []*reservation {
	return lo.Filter(core.Sorted(s.reservations), func(r *reservation, _ int) bool {
		return r.serves(launch) && r.InstanceMatchCriteria == "open" && r.AvailableInstanceCount > 0
	})
}

// reservationFor returns the reservation that the next instance runs in, or nil.
func (s *Service) reservationFor(r *launchConfig) (*reservation, error) {
	preference := lo.FromPtr(r.data.CapacityReservationSpecification).CapacityReservationPreference
	if r.market == Spot || preference == "none" {
		return nil, nil
	}
	exceeded := wire.Errorf("ReservationCapacityExceeded",
		"The requested reservation does not have sufficient compatible and available capacity for this request.")
	if id := r.reservationTarget(); id != "" {
		target, err := find(s, s.reservations, reservationKind, id)
		if err == nil && (!target.serves(r) || target.AvailableInstanceCount == 0) {
			return nil, exceeded
		}
		return target, err
	}
	absorbing := lo.FirstOrEmpty(s.openReservations(r))
	if absorbing == nil && preference == "capacity-reservations-only" {
		return nil, exceeded
	}
	return absorbing, nil
}

type reservationInput struct {
	InstanceType, InstancePlatform, AvailabilityZone, InstanceMatchCriteria, Tenancy string
	InstanceCount                                                                    int
	TagSpecifications, TagSpecification                                              []tagSpecification
}

type reservationOutput struct{ CapacityReservation reservation }

func (s *Service) createCapacityReservation(_ *core.Call, in reservationInput) (reservationOutput, error) {
	tags, err := tagsByType(slices.Concat(in.TagSpecifications, in.TagSpecification), reservationKind.name)
	if err != nil {
		return reservationOutput{}, err
	}
	if t := s.Catalog.Type(in.InstanceType); t == nil || !slices.Contains(t.Zones, in.AvailabilityZone) || in.InstanceCount < 1 {
		return reservationOutput{}, invalid("A reservation needs a count, and an instance type that its zone offers.")
	}
	id := s.World.ID("cr")
	r := register(s, s.reservations, reservationKind, id, &reservation{
		resource: resource{Tags: tags[reservationKind.name]}, CapacityReservationID: id, OwnerID: core.Account,
		State: active, ReservationType: "default", InstanceType: in.InstanceType, InstancePlatform: in.InstancePlatform,
		AvailabilityZone: in.AvailabilityZone, AvailabilityZoneID: s.ZoneID(in.AvailabilityZone), Tenancy: cmp.Or(in.Tenancy, "default"),
		InstanceMatchCriteria: cmp.Or(in.InstanceMatchCriteria, "open"),
		TotalInstanceCount:    in.InstanceCount, AvailableInstanceCount: in.InstanceCount,
	})
	return reservationOutput{*r}, nil
}

type reservationsInput struct {
	query
	CapacityReservationID []string
}

type reservationsOutput struct {
	CapacityReservationSet []*reservation
	NextToken              string
}

func (s *Service) describeCapacityReservations(c *core.Call, in reservationsInput) (reservationsOutput, error) {
	byName := filters[*reservation]{"state": func(r *reservation) string { return r.State }}
	page, next, err := describe(s, c, in.query, s.reservations, reservationKind, in.CapacityReservationID, byName)
	return reservationsOutput{page, next}, err
}
