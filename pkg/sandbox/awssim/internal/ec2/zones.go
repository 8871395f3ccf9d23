package ec2

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type zone struct{ ZoneName, ZoneID, ZoneState, ZoneType, RegionName, OptInStatus string }

// zonesOf numbers the zones backwards, since an account's zone ids do not follow its zone names.
func zonesOf(region core.Region, types *catalog.Catalog) []zone {
	names := []string{string(region) + "a", string(region) + "b", string(region) + "c"}
	for _, t := range types.Types {
		names = append(names, t.Zones...)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return lo.Map(names, func(name string, i int) zone {
		id := region.ZoneIDPrefix() + strconv.Itoa(len(names)-i)
		return zone{name, id, "available", "availability-zone", string(region), "opt-in-not-required"}
	})
}

// Zones names the region's zones, in order.
func (s *Service) Zones() []string {
	return lo.Map(s.zones, func(z zone, _ int) string { return z.ZoneName })
}

// ZoneID returns the id of a zone, and nothing for an unknown one.
func (s *Service) ZoneID(name string) string {
	found, _ := lo.Find(s.zones, func(z zone) bool { return z.ZoneName == name })
	return found.ZoneID
}

type zonesOutput struct{ AvailabilityZoneInfo []zone }

func (s *Service) describeAvailabilityZones(c *core.Call, in query) (out zonesOutput, err error) {
	out.AvailabilityZoneInfo, _, err = listing[zone]{
		key: func(z zone) string { return z.ZoneName },
		filters: filters[zone]{
			"zone-type": func(z zone) string { return z.ZoneType },
			"state":     func(z zone) string { return z.ZoneState },
		},
	}.page(s, c, in, s.zones)
	slices.SortFunc(out.AvailabilityZoneInfo, func(a, b zone) int { return cmp.Compare(a.ZoneName, b.ZoneName) })
	return out, err
}
