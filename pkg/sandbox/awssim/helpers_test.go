package awssim_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

const (
	transition  = 2 * time.Second
	latestImage = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
)

var embedded = catalog.Embedded()

// account is a simulator on a virtual clock, and the real SDK's clients for it. They do not retry.
type account struct {
	*testing.T
	sim    *awssim.Simulator
	clock  *clocktesting.FakeClock
	config aws.Config
	// privateSubnet is known in advance, for callers who may not describe subnets.
	privateSubnet string

	ec2    *ec2.Client
	iam    *iam.Client
	sqs    *sqs.Client
	eks    *eks.Client
	groups *autoscaling.Client
	stacks *cloudformation.Client
}

func newAccount(t *testing.T, adjust ...func(*awssim.Options)) *account {
	clock := clocktesting.NewFakeClock(time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC))
	options := awssim.Options{Clock: clock, Catalog: embedded, Unthrottled: true}
	for _, change := range adjust {
		change(&options)
	}
	a := account{T: t, sim: awssim.New(options), clock: clock}.as("admin")
	a.privateSubnet = core.FixedID("subnet", "sandbox-private-a1")
	return a
}

func throttled(options *awssim.Options) { options.Unthrottled = false }

// as returns the same account, for the holder of another access key.
func (a account) as(accessKey string) *account {
	a.config = aws.Config{
		Region: awssim.Region, BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &http.Client{Transport: a.sim},
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, "secret", ""),
		Retryer:     func() aws.Retryer { return aws.NopRetryer{} },
	}
	a.ec2, a.iam, a.sqs = ec2.NewFromConfig(a.config), iam.NewFromConfig(a.config), sqs.NewFromConfig(a.config)
	a.eks, a.groups, a.stacks = eks.NewFromConfig(a.config), autoscaling.NewFromConfig(a.config), cloudformation.NewFromConfig(a.config)
	return &a
}

// must is for calls that the test needs to succeed. Its panic fails the test, with the line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// code returns the error code that a call ended in, or nothing.
func code[T any](_ T, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	if err != nil {
		return "no reply"
	}
	return ""
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func filterBy(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}

func tagged(resourceType ec2types.ResourceType, key, value string) ec2types.TagSpecification {
	return ec2types.TagSpecification{ResourceType: resourceType, Tags: []ec2types.Tag{{Key: &key, Value: &value}}}
}

func (a *account) inject(f fault.Fault) []string { return must(a.sim.Inject(f)) }

func (a *account) parameter(name string) string {
	return *must(ssm.NewFromConfig(a.config).GetParameter(a.Context(), &ssm.GetParameterInput{Name: &name})).Parameter.Value
}

// subnet takes the end of a Name tag, such as private-a1.
func (a *account) subnet(name string) ec2types.Subnet {
	return must(a.ec2.DescribeSubnets(a.Context(), &ec2.DescribeSubnetsInput{Filters: filterBy("tag:Name", "sandbox-"+name)})).Subnets[0]
}

type templateData = ec2types.RequestLaunchTemplateData

func (a *account) templateData(adjust ...func(*templateData)) *templateData {
	data := &templateData{
		ImageId:            new(a.parameter(latestImage)),
		UserData:           new(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\necho <hello>"))),
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(awssim.InstanceProfile)},
	}
	for _, change := range adjust {
		change(data)
	}
	return data
}

func (a *account) template(name string, adjust ...func(*templateData)) string {
	in := &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: a.templateData(adjust...)}
	return *must(a.ec2.CreateLaunchTemplate(a.Context(), in)).LaunchTemplate.LaunchTemplateId
}

// fleet asks for on-demand instances from offerings that are written as m5.large/private-a1.
func (a *account) fleet(template string, count int32, offerings ...string) *ec2.CreateFleetInput {
	overrides := lo.Map(offerings, func(offering string, i int) ec2types.FleetLaunchTemplateOverridesRequest {
		instanceType, subnet, _ := strings.Cut(offering, "/")
		return ec2types.FleetLaunchTemplateOverridesRequest{
			InstanceType: ec2types.InstanceType(instanceType), SubnetId: a.subnet(subnet).SubnetId, Priority: new(float64(i)),
		}
	})
	return &ec2.CreateFleetInput{
		Type: ec2types.FleetTypeInstant,
		LaunchTemplateConfigs: []ec2types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &ec2types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateId: &template, Version: new("1")},
			Overrides:                   overrides,
		}},
		TargetCapacitySpecification: &ec2types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: &count, DefaultTargetCapacityType: "on-demand",
		},
	}
}

func onSpot(in *ec2.CreateFleetInput) *ec2.CreateFleetInput {
	in.TargetCapacitySpecification.DefaultTargetCapacityType = "spot"
	return in
}

// launch returns the ids of a fleet's instances, and the codes of its errors.
func (a *account) launch(in *ec2.CreateFleetInput) (ids, codes []string) {
	out := must(a.ec2.CreateFleet(a.Context(), in))
	return lo.FlatMap(out.Instances, func(i ec2types.CreateFleetInstance, _ int) []string { return i.InstanceIds }),
		lo.Map(out.Errors, func(e ec2types.CreateFleetError, _ int) string { return *e.ErrorCode })
}

// running starts instances of m5.large in zone a, and waits until they run.
func (a *account) running(count int32, adjust ...func(*ec2.CreateFleetInput) *ec2.CreateFleetInput) []string {
	in := a.fleet(a.template("running-"+a.clock.Now().Format("150405")), count, "m5.large/private-a1")
	for _, change := range adjust {
		in = change(in)
	}
	ids, _ := a.launch(in)
	a.clock.Step(transition)
	return ids
}

func (a *account) instance(id string) awssim.Instance {
	return lo.KeyBy(a.sim.Instances(), func(i awssim.Instance) string { return i.ID })[id]
}

func (a *account) alive() []awssim.Instance {
	return lo.Reject(a.sim.Instances(), func(i awssim.Instance, _ int) bool { return i.Ended() })
}

// countBy counts the instances that have not ended, by some trait.
func (a *account) countBy(trait func(awssim.Instance) string) map[string]int {
	return lo.CountValuesBy(a.alive(), trait)
}

func byType(i awssim.Instance) string         { return i.Type }
func byZone(i awssim.Instance) string         { return i.Zone }
func byImage(i awssim.Instance) string        { return i.ImageID }
func byCapacityType(i awssim.Instance) string { return i.CapacityType }

func (a *account) describe(in *ec2.DescribeInstancesInput) []ec2types.Instance {
	var instances []ec2types.Instance
	for pages := ec2.NewDescribeInstancesPaginator(a.ec2, in); pages.HasMorePages(); {
		for _, reservation := range must(pages.NextPage(a.Context())).Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances
}

func (a *account) terminate(ids ...string) string {
	return code(a.ec2.TerminateInstances(a.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
}
