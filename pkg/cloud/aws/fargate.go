package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// PrivateSubnets implements cloud.Fargate.
func (p *Provider) PrivateSubnets(ctx context.Context, terms []v1alpha1.SelectorTerm) ([]string, error) {
	cluster, err := p.clusterInfo(ctx, clusterLifetime)
	if err != nil {
		return nil, err
	}
	subnets, err := p.resolveSubnets(ctx, cluster, lo.CoalesceSliceOrEmpty(terms, cluster.subnetTerms()))
	if err != nil {
		return nil, asRefusal(err)
	}
	public, private, err := p.splitSubnets(ctx, cluster, subnetIDs(subnets))
	if err != nil {
		return nil, err
	}
	switch {
	case len(terms) > 0 && len(public) > 0:
		return nil, cloud.NewConfigError("spec.subnetSelectorTerms", "Fargate needs private subnets, and these have "+
			"a route to an internet gateway: %s", strings.Join(public, ", "))
	case len(private) == 0:
		return nil, cloud.NewConfigError("spec.subnetSelectorTerms", "it must be set, as the cluster has no private subnet")
	}
	return private, nil
}

// FargateProfile implements cloud.Fargate.
func (p *Provider) FargateProfile(ctx context.Context, name, owner string) (*cloud.FargateProfile, error) {
	reply, err := p.eks.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{
		ClusterName: &p.options.ClusterName, FargateProfileName: &name,
	})
	if calls.Code(err) == eksNotFound {
		return nil, nil
	} else if err != nil {
		return nil, asRefusal(err)
	}
	described := lo.FromPtr(reply.FargateProfile)
	if err := p.checkOwner("the Fargate profile "+name, owner, described.Tags); err != nil {
		return nil, err
	}
	return &cloud.FargateProfile{
		ARN: lo.FromPtr(described.FargateProfileArn), RoleARN: lo.FromPtr(described.PodExecutionRoleArn),
		State: cloud.State(described.Status), Subnets: slices.Sorted(slices.Values(described.Subnets)), Tags: described.Tags,
		Issues: describeIssues(lo.FromPtr(described.Health).Issues, func(i types.FargateProfileIssue) (string, *string) {
			return string(i.Code), i.Message
		}),
	}, nil
}

// CreateFargateProfile implements cloud.Fargate.
func (p *Provider) CreateFargateProfile(ctx context.Context, profile *v1alpha1.FargateProfile, roleARN string, subnets []string) error {
	return errorOnly(p.eks.CreateFargateProfile(ctx, &eks.CreateFargateProfileInput{
		ClusterName: &p.options.ClusterName, FargateProfileName: &profile.Name, PodExecutionRoleArn: &roleARN, Subnets: subnets,
		Selectors: lo.Map(profile.Spec.Selectors, func(s v1alpha1.FargateSelector, _ int) types.FargateProfileSelector {
			return types.FargateProfileSelector{Namespace: &s.Namespace, Labels: s.Labels}
		}),
		Tags: p.ownerTags(profile.Owner(), profile.Spec.Tags),
	}))
}

// DeleteFargateProfile implements cloud.Fargate.
func (p *Provider) DeleteFargateProfile(ctx context.Context, name string) error {
	return errorOnly(p.eks.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{
		ClusterName: &p.options.ClusterName, FargateProfileName: &name,
	}))
}
