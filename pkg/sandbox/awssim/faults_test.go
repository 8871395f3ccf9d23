package awssim_test

import (
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func TestLaunchFaults(t *testing.T) {
	zoneA, inB := fault.Scope{Zone: "us-east-1a"}, map[string]int{"us-east-1b": 3}
	for name, c := range map[string]struct {
		fault fault.Fault
		codes []string
		zones map[string]int
	}{
		"no capacity": {
			fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{InstanceType: "c5.*"}}, []string{"InsufficientInstanceCapacity"}, inB,
		},
		"only of spot": {
			fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{CapacityType: "spot"}}, nil, map[string]int{"us-east-1a": 3},
		},
		"another code": {
			fault.Fault{Kind: fault.NoCapacity, Count: 1, Code: "UnfulfillableCapacity"}, []string{"UnfulfillableCapacity"}, inB,
		},
		"quota": {
			fault.Fault{Kind: fault.Quota, VCPUs: 5}, []string{"VcpuLimitExceeded", "VcpuLimitExceeded"}, map[string]int{"us-east-1a": 2},
		},
		"full subnet":      {fault.Fault{Kind: fault.SubnetFull, Scope: zoneA}, []string{"InsufficientFreeAddressesInSubnet"}, inB},
		"zone outage":      {fault.Fault{Kind: fault.ZoneOutage, Scope: zoneA}, []string{"InsufficientInstanceCapacity"}, inB},
		"throttled in 200": {fault.Fault{Kind: fault.ThrottleInReply}, []string{"RequestLimitExceeded"}, nil},
	} {
		a := newAccount(t)
		a.inject(c.fault)
		_, codes := a.launch(a.fleet(a.template("web"), 3, "c5.large/private-a1", "m5.large/private-b1"))
		expect(t, name, []any{codes, a.countBy(byZone)}, []any{c.codes, c.zones})
	}
}

func TestCallFaultsSpeakEachProtocol(t *testing.T) {
	a := newAccount(t)
	calls := func() []string {
		return []string{
			code(a.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})),
			code(a.iam.GetRole(t.Context(), &iam.GetRoleInput{RoleName: new(awssim.NodeRole)})),
			code(a.sqs.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new(awssim.QueueName)})),
			code(a.eks.DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: cluster})),
		}
	}
	a.inject(fault.Fault{Kind: fault.Throttle, For: time.Minute})
	expect(t, "throttled", calls(), []string{"RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException"})
	a.clock.Step(time.Minute)
	a.inject(fault.Fault{Kind: fault.FailCall, Count: 2, Scope: fault.Scope{Action: "Get*"}})
	expect(t, "failing twice", calls(), []string{"", "InternalFailure", "InternalFailure", ""})
	expect(t, "faults left", a.sim.Faults(), nil)
}

func TestDroppedConnections(t *testing.T) {
	killed := func(r awssim.Request) error {
		if r.Action == "ec2:CreateFleet" {
			return errors.New("killed")
		}
		return nil
	}
	for name, c := range map[string]struct {
		arrange  func(*account)
		launched int
	}{
		"lost reply":  {func(a *account) { a.inject(fault.Fault{Kind: fault.LoseReply}) }, 2},
		"hook before": {func(a *account) { a.sim.SetHooks(awssim.Hooks{Before: killed}) }, 0},
		"hook after":  {func(a *account) { a.sim.SetHooks(awssim.Hooks{After: killed}) }, 2},
	} {
		a := newAccount(t)
		in := a.fleet(a.template("web"), 2, "m5.large/private-a1")
		c.arrange(a)
		expect(t, name, []any{code(a.ec2.CreateFleet(t.Context(), in)), len(a.alive())}, []any{"no reply", c.launched})
	}
}

func TestLateVisibility(t *testing.T) {
	a := newAccount(t)
	a.inject(fault.Fault{Kind: fault.LateVisibility, Delay: time.Minute})
	ids := a.running(1)
	expect(t, "listed", len(a.describe(&ec2.DescribeInstancesInput{})), 0)
	expect(t, "terminating a live instance", a.terminate(ids...), "InvalidInstanceID.NotFound")
	a.clock.Step(time.Minute)
	expect(t, "listed later", idsOf(a.describe(&ec2.DescribeInstancesInput{})), ids)
}

func TestNodeFaults(t *testing.T) {
	a := newAccount(t)
	a.inject(fault.Fault{Kind: fault.NeverRegisters, Count: 1, Scope: fault.Scope{Image: a.parameter(latestImage)}})
	a.inject(fault.Fault{Kind: fault.NeverReady, Count: 1})
	a.inject(fault.Fault{Kind: fault.LessMemory, Percent: 20})
	a.inject(fault.Fault{Kind: fault.LateLabel, Label: "a.io/ready=yes"})
	ids := a.running(3)
	expect(t, "label", a.instance(ids[2]).NodeSetup.Labels, map[string]string{"a.io/ready": "yes"})
	expect(t, "boots", lo.Map(a.alive(), func(i awssim.Instance, _ int) awssim.Boot { return i.Boot }),
		[]awssim.Boot{awssim.BootNeverRegisters, awssim.BootNeverReady, awssim.BootSucceeds})
	expect(t, "memory", a.instance(ids[2]).MissingMemoryPercent, 20)

	unhealthy := func() int { return lo.CountBy(a.alive(), func(i awssim.Instance) bool { return i.Unhealthy }) }
	a.inject(fault.Fault{Kind: fault.Unhealthy, Count: 1})
	a.inject(fault.Fault{Kind: fault.ZoneOutage, For: time.Minute})
	expect(t, "in an outage", unhealthy(), 3)
	a.clock.Step(time.Minute)
	expect(t, "after it", unhealthy(), 1)
	a.sim.ClearFaults()
	expect(t, "cleared", unhealthy(), 0)
}

func TestControlOverHTTP(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewServer(a.sim)
	defer server.Close()
	remote, ids := awssim.Remote{URL: server.URL}, a.running(1)

	expect(t, "struck", must(remote.Inject(t.Context(), fault.Fault{Kind: fault.Stop})), ids)
	expect(t, "instances", must(remote.Instances(t.Context())), a.sim.Instances())
	expect(t, "fleets counted", must(remote.Requests(t.Context())).Counts["ec2:CreateFleet"], 1)

	must(remote.Inject(t.Context(), fault.Fault{Kind: fault.Throttle, For: time.Minute}))
	a.clock.Step(time.Second)
	expect(t, "time left", must(remote.Faults(t.Context())), []fault.Fault{{Kind: fault.Throttle, For: 59 * time.Second}})
	lo.Must0(remote.ClearFaults(t.Context()))
	expect(t, "cleared", a.sim.Faults(), nil)

	for want, f := range map[string]fault.Fault{
		`unknown kind of fault "gremlins"`: {Kind: "gremlins"},
		"the fault throttle takes no zone": {Kind: fault.Throttle, Scope: fault.Scope{Zone: "us-east-1a"}},
	} {
		_, err := remote.Inject(t.Context(), f)
		expect(t, "refusal", err.Error(), want)
	}
}
