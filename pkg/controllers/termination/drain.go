package termination

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

const (
	// stepTimePerPass is how long steps may go on being taken in one pass, so that a new drain is not kept waiting.
	stepTimePerPass = 3 * time.Second
	// stepsTimeout ends those still under way: the client obeys a Retry-After, and webhooks may hang. It is longer,
	// since an eviction that is cut off after its budget was charged blocks that budget for two minutes.
	stepsTimeout = stepTimePerPass + 5*time.Second
)

// drainAll plans all drains together, carries the plans out, and returns the nodes whose instance may be ended.
func (t *terminator) drainAll(ctx context.Context, snapshot *cluster.Snapshot, nodes []*cluster.Node) ([]*cluster.Node, loop.Result) {
	decision := t.decide(snapshot, nodes)
	learned, polling := t.askLoadBalancers(ctx, decision.Plans)
	if learned {
		decision = t.decide(snapshot, nodes)
	}
	steering := t.steer(ctx, decision)
	drained, due := t.executeAll(ctx, decision.Plans)
	t.takeSteps(ctx, nil, decision.Restores, t.Clock.Now())
	return drained, loop.Soonest(due, loop.RequeueAt(decision.Recheck, t.Clock.Now()), polling, steering)
}

func (t *terminator) decide(snapshot *cluster.Snapshot, nodes []*cluster.Node) drain.Decision {
	for _, node := range snapshot.Nodes {
		if hasRecord(node) && !t.records.of(node).caughtUp {
			for _, pod := range node.Pods {
				t.records.noteUnconfirmed(pod, snapshot.Now)
			}
		}
	}
	draining := lo.Map(nodes, func(node *cluster.Node, _ int) drain.Node {
		record := t.records.of(node)
		return drain.Node{Node: node, Cordoned: record.cordoned, LastStep: record.lastStep, Target: record.target}
	})
	config := t.Settings()
	decision := drain.Decide(snapshot, draining, t.records.history, drain.Timeouts{
		Volumes: config.VolumeDetachTimeout, LoadBalancers: config.LoadBalancerDrainTimeout, Batch: config.BatchMax,
	})
	t.records.history.Unplaced = decision.Unplaced
	t.records.history.Steering = decision.Steering
	return decision
}

func (t *terminator) executeAll(ctx context.Context, plans []*drain.Plan) ([]*cluster.Node, loop.Result) {
	// The pass may run out of time before it reaches every node, so those that have waited longest go first.
	lastStep := func(plan *drain.Plan) time.Time {
		if plan.Urgent {
			return time.Time{}
		}
		return t.records.of(plan.Node).lastStep
	}
	plans = slices.SortedStableFunc(slices.Values(plans), func(a, b *drain.Plan) int { return lastStep(a).Compare(lastStep(b)) })
	nodes := lo.Map(plans, func(plan *drain.Plan, _ int) *cluster.Node { return plan.Node })
	started := t.Clock.Now()
	done := make([]bool, len(plans))
	due := t.each(ctx, nodes, func(i int) (wait loop.Result, err error) {
		if plans[i].Stage != drain.Done {
			return t.execute(ctx, plans[i], started)
		}
		done[i], wait, err = t.conclude(ctx, plans[i], started)
		return wait, err
	})
	return lo.Filter(nodes, func(node *cluster.Node, i int) bool { return done[i] && node.Machine != nil }), due
}

func (t *terminator) execute(ctx context.Context, plan *drain.Plan, started time.Time) (loop.Result, error) {
	wait := loop.RequeueAt(plan.Recheck, t.Clock.Now())
	if len(plan.Steps) > 0 {
		t.takeSteps(ctx, plan.Node, plan.Steps, started)
		wait = loop.Soonest(wait, loop.RequeueAfter(pause)) // What came of them changes the plan.
	}
	return wait, t.report(ctx, plan)
}

// conclude makes the last checks of a drain that is planned to be done, and reports whether it is.
func (t *terminator) conclude(ctx context.Context, plan *drain.Plan, started time.Time) (bool, loop.Result, error) {
	if !plan.Abandoned {
		switch unseen, err := t.hasUnseenPod(ctx, plan.Node); {
		case err != nil:
			return false, loop.Result{}, err
		case unseen:
			plan.Wait = &drain.Wait{Reason: drain.ReasonEvicting, Message: "Waiting for pods to leave"}
			return false, loop.RequeueAfter(t.retries.Next(plan.Node.Name)), t.report(ctx, plan)
		}
	}
	accepted := t.takeSteps(ctx, plan.Node, plan.Steps, started)
	if accepted < len(plan.Steps) {
		return false, loop.RequeueAfter(pause), nil
	}
	err := t.report(ctx, plan)
	return err == nil, loop.Result{}, err
}

// hasUnseenPod asks the API server for pods that were bound just before the taint, and that the cache lacks.
func (t *terminator) hasUnseenPod(ctx context.Context, node *cluster.Node) (bool, error) {
	live, err := t.ReadPods(ctx, node.Name)
	return slices.ContainsFunc(live, func(pod corev1.Pod) bool {
		cached := slices.ContainsFunc(node.Pods, func(known *cluster.Pod) bool { return known.UID == pod.UID })
		return pod.DeletionTimestamp == nil && !cached
	}), err
}

// report puts what a drain waits for on its Machine, and warns of each wait that needs somebody to act.
func (t *terminator) report(ctx context.Context, plan *drain.Plan) error {
	if plan.Node.Machine == nil {
		return t.reportForOthers(ctx, plan)
	}
	node := plan.Node
	conditions := []metav1.Condition{{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue, Reason: "Drained"}}
	if plan.Wait != nil {
		conditions[0].Status = metav1.ConditionFalse
		conditions[0].Reason, conditions[0].Message = plan.Wait.Reason, plan.Wait.Message
	}
	if plan.Volumes != nil {
		conditions = append(conditions, *plan.Volumes)
	}
	if err := t.setConditions(ctx, node, conditions...); err != nil {
		return err
	}
	if plan.Volumes != nil && plan.Volumes.Reason == drain.ReasonDetachTimeout {
		t.Events.Event(node.Machine, corev1.EventTypeWarning, plan.Volumes.Reason, plan.Volumes.Message)
	}
	t.warn(plan)
	return nil
}

// warn tells once of each wait that needs somebody to act. Events are limited for each object, so the waits that end by themselves
// must not use them up.
func (t *terminator) warn(plan *drain.Plan) {
	if record := t.records.of(plan.Node); plan.Warn && record.warned != *plan.Wait {
		record.warned = *plan.Wait
		t.Events.Event(subject(plan.Node), corev1.EventTypeWarning, "Drain"+plan.Wait.Reason, plan.Wait.Message)
	}
}

// steer adds and removes the steering taints, and returns when to try again if one of those writes failed.
func (t *terminator) steer(ctx context.Context, decision drain.Decision) loop.Result {
	patchAll := func(nodes []*cluster.Node, change func(*corev1.Node)) error {
		return loop.Do(ctx, nodes, func(node *cluster.Node) error {
			_, err := loop.Patch(ctx, t.Client, node.Object, change)
			return err
		})
	}
	err := errors.Join(
		patchAll(decision.Steer, func(node *corev1.Node) { machines.TaintSteering(node, t.Clock.Now()) }),
		patchAll(decision.Unsteer, machines.UntaintSteering),
	)
	if err == nil {
		return loop.Result{}
	}
	if !loop.OnlyConflicts(err) && ctx.Err() == nil {
		t.Log.Error(err, "A steering taint could not be changed, which will be tried again")
	}
	return loop.RequeueAfter(time.Second)
}
