package ec2

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// fleetRequest is what CreateFleet takes, and DescribeFleets shows again.
type fleetRequest struct {
	Type, ClientToken, Context   string
	LaunchTemplateConfigs        []templateConfig
	TargetCapacitySpecification  targetCapacity
	SpotOptions, OnDemandOptions *marketOptions
	ReservedCapacityOptions      *reservedOptions
}

type templateConfig struct {
	LaunchTemplateSpecification TemplateRef
	Overrides                   []override
}

type override struct {
	InstanceType, SubnetID string
	Priority               *float64
}

type targetCapacity struct {
	TotalTargetCapacity       int
	DefaultTargetCapacityType string
}

type marketOptions struct{ AllocationStrategy string }

type reservedOptions struct {
	ReservationTypes []string `query:"ReservationType" xml:"reservationTypeSet"`
}

// market returns how the fleet's instances are paid for, and the market type that their reservation must have.
func (r fleetRequest) market() (market, marketType string) {
	switch target := r.TargetCapacitySpecification.DefaultTargetCapacityType; target {
	case capacityBlock:
		return OnDemand, capacityBlock
	case reservedCapacity:
		return OnDemand, lo.FirstOrEmpty(lo.FromPtr(r.ReservedCapacityOptions).ReservationTypes)
	default:
		return target, ""
	}
}

func (r fleetRequest) strategy() string {
	if r.TargetCapacitySpecification.DefaultTargetCapacityType == Spot {
		return lo.FromPtr(r.SpotOptions).AllocationStrategy
	}
	return lo.FromPtr(r.OnDemandOptions).AllocationStrategy
}

func fleetStrategies(market string) []string {
	if market == Spot {
		return append(Strategies(market), diversified)
	}
	return Strategies(market)
}

func (r fleetRequest) check() error {
	target := r.TargetCapacitySpecification
	switch {
	case r.Type != "instant":
		return wire.Errorf("UnsupportedOperation", "The simulator has only instant fleets.")
	case len(r.LaunchTemplateConfigs) == 0:
		return missing("LaunchTemplateConfigs")
	case len(r.LaunchTemplateConfigs) > 50:
		return wire.Errorf("InvalidFleetConfig", "A fleet takes at most 50 launch template configurations.")
	case target.TotalTargetCapacity < 1:
		return wire.Errorf("InvalidTargetCapacitySpecification", "TotalTargetCapacity must be positive.")
	case !slices.Contains([]string{OnDemand, Spot, capacityBlock, reservedCapacity}, target.DefaultTargetCapacityType):
		return wire.Errorf("InvalidTargetCapacitySpecification", "DefaultTargetCapacityType is not valid.")
	case r.strategy() != "" && !slices.Contains(fleetStrategies(target.DefaultTargetCapacityType), r.strategy()):
		return invalid("The allocation strategy '%s' is invalid.", r.strategy())
	}
	for _, config := range r.LaunchTemplateConfigs {
		switch ref := config.LaunchTemplateSpecification; {
		case len(config.Overrides) == 0:
			return missing("Overrides")
		case ref.Version == "":
			return missing("LaunchTemplateSpecification.Version")
		case r.Context != "" && ref.Floating():
			return invalid("A launch template version of %s cannot be used with Context.", ref.Version)
		}
	}
	return nil
}
