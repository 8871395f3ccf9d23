package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// setInitialized records in the same write whether something is still missing, so that no plan gives up on it in between.
func (c *controller) setInitialized(ctx context.Context, node *cluster.Node) (*v1alpha1.Machine, error) {
	now := c.env.Clock.Now()
	return loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
		machines.SetCondition(machine, v1alpha1.ConditionInitialized, metav1.ConditionTrue, "Initialized", "", now)
		if node.Missing != nil { // The next pass adds the message, and tells the pods.
			machines.SetCondition(machine, v1alpha1.ConditionFullyInitialized, metav1.ConditionFalse, v1alpha1.ReasonInitializing, "", now)
		}
	})
}

// taintedLate reports whether a readiness taint reached a new node only after it had opened, and keeps its pods off.
// No other taint counts by then, since it may be a person's way to empty the node.
func taintedLate(node *cluster.Node, now time.Time, limit time.Duration) bool {
	if node.Phase != cluster.Open || len(node.Taints) == 0 || node.Machine.GaveUpInitialization() ||
		!now.Before(node.Machine.TrueSince(v1alpha1.ConditionRegistered).Add(limit)) {
		return false
	}
	idle := !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves)
	return slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		planned := slices.ContainsFunc(node.Machine.Spec.Taints, func(own v1alpha1.Taint) bool { return own.Key == taint.Key })
		return cluster.IsReadinessTaint(taint) && !planned && (idle || taint.Effect == corev1.TaintEffectNoExecute)
	})
}

// isPartlyInitialized reports whether a node still lacks something that some of its pods need.
func (c *controller) isPartlyInitialized(node *cluster.Node) bool {
	return node.Initializing() || taintedLate(node, c.env.Clock.Now(), c.initializationTimeout(node))
}

func (c *controller) initializationTimeout(node *cluster.Node) time.Duration {
	return c.env.Settings().InitializationTimeout + v1alpha1.StartDelay(node.Labels)
}

// reconcileMissing follows an initialized Node that lacks what some of its pods need. At the timeout their room is
// given up. The node stays, since it serves the others.
func (c *controller) reconcileMissing(ctx context.Context, node *cluster.Node, awaited []*cluster.Pod) (loop.Result, error) {
	const condition = v1alpha1.ConditionFullyInitialized
	limit := c.initializationTimeout(node)
	left := node.Machine.TrueSince(v1alpha1.ConditionRegistered).Add(limit).Sub(c.env.Clock.Now())
	takesPods := node.Phase == cluster.Held || node.Phase == cluster.Open
	switch {
	case !node.Initializing(): // It was tainted late, which the next snapshot shows as missing.
		_, err := instances.SetCondition(ctx, c.env, node.Machine, condition, metav1.ConditionFalse, v1alpha1.ReasonInitializing, "")
		return loop.Result{}, err
	case node.Missing == nil && takesPods:
		_, err := instances.SetCondition(ctx, c.env, node.Machine, condition, metav1.ConditionTrue, "Initialized", "")
		return loop.Result{}, err
	case node.Missing == nil && left > 0:
		return loop.RequeueAfter(left), nil
	case left > 0:
		_, err := c.setInitializing(ctx, node, condition, node.Missing.String(), awaited)
		return loop.RequeueAfter(left), err
	}
	missing := "the Node takes no pods"
	if node.Missing != nil {
		missing = node.Missing.String()
	}
	const reason = v1alpha1.ReasonInitializationTimeout
	message := fmt.Sprintf("Stopped keeping room on node %s after %s: %s", node.Name, limit, missing)
	machine, err := instances.SetCondition(ctx, c.env, node.Machine, condition, metav1.ConditionFalse, reason, message)
	if err == nil {
		c.env.Events.Event(machine, corev1.EventTypeWarning, reason, message)
		c.notifyPods(node, awaited, corev1.EventTypeWarning, reason, "Stopped waiting for node")
	}
	return loop.Result{}, err
}

// setInitializing records what is missing on a condition. If that has changed, it notifies the pods too.
func (c *controller) setInitializing(
	ctx context.Context, node *cluster.Node, condition, missing string, awaited []*cluster.Pod,
) (*v1alpha1.Machine, error) {
	previous := meta.FindStatusCondition(node.Machine.Status.Conditions, condition)
	machine, err := instances.SetCondition(ctx, c.env, node.Machine, condition, metav1.ConditionFalse, v1alpha1.ReasonInitializing, missing)
	if err == nil && node.Ready() && (previous == nil || previous.Message != missing) {
		c.notifyPods(node, awaited, corev1.EventTypeNormal, "WaitingForNode", "Waiting for node")
	}
	return machine, err
}

// notifyPods gives each pod that needs something which the node lacks an event that names it.
func (c *controller) notifyPods(node *cluster.Node, pods []*cluster.Pod, eventType, reason, lead string) {
	for _, pod := range pods {
		if missing := node.MissingFor(pod); missing != nil {
			subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			c.env.Events.Eventf(subject, eventType, reason, "%s %s: %s", lead, node.Name, missing)
		}
	}
}

// missingFrom says what a Node still lacks before it can run any of its pods, or "" when that is nothing.
func missingFrom(node *cluster.Node, awaited []*cluster.Pod) string {
	object, spec := node.Object, node.Machine.Spec
	if !node.Ready() {
		return "the Node is not Ready"
	}
	for _, taint := range object.Spec.Taints {
		if isTransientTaint(taint, spec.StartupTaints) {
			return fmt.Sprintf("the Node still has the taint %s", taint.Key)
		}
	}
	// A pool's roll goes on once its new node is initialized, whatever pods that has.
	if node.Missing == nil || (spec.Succeeds == "" && canServe(node, awaited)) {
		return ""
	}
	return node.Missing.String()
}

// canServe reports whether a node runs a pod, or could run one of the pending pods that it awaits.
func canServe(node *cluster.Node, awaited []*cluster.Pod) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Moves() && node.MissingFor(pod) == nil }) ||
		slices.ContainsFunc(awaited, func(pod *cluster.Pod) bool { return node.MissingFor(pod) == nil })
}

// isTransientTaint reports whether a taint is one that a starting node loses by itself.
func isTransientTaint(taint corev1.Taint, startup []v1alpha1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, machines.TaintUninitialized:
		return true
	default:
		return slices.ContainsFunc(startup, func(s v1alpha1.Taint) bool { return s.Key == taint.Key && s.Effect == taint.Effect })
	}
}
