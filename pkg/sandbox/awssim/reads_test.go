package awssim_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	autoscalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

// These tests read back what an account holds, mostly with calls that the product does not make.

func TestOwnParameters(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	store := ssm.NewFromConfig(a.config)
	image := new(a.parameter(latestImage))
	put := &ssm.PutParameterInput{Name: new("/images/golden"), Value: image}
	expect(t, "written twice", []string{
		code(store.PutParameter(ctx, put)), code(store.PutParameter(ctx, put)),
	}, []string{"", "ParameterAlreadyExists"})
	expect(t, "read back", a.parameter("/images/golden"), *image)
}

func TestEC2Reads(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	zone := must(a.ec2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})).AvailabilityZones[0]
	subnet := a.subnet("private-a1")
	expect(t, "zone", []string{*zone.ZoneName, *zone.ZoneId, string(zone.State)}, []string{
		"us-east-1a", *subnet.AvailabilityZoneId, "available",
	})
	expect(t, "VPC", must(a.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{})).Vpcs[0].VpcId, subnet.VpcId)

	must(a.ec2.CreateCapacityReservation(ctx, &ec2.CreateCapacityReservationInput{
		InstanceType: new("m5.large"), InstancePlatform: "Linux/UNIX", AvailabilityZone: zone.ZoneName, InstanceCount: new(int32(3)),
		TagSpecifications: []types.TagSpecification{tagged("capacity-reservation", "team", "web")},
	}))
	reservation := func() types.CapacityReservation {
		return must(a.ec2.DescribeCapacityReservations(ctx,
			&ec2.DescribeCapacityReservationsInput{Filters: filterBy("tag:team", "web")})).CapacityReservations[0]
	}
	ids := a.running(2)
	a.inject(fault.Fault{Kind: fault.Stop, Scope: fault.Scope{Instance: ids[0]}})
	a.settle()
	expect(t, "room, with one running and one stopped", *reservation().AvailableInstanceCount, 2)

	must(a.ec2.CreatePlacementGroup(ctx, &ec2.CreatePlacementGroupInput{GroupName: new("near")}))
	byName := &ec2.DescribePlacementGroupsInput{Filters: filterBy("group-name", "near")}
	expect(t, "strategy", must(a.ec2.DescribePlacementGroups(ctx, byName)).PlacementGroups[0].Strategy, "cluster")
}

func TestAMalformedPolicyIsRefused(t *testing.T) {
	a, ctx, role := newAccount(t), t.Context(), new(awssim.FargateRole)
	document := `{"Statement": ` + allow("sqs:*", "*", "") + `}`
	put := func(text string) string {
		return code(a.iam.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: new("inline"), PolicyDocument: &text}))
	}
	expect(t, "documents", []string{
		put(document), put(`{"Statement": {"Effect": "Allow", "Actions": "*"}}`),
	}, []string{"", "MalformedPolicyDocument"})
}

func TestProfileAndAccessEntryReads(t *testing.T) {
	a, ctx, name := newAccount(t), t.Context(), new(awssim.InstanceProfile)
	expect(t, "deleting it", code(a.iam.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name})),
		"DeleteConflict")

	principal := roleARN(awssim.NodeRole)
	expect(t, "entry", *must(a.eks.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{
		ClusterName: cluster, PrincipalArn: principal,
	})).AccessEntry.Type, "EC2_LINUX")
}

func TestGroupReads(t *testing.T) {
	a, ctx := withGroup(t, 1), t.Context()
	tags := []autoscalingtypes.Tag{
		{ResourceId: pool, ResourceType: new("auto-scaling-group"), Key: new("team"), Value: new("web"), PropagateAtLaunch: new(true)},
	}
	must(a.groups.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags}))
	a.terminateMember(a.alive()[0].ID, false)
	a.settle()

	member := must(a.groups.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{})).AutoScalingInstances[0]
	expect(t, "the replacement", []string{
		*member.LifecycleState, *member.HealthStatus, a.instance(*member.InstanceId).Tags["team"],
	}, []string{"InService", "HEALTHY", "web"})
	must(a.groups.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: tags}))
	expect(t, "tags left", len(a.group(pool).Tags), 0)
}

func TestStackReads(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	id := a.createStack("nodes.yaml")
	expect(t, "template", *must(a.stacks.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: id})).TemplateBody,
		*body("nodes.yaml"))
	resources := must(a.stacks.DescribeStackResources(ctx, &cloudformation.DescribeStackResourcesInput{StackName: id})).StackResources
	expect(t, "resources", []any{len(resources), *resources[5].PhysicalResourceId}, []any{7, "workers"})

	a.inject(fault.Fault{Kind: fault.FailUpdate})
	a.updateStack("DescribeSubnets", "DescribeImages")
	expect(t, "stuck", a.stack(id).StackStatus, "UPDATE_ROLLBACK_FAILED")
	a.sim.ClearFaults()
	must(a.stacks.ContinueUpdateRollback(ctx, &cloudformation.ContinueUpdateRollbackInput{StackName: id}))
	a.settle()
	expect(t, "freed", a.stack(id).StackStatus, "UPDATE_ROLLBACK_COMPLETE")
}
