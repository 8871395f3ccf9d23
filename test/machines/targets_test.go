package machines_test

import (
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestAnInstanceAndItsDaemonsLiveUntilItsTargetsHaveDrained(t *testing.T) {
	failing := func(code string) *fault.Fault {
		return &fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: "elasticloadbalancing:Describe*"}, Code: code}
	}
	for name, test := range map[string]struct {
		registered, deregistered bool
		timeout                  time.Duration
		fault                    *fault.Fault
		// The instance ends between these times.
		after, by time.Duration
	}{
		"it is no target":   {by: time.Second},
		"it drains":         {registered: true, deregistered: true, after: 295 * time.Second, by: 315 * time.Second},
		"a short timeout":   {registered: true, deregistered: true, timeout: time.Minute, after: 50 * time.Second, by: 65 * time.Second},
		"it stays a target": {registered: true, after: 110 * time.Second, by: 125 * time.Second},
		"we may not look":   {registered: true, deregistered: true, fault: failing("AccessDenied"), by: time.Second},
		"AWS keeps failing": {registered: true, deregistered: true, fault: failing(""), after: 470 * time.Second, by: 490 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.settings.LoadBalancerDrainTimeout = lo.CoalesceOrEmpty(test.timeout, r.settings.LoadBalancerDrainTimeout)
			machine, node := r.addRunningMachine("m")
			r.create(testobjects.Pod("proxy").OwnedBy("DaemonSet", "proxy").On(node.Name).Pod)
			r.run(5 * time.Second) // The instance must be running.
			balancer, target := elb.NewFromConfig(r.provider.SDKConfig()), []types.TargetDescription{{Id: &machine.Status.InstanceID}}
			group := lo.Must(balancer.CreateTargetGroup(t.Context(), &elb.CreateTargetGroupInput{
				Name: new("web"), VpcId: new(r.sim.VPC()), TargetType: types.TargetTypeEnumInstance, Protocol: "TCP", Port: new(int32(80)),
			})).TargetGroups[0].TargetGroupArn
			if test.registered {
				lo.Must(balancer.RegisterTargets(t.Context(), &elb.RegisterTargetsInput{TargetGroupArn: group, Targets: target}))
			}
			if test.deregistered {
				lo.Must(balancer.DeregisterTargets(t.Context(), &elb.DeregisterTargetsInput{TargetGroupArn: group, Targets: target}))
			}
			if test.fault != nil {
				r.inject(*test.fault)
			}
			r.delete(machine)
			if test.after > 0 {
				r.run(test.after)
				r.wantPodsOn(node.Name, 1)
				r.wantDrainWaits(machine, "WaitingForLoadBalancers", "target group")
				r.restart()
			}
			r.run(test.by - test.after)
			if len(r.live()) != 0 {
				t.Fatal("the instance still runs")
			}
			r.run(5 * time.Second)
			r.wantPaired(0)
		})
	}
}
