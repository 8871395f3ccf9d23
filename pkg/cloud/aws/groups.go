package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
)

const (
	rebalancing      = "AZRebalance"
	groupResource    = "auto-scaling-group"
	idsPerProtection = 50
)

// GroupName implements cloud.Groups. The dot, which no cluster's name has, keeps two clusters' names apart.
func (p *Provider) GroupName(pool string) string {
	return names.Prefix + p.options.ClusterName + "." + pool
}

// Group implements cloud.Groups.
func (p *Provider) Group(ctx context.Context, name, owner string) (*cloud.Group, error) {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(p.autoscaling, input)
	found, err := calls.All(ctx, pages, func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
		return page.AutoScalingGroups
	})
	if err != nil || len(found) == 0 {
		return nil, asRefusal(err)
	}
	described := found[0]
	group := &cloud.Group{
		GroupSettings: settingsOf(described), Name: name, Desired: lo.FromPtr(described.DesiredCapacity),
		Tags: lo.Associate(described.Tags, func(t types.TagDescription) (string, string) { return lo.FromPtr(t.Key), lo.FromPtr(t.Value) }),
		Rebalances: !slices.ContainsFunc(described.SuspendedProcesses, func(s types.SuspendedProcess) bool {
			return lo.FromPtr(s.ProcessName) == rebalancing
		}),
		Deleting: lo.FromPtr(described.Status) != "",
		Members:  lo.FilterMap(described.Instances, memberOf),
	}
	slices.SortFunc(group.Members, func(a, b cloud.Member) int { return cmp.Compare(a.ID, b.ID) })
	if owner != "" {
		if err := p.checkOwner("the Auto Scaling group "+name, owner, group.Tags); err != nil {
			return nil, err
		}
	}
	return group, nil
}

func memberOf(instance types.Instance, _ int) (cloud.Member, bool) {
	state := string(instance.LifecycleState)
	return cloud.Member{
		ID: lo.FromPtr(instance.InstanceId), Template: versionOf(instance.LaunchTemplate),
		Protected: lo.FromPtr(instance.ProtectedFromScaleIn),
		InService: instance.LifecycleState == types.LifecycleStateInService, Leaving: strings.HasPrefix(state, "Terminat"),
	}, !strings.HasSuffix(state, "Standby") && !strings.HasPrefix(state, "Detach")
}

func groupTags(group string, tags map[string]string) []types.Tag {
	return calls.Pairs(tags, func(key, value *string) types.Tag {
		return types.Tag{ResourceId: &group, ResourceType: new(groupResource), Key: key, Value: value, PropagateAtLaunch: new(true)}
	})
}

// CreateGroup implements cloud.Groups.
func (p *Provider) CreateGroup(
	ctx context.Context, name, owner string, settings cloud.GroupSettings, desired int32, tags map[string]string,
) error {
	return errorOnly(p.autoscaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, MinSize: &settings.Min, MaxSize: &settings.Max, DesiredCapacity: &desired,
		VPCZoneIdentifier: new(strings.Join(settings.Subnets, ",")), MixedInstancesPolicy: policyOf(settings),
		Context: lo.EmptyableToPtr(settings.Context), NewInstancesProtectedFromScaleIn: &settings.Protected,
		Tags: groupTags(name, p.ownerTags(owner, lo.Assign(map[string]string{"Name": name}, tags))),
	}))
}

// UpdateGroup implements cloud.Groups. AWS itself moves the desired size into new bounds.
func (p *Provider) UpdateGroup(ctx context.Context, group *cloud.Group, settings cloud.GroupSettings) error {
	input := &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &group.Name, MinSize: &settings.Min, MaxSize: &settings.Max,
		VPCZoneIdentifier: new(strings.Join(settings.Subnets, ",")), MixedInstancesPolicy: policyOf(settings),
		NewInstancesProtectedFromScaleIn: &settings.Protected,
	}
	if settings.Context != "" || group.Context != "" { // An empty Context is sent only to clear one.
		input.Context = &settings.Context
	}
	return errorOnly(p.autoscaling.UpdateAutoScalingGroup(ctx, input))
}

// ResizeGroup implements cloud.Groups.
func (p *Provider) ResizeGroup(ctx context.Context, name string, desired int32) error {
	return errorOnly(p.autoscaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: &name, DesiredCapacity: &desired,
	}))
}

// TagGroup implements cloud.Groups.
func (p *Provider) TagGroup(ctx context.Context, name string, change cloud.TagChange) error {
	if len(change.Remove) > 0 {
		tags := lo.Map(change.Remove, func(key string, _ int) types.Tag {
			return types.Tag{ResourceId: &name, ResourceType: new(groupResource), Key: &key}
		})
		if err := errorOnly(p.autoscaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: tags})); err != nil {
			return err
		}
	}
	if len(change.Set) == 0 {
		return nil
	}
	return errorOnly(p.autoscaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: groupTags(name, change.Set)}))
}

// StopRebalancing implements cloud.Groups.
func (p *Provider) StopRebalancing(ctx context.Context, name string) error {
	return errorOnly(p.autoscaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: &name, ScalingProcesses: []string{rebalancing},
	}))
}

// Protect implements cloud.Groups.
func (p *Provider) Protect(ctx context.Context, name string, instanceIDs []string, protected bool) error {
	for ids := range slices.Chunk(instanceIDs, idsPerProtection) {
		input := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &name, InstanceIds: ids, ProtectedFromScaleIn: &protected}
		if err := errorOnly(p.autoscaling.SetInstanceProtection(ctx, input)); err != nil {
			return err
		}
	}
	return nil
}

// EndMember implements cloud.Groups.
func (p *Provider) EndMember(ctx context.Context, instanceID string, decrement bool) error {
	return errorOnly(p.autoscaling.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instanceID, ShouldDecrementDesiredCapacity: &decrement},
		func(options *autoscaling.Options) { options.Retryer = sdk.NopRetryer{} }))
}

// DeleteGroup implements cloud.Groups.
func (p *Provider) DeleteGroup(ctx context.Context, name string) error {
	return errorOnly(p.autoscaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{
		AutoScalingGroupName: &name, ForceDelete: new(true),
	}))
}

// GroupInstances implements cloud.Groups.
func (p *Provider) GroupInstances(ctx context.Context, name string) ([]cloud.Instance, error) {
	instances, err := describe(ctx, p, instanceOf, calls.Filter("tag:aws:autoscaling:groupName", name))
	return instances, asRefusal(err)
}

// LaunchFailure implements cloud.Groups.
func (p *Provider) LaunchFailure(ctx context.Context, name string) (*cloud.LaunchFailure, error) {
	reply, err := p.autoscaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &name, MaxRecords: new(int32(1)),
	})
	if err != nil {
		return nil, asRefusal(err)
	}
	if latest := lo.FirstOrEmpty(reply.Activities); latest.StatusCode == types.ScalingActivityStatusCodeFailed {
		return &cloud.LaunchFailure{At: lo.FromPtr(latest.StartTime), Message: lo.FromPtr(latest.StatusMessage)}, nil
	}
	return nil, nil
}
