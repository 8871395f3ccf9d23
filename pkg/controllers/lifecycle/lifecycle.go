// Package lifecycle follows a launched Machine until its Node has registered and is initialized, and deletes a Machine that
// misses a deadline. The delivery loop then binds its pods. Afterwards lifecycle keeps the Machine's Ready condition in step
// with the Node. Start with advance.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;patch;delete
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status;provisioners/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;patch

type controller struct {
	env loop.Env

	timeouts       *prometheus.CounterVec
	startupSeconds *prometheus.HistogramVec
}

// New returns the lifecycle loop.
func New(env loop.Env) loop.Loop {
	c := &controller{
		env: env,
		timeouts: env.Metrics.Counter("machine_timeouts_total", "Machines that were replaced because their node did not join in time.",
			"provisioner", "reason"),
		startupSeconds: env.Metrics.Histogram("machine_startup_duration_seconds",
			"Time from a Machine's creation until it was initialized.",
			[]float64{5, 15, 30, 45, 60, 90, 120, 180, 300, 600, 900}),
	}
	return loop.Loop{Name: "lifecycle", Wakes: state.Nodes | state.Machines | state.NodeSources, Pause: 50 * time.Millisecond, Pass: c.pass}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.env.Snapshot()
	pending := lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool {
		machine := node.Machine
		return machine != nil && node.Phase != cluster.Leaving && machine.Is(v1alpha1.ConditionLaunched) &&
			(c.isPartlyInitialized(node) || !hasInstanceAnnotation(machine) || !machines.NodeReadyIsCurrent(node))
	})
	awaited := snapshot.PodsOfIncompleteNodes()
	trialsDue, trialsErr := c.endTrials(ctx, snapshot)
	blocksDue, blocksErr := c.endBlocks(ctx, snapshot)
	due, err := loop.Each(ctx, pending, func(node *cluster.Node) (loop.Result, error) {
		due, err := c.reconcile(ctx, *node, instances.Provisioner(snapshot, node.Machine), awaited[node])
		if err != nil {
			return loop.Result{}, fmt.Errorf("following Machine %s: %w", node.Machine.Name, err)
		}
		return due, nil
	})
	return loop.Soonest(due, trialsDue, blocksDue), errors.Join(err, trialsErr, blocksErr, c.settleAtomicLaunches(ctx, snapshot))
}

// hasInstanceAnnotation reports whether a Machine's instance id is also in an annotation, which survives the loss of its status.
func hasInstanceAnnotation(machine *v1alpha1.Machine) bool {
	return machine.Annotations[v1alpha1.AnnotationInstanceID] == machine.Status.InstanceID
}

// reconcile takes the node by value, so that it can replace the Machine with each saved version.
func (c *controller) reconcile(
	ctx context.Context, node cluster.Node, provisioner *v1alpha1.Provisioner, awaited []*cluster.Pod,
) (_ loop.Result, err error) {
	if !hasInstanceAnnotation(node.Machine) {
		node.Machine, err = loop.Patch(ctx, c.env.Client, node.Machine, machines.AnnotateInstance)
		if err != nil {
			return loop.Result{}, err
		}
	}
	if !node.Machine.Is(v1alpha1.ConditionInitialized) {
		return c.advance(ctx, &node, provisioner, awaited)
	}
	node.Machine, err = loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
		machines.SetNodeReady(machine, &node, c.env.Clock.Now())
	})
	if err != nil || !c.isPartlyInitialized(&node) {
		return loop.Result{}, err
	}
	return c.reconcileMissing(ctx, &node, awaited)
}

func (c *controller) advance(
	ctx context.Context, node *cluster.Node, provisioner *v1alpha1.Provisioner, awaited []*cluster.Pod,
) (loop.Result, error) {
	machine, settings := node.Machine, c.env.Settings()
	switch {
	case node.Object == nil && machine.Is(v1alpha1.ConditionRegistered):
		return loop.Result{}, nil // The Node has been removed, so the termination loop will delete the Machine.
	case node.Object == nil:
		return c.enforceDeadline(ctx, machine, provisioner, deadline{
			since: v1alpha1.ConditionLaunched, step: v1alpha1.ConditionRegistered,
			limit: settings.RegistrationTimeout, reason: v1alpha1.ReasonRegistrationTimeout, missing: "no Node has registered",
		})
	case !machine.Is(v1alpha1.ConditionRegistered):
		binds := settings.PodBinding && machine.Spec.Delivery == v1alpha1.DeliveryBind
		return loop.RequeueNow(), c.register(ctx, node, binds || machine.AwaitsAtomicLaunch())
	}
	missing := missingFrom(node, awaited)
	if missing == "" {
		return loop.Result{}, c.initialize(ctx, node, provisioner)
	}
	machine, err := c.setInitializing(ctx, node, v1alpha1.ConditionInitialized, missing, awaited)
	if err != nil {
		return loop.Result{}, err
	}
	return c.enforceDeadline(ctx, machine, provisioner, deadline{
		since: v1alpha1.ConditionRegistered, step: v1alpha1.ConditionInitialized,
		limit: settings.InitializationTimeout, reason: v1alpha1.ReasonInitializationTimeout, missing: missing,
	})
}

func (c *controller) register(ctx context.Context, node *cluster.Node, hold bool) error {
	now := c.env.Clock.Now()
	_, err := loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) { machines.Register(object, node, hold, now) })
	if err != nil {
		return err
	}
	_, err = loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
		machines.SetRegistered(machine, node.Object.Name, "Registered", now)
	})
	return err
}

func (c *controller) initialize(ctx context.Context, node *cluster.Node, provisioner *v1alpha1.Provisioner) error {
	if _, err := loop.Patch(ctx, c.env.Client, node.Object, machines.LabelInitialized); err != nil {
		return err
	}
	machine, err := c.setInitialized(ctx, node)
	if err != nil {
		return err
	}
	c.startupSeconds.WithLabelValues().Observe(c.env.Clock.Since(machine.CreationTimestamp.Time).Seconds())
	c.env.Log.V(1).Info("Initialized", "machine", machine.Name, "node", node.Name)
	// Only a node that was created after the pause shows that launches work again.
	if provisioner != nil && provisioner.Status.Backoff != nil && !machine.CreationTimestamp.Before(&provisioner.Status.Backoff.Until) {
		_, err = loop.PatchStatus(ctx, c.env.Client, provisioner, func(p *v1alpha1.Provisioner) { p.Status.Backoff = nil })
	}
	return err
}

// deadline is how long a Machine may stay at one step.
type deadline struct {
	since, step     string
	limit           time.Duration
	reason, missing string
}

// enforceDeadline deletes a Machine that is past its deadline. Its launch was fruitless, and its pods are planned again.
func (c *controller) enforceDeadline(
	ctx context.Context, machine *v1alpha1.Machine, provisioner *v1alpha1.Provisioner, d deadline,
) (loop.Result, error) {
	now := c.env.Clock.Now()
	d.limit += v1alpha1.StartDelay(machine.Spec.Labels)
	if left := machine.TrueSince(d.since).Add(d.limit).Sub(now); left > 0 {
		return loop.RequeueAfter(left), nil
	}
	message := fmt.Sprintf("Gave up on instance %s after %s: %s", machine.Status.InstanceID, d.limit, d.missing)
	if machine.Spec.Pool != nil { // Its pods are planned again, and its pool knows whether the instance is ours to replace.
		_, err := instances.SetCondition(ctx, c.env, machine, v1alpha1.ConditionOverdue, metav1.ConditionTrue, d.reason, message)
		return loop.Result{}, err
	}
	if provisioner != nil {
		c.env.Events.Event(provisioner, corev1.EventTypeWarning, d.reason, message)
	}
	machine, err := instances.SetCondition(ctx, c.env, machine, d.step, metav1.ConditionFalse, d.reason, message)
	if err != nil {
		return loop.Result{}, err
	}
	c.timeouts.WithLabelValues(machine.Spec.Provisioner, d.reason).Inc()
	c.env.Events.Event(machine, corev1.EventTypeWarning, d.reason, message)
	c.env.Log.Info("Deleting Machine", "machine", machine.Name, "reason", d.reason, "message", message)
	return loop.Result{}, loop.Delete(ctx, c.env.Client, machine)
}
