// Package disruption carries out decisions to remove or replace nodes. All that an action needs is stored on its
// Machines, so it goes on, or is undone, after a restart at any write.
package disruption

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// The pause between decisions grows with the cluster, so that deciding takes a small share of a core however
// busy the cluster is.
const (
	leastPause  = 2 * time.Second
	pausePerPod = 200 * time.Microsecond
)

type controller struct {
	env     loop.Env
	metrics *instruments
	moves   moves
	// unwritten are the last decision's verdicts that nodes do not carry yet.
	unwritten []disruption.Verdict
	// watchedSince is the time of the first decision.
	watchedSince time.Time
	// mayDecide is the earliest time for the next decision.
	mayDecide time.Time
}

// New returns the disruption loop. It runs only when the cluster changes or a deadline comes.
func New(env loop.Env) loop.Loop {
	c := &controller{env: env, metrics: newInstruments(env.Metrics), moves: moves{}}
	return loop.Loop{
		Name:  "disruption",
		Wakes: state.PendingPods | state.BoundPods | state.Nodes | state.Machines | state.NodeSources | state.Other,
		Pause: 500 * time.Millisecond,
		Pass:  c.pass,
	}
}

// pass takes a new snapshot for each step, since each must see the writes of the one before.
func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	var due loop.Result
	var errs []error
	for _, step := range []func(context.Context) (loop.Result, error){
		c.advance, c.followMoves, c.decide, c.syncTaints, c.leaveBalancers, c.writeVerdicts,
	} {
		wait, err := step(ctx)
		due, errs = loop.Soonest(due, wait), append(errs, err)
	}
	return due, errors.Join(errs...)
}

// decide starts new actions, and returns when the passing of time alone calls for another decision.
func (c *controller) decide(ctx context.Context) (loop.Result, error) {
	if now := c.env.Clock.Now(); now.Before(c.mayDecide) {
		return loop.RequeueAfter(c.mayDecide.Sub(now)), nil
	}
	snapshot, done, err := c.snapshotForBuying(ctx)
	if err != nil {
		return loop.Result{}, err
	}
	defer done()
	c.watchedSince = lo.CoalesceOrEmpty(c.watchedSince, snapshot.Now)
	snapshot.WatchedSince = c.watchedSince
	decision := disruption.Decide(snapshot)
	now := c.env.Clock.Now()
	c.metrics.observe(decision, snapshot, now.Sub(snapshot.Now))
	c.mayDecide = now.Add(leastPause + time.Duration(countPods(snapshot))*pausePerPod)
	c.unwritten = decision.Verdicts

	due := loop.RequeueAt(decision.Next, now)
	pretended, actions := lo.FilterReject(decision.Actions, func(action *disruption.Action, _ int) bool {
		return c.onlyPretends(snapshot, action.Nodes)
	})
	c.pretend(decision, pretended)
	actions, repeatErr := c.withoutRepeats(ctx, actions)
	startErr := loop.Do(ctx, actions, func(action *disruption.Action) error { return c.start(ctx, snapshot, decision, action) })
	// A node's verdict is written with its part in an action, and not at all if that fails.
	c.unwritten = slices.DeleteFunc(c.unwritten, func(verdict disruption.Verdict) bool { return verdict.Action != nil && verdict.Code != dryRun })
	return due, errors.Join(repeatErr, startErr, loop.Do(ctx, decision.Overdue, func(node *cluster.Node) error {
		retirement := node.Machine.Status.Retirement
		return instances.DeleteMachine(ctx, c.env, node.Machine, retirement.Reason, retirement.Message)
	}))
}

// onlyPretends reports whether a dry run keeps these nodes.
func (c *controller) onlyPretends(snapshot *cluster.Snapshot, nodes []*cluster.Node) bool {
	return c.env.Settings().DisruptionDryRun && !lo.EveryBy(nodes, func(node *cluster.Node) bool { return disruption.Requested(snapshot, node) })
}

// snapshotForBuying returns a snapshot whose limits nobody else uses up until done is called.
func (c *controller) snapshotForBuying(ctx context.Context) (snapshot *cluster.Snapshot, done func(), err error) {
	if done, err = c.env.LockProvisioning(ctx); err != nil {
		return nil, nil, err
	}
	snapshot = c.env.Snapshot()
	if len(snapshot.Policy.Limits) > 0 || slices.ContainsFunc(snapshot.NodeSources, func(s *cluster.NodeSource) bool { return len(s.Limits) > 0 }) {
		return snapshot, done, nil
	}
	done()
	return snapshot, func() {}, nil
}

func countPods(snapshot *cluster.Snapshot) (pods int) {
	for _, node := range snapshot.Nodes {
		pods += len(node.Pods)
	}
	return pods
}
