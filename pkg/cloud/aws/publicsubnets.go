package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

func subnetIDs(subnets []v1alpha1.Subnet) []string {
	return lo.Map(subnets, func(subnet v1alpha1.Subnet, _ int) string { return subnet.ID })
}

// nodeGroupSubnets returns those that a new node group gets. Public ones must be asked for.
func (p *Provider) nodeGroupSubnets(ctx context.Context, settings v1alpha1.Provider, resolved []v1alpha1.Subnet) ([]string, error) {
	ids := subnetIDs(resolved)
	if len(settings.SubnetSelectorTerms) > 0 || lo.FromPtr(settings.AssociatePublicIPAddress) {
		return ids, nil
	}
	cluster, err := p.clusterInfo(ctx, anyAge)
	if err != nil {
		return nil, err
	}
	_, private, err := p.splitSubnets(ctx, cluster, ids)
	if err == nil && len(private) == 0 {
		return nil, cloud.NewConfigError("spec.provider.subnetSelectorTerms", "the cluster has no private subnet; "+
			"create the pool with this field, or set associatePublicIPAddress: true")
	}
	return private, err
}

// splitSubnets takes a subnet to be public if it has a route to an internet gateway.
func (p *Provider) splitSubnets(ctx context.Context, cluster clusterInfo, ids []string) (public, private []string, _ error) {
	pages := ec2.NewDescribeRouteTablesPaginator(p.ec2, &ec2.DescribeRouteTablesInput{Filters: cluster.inVPC(nil)})
	tables, err := calls.All(ctx, pages, func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return nil, nil, asRefusal(err)
	}
	public, private = lo.FilterReject(ids, func(id string, _ int) bool { return isPublic(id, tables) })
	return public, private, nil
}

// isPublic goes by the subnet's own route table, or else by the VPC's main one.
func isPublic(subnetID string, tables []ec2types.RouteTable) bool {
	var applies ec2types.RouteTable
	for _, table := range tables {
		for _, association := range table.Associations {
			if lo.FromPtr(association.SubnetId) == subnetID || lo.FromPtr(association.Main) && applies.RouteTableId == nil {
				applies = table
			}
		}
	}
	return slices.ContainsFunc(applies.Routes, func(route ec2types.Route) bool {
		return strings.HasPrefix(lo.FromPtr(route.GatewayId), "igw-")
	})
}
