package awssim_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	stacktypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// The product makes none of these calls. They are for those who look around a sandbox with the AWS CLI.

func TestEKSListsWhatWasMade(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	a.createNodeGroup(outdated)
	update := must(a.upgrade(eks.UpdateNodegroupVersionInput{})).Update

	expect(t, "updates", must(a.eks.ListUpdates(ctx, &eks.ListUpdatesInput{Name: cluster, NodegroupName: pool})).UpdateIds,
		[]string{*update.Id})
	expect(t, "entries", must(a.eks.ListAccessEntries(ctx, &eks.ListAccessEntriesInput{ClusterName: cluster})).AccessEntries,
		[]string{*roleARN(awssim.NodeRole)})
}

func TestAStacksResourcesCanBeLookedUp(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	a.createStack("nodes.yaml")
	resources := must(a.stacks.DescribeStackResources(ctx,
		&cloudformation.DescribeStackResourcesInput{StackName: stackName})).StackResources
	ids := lo.Associate(resources, func(r stacktypes.StackResource) (string, *string) { return *r.ResourceType, r.PhysicalResourceId })
	policy := ids["AWS::IAM::ManagedPolicy"]
	expect(t, "policy", must(a.iam.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: policy})).Policy.Arn, policy)
}
