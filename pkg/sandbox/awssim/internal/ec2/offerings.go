package ec2

import "github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"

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
	if in.LocationType != "availability-zone" {
		return out, invalid("The simulator lists offerings only with the location type availability-zone.")
	}
	var offerings []offering
	for _, t := range s.Catalog.Types {
		for _, zone := range t.Zones {
			offerings = append(offerings, offering{t.Name, in.LocationType, zone})
		}
	}
	out.InstanceTypeOfferingSet, out.NextToken, err = listing[offering]{
		most: 1000, defaultPage: 1000, key: func(o offering) string { return o.InstanceType + o.Location },
		filters: filters[offering]{
			"instance-type": func(o offering) string { return o.InstanceType },
		},
	}.page(s, c, in.query, offerings)
	return out, err
}
