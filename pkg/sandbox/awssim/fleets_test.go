package awssim_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

func TestFleetLaunchesWhatWasAskedFor(t *testing.T) {
	a := newAccount(t)
	template := a.template("web", func(d *templateData) {
		d.BlockDeviceMappings = []types.LaunchTemplateBlockDeviceMappingRequest{
			{DeviceName: new("/dev/xvda"), Ebs: &types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: new(int32(50))}},
		}
		d.TagSpecifications = []types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: "instance", Tags: tagged("", "team", "web").Tags},
		}
	})
	free := *a.subnet("private-b1").AvailableIpAddressCount
	in := a.fleet(template, 2, "m5.xlarge/private-a1", "m5.large/private-b1")
	in.Context, in.TagSpecifications = new("my-context"), []types.TagSpecification{tagged("instance", "batch", "one")}
	out := must(a.ec2.CreateFleet(t.Context(), in))

	got := a.instance(out.Instances[0].InstanceIds[0])
	expect(t, "instance", []any{got.Type, got.Zone, got.State, got.UserData, got.VolumeGiB, got.Boot, got.PrivateDNSName},
		[]any{
			"m5.large", "us-east-1b", "pending", "#!/bin/sh\necho <hello>", map[string]int{"/dev/xvda": 50},
			awssim.BootSucceeds, "ip-10-0-32-4.ec2.internal",
		})
	expect(t, "tags", got.Tags, map[string]string{
		"team": "web", "batch": "one", "aws:ec2:fleet-id": *out.FleetId, "aws:ec2launchtemplate:id": template,
		"aws:ec2launchtemplate:version": "1",
	})
	expect(t, "addresses taken", free-*a.subnet("private-b1").AvailableIpAddressCount, 2)
	expect(t, "client token", *a.describe(&ec2.DescribeInstancesInput{})[0].ClientToken, *out.FleetId+"-0")

	shown := must(a.ec2.DescribeFleets(t.Context(), &ec2.DescribeFleetsInput{FleetIds: []string{*out.FleetId}})).Fleets[0]
	expect(t, "context", *shown.Context, "my-context")
	expect(t, "fleets listed without an id", len(must(a.ec2.DescribeFleets(t.Context(), &ec2.DescribeFleetsInput{})).Fleets), 0)
}

func TestFleetStrategies(t *testing.T) {
	for name, c := range map[string]struct {
		adjust func(*ec2.CreateFleetInput)
		want   map[string]int
	}{
		"lowest price": {func(*ec2.CreateFleetInput) {}, map[string]int{"m5.large": 4}},
		"prioritized": {func(in *ec2.CreateFleetInput) {
			in.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: "prioritized"}
		}, map[string]int{"m5.2xlarge": 4}},
	} {
		a := newAccount(t)
		in := a.fleet(a.template("web"), 4, "m5.2xlarge/private-a1", "m5.large/private-a1")
		c.adjust(in)
		a.launch(in)
		expect(t, name, a.countBy(byType), c.want)
	}
}

func TestClientTokenReplaysTheFirstReply(t *testing.T) {
	a := newAccount(t)
	template := a.template("web")
	in := a.fleet(template, 3, "m5.large/private-a1")
	in.ClientToken = new("batch-1")
	first, _ := a.launch(in)
	a.terminate(first[0])
	must(a.ec2.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &template}))

	again, _ := a.launch(in)
	expect(t, "replayed ids", again, first)
	expect(t, "instances", len(a.sim.Instances()), 3)
	in.Context = new("changed")
	expect(t, "changed request", code(a.ec2.CreateFleet(t.Context(), in)), "IdempotentParameterMismatch")
}

func TestFleetsThatAreRefusedOutright(t *testing.T) {
	a := newAccount(t)
	template := a.template("web")
	type input = ec2.CreateFleetInput
	ref := func(in *input) *types.FleetLaunchTemplateSpecificationRequest {
		return in.LaunchTemplateConfigs[0].LaunchTemplateSpecification
	}
	for name, c := range map[string]struct {
		adjust func(*input)
		want   string
	}{
		"context with $Latest":  {func(in *input) { in.Context, ref(in).Version = new("c"), new("$Latest") }, "InvalidParameterValue"},
		"context with $Default": {func(in *input) { in.Context, ref(in).Version = new("c"), new("$Default") }, "InvalidParameterValue"},
		"no version":            {func(in *input) { ref(in).Version = nil }, "MissingParameter"},
		"unknown version":       {func(in *input) { ref(in).Version = new("7") }, "InvalidLaunchTemplateId.VersionNotFound"},
		"id and name":           {func(in *input) { ref(in).LaunchTemplateName = new("web") }, "InvalidParameterCombination"},
		"unknown id": {
			func(in *input) { ref(in).LaunchTemplateId = new("lt-00000000000000000") }, "InvalidLaunchTemplateId.NotFound",
		},
		"unknown name": {
			func(in *input) { ref(in).LaunchTemplateId, ref(in).LaunchTemplateName = nil, new("gone") },
			"InvalidLaunchTemplateName.NotFoundException",
		},
		"long token": {func(in *input) { in.ClientToken = new(strings.Repeat("x", 65)) }, "InvalidParameterValue"},
		"reserved tag": {
			func(in *input) { in.TagSpecifications = []types.TagSpecification{tagged("instance", "aws:x", "")} }, "InvalidParameterValue",
		},
		"not instant": {func(in *input) { in.Type = "" }, "UnsupportedOperation"},
		"dry run":     {func(in *input) { in.DryRun = new(true) }, "DryRunOperation"},
		"one type twice in a zone": {func(in *input) {
			in.LaunchTemplateConfigs = append(in.LaunchTemplateConfigs,
				a.fleet(template, 1, "m5.large/private-a2").LaunchTemplateConfigs...)
		}, "InvalidFleetConfig"},
		"oversized": {func(in *input) {
			in.LaunchTemplateConfigs[0].Overrides = slices.Repeat(in.LaunchTemplateConfigs[0].Overrides, 2000)
		}, "InvalidInput"},
	} {
		in := a.fleet(template, 1, "m5.large/private-a1")
		c.adjust(in)
		expect(t, name, code(a.ec2.CreateFleet(t.Context(), in)), c.want)
	}
	expect(t, "instances", len(a.sim.Instances()), 0)
}

func TestBadValuesSurfaceInTheReply(t *testing.T) {
	a := newAccount(t)
	disk := func(ebs types.LaunchTemplateEbsBlockDeviceRequest) func(*templateData) {
		return func(d *templateData) {
			d.BlockDeviceMappings = []types.LaunchTemplateBlockDeviceMappingRequest{{DeviceName: new("/dev/xvda"), Ebs: &ebs}}
		}
	}
	tag := func(resourceType types.ResourceType, key string) func(*templateData) {
		return func(d *templateData) {
			d.TagSpecifications = []types.LaunchTemplateTagSpecificationRequest{
				{ResourceType: resourceType, Tags: tagged("", key, "v").Tags},
			}
		}
	}
	for name, c := range map[string]struct {
		adjust func(*templateData)
		want   string
	}{
		"unknown-image":   {func(d *templateData) { d.ImageId = new("ami-00000000000000000") }, "InvalidAMIID.NotFound"},
		"malformed-image": {func(d *templateData) { d.ImageId = new("latest") }, "InvalidAMIID.Malformed"},
		"wrong-arch": {func(d *templateData) {
			d.ImageId = new(a.parameter(strings.Replace(latestImage, "x86_64", "arm64", 1)))
		}, "InvalidParameterValue"},
		"unknown-profile": {func(d *templateData) { d.IamInstanceProfile.Name = new("nobody") }, "InvalidParameterValue"},
		"unknown-group":   {func(d *templateData) { d.SecurityGroupIds = []string{"sg-00000000"} }, "InvalidGroup.NotFound"},
		"unknown-place": {
			func(d *templateData) { d.Placement = &types.LaunchTemplatePlacementRequest{GroupName: new("x")} },
			"InvalidPlacementGroup.Unknown",
		},
		"hop-limit": {func(d *templateData) {
			d.MetadataOptions = &types.LaunchTemplateInstanceMetadataOptionsRequest{HttpPutResponseHopLimit: new(int32(65))}
		}, "InvalidParameterValue"},
		"small-disk": {disk(types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: new(int32(8))}), "InvalidBlockDeviceMapping"},
		"iops-on-gp2": {
			disk(types.LaunchTemplateEbsBlockDeviceRequest{VolumeType: "gp2", Iops: new(int32(3000))}), "InvalidParameterCombination",
		},
		"spot-tag-on-demand":   {tag("spot-instances-request", "k"), "InvalidParameterValue"},
		"slash-in-a-shown-tag": {tag("instance", "kubernetes.io/cluster/x"), "InvalidParameterValue"},
	} {
		ids, codes := a.launch(a.fleet(a.template(name, c.adjust), 1, "m5.large/private-a1"))
		expect(t, name, append(ids, codes...), []string{c.want})
	}
	_, codes := a.launch(a.fleet(a.template("not-offered"), 1, "trn1.2xlarge/private-a1"))
	expect(t, "a type that the zone lacks", codes, []string{"Unsupported"})
}

func TestFullSubnetSpillsOver(t *testing.T) {
	a := newAccount(t)
	_, codes := a.launch(a.fleet(a.template("web"), 12, "m5.large/small-a", "m5.xlarge/private-b1"))
	expect(t, "errors, although the target was met", codes, []string{"InsufficientFreeAddressesInSubnet"})
	expect(t, "zones", a.countBy(byZone), map[string]int{"us-east-1a": 11, "us-east-1b": 1})
}

func TestFreshProfileIsRefusedAndItsRoleNeedsAnAccessEntry(t *testing.T) {
	a := newAccount(t)
	role := a.role("fresh", "ec2.amazonaws.com")
	must(a.iam.CreateInstanceProfile(t.Context(), &iam.CreateInstanceProfileInput{InstanceProfileName: new("fresh")}))
	must(a.iam.AddRoleToInstanceProfile(t.Context(), &iam.AddRoleToInstanceProfileInput{
		InstanceProfileName: new("fresh"), RoleName: new("fresh"),
	}))
	template := a.template("web", func(d *templateData) { d.IamInstanceProfile.Name = new("fresh") })

	refusal := must(a.ec2.CreateFleet(t.Context(), a.fleet(template, 1, "m5.large/private-a1"))).Errors[0]
	expect(t, "message", strings.Contains(*refusal.ErrorMessage, "Invalid IAM Instance Profile name"), true)
	a.clock.Step(3 * transition)
	ids, _ := a.launch(a.fleet(template, 1, "m5.large/private-a1"))
	expect(t, "without an entry", a.instance(ids[0]).Boot, awssim.BootNeverRegisters)
	a.admit(role)
	expect(t, "with one", a.instance(ids[0]).Boot, awssim.BootSucceeds)
}

func TestReservations(t *testing.T) {
	a := newAccount(t)
	reserve := func(criteria types.InstanceMatchCriteria) *string {
		return must(a.ec2.CreateCapacityReservation(t.Context(), &ec2.CreateCapacityReservationInput{
			InstanceType: new("m5.xlarge"), InstancePlatform: "Linux/UNIX", AvailabilityZone: new("us-east-1a"),
			InstanceCount: new(int32(2)), InstanceMatchCriteria: criteria,
		})).CapacityReservation.CapacityReservationId
	}
	strict := a.template("strict", func(d *templateData) {
		d.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: "capacity-reservations-only",
			CapacityReservationTarget:     &types.CapacityReservationTarget{CapacityReservationId: reserve("targeted")},
		}
	})
	_, codes := a.launch(a.fleet(strict, 3, "m5.xlarge/private-a1"))
	expect(t, "past a targeted reservation", codes, []string{"ReservationCapacityExceeded"})

	reserve("open")
	a.launch(a.fleet(a.template("loose"), 3, "m5.xlarge/private-a1"))
	expect(t, "with a silent overflow", a.countBy(byCapacityType), map[string]int{"reserved": 4, "on-demand": 1})
}

func TestSpreadGroupHoldsSevenAZone(t *testing.T) {
	a := newAccount(t)
	must(a.ec2.CreatePlacementGroup(t.Context(), &ec2.CreatePlacementGroupInput{GroupName: new("apart"), Strategy: "spread"}))
	template := a.template("web", func(d *templateData) { d.Placement = &types.LaunchTemplatePlacementRequest{GroupName: new("apart")} })
	a.launch(a.fleet(template, 20, "m5.large/private-a1", "m5.large/private-b1"))
	expect(t, "zones", a.countBy(byZone), map[string]int{"us-east-1a": 7, "us-east-1b": 7})
}

func TestTemplatesAndVersions(t *testing.T) {
	a := newAccount(t)
	create := func(name, userData string) string {
		return code(a.ec2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &name, LaunchTemplateData: &templateData{UserData: &userData},
		}))
	}
	withInterface := func(d *templateData) {
		d.NetworkInterfaces = []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{
			{Groups: []string{"sg-1"}, AssociatePublicIpAddress: new(false)},
		}
	}
	id := a.template("web")
	expect(t, "same name", create("web", "aGk="), "InvalidLaunchTemplateName.AlreadyExistsException")
	expect(t, "bad name", create("a:b", "aGk="), "InvalidLaunchTemplateName.MalformedException")
	expect(t, "too much user data", create("big", base64.StdEncoding.EncodeToString(make([]byte, 16385))), "InvalidUserData.Malformed")

	must(a.ec2.CreateLaunchTemplateVersion(t.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &id, LaunchTemplateData: a.templateData(withInterface, func(d *templateData) { d.KeyName = new("ssh") }),
	}))
	latest := must(a.ec2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &id, Versions: []string{"$Latest"},
	})).LaunchTemplateVersions[0]
	data := latest.LaunchTemplateData
	expect(t, "second version", fmt.Sprint(*latest.VersionNumber, *latest.DefaultVersion, *data.KeyName,
		data.NetworkInterfaces[0].Groups, *data.NetworkInterfaces[0].AssociatePublicIpAddress),
		fmt.Sprint(2, false, "ssh", []string{"sg-1"}, false))
}
