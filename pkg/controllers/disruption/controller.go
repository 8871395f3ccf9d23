// Package disruption carries out the decisions of pkg/disruption, whose package comment gives the whole path of a replacement.
// start.go records a new action on its Machines and creates the replacements. advance.go takes each later step, up to deleting
// the old Machines, which hands them to the termination loop. undo.go cancels an action. All that an action needs is stored on
// its Machines, so it goes on, or is undone, after a restart at any write.
package disruption

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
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

type controller struct {
	env     loop.Env
	metrics *instruments
	moves   moves
	// unwritten are the last decision's verdicts that nodes do not carry yet.
	unwritten []disruption.Verdict
	// verdictPaces limits how often each node's routine verdicts are written.
	verdictPaces map[string]*rate.Limiter
	// watchedSince is the time of the first decision.
	watchedSince time.Time
	// evictions is the count for Snapshot.RecentEvictions as it stood at evictedAt. A restart forgets it.
	evictions float64
	evictedAt time.Time
	pace      decisionPace
}

// New returns the disruption loop. It runs only when the cluster changes or a deadline comes.
func New(env loop.Env) loop.Loop {
	c := &controller{env: env, metrics: newInstruments(env.Metrics), moves: moves{}, verdictPaces: map[string]*rate.Limiter{}}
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
		c.advance, c.trackMoves, c.decide, c.syncTaints, c.leaveBalancers, c.writeVerdicts,
	} {
		wait, err := step(ctx)
		due = loop.Soonest(due, wait)
		errs = append(errs, err)
	}
	return due, errors.Join(errs...)
}

// decide starts new actions, and returns when the passing of time alone calls for another decision.
func (c *controller) decide(ctx context.Context) (loop.Result, error) {
	if next, now := c.pace.next(c.env.Snapshot()), c.env.Clock.Now(); now.Before(next) {
		return loop.RequeueAt(next, now), nil
	}
	snapshot, done, err := c.snapshotForLaunching(ctx)
	if err != nil {
		return loop.Result{}, err
	}
	defer done()
	c.watchedSince = lo.CoalesceOrEmpty(c.watchedSince, snapshot.Now)
	snapshot.WatchedSince = c.watchedSince
	snapshot.RecentEvictions = disruption.RecentEvictions(c.evictions, snapshot.Now.Sub(c.evictedAt))
	decision := disruption.Decide(snapshot)
	now := c.env.Clock.Now()
	c.metrics.observe(decision, snapshot, now.Sub(snapshot.Now))
	c.pace.decided(decision, now)
	c.unwritten = decision.Verdicts

	due := loop.RequeueAt(decision.Next, now)
	skipped, actions := lo.FilterReject(decision.Actions, func(action *disruption.Action, _ int) bool {
		return c.dryRunKeeps(snapshot, action.Nodes, action.Reason)
	})
	c.reportDryRun(decision, skipped)
	actions, repeatErr := c.withoutRepeats(ctx, actions)
	startErr := loop.Do(ctx, actions, func(action *disruption.Action) error { return c.start(ctx, snapshot, decision, action) })
	// A node's verdict is written with its part in an action, and not at all if that fails.
	c.unwritten = slices.DeleteFunc(c.unwritten, func(verdict disruption.Verdict) bool {
		return verdict.Action != nil && verdict.Code != dryRun
	})
	overdueErr := loop.Do(ctx, decision.Overdue, func(node *cluster.Node) error {
		retirement := node.Machine.Status.Retirement
		return instances.DeleteMachine(ctx, c.env, node.Machine, retirement.Reason, retirement.Message)
	})
	return due, errors.Join(repeatErr, startErr, overdueErr)
}

// dryRunKeeps reports whether dry run is on and applies to these nodes. It does not apply if their removal was requested.
func (c *controller) dryRunKeeps(snapshot *cluster.Snapshot, nodes []*cluster.Node, reason v1alpha1.DisruptionReason) bool {
	requested := func(node *cluster.Node) bool { return disruption.RemovalRequested(snapshot, node, reason) }
	return c.env.Settings().DisruptionDryRun && !lo.EveryBy(nodes, requested)
}

// snapshotForLaunching returns a snapshot. If any limit is set, it holds the provisioning lock until done is called, so that
// two loops do not both use the room under that limit.
func (c *controller) snapshotForLaunching(ctx context.Context) (snapshot *cluster.Snapshot, done func(), err error) {
	done, err = c.env.LockProvisioning(ctx)
	if err != nil {
		return nil, nil, err
	}
	snapshot = c.env.Snapshot()
	hasLimits := func(s *cluster.NodeSource) bool { return len(s.Limits) > 0 }
	if len(snapshot.Policy.Limits) > 0 || slices.ContainsFunc(snapshot.NodeSources, hasLimits) {
		return snapshot, done, nil
	}
	done()
	return snapshot, func() {}, nil
}

// countEvictions notes the pods of nodes that are drained to save money.
func (c *controller) countEvictions(nodes []*cluster.Node, now time.Time) {
	c.evictions = disruption.RecentEvictions(c.evictions, now.Sub(c.evictedAt))
	c.evictedAt = now
	for _, node := range nodes {
		c.evictions += float64(node.MovingPods())
	}
}
