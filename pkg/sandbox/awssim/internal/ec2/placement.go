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

func (s *Service) placementGroup(nameOrID string) (*placementGroup, error) {
	for _, group := range s.placements {
		if group.GroupName == nameOrID || group.GroupID == nameOrID {
			return group, nil
		}
	}
	return nil, wire.Errorf(placementKind.notFoundCode, "The Placement Group '%s' is unknown.", nameOrID)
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
	TagSpecification    []tagSpecification
}

func (s *Service) createPlacementGroup(_ *core.Call, in placementInput) (out struct{ PlacementGroup *placementGroup }, _ error) {
	tags, err := tagsByType(in.TagSpecification, placementKind.name)
	if err != nil {
		return out, err
	}
	strategy := cmp.Or(in.Strategy, "cluster")
	if in.GroupName == "" || !slices.Contains([]string{"cluster", "spread", "partition"}, strategy) {
		return out, invalid("A placement group needs a name, and the strategy cluster, spread or partition.")
	}
	if _, err := s.placementGroup(in.GroupName); err == nil {
		return out, wire.Errorf("InvalidPlacementGroup.Duplicate", "The placement group '%s' already exists.", in.GroupName)
	}
	id := s.World.ID("pg")
	arn := placementKind.arn(s.World.Region, in.GroupName)
	group := &placementGroup{resource{Tags: tags[placementKind.name]}, id, in.GroupName, arn, "available", strategy}
	out.PlacementGroup = register(s, s.placements, placementKind, id, group)
	return out, nil
}

func (s *Service) deletePlacementGroup(_ *core.Call, in placementInput) (done, error) {
	group, err := s.placementGroup(in.GroupName)
	if err != nil {
		return done{}, err
	}
	if len(s.membersOf(group)) > 0 {
		return done{}, wire.Errorf("InvalidPlacementGroup.InUse", "The placement group '%s' is in use and may not be deleted.", in.GroupName)
	}
	forget(s, s.placements, group.GroupID)
	return done{true}, nil
}

type placementsInput struct {
	query
	GroupID, GroupName []string
}

func (s *Service) describePlacementGroups(c *core.Call, in placementsInput) (out struct{ PlacementGroupSet []*placementGroup }, err error) {
	for _, name := range in.GroupName {
		group, err := s.placementGroup(name)
		if err != nil {
			return out, err
		}
		in.GroupID = append(in.GroupID, group.GroupID)
	}
	out.PlacementGroupSet, _, err = describe(s, c, in.query, s.placements, placementKind, in.GroupID, filters[*placementGroup]{
		"group-name": func(g *placementGroup) string { return g.GroupName },
		"state":      func(g *placementGroup) string { return g.State },
		"strategy":   func(g *placementGroup) string { return g.Strategy },
	})
	return out, err
}
