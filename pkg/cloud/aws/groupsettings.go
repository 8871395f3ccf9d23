package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

func settingsOf(group types.AutoScalingGroup) cloud.GroupSettings {
	policy := lo.FromPtr(group.MixedInstancesPolicy)
	template, mix := lo.FromPtr(policy.LaunchTemplate), lo.FromPtr(policy.InstancesDistribution)
	settings := cloud.GroupSettings{
		Min: lo.FromPtr(group.MinSize), Max: lo.FromPtr(group.MaxSize), Context: lo.FromPtr(group.Context),
		Subnets:  slices.Sorted(strings.SplitSeq(lo.FromPtr(group.VPCZoneIdentifier), ",")),
		Template: versionOf(cmp.Or(template.LaunchTemplateSpecification, group.LaunchTemplate)),
		InstanceTypes: lo.Map(template.Overrides, func(o types.LaunchTemplateOverrides, _ int) string {
			return lo.FromPtr(o.InstanceType)
		}),
		Protected: lo.FromPtr(group.NewInstancesProtectedFromScaleIn),
	}
	if percent := lo.FromPtrOr(mix.OnDemandPercentageAboveBaseCapacity, 100); percent < 100 {
		settings.Spot = &v1alpha1.SpotMix{
			OnDemandBase: lo.FromPtr(mix.OnDemandBaseCapacity), OnDemandPercent: percent,
			AllocationStrategy: lo.FromPtr(mix.SpotAllocationStrategy),
		}
	}
	return settings
}

// policyOf states every field, since an update keeps those that it leaves out.
func policyOf(settings cloud.GroupSettings) *types.MixedInstancesPolicy {
	mix := lo.FromPtrOr(settings.Spot, v1alpha1.SpotMix{OnDemandPercent: 100})
	return &types.MixedInstancesPolicy{
		LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: &types.LaunchTemplateSpecification{
				LaunchTemplateId: &settings.Template.ID, Version: versionText(settings.Template.Version),
			},
			Overrides: lo.Map(settings.InstanceTypes, func(name string, _ int) types.LaunchTemplateOverrides {
				return types.LaunchTemplateOverrides{InstanceType: &name}
			}),
		},
		InstancesDistribution: &types.InstancesDistribution{
			OnDemandAllocationStrategy: new("prioritized"), SpotAllocationStrategy: lo.EmptyableToPtr(mix.AllocationStrategy),
			OnDemandBaseCapacity: &mix.OnDemandBase, OnDemandPercentageAboveBaseCapacity: &mix.OnDemandPercent,
		},
	}
}

func versionOf(template *types.LaunchTemplateSpecification) v1alpha1.TemplateVersion {
	return templateVersion(lo.FromPtr(template).LaunchTemplateId, lo.FromPtr(template).Version)
}
