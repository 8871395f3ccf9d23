// Package delivery binds pods to the nodes that were launched for them, and then opens those nodes to kube-scheduler.
//
// kube-scheduler knows nothing of the plan. Left alone, it would fill the first nodes with the wrong pods, and the rest
// would no longer fit. So each new node is held with a taint until its pods are bound.
//
// Start with decide in decide.go, which is pure. It takes bindings from binder.go, and asks the table of rules in holds.go
// which nodes stay held. The controller in this file carries the decision out. claims.go and consumers.go add resource claims.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// +kubebuilder:rbac:groups="",resources=pods/binding,verbs=create
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status,verbs=patch

// bindingsPerPass bounds how stale the snapshot behind a binding can be.
const bindingsPerPass = 500

type controller struct {
	env      loop.Env
	bindings *prometheus.CounterVec
	// lastBacklog is when a pass last made bindingsPerPass bindings, and so probably left some waiting.
	lastBacklog time.Time

	mutex    sync.Mutex
	failures failures
	// unconfirmed lists the bindings that returned an error but may have been made. They keep their room until read back.
	unconfirmed []binding
	// claimsUnconfirmed is true from a failed write to a resource claim until that has been read back.
	claimsUnconfirmed bool
}

// New returns the delivery loop. One binder serves all held nodes, since a zone spread fills its zones in turn.
func New(env loop.Env) loop.Loop {
	c := &controller{
		env:      env,
		bindings: env.Metrics.Counter("bindings_total", "Attempts to bind a pod to a held node: bound, conflict or error.", "result"),
		failures: newFailures(),
	}
	return loop.Loop{
		Name:  "delivery",
		Wakes: state.PendingPods | state.BoundPods | state.Nodes | state.Machines | state.Other,
		Pause: 50 * time.Millisecond,
		Pass:  c.pass,
	}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	if err := c.confirmClaims(ctx); err != nil {
		return loop.Result{}, err
	}
	confirmErr := c.confirmBindings(ctx)
	snapshot := c.env.Snapshot()
	c.failures.expire(snapshot.Now)
	decided := decide(snapshot, c.env.Settings(), c.failures, c.lastBacklog)
	c.failures.deny(snapshot.Now, decided.unbindable...)

	overdueErr := loop.Do(ctx, decided.overdue, func(node *cluster.Node) error {
		return c.stopWaitingFor(ctx, node, snapshot)
	})
	lackingClaims, reserveErr := c.reserveClaims(ctx, decided.bindings)
	// Each round was checked assuming that the earlier ones succeed, so a failure ends the bindings.
	var bindErr error
	for _, round := range withoutPods(bindingRounds(decided.bindings), lackingClaims) {
		bindErr = loop.Do(ctx, round, func(b binding) error { return c.bind(ctx, b) })
		if bindErr != nil {
			break
		}
	}
	if len(decided.bindings) >= bindingsPerPass && (bindErr == nil || loop.OnlyConflicts(bindErr)) {
		c.lastBacklog = snapshot.Now
	}
	// Open nodes only now, since the bindings were checked assuming that kube-scheduler cannot use them.
	openErr := loop.Do(ctx, decided.open, func(status holdStatus) error { return c.open(ctx, status) })
	unreserveErr := loop.Do(ctx, decided.unreserve, func(u unreservation) error { return c.unreserve(ctx, u) })
	return decided.again, errors.Join(confirmErr, overdueErr, reserveErr, bindErr, openErr, unreserveErr, c.keepHeld(ctx, decided))
}

// keepHeld switches held nodes between the taint and the cordon, and records why they are held.
func (c *controller) keepHeld(ctx context.Context, decided decision) error {
	return errors.Join(
		loop.Do(ctx, decided.holdAgain, func(node *cluster.Node) error { return c.holdAgain(ctx, node) }),
		loop.Do(ctx, decided.cordon, func(node *cluster.Node) error {
			return c.patchNode(ctx, node, func(object *corev1.Node) { machines.HoldByCordon(object, node.Machine.Name) })
		}),
		loop.Do(ctx, decided.taint, func(node *cluster.Node) error {
			return c.patchNode(ctx, node, func(object *corev1.Node) { machines.Hold(object, c.env.Clock.Now()) })
		}),
		loop.Do(ctx, decided.explain, func(status holdStatus) error { return c.setDelivered(ctx, status, metav1.ConditionFalse) }))
}

// patchNode fails if the Node has changed since the snapshot, so a cordon that was added meanwhile is never taken for ours.
func (c *controller) patchNode(ctx context.Context, node *cluster.Node, change func(*corev1.Node)) error {
	if _, err := loop.Patch(ctx, c.env.Client, node.Object, change); err != nil {
		return fmt.Errorf("changing the hold on %s: %w", node.Name, err)
	}
	return nil
}

func (c *controller) setDelivered(ctx context.Context, status holdStatus, value metav1.ConditionStatus) error {
	_, err := instances.SetCondition(ctx, c.env, status.node.Machine, v1alpha1.ConditionDelivered, value, status.reason, status.message)
	return err
}

var errTaken = apierrors.NewConflict(corev1.Resource("pods"), "", errors.New("bound or deleted meanwhile"))

func (c *controller) bind(ctx context.Context, b binding) error {
	identity := metav1.ObjectMeta{Namespace: b.pod.Namespace, Name: b.pod.Name, UID: b.pod.UID}
	c.env.State.Assume(b.pod, b.node.Name)
	err := c.env.Client.SubResource("binding").Create(ctx, &corev1.Pod{ObjectMeta: identity},
		&corev1.Binding{ObjectMeta: identity, Target: corev1.ObjectReference{Kind: "Node", Name: b.node.Name}})

	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.failures.note(b.pod, err, c.env.Clock.Now())
	if err == nil {
		c.bindings.WithLabelValues("bound").Inc()
		return nil
	}
	if refused(err) {
		c.env.State.Forget(b.pod)
	} else {
		c.unconfirmed = append(c.unconfirmed, b)
	}
	if taken(err) {
		c.bindings.WithLabelValues("conflict").Inc() // kube-scheduler got there first, which is fine.
		return errTaken
	}
	c.bindings.WithLabelValues("error").Inc()
	return fmt.Errorf("binding pod %s to %s: %w", b.pod.Key(), b.node.Name, err)
}

// open removes the hold from the Node first, so that a Machine is never Delivered while its Node is held.
func (c *controller) open(ctx context.Context, status holdStatus) error {
	machine := status.node.Machine
	err := c.patchNode(ctx, status.node, machines.Open)
	if err != nil || !machine.Is(v1alpha1.ConditionInitialized) || machine.Is(v1alpha1.ConditionDelivered) {
		return err
	}
	return c.setDelivered(ctx, status, metav1.ConditionTrue)
}

// stopWaitingFor lets a late Machine go on booting, but has its pods planned again. If its zone has no registered node,
// the new plan avoids that zone.
func (c *controller) stopWaitingFor(ctx context.Context, late *cluster.Node, snapshot *cluster.Snapshot) error {
	zone := late.Labels[corev1.LabelTopologyZone]
	if !slices.ContainsFunc(snapshot.Nodes, func(node *cluster.Node) bool {
		return node.Object != nil && node.Labels[corev1.LabelTopologyZone] == zone
	}) {
		c.env.State.AddShortage(cluster.Shortage{
			Scope:  cluster.Scope{Provisioner: late.Source, Zone: zone},
			Reason: "NodeOverdue",
			Until:  snapshot.Now.Add(c.env.Settings().ShortageTTL),
		})
	}
	const message = "Other nodes have stopped waiting for this one, and its pods are planned again"
	_, err := instances.SetCondition(ctx, c.env, late.Machine, v1alpha1.ConditionOverdue, metav1.ConditionTrue, "HoldTimeout", message)
	if err == nil {
		c.env.Events.Event(late.Machine, corev1.EventTypeWarning, "Overdue", message)
	}
	return err
}
