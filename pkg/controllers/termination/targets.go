package termination

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

const (
	// pollInterval is how often AWS is asked about what a node waits for.
	pollInterval = 5 * time.Second
	// pollTimeout is short because urgent drains wait for the call too.
	pollTimeout = 5 * time.Second
	// failingFor is how long drains wait for an endpoint that has never answered. It is then tried every failingPause.
	failingFor   = 20 * time.Second
	failingPause = time.Minute
)

// targetFailures remembers whether the target groups can be read.
type targetFailures struct {
	// failingSince is zero while they can. givenUp is the time of the last failure that drains did not wait for.
	failingSince, givenUp time.Time
}

// askLoadBalancers records the targets of the drains that wait for them, and returns when to ask again.
func (t *terminator) askLoadBalancers(ctx context.Context, plans []*drain.Plan) (changed bool, wait loop.Result) {
	plans = lo.Filter(plans, func(plan *drain.Plan, _ int) bool { return plan.Stage == drain.LoadBalancers })
	if len(plans) == 0 {
		return false, loop.Result{}
	}
	ids := lo.Map(plans, func(plan *drain.Plan, _ int) string { return plan.Node.Machine.Status.InstanceID })
	targets, settled := t.readTargets(ctx, ids)
	for _, plan := range plans {
		record := t.records.of(plan.Node)
		if target := targets[plan.Node.Machine.Status.InstanceID]; settled && record.target != target {
			record.target = target
			changed = true
		}
	}
	return changed, loop.RequeueAfter(pollInterval)
}

// readTargets asks AWS for the instances' targets. settled is false after a failure that may pass, which drains wait out
// within their timeout. If the target groups can never be read, it returns no targets.
func (t *terminator) readTargets(ctx context.Context, ids []string) (targets map[string]cloud.Target, settled bool) {
	if t.Clock.Since(t.targets.givenUp) < failingPause {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	targets, err := t.cloud.Targets(ctx, ids)
	if err == nil {
		t.targets.failingSince, t.targets.givenUp = time.Time{}, time.Time{}
		return targets, true
	}
	t.targets.failingSince = lo.CoalesceOrEmpty(t.targets.failingSince, t.Clock.Now())
	outOfReach := errors.Is(err, cloud.ErrNeverReached) && t.Clock.Since(t.targets.failingSince) >= failingFor
	if !outOfReach && !errors.As(err, new(*cloud.Refusal)) {
		return nil, false
	}
	if t.targets.givenUp.IsZero() {
		t.Log.Error(err, "Drains do not wait for load balancers. If a permission is missing, run fleetwright bootstrap apply")
	}
	t.targets.givenUp = t.Clock.Now()
	return nil, true
}
