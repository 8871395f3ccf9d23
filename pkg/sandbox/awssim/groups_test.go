package awssim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

var pool = new("pool")

type groupInput = autoscaling.CreateAutoScalingGroupInput

func (a *account) settle() { a.clock.Step(time.Minute) }

func (a *account) groupTemplate(name string) *types.LaunchTemplateSpecification {
	id := a.template(name, func(d *templateData) { d.InstanceType = "m5.large" })
	return &types.LaunchTemplateSpecification{LaunchTemplateId: &id, Version: new("1")}
}

func (a *account) groupInput(desired int32) *groupInput {
	return &groupInput{
		AutoScalingGroupName: pool, MinSize: new(int32(1)), MaxSize: new(int32(10)),
		DesiredCapacity: &desired, LaunchTemplate: a.groupTemplate("first"),
		VPCZoneIdentifier: new(*a.subnet("private-a1").SubnetId + "," + *a.subnet("private-b1").SubnetId),
	}
}

// withGroup returns an account with a settled group over zones a and b.
func withGroup(t *testing.T, desired int32, adjust ...func(*groupInput)) *account {
	a := newAccount(t)
	in := a.groupInput(desired)
	for _, change := range adjust {
		change(in)
	}
	must(a.groups.CreateAutoScalingGroup(t.Context(), in))
	a.settle()
	return a
}

func (a *account) group(name *string) types.AutoScalingGroup {
	in := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{*name}}
	return lo.FirstOrEmpty(must(a.groups.DescribeAutoScalingGroups(a.Context(), in)).AutoScalingGroups)
}

func (a *account) lifecycles() map[types.LifecycleState]int {
	return lo.CountValuesBy(a.group(pool).Instances, func(i types.Instance) types.LifecycleState { return i.LifecycleState })
}

func (a *account) resize(desired int32) {
	must(a.groups.SetDesiredCapacity(a.Context(), &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: pool, DesiredCapacity: &desired,
	}))
	a.settle()
}

func (a *account) terminateMember(id string, decrement bool) string {
	return code(a.groups.TerminateInstanceInAutoScalingGroup(a.Context(), &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement,
	}))
}

func mixed(in *groupInput) {
	in.MixedInstancesPolicy = &types.MixedInstancesPolicy{
		LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: in.LaunchTemplate,
			Overrides:                   []types.LaunchTemplateOverrides{{InstanceType: new("m5.xlarge")}, {InstanceType: new("c5.large")}},
		},
		InstancesDistribution: &types.InstancesDistribution{
			OnDemandBaseCapacity: new(int32(1)), OnDemandPercentageAboveBaseCapacity: new(int32(20)),
		},
	}
	in.LaunchTemplate = nil
}

func TestMixedGroup(t *testing.T) {
	a := withGroup(t, 6, mixed, func(in *groupInput) {
		in.Context = new("my-context")
		in.Tags = []types.Tag{
			{Key: new("team"), Value: new("web"), PropagateAtLaunch: new(true)}, {Key: new("private"), PropagateAtLaunch: new(false)},
		}
	})
	expect(t, "zones", a.countBy(byZone), map[string]int{"us-east-1a": 3, "us-east-1b": 3})
	expect(t, "kinds", a.countBy(func(i awssim.Instance) string { return i.CapacityType + " " + i.Type }),
		map[string]int{"on-demand m5.xlarge": 2, "spot c5.large": 4})
	expect(t, "tags", lo.PickByKeys(a.alive()[0].Tags, []string{"team", "private", "aws:autoscaling:groupName"}), map[string]string{
		"team": "web", "aws:autoscaling:groupName": "pool",
	})

	must(a.groups.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: pool, MaxSize: new(int32(4)),
	}))
	a.settle()
	g := a.group(pool)
	expect(t, "a lower maximum drags it down", []any{*g.DesiredCapacity, len(a.alive())}, []any{int32(4), 4})
	expect(t, "shown", []string{
		*g.Context, *g.MixedInstancesPolicy.InstancesDistribution.SpotAllocationStrategy, *g.Instances[0].LaunchTemplate.LaunchTemplateName,
	},
		[]string{"my-context", "lowest-price", "first"})
}

func TestGroupsThatAreRefused(t *testing.T) {
	for name, adjust := range map[string]func(*groupInput){
		"context with $Latest": func(in *groupInput) { in.Context, in.LaunchTemplate.Version = new("c"), new("$Latest") },
		"desired above max":    func(in *groupInput) { in.DesiredCapacity = new(int32(11)) },
		"unknown subnet":       func(in *groupInput) { in.VPCZoneIdentifier = new("subnet-00000000") },
		"unknown version":      func(in *groupInput) { in.LaunchTemplate.Version = new("2") },
		"no template":          func(in *groupInput) { in.LaunchTemplate = nil },
		"wrong architecture": func(in *groupInput) {
			mixed(in)
			in.MixedInstancesPolicy.LaunchTemplate.Overrides[1].InstanceType = new("m6g.large")
		},
	} {
		a := newAccount(t)
		in := a.groupInput(1)
		adjust(in)
		expect(t, name, code(a.groups.CreateAutoScalingGroup(t.Context(), in)), "ValidationError")
	}
}

func TestTerminatingAMemberTwiceDecrementsTwice(t *testing.T) {
	a := withGroup(t, 3)
	id := a.alive()[0].ID
	expect(t, "calls", []string{
		a.terminateMember(id, true), a.terminateMember(id, true), a.terminateMember(id, true),
	}, []string{"", "", "ValidationError"})
	expect(t, "at once", []any{a.instance(id).State, a.lifecycles()["Terminating"]}, []any{"running", 1})
	a.settle()
	expect(t, "instances", len(a.alive()), 1)
	expect(t, "once it has gone", a.terminateMember(id, false), "ValidationError")
}

func TestGroupReplacesEndedInstancesAndEvensOutZones(t *testing.T) {
	a := withGroup(t, 4)
	a.inject(fault.Fault{Kind: fault.NoCapacity, For: 90 * time.Second, Scope: fault.Scope{Zone: "us-east-1a"}})
	a.inject(fault.Fault{Kind: fault.Stop, Scope: fault.Scope{Zone: "us-east-1a"}})
	a.settle()
	expect(t, "replaced elsewhere", a.countBy(byZone), map[string]int{"us-east-1b": 4})
	latest := must(a.groups.DescribeScalingActivities(t.Context(),
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: pool})).Activities[0]
	expect(t, "activity", latest.StatusCode == "Failed" && strings.Contains(*latest.StatusMessage, "InsufficientInstanceCapacity"), true)

	a.settle()
	expect(t, "rebalanced", a.countBy(byZone), map[string]int{"us-east-1a": 2, "us-east-1b": 2})

	must(a.groups.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: pool, ScalingProcesses: []string{"AZRebalance"},
	}))
	a.inject(fault.Fault{Kind: fault.NoCapacity, For: 30 * time.Second, Scope: fault.Scope{Zone: "us-east-1a"}})
	a.inject(fault.Fault{Kind: fault.Stop, Scope: fault.Scope{Zone: "us-east-1a"}})
	a.clock.Step(5 * time.Minute)
	expect(t, "while suspended", a.countBy(byZone), map[string]int{"us-east-1b": 4})
}

func protected(in *groupInput) { in.NewInstancesProtectedFromScaleIn = new(true) }

func TestProtectionStopsOnlyScaleIn(t *testing.T) {
	a := withGroup(t, 3, protected)
	a.resize(1)
	expect(t, "protected", len(a.alive()), 3)
	must(a.groups.SetInstanceProtection(t.Context(), &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: pool, InstanceIds: []string{a.alive()[0].ID}, ProtectedFromScaleIn: new(false),
	}))
	a.terminateMember(a.alive()[1].ID, false)
	a.settle()
	expect(t, "one released and one dismissed", len(a.alive()), 1)
}

func TestDeletingAGroup(t *testing.T) {
	a := withGroup(t, 2)
	remove := func(force bool) string {
		return code(a.groups.DeleteAutoScalingGroup(t.Context(), &autoscaling.DeleteAutoScalingGroupInput{
			AutoScalingGroupName: pool, ForceDelete: &force,
		}))
	}
	expect(t, "calls", []string{remove(false), remove(true)}, []string{"ResourceInUse", ""})
	expect(t, "status", *a.group(pool).Status, "Delete in progress")
	a.settle()
	expect(t, "left", []any{a.group(pool).AutoScalingGroupName == nil, len(a.alive()), remove(true)}, []any{true, 0, "ValidationError"})
}
