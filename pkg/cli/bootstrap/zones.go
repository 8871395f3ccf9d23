package bootstrap

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/stacks"
)

// refusedZones are where EKS makes no control plane. They are ids, since each account has its own names for zones.
var refusedZones = []string{"use1-az3", "usw1-az2", "cac1-az3"}

// chooseZones checks the zones that were given, or else picks the first three that will do. CloudFormation would
// build the whole network before it found out.
func (a *account) chooseZones(ctx context.Context, c stacks.Cluster) ([]string, error) {
	problems, err := a.zoneProblems(ctx, c.SystemInstanceType)
	if err != nil {
		return nil, fmt.Errorf("checking the zones of %s: %w", a.config.Region, err)
	}
	zones := slices.Sorted(maps.Keys(problems))
	usable, unusable := lo.FilterReject(zones, func(zone string, _ int) bool { return problems[zone] == "" })
	if len(usable) < stacks.ZoneCount {
		why := lo.Map(unusable, func(zone string, _ int) string { return "\n  " + problems[zone] })
		return nil, fmt.Errorf("the cluster needs %d zones, and only %d of this account's in %s will do%s",
			stacks.ZoneCount, len(usable), a.config.Region, strings.Join(why, ""))
	}
	if bad := lo.Without(c.Zones, usable...); len(bad) > 0 {
		problem := lo.ValueOr(problems, bad[0], a.config.Region+" has no available zone "+bad[0])
		return nil, fmt.Errorf("--zones: %s; choose from %s", problem, strings.Join(usable, ", "))
	}
	return lo.CoalesceSliceOrEmpty(c.Zones, usable[:stacks.ZoneCount]), nil
}

// zoneProblems returns, for each of the region's zones, why it cannot be used, or "" if it can.
func (a *account) zoneProblems(ctx context.Context, systemType string) (map[string]string, error) {
	client := ec2.NewFromConfig(a.config)
	zones, err := client.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{Filters: []types.Filter{
		{Name: new("zone-type"), Values: []string{"availability-zone"}}, {Name: new("state"), Values: []string{"available"}},
	}})
	if err != nil {
		return nil, err
	}
	offered := map[string]bool{}
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(client, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone,
		Filters:      []types.Filter{{Name: new("instance-type"), Values: []string{systemType}}},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, offering := range page.InstanceTypeOfferings {
			offered[lo.FromPtr(offering.Location)] = true
		}
	}
	return lo.Associate(zones.AvailabilityZones, func(zone types.AvailabilityZone) (string, string) {
		switch name, id := lo.FromPtr(zone.ZoneName), lo.FromPtr(zone.ZoneId); {
		case slices.Contains(refusedZones, id):
			return name, fmt.Sprintf("EKS makes no control plane in %s (%s)", name, id)
		case !offered[name]:
			return name, fmt.Sprintf("%s does not offer %s, the --system-instance-type", name, systemType)
		default:
			return name, ""
		}
	}), nil
}
