package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// PrivateSubnets implements cloud.Fargate. A subnet is public if it has a route to an internet gateway.
func (p *Provider) PrivateSubnets(ctx context.Context, terms []v1alpha1.SelectorTerm) ([]string, error) {
	cluster, err := p.clusterInfo(ctx, clusterLifetime)
	if err != nil {
		return nil, err
	}
	subnets, err := p.resolveSubnets(ctx, cluster, lo.CoalesceSliceOrEmpty(terms, cluster.subnetTerms()))
	if err != nil {
		return nil, refusal(err)
	}
	pages := ec2.NewDescribeRouteTablesPaginator(p.ec2, &ec2.DescribeRouteTablesInput{Filters: cluster.inVPC(nil)})
	tables, err := calls.All(ctx, pages, func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return nil, refusal(err)
	}
	ids := lo.Map(subnets, func(subnet v1alpha1.Subnet, _ int) string { return subnet.ID })
	public, private := lo.FilterReject(ids, func(id string, _ int) bool { return isPublic(id, tables) })
	switch {
	case len(terms) > 0 && len(public) > 0:
		return nil, problem("spec.subnetSelectorTerms: Fargate needs private subnets, and these have a route to an internet gateway: %s", strings.Join(public, ", "))
	case len(private) == 0:
		return nil, problem("spec.subnetSelectorTerms: it must be set, as the cluster has no private subnet")
	}
	return private, nil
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
	return slices.ContainsFunc(applies.Routes, func(route ec2types.Route) bool { return strings.HasPrefix(lo.FromPtr(route.GatewayId), "igw-") })
}

// FargateProfile implements cloud.Fargate.
func (p *Provider) FargateProfile(ctx context.Context, name, owner string) (*cloud.FargateProfile, error) {
	reply, err := p.eks.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &p.options.ClusterName, FargateProfileName: &name})
	if calls.Code(err) == eksNotFound {
		return nil, nil
	} else if err != nil {
		return nil, refusal(err)
	}
	described := lo.FromPtr(reply.FargateProfile)
	if err := p.checkOwner("the Fargate profile "+name, owner, described.Tags); err != nil {
		return nil, err
	}
	return &cloud.FargateProfile{
		ARN: lo.FromPtr(described.FargateProfileArn), RoleARN: lo.FromPtr(described.PodExecutionRoleArn),
		State: cloud.State(described.Status), Subnets: slices.Sorted(slices.Values(described.Subnets)), Tags: described.Tags,
		Issues: describeIssues(lo.FromPtr(described.Health).Issues, func(i types.FargateProfileIssue) (string, *string) { return string(i.Code), i.Message }),
	}, nil
}

// CreateFargateProfile implements cloud.Fargate.
func (p *Provider) CreateFargateProfile(ctx context.Context, profile *v1alpha1.FargateProfile, roleARN string, subnets []string) error {
	return done(p.eks.CreateFargateProfile(ctx, &eks.CreateFargateProfileInput{
		ClusterName: &p.options.ClusterName, FargateProfileName: &profile.Name, PodExecutionRoleArn: &roleARN, Subnets: subnets,
		Selectors: lo.Map(profile.Spec.Selectors, func(s v1alpha1.FargateSelector, _ int) types.FargateProfileSelector {
			return types.FargateProfileSelector{Namespace: &s.Namespace, Labels: s.Labels}
		}),
		Tags: p.ownerTags(profile.Owner(), profile.Spec.Tags),
	}))
}

// DeleteFargateProfile implements cloud.Fargate.
func (p *Provider) DeleteFargateProfile(ctx context.Context, name string) error {
	return done(p.eks.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: &p.options.ClusterName, FargateProfileName: &name}))
}
