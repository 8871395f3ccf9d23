// Package termination drains the node of a deleted Machine, ends its instance, and only then removes both objects. No other
// loop carries out pkg/drain's plans. In each pass, prepare.go cordons and taints the Node, drain.go evicts its pods, finish
// (termination.go) terminates the instance, and shutdown.go removes the Node and the Machine once EC2 shows that the instance
// has stopped. requested.go has what differs for a node that is not ours, and that an annotation asks to have drained.
package termination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/pace"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/history"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;list;patch;delete
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups="",resources=services,verbs=list
// +kubebuilder:rbac:groups=apps,resources=deployments;replicasets,verbs=get

const (
	// terminateTimeout is short because every drain, even an urgent one, waits for the call. Repeating the call is harmless.
	terminateTimeout = 10 * time.Second
	pause            = 100 * time.Millisecond
)

type terminator struct {
	loop.Env
	cloud     cloud.Provider
	targets   targetFailures
	described instanceStates

	retries *pace.Pacer[string]
	records *records
	// controllers are those of the pass's snapshot.
	controllers map[cluster.WorkloadKey]cluster.Controller

	evictions, terminated *prometheus.CounterVec
	seconds               *prometheus.HistogramVec
}

// New returns the termination loop.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	t := &terminator{
		Env:     env,
		cloud:   provider,
		retries: pace.New[string](env.Clock, 250*time.Millisecond, 30*time.Second),
		records: &records{history: drain.NewHistory(), nodes: map[types.UID]*record{}},
		evictions: env.Metrics.Counter("evictions_total",
			"Attempts to move a pod off a draining node: evicted, refused, deleted at a deadline, released so that its successor "+
				"starts first, or restored to its ReplicaSet.", "result"),
		terminated: env.Metrics.Counter("machines_terminated_total", "Machines whose instance was ended.", "provisioner"),
		seconds: env.Metrics.Histogram("machine_termination_duration_seconds",
			"Time from a Machine's deletion until its instance was ended.",
			[]float64{1, 5, 15, 30, 60, 120, 300, 900, 3600, 14400}),
	}
	return loop.Loop{
		Name: "termination", Wakes: state.Machines | state.Nodes | state.BoundPods | state.Other, Pause: pause, Pass: t.pass,
	}
}

// pass keeps each node's errors to that node, so that one stuck drain holds up no other.
func (t *terminator) pass(ctx context.Context) (loop.Result, error) {
	snapshot := t.Snapshot()
	var due loop.Result
	var leaving, shuttingDown, ownerless []*cluster.Node
	for _, node := range slices.Concat(snapshot.Nodes, snapshot.ShuttingDown) {
		if !needsWork(node) {
			continue
		}
		switch wait := t.retries.Remaining(node.Name); {
		case wait > 0:
			due = loop.Soonest(due, loop.RequeueAfter(wait))
		case drainsForOthers(node):
			leaving = append(leaving, node)
		case node.Machine == nil:
			ownerless = append(ownerless, node)
		case node.Object != nil && node.Machine.IsShuttingDown():
			shuttingDown = append(shuttingDown, node)
		default:
			leaving = append(leaving, node)
		}
	}
	t.controllers = snapshot.Controllers
	t.reportLostReplies(leaving)
	t.records.prune(snapshot)
	byNeed, preparing := t.prepareAll(ctx, leaving)
	drained, draining := t.drainAll(ctx, snapshot, byNeed[needsDrain])
	drained = append(drained, byNeed[needsTermination]...)
	described := sync.OnceValue(func() instanceStates { return t.describe(ctx, slices.Concat(drained, shuttingDown, ownerless)) })
	finishing := t.finish(ctx, drained, described)
	awaiting := t.each(ctx, shuttingDown, func(i int) (loop.Result, error) { return t.removeOnceHalted(ctx, shuttingDown[i], described) })
	due = loop.Soonest(due, preparing, draining, finishing, awaiting, t.freeOwnerlessNodes(ctx, ownerless, described))
	if _, followsPods := draining.Delay(); !followsPods && len(leaving) == 0 && !t.records.releasedLately() {
		due = due.Ignoring(state.BoundPods | state.Other)
	}
	return due, ctx.Err()
}

func needsWork(node *cluster.Node) bool {
	asked := drainsForOthers(node) || (node.Machine != nil && node.Machine.DeletionTimestamp == nil && node.DrainRequested())
	return asked || isDeleting(node.Machine) || isDeleting(node.Object) || lostItsNode(node) || lostItsInstance(node)
}

func isDeleting[T any, P interface {
	*T
	client.Object
}](object P) bool {
	return object != nil && object.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(object, v1alpha1.Finalizer)
}

func lostItsNode(node *cluster.Node) bool {
	return node.Object == nil && node.Machine.Is(v1alpha1.ConditionRegistered) && node.Machine.DeletionTimestamp == nil
}

func lostItsInstance(node *cluster.Node) bool {
	return node.Machine != nil && node.Machine.Is(v1alpha1.ConditionInstanceGone) && node.Machine.DeletionTimestamp == nil
}

// finish terminates the instances, and goes on to remove the nodes of those that AWS confirms.
func (t *terminator) finish(ctx context.Context, drained []*cluster.Node, described func() instanceStates) loop.Result {
	// A pool ends its own instances, since that changes its size, and says when each has gone.
	drained = lo.Filter(drained, func(node *cluster.Node, _ int) bool {
		return node.OwnsInstance() || node.Machine.Is(v1alpha1.ConditionInstanceGone)
	})
	launched := lo.FilterMap(drained, func(node *cluster.Node, _ int) (string, bool) {
		id := node.Machine.Status.InstanceID
		return id, id != "" && node.OwnsInstance() && !t.records.of(node).ended
	})
	var failed map[string]error
	if len(launched) > 0 {
		call, cancel := context.WithTimeout(ctx, terminateTimeout)
		defer cancel()
		failed = t.cloud.Terminate(call, launched)
	}
	return t.each(ctx, drained, func(i int) (loop.Result, error) {
		node, machine := drained[i], drained[i].Machine
		err := failed[machine.Status.InstanceID]
		if err != nil && (!errors.Is(err, cloud.ErrNotFound) || instances.MayBeInvisible(machine, t.Clock.Now())) {
			t.Events.Event(machine, corev1.EventTypeWarning, "TerminationFailed", err.Error())
			return loop.Result{}, fmt.Errorf("ending instance %s: %w", machine.Status.InstanceID, err)
		}
		t.records.of(node).ended = machine.Status.InstanceID != ""
		wait, err := t.freePods(ctx, node, described)
		if _, waits := wait.Delay(); waits || err != nil {
			return wait, err
		}
		return t.removeOnceHalted(ctx, node, described)
	})
}

// remove deletes the Node before the Machine, so that a crash between the two leaves nothing without an owner.
func (t *terminator) remove(ctx context.Context, node *cluster.Node) error {
	if node.Object != nil {
		if err := t.dropFinalizer(ctx, node.Object); err != nil {
			return err
		}
		if err := loop.Delete(ctx, t.Client, node.Object); err != nil {
			return err
		}
	}
	machine := node.Machine
	t.History.Add(history.OfMachine(machine, time.Time{})...) // It may go before the history loop has seen it.
	if err := t.dropFinalizer(ctx, machine); err != nil || machine.Status.InstanceID == "" {
		return err
	}
	t.terminated.WithLabelValues(machine.Supplier()).Inc()
	t.seconds.WithLabelValues().Observe(t.Clock.Since(machine.DeletionTimestamp.Time).Seconds())
	t.Log.Info("Terminated", "machine", machine.Name, "instance", machine.Status.InstanceID)
	return nil
}

// freeOwnerlessNodes removes the finalizer from deleted Nodes whose Machine has gone. One that is still Ready is kept until the
// sweep has adopted its instance, so that it is drained.
func (t *terminator) freeOwnerlessNodes(ctx context.Context, ownerless []*cluster.Node, described func() instanceStates) loop.Result {
	read := sync.OnceValues(func() ([]*v1alpha1.Machine, error) { return instances.ReadMachines(ctx, t.Env) })
	return t.each(ctx, ownerless, func(i int) (loop.Result, error) {
		node := ownerless[i]
		all, err := read()
		if err != nil {
			return loop.Result{}, err
		}
		id := node.Object.Spec.ProviderID
		if id != "" && slices.ContainsFunc(all, func(m *v1alpha1.Machine) bool { return m.Status.ProviderID == id }) {
			return loop.RequeueAfter(t.retries.Next(node.Name)), nil // The cache is behind.
		}
		if node.Ready() && described().mayStillRun(node) {
			return loop.RequeueAfter(t.retries.Next(node.Name)), nil
		}
		return loop.Result{}, t.dropFinalizer(ctx, node.Object)
	})
}

func (t *terminator) dropFinalizer(ctx context.Context, object client.Object) error {
	return client.IgnoreNotFound(loop.RemoveFinalizer(ctx, t.Client, object))
}

// each acts on nodes concurrently, and turns an error into a later attempt for that node alone.
func (t *terminator) each(ctx context.Context, nodes []*cluster.Node, act func(i int) (loop.Result, error)) loop.Result {
	due, _ := loop.Each(ctx, lo.Range(len(nodes)), func(i int) (loop.Result, error) {
		node := nodes[i]
		wait, err := act(i)
		if err == nil {
			return wait, nil
		}
		if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			t.Log.Error(err, "Termination failed, and will be tried again", "node", node.Name)
		}
		return loop.RequeueAfter(t.retries.Next(node.Name)), nil
	})
	return due
}
