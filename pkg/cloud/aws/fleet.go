package aws

import (
	"cmp"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// fleetInput depends on the batch alone. A release that changes it cannot replay its predecessor's batches,
// and has to find them by their tag.
func fleetInput(batch v1alpha1.Batch) *ec2.CreateFleetInput {
	request := batch.Request
	spot := request.CapacityType == v1alpha1.Spot
	input := &ec2.CreateFleetInput{
		Type:        types.FleetTypeInstant,
		ClientToken: &batch.ID,
		Context:     lo.EmptyableToPtr(request.Context),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       &batch.Size,
			DefaultTargetCapacityType: lo.Ternary(spot, types.DefaultTargetCapacityTypeSpot, types.DefaultTargetCapacityTypeOnDemand),
		},
		TagSpecifications: calls.TagSpecifications(lo.Assign(request.Tags, map[string]string{v1alpha1.TagBatch: batch.ID}),
			types.ResourceTypeFleet, types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
	}
	if spot {
		input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized}
	} else {
		// EC2's lowest-price knows nothing of the user's discounts.
		input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized}
	}
	for _, template := range request.Templates {
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, types.FleetLaunchTemplateConfigRequest{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{
				LaunchTemplateId: &template.ID, Version: versionText(template.Version),
			},
			Overrides: lo.Map(template.Overrides, func(pool v1alpha1.FleetOverride, _ int) types.FleetLaunchTemplateOverridesRequest {
				return types.FleetLaunchTemplateOverridesRequest{
					InstanceType: types.InstanceType(pool.InstanceType),
					SubnetId:     &pool.SubnetID,
					Priority:     lo.Ternary(spot, nil, new(float64(pool.Priority))),
				}
			}),
		})
	}
	return input
}

// retryOnlyThrottling keeps the SDK from replaying a call whose effect is unknown. It would report only the
// last attempt, and a refusal of that one would look definite.
func retryOnlyThrottling(options *ec2.Options) { options.Retryer = throttlingRetryer{options.Retryer} }

type throttlingRetryer struct{ sdk.Retryer }

func (throttlingRetryer) IsErrorRetryable(err error) bool { return calls.IsThrottle(calls.Code(err)) }

func fleetOutcome(batch v1alpha1.Batch, reply *ec2.CreateFleetOutput, now time.Time) cloud.Outcome {
	var outcome cloud.Outcome
	for _, launched := range reply.Instances {
		pool := overrideOf(batch.Request, launched.LaunchTemplateAndOverrides, v1alpha1.FleetOverride{
			InstanceType: string(launched.InstanceType), Zone: lo.FromPtr(launched.AvailabilityZone), SubnetID: lo.FromPtr(launched.SubnetId),
		})
		template, _ := lo.Find(batch.Request.Templates, func(template v1alpha1.FleetTemplate) bool {
			return lo.ContainsBy(template.Overrides, func(o v1alpha1.FleetOverride) bool { return o.InstanceType == pool.InstanceType })
		})
		for _, id := range launched.InstanceIds {
			outcome.Instances = append(outcome.Instances, cloud.Instance{
				ID: id, Type: pool.InstanceType, Zone: pool.Zone, SubnetID: pool.SubnetID, ImageID: template.ImageID,
				State: cloud.Pending, BatchID: batch.ID, TemplateID: template.ID, LaunchedAt: now,
			})
		}
	}
	failed := lo.Map(reply.Errors, func(e types.CreateFleetError, _ int) fleetError {
		return fleetError{lo.FromPtr(e.ErrorCode), lo.FromPtr(e.ErrorMessage), overrideOf(batch.Request, e.LaunchTemplateAndOverrides, v1alpha1.FleetOverride{})}
	})
	outcome.Failures = classify(batch.Request, failed, len(outcome.Instances) > 0)
	return outcome
}

// overrideOf completes what a reply says of a pool. The request has one subnet per zone, so either gives the other.
func overrideOf(request *v1alpha1.FleetRequest, echoed *types.LaunchTemplateAndOverridesResponse, pool v1alpha1.FleetOverride) v1alpha1.FleetOverride {
	overrides := lo.FromPtr(lo.FromPtr(echoed).Overrides)
	pool.InstanceType = cmp.Or(pool.InstanceType, string(overrides.InstanceType))
	pool.SubnetID = cmp.Or(pool.SubnetID, lo.FromPtr(overrides.SubnetId))
	pool.Zone = cmp.Or(pool.Zone, lo.FromPtr(overrides.AvailabilityZone))
	for _, template := range request.Templates {
		for _, asked := range template.Overrides {
			if asked.SubnetID == pool.SubnetID || (pool.SubnetID == "" && asked.Zone == pool.Zone) {
				pool.SubnetID, pool.Zone = asked.SubnetID, asked.Zone
				return pool
			}
		}
	}
	return pool
}
