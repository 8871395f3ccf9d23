package bootstrap

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

const (
	apply    = "bootstrap apply --cluster-name sandbox"
	remove   = "bootstrap delete --cluster-name sandbox"
	stack    = "fleetwright-sandbox"
	allGates = " --feature-gates AllAlpha=true"
)

func TestApplyRerunUpdateAndDelete(t *testing.T) {
	sim, config := simulate(t)
	line := run(t, apply, "", exit.OK, "create AWS::SQS::Queue InterruptionQueue", "CREATE_COMPLETE ControllerRole")
	if want := "helm install fleetwright charts/fleetwright --namespace kube-system " +
		"--set-string settings.clusterName=sandbox\n"; line != want {
		t.Errorf("the output is %q, not %q", line, want)
	}
	run(t, apply, "", exit.OK, "is up to date", strings.TrimSpace(line))
	if updates := sim.Requests().Counts["cloudformation:UpdateStack"]; updates != 0 {
		t.Errorf("a rerun made %d updates", updates)
	}

	run(t, apply+" --feature-gates MachinePools=true", "", exit.OK, "create AWS::IAM::ManagedPolicy GroupPolicy",
		"settings.featureGates.MachinePools=true")
	const noGates = apply + " --feature-gates MachinePools=false"
	run(t, noGates, "", exit.Failed, "delete AWS::IAM::ManagedPolicy GroupPolicy", "nothing was changed")
	run(t, noGates, "yes\n", exit.OK, "DELETE_COMPLETE GroupPolicy")

	run(t, remove, "n\n", exit.Failed, "nothing was changed")
	wantStack(t, config, stack, "UPDATE_COMPLETE")
	run(t, remove, "y\r\n", exit.OK, "Deleted the stack")
	wantStack(t, config, stack, "none")
	run(t, remove, "", exit.OK, "There is no stack")
}

func TestEachFailureNamesItsCauseAndCanBeRunAgain(t *testing.T) {
	sim, config := simulate(t)
	for _, step := range []struct {
		fault                      fault.Kind
		resource, line, failed, ok string
	}{
		{fault.FailCreate, "NodeAccess", apply, "ROLLBACK_COMPLETE", "CREATE_COMPLETE"},
		{fault.FailUpdate, "ProfilePolicy", apply + " --pass-role team/*", "UPDATE_ROLLBACK_COMPLETE", "UPDATE_COMPLETE"},
		{fault.FailDelete, "InterruptionQueue", remove + " --yes", "DELETE_FAILED", "none"},
	} {
		lo.Must(sim.Inject(fault.Fault{Kind: step.fault, Count: 1, Scope: fault.Scope{Resource: step.resource}}))
		run(t, step.line, "", exit.Failed, "ended in "+step.failed+": "+step.resource+":")
		run(t, step.line, "", exit.OK)
		wantStack(t, config, stack, step.ok)
	}
}

func TestARunFollowsTheOneThatWasInterrupted(t *testing.T) {
	_, config := simulate(t)
	lo.Must(cloudformation.NewFromConfig(config).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: new("fleetwright-prod"), TemplateBody: new(run(t, "create-ha-cluster --name prod --dry-run", "", exit.OK)),
		Capabilities: []types.Capability{types.CapabilityCapabilityNamedIam},
		Tags:         []types.Tag{{Key: new("fleetwright.sh/stack"), Value: new(clusterOwner)}},
	}))
	run(t, "create-ha-cluster --name prod", "", exit.OK, "is up to date", "helm install")
	wantStack(t, config, "fleetwright-prod", "CREATE_COMPLETE")
}

func TestWhatIsNotOursOrStillInUseIsLeftAlone(t *testing.T) {
	_, config := simulate(t)
	lo.Must(cloudformation.NewFromConfig(config).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: new(stack), TemplateBody: new(`{"Resources": {"Theirs": {"Type": "AWS::SQS::Queue"}}}`),
	}))
	run(t, apply, "", exit.Failed, "left alone")
	run(t, remove+" --yes", "", exit.Failed, "left alone")

	compute := ec2.NewFromConfig(config)
	image := lo.Must(compute.DescribeImages(t.Context(), &ec2.DescribeImagesInput{
		Filters: []ec2types.Filter{{Name: new("name"), Values: []string{awssim.CustomImage + "-x86_64"}}},
	})).Images[0]
	subnet := lo.Must(compute.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})).Subnets[0]
	id := lo.Must(compute.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: image.ImageId, InstanceType: "m5.large", SubnetId: subnet.SubnetId, MinCount: new(int32(1)), MaxCount: new(int32(1)),
		MetadataOptions: &ec2types.InstanceMetadataOptionsRequest{InstanceMetadataTags: "disabled"},
		TagSpecifications: []ec2types.TagSpecification{
			{ResourceType: "instance", Tags: []ec2types.Tag{{Key: new(v1alpha1.TagCluster), Value: new("sandbox")}}},
		},
	})).Instances[0].InstanceId
	run(t, remove+" --yes", "", exit.Failed, "still has instances", *id)
}

func TestIRSA(t *testing.T) {
	_, config := simulate(t)
	issuer := *lo.Must(eks.NewFromConfig(config).DescribeCluster(t.Context(),
		&eks.DescribeClusterInput{Name: new("sandbox")})).Cluster.Identity.Oidc.Issuer
	run(t, apply+" --oidc-issuer https://example.com/other", "", exit.Failed, "the cluster's issuer is "+issuer)
	run(t, apply+" -n ops --service-account scaler --oidc-issuer "+issuer, "", exit.OK,
		"--namespace ops --create-namespace", "serviceAccount.name=scaler",
		"serviceAccount.roleArn=arn:aws:iam::"+awssim.AccountID+":role/fleetwright-sandbox-us-east-1-controller")
	template := run(t, "bootstrap print --cluster-name sandbox -n ops --oidc-issuer "+issuer,
		"", exit.OK, "system:serviceaccount:ops:fleetwright")
	if strings.Contains(template, "PodIdentity") {
		t.Error("the template still uses Pod Identity")
	}
}

func TestCreateAndDeleteACluster(t *testing.T) {
	sim, config := simulate(t)
	kubeconfig := os.Getenv("KUBECONFIG")
	lo.Must0(clientcmd.WriteToFile(api.Config{Clusters: map[string]*api.Cluster{"other": {Server: "https://other.invalid"}}}, kubeconfig))
	const create = "create-ha-cluster --name prod --system-instance-type m6g.large"
	run(t, create, "", exit.Failed, "create AWS::EC2::NatGateway NATGatewayC", "paid for by the hour", "nothing was changed")
	wantStack(t, config, "fleetwright-prod", "none")

	lo.Must(sim.Inject(fault.Fault{Kind: fault.FailCreate, Count: 1, Scope: fault.Scope{Resource: "NATGatewayB"}}))
	run(t, create+" --yes", "", exit.Failed, "ROLLBACK_COMPLETE: NATGatewayB")
	run(t, create, "y\n", exit.OK, "settings.clusterName=prod")
	zones := lo.FilterMap(sim.Instances(), func(i awssim.Instance, _ int) (string, bool) { return i.Zone, !i.Ended() })
	if !lo.ElementsMatch(zones, []string{"us-east-1a", "us-east-1b", "us-east-1c"}) {
		t.Errorf("the system nodes are in %v", zones)
	}
	discovery := []ec2types.Filter{{Name: new("tag:" + v1alpha1.TagDiscovery), Values: []string{"prod"}}}
	subnets := lo.Must(ec2.NewFromConfig(config).DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{Filters: discovery})).Subnets
	groups := lo.Must(ec2.NewFromConfig(config).DescribeSecurityGroups(t.Context(),
		&ec2.DescribeSecurityGroupsInput{Filters: discovery})).SecurityGroups
	blocks := lo.Map(subnets, func(s ec2types.Subnet, _ int) string { return *s.CidrBlock })
	if !lo.ElementsMatch(blocks, []string{"10.0.0.0/18", "10.0.64.0/18", "10.0.128.0/18"}) || len(groups) != 1 {
		t.Errorf("discovery finds the subnets %v and %d security groups", blocks, len(groups))
	}
	written := lo.Must(clientcmd.LoadFromFile(kubeconfig))
	if entry := written.Clusters[written.CurrentContext]; entry == nil || entry.Server != "https://prod.eks.invalid" ||
		len(entry.CertificateAuthorityData) == 0 {
		t.Errorf("the current context is %q, with the cluster %+v", written.CurrentContext, entry)
	}

	run(t, create+" --yes"+allGates, "", exit.OK, "UPDATE_COMPLETE")
	run(t, create+" --yes --cidr 10.9.0.0/16", "", exit.Failed, "network cannot change")
	run(t, "bootstrap apply --cluster-name prod", "", exit.Failed, "made by fleetwright create-ha-cluster")
	run(t, "bootstrap delete --cluster-name prod --yes", "", exit.Failed, "made by fleetwright create-ha-cluster")

	run(t, "delete-ha-cluster --name prod --yes", "", exit.OK)
	wantStack(t, config, "fleetwright-prod", "none")
	if left := lo.Must(clientcmd.LoadFromFile(kubeconfig)); len(left.Clusters) != 1 ||
		left.Clusters["other"] == nil || len(left.Contexts)+len(left.AuthInfos) > 0 {
		t.Errorf("the kubeconfig is left as %+v", left)
	}
}

func TestTheLongestNameFitsAWSsLimits(t *testing.T) {
	simulate(t)
	run(t, "create-ha-cluster --yes --name "+strings.Repeat("Long_", 20)+allGates, "", exit.OK)
}

func TestBadInputChangesNothing(t *testing.T) {
	sim, _ := simulate(t)
	for line, want := range map[string]string{
		"bootstrap print":                                               `"cluster-name" not set`,
		"bootstrap print --cluster-name a${b}":                          "the cluster's name",
		"bootstrap apply --cluster-name typo":                           `no EKS cluster named "typo"`,
		apply + " --feature-gates Pools=true":                           "with a name from MachinePools",
		apply + " --pass-role arn:aws:iam::1:role/x":                    "--pass-role",
		apply + " --namespace Ops":                                      "--namespace",
		"create-ha-cluster --name a --cidr 10.0.0.0/24":                 "--cidr",
		"create-ha-cluster --name a --cidr 10.0.0.1/16":                 "--cidr",
		"create-ha-cluster --name a --zones us-east-1a,us-east-1b":      "three different zones",
		"create-ha-cluster --name a --api-access everyone":              "--api-access",
		"create-ha-cluster --name a --kubernetes-version 1.34.1":        "--kubernetes-version",
		"create-ha-cluster --name a --yes --kubeconfig helpers_test.go": "helpers_test.go",
	} {
		run(t, line, "", exit.Failed, want)
	}
	if created := sim.Requests().Counts["cloudformation:CreateStack"]; created > 0 {
		t.Errorf("%d stacks were created", created)
	}
}

func TestTemplatesPassCfnLint(t *testing.T) {
	pointAt(t, "http://127.0.0.1:1")
	const options = allGates + " --pass-role team/* --image-parameter /images/* --permissions-boundary arn:aws:iam::123456789012:policy/cap"
	arguments := []string{"--non-zero-exit-code", "warning", "--template"}
	for name, line := range map[string]string{
		"bootstrap": "bootstrap print --cluster-name prod",
		"irsa":      "bootstrap print --cluster-name my_prod --oidc-issuer https://oidc.eks.us-east-1.amazonaws.com/id/ABC" + options,
		"cluster":   "create-ha-cluster --dry-run --name prod --kubernetes-version 1.34" + options,
	} {
		path := filepath.Join(t.TempDir(), name+".yaml")
		lo.Must0(os.WriteFile(path, []byte(run(t, line, "", exit.OK)), 0o600))
		arguments = append(arguments, path)
	}
	if output, err := exec.CommandContext(t.Context(), "cfn-lint", arguments...).CombinedOutput(); err != nil {
		t.Errorf("cfn-lint: %v\n%s", err, output)
	}
}
