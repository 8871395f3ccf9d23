package autoscaling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Tag is a group's tag. Only with PropagateAtLaunch does it reach new instances.
type Tag struct {
	ResourceID, ResourceType, Key string
	Value                         *string
	PropagateAtLaunch             *bool
}

func valuesOf(tags []Tag) core.Tags {
	return lo.SliceToMap(tags, func(t Tag) (string, string) { return t.Key, lo.FromPtr(t.Value) })
}

func (g *Group) addTags(tags []Tag) error {
	if _, err := valuesOf(lo.Values(g.tags)).Add(wire.Query, valuesOf(tags)); err != nil {
		return err
	}
	for _, t := range tags {
		g.tags[t.Key] = Tag{g.Name, "auto-scaling-group", t.Key, new(lo.FromPtr(t.Value)), new(lo.FromPtrOr(t.PropagateAtLaunch, true))}
	}
	return nil
}

func (s *Service) changeTags(c *core.Call, in struct{ Tags []Tag }) (out core.None, _ error) {
	for _, tags := range lo.PartitionBy(in.Tags, func(t Tag) string { return t.ResourceID }) {
		g, err := s.group(tags[0].ResourceID)
		if err != nil {
			return out, err
		}
		if err := c.Authorize(g.access(valuesOf(tags))); err != nil {
			return out, err
		}
		switch {
		case slices.ContainsFunc(tags, func(t Tag) bool { return t.ResourceType != "auto-scaling-group" }):
			return out, invalid("The resource type of a tag must be auto-scaling-group")
		case c.Action == "DeleteTags":
			g.tags = lo.OmitByKeys(g.tags, valuesOf(tags).Keys())
		case slices.ContainsFunc(tags, func(t Tag) bool { return t.PropagateAtLaunch == nil }):
			return out, invalid("Incomplete tags information for these tags: PropagateAtLaunch is missing")
		default:
			if err := g.addTags(tags); err != nil {
				return out, err
			}
		}
	}
	return out, nil
}
