package aws_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

const (
	listGroups = "elasticloadbalancing:DescribeTargetGroups"
	readGroup  = "elasticloadbalancing:DescribeTargetHealth"
)

// onOtherPort avoids the group's own port, which is the only one that a read of named targets would find.
func onOtherPort(ids []string) []types.TargetDescription {
	return lo.Map(ids, func(id string, _ int) types.TargetDescription {
		return types.TargetDescription{Id: &id, Port: new(int32(31000))}
	})
}

func (a *account) targetGroup(name, vpc string, kind types.TargetTypeEnum, ids ...string) *string {
	client := elb.NewFromConfig(a.config)
	arn := lo.Must(client.CreateTargetGroup(a.t.Context(), &elb.CreateTargetGroupInput{
		Name: &name, VpcId: &vpc, TargetType: kind, Protocol: "TCP", Port: new(int32(80)),
	})).TargetGroups[0].TargetGroupArn
	lo.Must(client.RegisterTargets(a.t.Context(), &elb.RegisterTargetsInput{TargetGroupArn: arn, Targets: onOtherPort(ids)}))
	return arn
}

func (a *account) deregister(arn *string, ids ...string) {
	input := &elb.DeregisterTargetsInput{TargetGroupArn: arn, Targets: onOtherPort(ids)}
	lo.Must(elb.NewFromConfig(a.config).DeregisterTargets(a.t.Context(), input))
}

func (a *account) wantTargetsAfter(wait time.Duration, ids []string, want map[string]cloud.Target) {
	a.t.Helper()
	a.clock.Step(wait)
	if got, err := a.Targets(a.t.Context(), ids); err != nil || !maps.Equal(got, want) {
		a.t.Fatalf("got %v and %v, want %v", got, err, want)
	}
}

func TestAnInstanceIsATargetUntilItHasDrainedFromEveryGroup(t *testing.T) {
	a := newAccount(t)
	ids := a.launch(a.order(v1alpha1.Provider{}, 2, "m5.large"))
	id := ids[0]
	admin, web := a.targetGroup("admin", a.sim.VPC(), "instance", id), a.targetGroup("web", a.sim.VPC(), "instance", id)
	a.wantTargetsAfter(0, ids, map[string]cloud.Target{id: {State: cloud.TargetRegistered, Group: "admin"}})

	a.deregister(web, id)
	a.wantTargetsAfter(299*time.Second, ids, map[string]cloud.Target{id: {State: cloud.TargetDraining, Group: "web"}})
	a.wantTargetsAfter(5*time.Second, ids, map[string]cloud.Target{id: {State: cloud.TargetRegistered, Group: "admin"}})

	lo.Must(elb.NewFromConfig(a.config).DeleteTargetGroup(t.Context(), &elb.DeleteTargetGroupInput{TargetGroupArn: admin}))
	a.wantTargetsAfter(5*time.Second, ids, nil)
}

func TestAStoppedInstanceIsNoTarget(t *testing.T) {
	a := newAccount(t)
	ids := a.launch(a.order(v1alpha1.Provider{}, 1, "m5.large"))
	a.targetGroup("web", a.sim.VPC(), "instance", ids...)
	a.inject(fault.Fault{Kind: fault.Stop})
	a.wantTargetsAfter(settling, ids, nil)
}

func TestWithoutInstanceTargetGroupsOneListingAnswersEveryone(t *testing.T) {
	a := newAccount(t)
	a.targetGroup("pods", a.sim.VPC(), "ip", "10.0.0.9")
	a.targetGroup("elsewhere", "vpc-0123456789abcdef0", "instance")
	for i := range 100 {
		a.wantTargetsAfter(100*time.Millisecond, []string{fmt.Sprintf("i-%017x", i)}, nil)
	}
	if lists, reads := a.calls(listGroups), a.calls(readGroup); lists != 1 || reads != 0 {
		t.Errorf("got %d listings and %d reads", lists, reads)
	}
}

func TestManyGroupsAreReadInTurnAndNoInstanceIsClearedEarly(t *testing.T) {
	const groups = 60
	a := newAccount(t)
	ids := a.launch(a.order(v1alpha1.Provider{}, 2, "m5.large"))
	for i := range groups - 1 {
		a.targetGroup(fmt.Sprint("other-", i), a.sim.VPC(), "instance")
	}
	a.deregister(a.targetGroup("web", a.sim.VPC(), "instance", ids[0]), ids[0])
	for second := range 30 {
		if _, waits := lo.Must(a.Targets(t.Context(), ids))[ids[0]]; !waits {
			t.Fatalf("a draining instance was cleared after %d seconds", second)
		}
		if reads := a.calls(readGroup); reads > 15+2*second {
			t.Fatalf("got %d reads in %d seconds", reads, second)
		}
		a.clock.Step(time.Second)
	}
	a.wantTargetsAfter(0, ids, map[string]cloud.Target{ids[0]: {State: cloud.TargetDraining, Group: "web"}})
	if reads := a.calls(readGroup); reads > groups+2 {
		t.Errorf("got %d reads, so groups that hold neither instance were read again", reads)
	}
}

func TestAnOldReadDoesNotClearANewerTarget(t *testing.T) {
	a := newAccount(t)
	ids := a.launch(a.order(v1alpha1.Provider{}, 2, "m5.large"))
	a.targetGroup("web", a.sim.VPC(), "instance")
	a.wantTargetsAfter(0, ids[:1], nil)
	a.targetGroup("web", a.sim.VPC(), "instance", ids[1])
	a.wantTargetsAfter(time.Minute, ids, map[string]cloud.Target{ids[1]: {State: cloud.TargetRegistered, Group: "web"}})
}

func TestARoleThatMayNotReadTargetGroupsIsRefusedWithoutACallEachTime(t *testing.T) {
	a := newAccount(t)
	ids := a.launch(a.order(v1alpha1.Provider{}, 1, "m5.large"))
	a.failCall(listGroups, "AccessDenied")
	for range 3 {
		_, err := a.Targets(t.Context(), ids)
		if _, refused := errors.AsType[*cloud.Refusal](err); !refused || a.calls(listGroups) != 1 {
			t.Fatalf("got %v after %d calls", err, a.calls(listGroups))
		}
	}
	a.sim.ClearFaults()
	a.wantTargetsAfter(time.Minute, ids, nil)
}

func TestOnlyTheirOwnEndpointPutsLoadBalancersOutOfReach(t *testing.T) {
	for action, outOfReach := range map[string]bool{"elasticloadbalancing:*": true, "eks:*": false} {
		a := newAccount(t)
		a.inject(fault.Fault{Kind: fault.LoseReply, Scope: fault.Scope{Action: action}})
		a.restart()
		if _, err := a.Targets(t.Context(), []string{"i-1"}); err == nil || errors.Is(err, cloud.ErrNeverReached) != outOfReach {
			t.Errorf("with no reply to %s, got %v", action, err)
		}
	}
}
