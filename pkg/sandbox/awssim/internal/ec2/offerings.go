package ec2

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type offering struct{ InstanceType, LocationType, Location string }

type offeringsInput struct {
	query
	LocationType string
}

type offeringsOutput struct {
	InstanceTypeOfferingSet []offering
	NextToken               string
}

func (s *Service) describeInstanceTypeOfferings(c *core.Call, in offeringsInput) (out offeringsOutput, err error) {
	locationType := cmp.Or(in.LocationType, "region")
	locate := map[string]func(zone string) string{
		"region":               func(string) string { return string(s.World.Region) },
		"availability-zone":    func(zone string) string { return zone },
		"availability-zone-id": s.ZoneID,
	}[locationType]
	if locate == nil {
		return out, invalid("The location type '%s' is invalid", locationType)
	}
	var offerings []offering
	for _, t := range s.Catalog.Types {
		for _, zone := range t.Zones {
			offerings = append(offerings, offering{t.Name, locationType, locate(zone)})
		}
	}
	out.InstanceTypeOfferingSet, out.NextToken, err = listing[offering]{
		most: 1000, defaultPage: 1000, key: func(o offering) string { return o.InstanceType + o.Location },
		filters: filters[offering]{
			"instance-type": func(o offering) string { return o.InstanceType },
			"location":      func(o offering) string { return o.Location },
		},
	}.page(s, c, in.query, slices.Compact(offerings))
	return out, err
}
