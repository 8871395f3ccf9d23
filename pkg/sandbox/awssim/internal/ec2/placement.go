package ec2

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type placementGroup struct {
	resource
	GroupID, GroupName, GroupArn, State, Strategy string
}

// spreadPerZone is how many instances a spread group holds in one zone.
const spreadPerZone = 7

func (s *Service) placementGroup(name string) (*placementGroup, error) {
	for _, group := range s.placements {
		if group.GroupName == name {
			return group, nil
		}
	}
	return nil, wire.Errorf(placementKind.notFoundCode, "The Placement Group '%s' is unknown.", name)
}

func (s *Service) membersOf(group *placementGroup) []*Instance {
	return lo.Filter(lo.Values(s.instances), func(i *Instance, _ int) bool { return i.placement == group && i.State != Terminated })
}

func (s *Service) checkPlacement(i *Instance) error {
	if i.placement == nil {
		return nil
	}
	members, zone := s.membersOf(i.placement), i.Subnet.AvailabilityZone
	inZone := lo.CountBy(members, func(member *Instance) bool { return member.Subnet.AvailabilityZone == zone })
	switch {
	case i.placement.Strategy == "cluster" && inZone < len(members):
		return invalid("The cluster placement group '%s' is in another Availability Zone than %s.", i.placement.GroupName, zone)
	case i.placement.Strategy == "spread" && inZone >= spreadPerZone:
		return wire.Errorf("InsufficientInstanceCapacity", "You've reached the limit of instances in this spread placement group.")
	}
	return nil
}

type placementInput struct {
	GroupName, Strategy string
}

func (s *Service) createPlacementGroup(_ *core.Call, in placementInput) (out struct{ PlacementGroup *placementGroup }, _ error) {
	strategy := cmp.Or(in.Strategy, "cluster")
	if in.GroupName == "" || !slices.Contains([]string{"cluster", "spread", "partition"}, strategy) {
		return out, invalid("A placement group needs a name, and the strategy cluster, spread or partition.")
	}
	if _, err := s.placementGroup(in.GroupName); err == nil {
		return out, wire.Errorf("InvalidPlacementGroup.Duplicate", "The placement group '%s' already exists.", in.GroupName)
	}
	id := s.World.ID("pg")
	arn := placementKind.arn(s.World.Region, in.GroupName)
	group := &placementGroup{resource{}, id, in.GroupName, arn, "available", strategy}
	out.PlacementGroup = register(s, s.placements, placementKind, id, group)
	return out, nil
}

func (s *Service) describePlacementGroups(c *core.Call, in query) (out struct{ PlacementGroupSet []*placementGroup }, err error) {
	out.PlacementGroupSet, _, err = describe(s, c, in, s.placements, placementKind, nil, filters[*placementGroup]{
		"group-name": func(g *placementGroup) string { return g.GroupName },
	})
	return out, err
}
