package awssim_test

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// cli runs the real AWS CLI, with nothing of the user's environment but the path, and returns all that it printed.
func cli(t *testing.T, endpoint, line string) string {
	// The variable is not enough: for SQS, version 1 of the CLI ignores it and dials the real service.
	command := exec.CommandContext(t.Context(), "aws", append(strings.Fields(line), "--endpoint-url", endpoint, "--output", "text")...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_DEFAULT_REGION=" + awssim.Region, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_PAGER=",
	}
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatalf("this test needs the AWS CLI on the path, as `make test` puts it: %v", err)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

// Each call costs a second, so there is about one for each service: the SDK's tests cover the rest.
func TestTheAWSCLIAgrees(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewServer(a.sim)
	t.Cleanup(server.Close)
	a.createStack("nodes.yaml")
	a.createNodeGroup()
	subnet := *a.subnet("private-b1").SubnetId
	a.template("web")
	threeRunning := strings.TrimSpace(strings.Repeat("running us-east-1a ", 3))

	for line, want := range map[string]string{
		"ec2 create-fleet --type instant --context mine --target-capacity-specification " +
			"TotalTargetCapacity=2,DefaultTargetCapacityType=spot" +
			" --launch-template-configs LaunchTemplateSpecification={LaunchTemplateName=web,Version=1}," +
			"Overrides=[{InstanceType=c5.large,SubnetId=" + subnet + "}]" +
			" --query Instances[].[InstanceType,Lifecycle,length(InstanceIds)]": "c5.large spot 2",
		"ec2 describe-instances --page-size 5 --filters Name=tag:eks:nodegroup-name,Values=pool" +
			" --query Reservations[].Instances[].[State.Name,Placement.AvailabilityZone]": threeRunning,
		"ec2 terminate-instances --instance-ids i-00000000000000000":      "(InvalidInstanceID.NotFound)",
		"ssm get-parameter --query Parameter.Value --name " + latestImage: a.parameter(latestImage),
		"pricing get-products --service-code AmazonEC2 --filters Type=TERM_MATCH,Field=instanceType,Value=m5.large " +
			"--query PriceList[0]": `"USD":"0.0960000000"`,
		"sqs get-queue-url --queue-name none": "(AWS.SimpleQueueService.NonExistentQueue)",
		"iam get-role --role-name workers --query " +
			"Role.AssumeRolePolicyDocument.Statement[0].Principal.Service": "ec2.amazonaws.com",
		"autoscaling describe-auto-scaling-groups --query " +
			"AutoScalingGroups[].[DesiredCapacity,Instances[0].LifecycleState]": "3 InService",
		"eks describe-nodegroup --cluster-name sandbox --nodegroup-name pool --query " +
			"nodegroup.[status,scalingConfig.desiredSize,amiType]": "ACTIVE 3 AL2023_x86_64_STANDARD",
		"eks create-fargate-profile --cluster-name sandbox --fargate-profile-name jobs --selectors namespace=jobs-* --subnets " +
			subnet + " --pod-execution-role-arn " +
			*roleARN(awssim.FargateRole) + " --query fargateProfile.[status,selectors[0].namespace]": "CREATING jobs-*",
		"cloudformation describe-stacks --stack-name stack --query Stacks[].[StackStatus,Outputs[0].OutputKey]": "CREATE_COMPLETE Profile",
	} {
		t.Run(strings.Fields(line)[1], func(t *testing.T) {
			t.Parallel()
			if got := cli(t, server.URL, line); !strings.Contains(got, want) {
				t.Errorf("aws %s\nprinted %q, want %q", line, got, want)
			}
		})
	}
}
