package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// Instances implements cloud.Provider. The list is sorted by id.
func (p *Provider) Instances(ctx context.Context) ([]cloud.Instance, error) {
	instances, err := describe(ctx, p, instanceOf, calls.Filter("tag-key", v1alpha1.TagBatch), p.ofCluster())
	if err != nil {
		return nil, fmt.Errorf("listing instances: %w", err)
	}
	slices.SortFunc(instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(instances, func(a, b cloud.Instance) bool { return a.ID == b.ID }), nil
}

// maxFilterValues is EC2's limit for one call.
const maxFilterValues = 200

// Describe implements cloud.Provider. It uses a filter, since one unknown id in a list of ids fails the whole call.
func (p *Provider) Describe(ctx context.Context, instanceIDs []string) (map[string]cloud.Instance, error) {
	byID := make(map[string]cloud.Instance, len(instanceIDs))
	for ids := range slices.Chunk(instanceIDs, maxFilterValues) {
		instances, err := describe(ctx, p, instanceOf, calls.Filter("instance-id", ids...))
		if err != nil {
			return nil, fmt.Errorf("describing instances: %w", err)
		}
		for _, instance := range instances {
			byID[instance.ID] = instance
		}
	}
	return byID, nil
}

// AnyStopped implements cloud.Provider. EC2 does the filtering, so the replies are nearly always empty.
func (p *Provider) AnyStopped(ctx context.Context, instanceIDs []string) (bool, error) {
	notRunning := calls.Filter("instance-state-name",
		string(cloud.Stopping), string(cloud.Stopped), string(cloud.ShuttingDown), string(cloud.Terminated))
	for ids := range slices.Chunk(instanceIDs, maxFilterValues-len(notRunning.Values)) {
		stopped, err := describe(ctx, p, instanceOf, calls.Filter("instance-id", ids...), notRunning)
		if err != nil {
			return false, fmt.Errorf("looking for stopped instances: %w", err)
		}
		if len(stopped) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// describe lists instances. It converts each page as it comes, since EC2's form is large.
func describe[T any](ctx context.Context, p *Provider, convert func(types.Instance) T, filters ...types.Filter) ([]T, error) {
	pages := ec2.NewDescribeInstancesPaginator(p.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(pageSize)})
	return calls.All(ctx, pages, func(page *ec2.DescribeInstancesOutput) (converted []T) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				converted = append(converted, convert(instance))
			}
		}
		return converted
	})
}

func (p *Provider) ofCluster() types.Filter {
	return calls.Filter("tag:"+v1alpha1.TagCluster, p.options.ClusterName)
}

func instanceOf(described types.Instance) cloud.Instance {
	instance := cloud.Instance{
		ID:           lo.FromPtr(described.InstanceId),
		Type:         string(described.InstanceType),
		Zone:         lo.FromPtr(lo.FromPtr(described.Placement).AvailabilityZone),
		SubnetID:     lo.FromPtr(described.SubnetId),
		ImageID:      lo.FromPtr(described.ImageId),
		CapacityType: v1alpha1.OnDemand,
		State:        cloud.InstanceState(lo.FromPtr(described.State).Name),
		BatchID:      calls.Tag(described.Tags, v1alpha1.TagBatch),
		TemplateID:   calls.Tag(described.Tags, "aws:ec2launchtemplate:id"),
		LaunchedAt:   lo.FromPtr(described.LaunchTime),
		Provisioner:  calls.Tag(described.Tags, v1alpha1.TagProvisioner),
	}
	if reason := described.StateReason; reason != nil {
		instance.StateReason = cloud.StateReason{Code: lo.FromPtr(reason.Code), Message: lo.FromPtr(reason.Message)}
	}
	for _, group := range described.SecurityGroups {
		instance.SecurityGroups = append(instance.SecurityGroups, lo.FromPtr(group.GroupId))
	}
	if described.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		instance.CapacityType = v1alpha1.Spot
	} else if lo.FromPtr(described.CapacityReservationId) != "" {
		instance.CapacityType = v1alpha1.Reserved
	}
	return instance
}
