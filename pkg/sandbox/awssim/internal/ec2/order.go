package ec2

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// The ways that an instance is paid for. An order is for one of the first two.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

// Strategies lists the allocation strategies of a market.
func Strategies(market string) []string {
	if market == Spot {
		return []string{"lowest-price", "price-capacity-optimized", "capacity-optimized", "capacity-optimized-prioritized", "diversified"}
	}
	return []string{"lowest-price", "prioritized"}
}

// Candidate is one choice of type and subnet.
type Candidate struct {
	// Version is nil for a launch without a template.
	Version *Version
	// Data has the overrides applied.
	Data LaunchData
	// SubnetID and Zone may each be empty.
	SubnetID, Zone string
	// Priority is nil for the lowest.
	Priority *float64
	// MaxPrice is 0 for no limit.
	MaxPrice float64
}

// LaunchRequest asks for instances from any of some pools.
type LaunchRequest struct {
	// Call is nil when another service orders, and then neither IAM nor the rate limits apply.
	Call             *core.Call
	Candidates       []Candidate
	Count            int
	Market, Strategy string
	// ReservationsFirst starts with the pools that have an open reservation.
	ReservationsFirst bool
	// Tags are by resource type, and win over the template's. OwnTags are AWS's own, for the instances.
	Tags        map[string]core.Tags
	OwnTags     core.Tags
	ClientToken string
}

// Attempt is what came of one of an order's pools.
type Attempt struct {
	// Candidate is an index into the order's.
	Candidate int
	Instances []*Instance
	// Err is why the pool gave no more.
	Err error

	config *launchConfig
}

// Fill launches as much of an order as it can, and reports on each pool that it tried.
func (s *Service) Fill(order LaunchRequest) []*Attempt {
	attempts := s.rank(order)
	wanted := order.Count
	draw := func(a *Attempt, most int) {
		for range min(most, wanted) {
			if !s.launchFrom(order, a) {
				return
			}
			wanted--
		}
	}
	if order.ReservationsFirst {
		for _, a := range attempts {
			draw(a, s.openRoom(order.Candidates[a.Candidate]))
		}
	}
	turn := lo.Ternary(order.Strategy == "diversified", 1, order.Count)
	for wanted > 0 && slices.ContainsFunc(attempts, func(a *Attempt) bool { return a.Err == nil }) {
		for _, a := range attempts {
			draw(a, turn)
		}
	}
	return slices.DeleteFunc(attempts, func(a *Attempt) bool { return a.Err == nil && len(a.Instances) == 0 })
}

func (s *Service) launchFrom(order LaunchRequest, a *Attempt) bool {
	if a.Err == nil && a.config == nil {
		a.config, a.Err = s.prepare(order, order.Candidates[a.Candidate])
	}
	if a.Err != nil {
		return false
	}
	instance, err := s.launch(a.config)
	if a.Err = err; err == nil {
		a.Instances = append(a.Instances, instance)
	}
	return err == nil
}

// rank orders the pools as the strategy would. Ties fall by chance.
func (s *Service) rank(order LaunchRequest) []*Attempt {
	scores := lo.Map(order.Candidates, func(candidate Candidate, _ int) [2]float64 {
		price, zone := 0.0, s.zoneOf(candidate)
		if t := s.Catalog.Type(candidate.Data.InstanceType); t != nil {
			price = cmp.Or(lo.Ternary(order.Market == Spot, spotPrice(t, zone), t.OnDemand), math.Inf(1))
		}
		depth, priority := spotDepth(candidate.Data.InstanceType, zone), lo.FromPtrOr(candidate.Priority, math.Inf(1))
		shallow := lo.Ternary(depth < 0.2, 1.0, 0)
		switch order.Strategy {
		case "prioritized":
			return [2]float64{priority, price}
		case "capacity-optimized":
			return [2]float64{-depth, price}
		case "capacity-optimized-prioritized":
			return [2]float64{shallow, priority}
		case "price-capacity-optimized":
			return [2]float64{shallow, price}
		default:
			return [2]float64{price}
		}
	})
	attempts := lo.Map(s.World.Rand.Perm(len(order.Candidates)), func(candidate, _ int) *Attempt { return &Attempt{Candidate: candidate} })
	slices.SortStableFunc(attempts, func(a, b *Attempt) int { return slices.Compare(scores[a.Candidate][:], scores[b.Candidate][:]) })
	return attempts
}

func (s *Service) subnetOf(candidate Candidate) (*Subnet, error) {
	zone := cmp.Or(candidate.Zone, lo.FromPtr(candidate.Data.Placement).AvailabilityZone)
	id := cmp.Or(candidate.SubnetID, lo.FirstOrEmpty(candidate.Data.NetworkInterfaces).SubnetID)
	if id == "" {
		if subnet := s.defaultSubnet(zone); subnet != nil {
			return subnet, nil
		}
		return nil, invalid("No default subnet for availability zone: '%s'.", zone)
	}
	subnet, err := s.Subnet(id)
	if err == nil && zone != "" && zone != subnet.AvailabilityZone {
		return nil, invalid("Value (%s) for parameter availabilityZone is invalid. Subnet '%s' is in the availability zone %s", zone, id, subnet.AvailabilityZone)
	}
	return subnet, err
}

// zoneOf returns what the pool itself names if its subnet is unknown.
func (s *Service) zoneOf(candidate Candidate) string {
	if subnet, err := s.subnetOf(candidate); err == nil {
		return subnet.AvailabilityZone
	}
	return cmp.Or(candidate.Zone, candidate.SubnetID)
}
