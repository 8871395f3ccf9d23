package bootstrap

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/test/fixtures/testmoto"
)

// moto passes over the EKS resources of a template, and cannot fail or roll back.
func TestAgainstMoto(t *testing.T) {
	config := pointAt(t, testmoto.Start(t))
	lo.Must(eks.NewFromConfig(config).CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: new("sandbox"), RoleArn: new("arn:aws:iam::123456789012:role/eks"), ResourcesVpcConfig: &types.VpcConfigRequest{},
	}))
	run(t, apply, "", exit.OK, "helm install")
	identities := iam.NewFromConfig(config)
	lo.Must(identities.GetRole(t.Context(), &iam.GetRoleInput{RoleName: new("fleetwright-sandbox-us-east-1-controller")}))
	if policies := lo.Must(identities.ListPolicies(t.Context(), &iam.ListPoliciesInput{Scope: "Local"})).Policies; len(policies) != 4 {
		t.Errorf("moto accepted %d policies, not 4", len(policies))
	}
	lo.Must(sqs.NewFromConfig(config).GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new("fleetwright-sandbox")}))
	run(t, apply, "", exit.OK, "is up to date")
	run(t, remove+" --yes", "", exit.OK, "Deleted the stack")
	wantStack(t, config, stack, "none")
}
