package awssim_test

import (
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
)

func TestATargetDrainsForItsGroupsDelay(t *testing.T) {
	a := newAccount(t)
	ctx, client := t.Context(), elb.NewFromConfig(a.config)
	targets := []types.TargetDescription{{Id: &a.running(1)[0]}}
	arn := lo.Must(client.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name: new("web"), VpcId: new(a.sim.VPC()), Protocol: "TCP", Port: new(int32(30080)),
	})).TargetGroups[0].TargetGroupArn
	lo.Must(client.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: arn, Attributes: []types.TargetGroupAttribute{{Key: new("deregistration_delay.timeout_seconds"), Value: new("40")}},
	}))
	register := func() {
		lo.Must(client.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: arn, Targets: targets}))
	}
	deregister := func() {
		lo.Must(client.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: arn, Targets: targets}))
	}
	expectAfter := func(wait time.Duration, want string) {
		t.Helper()
		a.clock.Step(wait)
		reply := lo.Must(client.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: arn, Targets: targets}))
		expect(t, "state", string(reply.TargetHealthDescriptions[0].TargetHealth.State), want)
	}

	deregister()
	expectAfter(0, "unused")
	register()
	expectAfter(0, "initial")
	expectAfter(transition, "healthy")
	deregister()
	expectAfter(39*time.Second, "draining")
	register()
	expectAfter(time.Minute, "healthy")
	deregister()
	expectAfter(30*time.Second, "draining")
	deregister()
	expectAfter(10*time.Second, "unused")
	expect(t, "groups left", len(a.sim.Instances()[0].TargetGroups), 0)
}
