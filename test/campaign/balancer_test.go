package campaign

import (
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
)

const targetGroup = "web"

// balancer is a load balancer controller with one group of instance targets.
type balancer struct {
	client *elb.Client
	group  *string
}

// addBalancer comes before the simulator's hooks are set.
func (w *world) addBalancer() {
	client := elb.NewFromConfig(account.Config(w.sim))
	group := lo.Must(client.CreateTargetGroup(w.ctx, &elb.CreateTargetGroupInput{
		Name: new(targetGroup), VpcId: new(w.sim.VPC()), Protocol: types.ProtocolEnumTcp, Port: new(int32(30080)),
	})).TargetGroups[0].TargetGroupArn
	lo.Must(client.ModifyTargetGroupAttributes(w.ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: group,
		Attributes:     []types.TargetGroupAttribute{{Key: new("deregistration_delay.timeout_seconds"), Value: new("30")}},
	}))
	w.balancer = &balancer{client, group}
}

// syncTarget registers a Ready node, and deregisters one that is excluded. A call that fails is made again at the next tick.
func (w *world) syncTarget(h *simNode, node *corev1.Node) {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	state := h.TargetGroups[targetGroup]
	registered := state != "" && state != string(types.TargetHealthStateEnumDraining)
	if w.balancer == nil || h.State != "running" || registered != excluded || !registered && !kubelet.Ready(node) {
		return
	}
	w.sim.SetHooks(awssim.Hooks{}) // These calls are not the controller's.
	defer w.sim.SetHooks(w.hooks())
	targets := []types.TargetDescription{{Id: &h.ID}}
	if excluded {
		_, _ = w.balancer.client.DeregisterTargets(w.ctx, &elb.DeregisterTargetsInput{TargetGroupArn: w.balancer.group, Targets: targets})
		return
	}
	h.registered = w.clock.Now()
	_, _ = w.balancer.client.RegisterTargets(w.ctx, &elb.RegisterTargetsInput{TargetGroupArn: w.balancer.group, Targets: targets})
}

// checkTarget is called when a working instance is ended. Its registration may be too recent for the controller to have seen.
func (w *world) checkTarget(h *simNode) {
	if h.registered.IsZero() || w.clock.Since(h.registered) < time.Minute || w.drainReasonOn(h.PrivateDNSName) == forced {
		return
	}
	w.count(targetsDrain)
	instance, _ := lo.Find(w.sim.Instances(), func(i awssim.Instance) bool { return i.ID == h.ID })
	if state := instance.TargetGroups[targetGroup]; state != "" && !instance.Ended() && !instance.Draining { // Then EKS ends it, and later.
		w.fail(targetsDrain, "%s was terminated while its target was %s", h.ID, state)
	}
}
