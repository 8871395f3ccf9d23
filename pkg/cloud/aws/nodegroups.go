package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

var taintEffects = map[corev1.TaintEffect]types.TaintEffect{
	corev1.TaintEffectNoSchedule:       types.TaintEffectNoSchedule,
	corev1.TaintEffectNoExecute:        types.TaintEffectNoExecute,
	corev1.TaintEffectPreferNoSchedule: types.TaintEffectPreferNoSchedule,
}

// NodeGroup implements cloud.NodeGroups.
func (p *Provider) NodeGroup(ctx context.Context, name, owner string) (*cloud.NodeGroup, error) {
	reply, err := p.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &p.options.ClusterName, NodegroupName: &name})
	if calls.Code(err) == eksNotFound {
		return nil, nil
	} else if err != nil {
		return nil, asRefusal(err)
	}
	described := lo.FromPtr(reply.Nodegroup)
	if err := p.checkOwner("the node group "+name, owner, described.Tags); err != nil {
		return nil, err
	}
	group := &cloud.NodeGroup{
		NodeGroupConfig:  configOf(described),
		NodeGroupVersion: cloud.NodeGroupVersion{Kubernetes: lo.FromPtr(described.Version), Release: lo.FromPtr(described.ReleaseVersion)},
		Name:             name, ARN: lo.FromPtr(described.NodegroupArn), RoleARN: lo.FromPtr(described.NodeRole),
		State: cloud.State(described.Status), Tags: described.Tags,
		AutoScalingGroup: lo.FromPtr(lo.FirstOrEmpty(lo.FromPtr(described.Resources).AutoScalingGroups).Name),
		Issues: describeIssues(lo.FromPtr(described.Health).Issues, func(i types.Issue) (string, *string) {
			return string(i.Code), i.Message
		}),
	}
	if template := described.LaunchTemplate; template != nil {
		group.Template = new(templateVersion(template.Id, template.Version))
	}
	return group, nil
}

func configOf(group types.Nodegroup) cloud.NodeGroupConfig {
	sizes, update, effects := lo.FromPtr(group.ScalingConfig), lo.FromPtr(group.UpdateConfig), lo.Invert(taintEffects)
	return cloud.NodeGroupConfig{
		Min: lo.FromPtr(sizes.MinSize), Max: lo.FromPtr(sizes.MaxSize), Desired: lo.FromPtr(sizes.DesiredSize), Labels: group.Labels,
		Taints: lo.Map(group.Taints, func(t types.Taint, _ int) v1alpha1.Taint {
			return v1alpha1.Taint{Key: lo.FromPtr(t.Key), Value: lo.FromPtr(t.Value), Effect: effects[t.Effect]}
		}),
		Update: v1alpha1.UpdateConfig{
			MaxUnavailable: lo.FromPtr(update.MaxUnavailable), MaxUnavailablePercentage: lo.FromPtr(update.MaxUnavailablePercentage),
		},
		Repair: lo.FromPtr(lo.FromPtr(group.NodeRepairConfig).Enabled),
	}
}

func eksTaints(taints []v1alpha1.Taint) (converted []types.Taint) {
	for _, t := range taints {
		converted = append(converted, types.Taint{Key: &t.Key, Value: lo.EmptyableToPtr(t.Value), Effect: taintEffects[t.Effect]})
	}
	return converted
}

func eksUpdateConfig(config v1alpha1.UpdateConfig) *types.NodegroupUpdateConfig {
	return &types.NodegroupUpdateConfig{
		MaxUnavailable:           lo.EmptyableToPtr(config.MaxUnavailable),
		MaxUnavailablePercentage: lo.EmptyableToPtr(config.MaxUnavailablePercentage),
	}
}

func eksTemplate(template *v1alpha1.TemplateVersion) *types.LaunchTemplateSpecification {
	if template == nil {
		return nil
	}
	return &types.LaunchTemplateSpecification{Id: &template.ID, Version: versionText(template.Version)}
}

// CreateNodeGroup implements cloud.NodeGroups.
func (p *Provider) CreateNodeGroup(
	ctx context.Context, pool *v1alpha1.ManagedMachinePool, from cloud.PoolResources, roleARN string, config cloud.NodeGroupConfig,
) error {
	spec := &pool.Spec
	subnets, err := p.nodeGroupSubnets(ctx, spec.Provider, from.Subnets)
	if err != nil {
		return err
	}
	input := &eks.CreateNodegroupInput{
		ClusterName: &p.options.ClusterName, NodegroupName: &pool.Name, NodeRole: &roleARN,
		Subnets:       subnets,
		InstanceTypes: spec.InstanceTypes, AmiType: types.AMITypes(from.AMIType),
		CapacityType: types.CapacityTypesOnDemand,
		Version:      lo.EmptyableToPtr(spec.Version), ReleaseVersion: lo.EmptyableToPtr(spec.ReleaseVersion),
		LaunchTemplate: eksTemplate(from.Template), DiskSize: spec.DiskSize,
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: &config.Min, MaxSize: &config.Max, DesiredSize: &config.Desired},
		Labels:        config.Labels, Taints: eksTaints(config.Taints), UpdateConfig: eksUpdateConfig(config.Update),
		NodeRepairConfig: &types.NodeRepairConfig{Enabled: &config.Repair},
		Tags:             p.ownerTags(pool.Ref().String(), spec.Provider.Tags),
	}
	if spec.CapacityType == v1alpha1.Spot {
		input.CapacityType = types.CapacityTypesSpot
	}
	if access := spec.RemoteAccess; access != nil {
		input.RemoteAccess = &types.RemoteAccessConfig{Ec2SshKey: &access.SSHKeyName, SourceSecurityGroups: access.SourceSecurityGroups}
	}
	return errorOnly(p.eks.CreateNodegroup(ctx, input))
}

// ConfigureNodeGroup implements cloud.NodeGroups.
func (p *Provider) ConfigureNodeGroup(ctx context.Context, group *cloud.NodeGroup, config cloud.NodeGroupConfig) (string, error) {
	input := &eks.UpdateNodegroupConfigInput{ClusterName: &p.options.ClusterName, NodegroupName: &group.Name}
	if config.Min != group.Min || config.Max != group.Max {
		input.ScalingConfig = &types.NodegroupScalingConfig{MinSize: &config.Min, MaxSize: &config.Max}
		if config.Desired != group.Desired {
			input.ScalingConfig.DesiredSize = &config.Desired
		}
	}
	if !maps.Equal(config.Labels, group.Labels) {
		input.Labels = &types.UpdateLabelsPayload{AddOrUpdateLabels: config.Labels}
		input.Labels.RemoveLabels = slices.Sorted(maps.Keys(lo.OmitByKeys(group.Labels, lo.Keys(config.Labels))))
	}
	if added, dropped := lo.Difference(config.Taints, group.Taints); len(added)+len(dropped) > 0 {
		// A new value replaces the old one, and EKS refuses to add and remove the same key and effect.
		dropped = slices.DeleteFunc(dropped, func(old v1alpha1.Taint) bool {
			return slices.ContainsFunc(added, func(t v1alpha1.Taint) bool { return t.Key == old.Key && t.Effect == old.Effect })
		})
		input.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: eksTaints(added), RemoveTaints: eksTaints(dropped)}
	}
	if config.Update != group.Update {
		input.UpdateConfig = eksUpdateConfig(config.Update)
	}
	if config.Repair != group.Repair {
		input.NodeRepairConfig = &types.NodeRepairConfig{Enabled: &config.Repair}
	}
	reply, err := p.eks.UpdateNodegroupConfig(ctx, input)
	return lo.FromPtr(lo.FromPtr(lo.FromPtr(reply).Update).Id), asRefusal(err)
}

// UpgradeNodeGroup implements cloud.NodeGroups.
func (p *Provider) UpgradeNodeGroup(ctx context.Context, name string, to cloud.NodeGroupVersion) (string, error) {
	reply, err := p.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
		ClusterName: &p.options.ClusterName, NodegroupName: &name,
		Version: lo.EmptyableToPtr(to.Kubernetes), ReleaseVersion: lo.EmptyableToPtr(to.Release), LaunchTemplate: eksTemplate(to.Template),
	})
	return lo.FromPtr(lo.FromPtr(lo.FromPtr(reply).Update).Id), asRefusal(err)
}

// NodeGroupUpdate implements cloud.NodeGroups. One that EKS no longer knows has ended.
func (p *Provider) NodeGroupUpdate(ctx context.Context, name, id string) (cloud.Update, error) {
	reply, err := p.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &p.options.ClusterName, NodegroupName: &name, UpdateId: &id})
	if calls.Code(err) == eksNotFound {
		return cloud.Update{}, nil
	} else if err != nil {
		return cloud.Update{}, asRefusal(err)
	}
	update := lo.FromPtr(reply.Update)
	if update.Status != types.UpdateStatusFailed && update.Status != types.UpdateStatusCancelled {
		return cloud.Update{Running: update.Status == types.UpdateStatusInProgress}, nil
	}
	causes := describeIssues(update.Errors, func(e types.ErrorDetail) (string, *string) { return string(e.ErrorCode), e.ErrorMessage })
	return cloud.Update{Failure: cmp.Or(causes, string(update.Status))}, nil
}

// DeleteNodeGroup implements cloud.NodeGroups.
func (p *Provider) DeleteNodeGroup(ctx context.Context, name string) error {
	return errorOnly(p.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &p.options.ClusterName, NodegroupName: &name}))
}

// TagEKS implements cloud.NodeGroups and cloud.Fargate.
func (p *Provider) TagEKS(ctx context.Context, arn string, change cloud.TagChange) error {
	if len(change.Remove) > 0 {
		if err := errorOnly(p.eks.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: change.Remove})); err != nil {
			return err
		}
	}
	if len(change.Set) == 0 {
		return nil
	}
	return errorOnly(p.eks.TagResource(ctx, &eks.TagResourceInput{ResourceArn: &arn, Tags: change.Set}))
}
