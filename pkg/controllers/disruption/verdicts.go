package disruption

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

const (
	// verdictsPerPass keeps the verdicts of a large cluster from holding up its actions.
	verdictsPerPass = 100
	// dryRun takes the place of disruption.Disrupting while nothing may be done.
	dryRun disruption.Code = "DryRun"
)

// syncTaints taints the chosen nodes, and no others. It leaves draining nodes to the termination loop.
func (c *controller) syncTaints(ctx context.Context) (loop.Result, error) {
	var wrong []*cluster.Node
	snapshot := c.env.Snapshot()
	for node := range snapshot.Machines() {
		chosen := snapshot.ActionOf(node) != nil
		_, tainted := node.TaintedAt(v1alpha1.TaintDisrupted)
		if node.Object != nil && node.Phase != cluster.Leaving && chosen != tainted {
			wrong = append(wrong, node)
		}
	}
	return loop.Each(ctx, wrong, func(node *cluster.Node) (loop.Result, error) {
		chosen := snapshot.ActionOf(node) != nil
		_, err := loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) {
			if chosen {
				machines.TaintDisrupted(object, c.env.Clock.Now())
			} else {
				machines.ReturnToService(object)
			}
			machines.AnnotateVerdict(object, node.Machine.Status.Verdict)
		})
		if !chosen {
			return loop.Result{}, err
		}
		return loop.RequeueAfter(disruption.TaintDelay), err
	})
}

// leaveBalancers takes chosen nodes out of load balancers. It waits for the taint, since only removing the taint puts a node
// back in.
func (c *controller) leaveBalancers(ctx context.Context) (loop.Result, error) {
	return loop.Result{}, loop.Do(ctx, disruption.LeaveBalancers(c.env.Snapshot()), func(node *cluster.Node) error {
		if _, tainted := node.TaintedAt(v1alpha1.TaintDisrupted); !tainted {
			return nil
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Object, machines.ExcludeFromBalancers)
		return err
	})
}

// writeVerdicts puts the verdicts that have changed on Machines and their Nodes.
func (c *controller) writeVerdicts(ctx context.Context) (loop.Result, error) {
	if len(c.unwritten) == 0 {
		return loop.Result{}, nil
	}
	snapshot := c.env.Snapshot()
	c.unwritten = slices.DeleteFunc(c.unwritten, func(verdict disruption.Verdict) bool {
		node := snapshot.Node(verdict.Node.Name)
		// A node that is starting is written to often enough by others, and its conditions say how it is doing.
		if node == nil || node.Machine == nil || node.Object == nil || verdict.Code == disruption.Starting {
			return true
		}
		return machines.ShowsVerdict(node, verdict)
	})
	ready, paced := lo.FilterReject(c.unwritten, func(verdict disruption.Verdict, _ int) bool {
		return !isRoutine(verdict) || c.verdictPace(verdict.Node).TokensAt(snapshot.Now) >= 1
	})
	count := min(len(ready), verdictsPerPass)
	batch := ready[:count]
	for _, verdict := range batch {
		c.verdictPace(verdict.Node).AllowN(snapshot.Now, 1)
	}
	maps.DeleteFunc(c.verdictPaces, func(name string, _ *rate.Limiter) bool { return snapshot.Node(name) == nil })
	// Those that fail are tried again after the others, or by the next decision.
	c.unwritten = slices.Concat(ready[count:], paced, batch)
	due, err := loop.Each(ctx, batch, func(verdict disruption.Verdict) (loop.Result, error) {
		node := snapshot.Node(verdict.Node.Name)
		written, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machines.SetVerdict(machine, verdict, snapshot.Now)
		})
		if err != nil {
			return loop.Result{}, err
		}
		_, err = loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) {
			machines.AnnotateVerdict(object, written.Status.Verdict)
		})
		if len(ready) > count {
			return loop.RequeueNow(), err
		}
		return loop.Result{}, err
	})
	if len(paced) > 0 {
		due = loop.Soonest(due, loop.RequeueAfter(verdictInterval/verdictBurst))
	}
	return due, err
}

// On a busy node, the reason to stay changes with every deploy and Job. Once verdictBurst of those have been written in quick
// succession, the node gets one in each verdictInterval.
const (
	verdictBurst    = 4
	verdictInterval = time.Minute
)

// isRoutine reports whether a verdict only says why a node that is not due to go stays.
func isRoutine(verdict disruption.Verdict) bool { return verdict.Due == "" && verdict.Outdated == nil }

func (c *controller) verdictPace(node *cluster.Node) *rate.Limiter {
	if c.verdictPaces[node.Name] == nil {
		c.verdictPaces[node.Name] = rate.NewLimiter(rate.Every(verdictInterval), verdictBurst)
	}
	return c.verdictPaces[node.Name]
}

// reportDryRun reports some of a decision's actions in their nodes' verdicts, with an event for each one that is new.
func (c *controller) reportDryRun(decision *disruption.Decision, actions []*disruption.Action) {
	for i := range decision.Verdicts {
		verdict := &decision.Verdicts[i]
		if verdict.Action == nil || !slices.Contains(actions, verdict.Action) {
			continue
		}
		verdict.Code = dryRun
		machine := verdict.Node.Machine
		isNew := lo.FromPtr(machine.Status.Verdict) != v1alpha1.Verdict{Reason: string(dryRun), Message: verdict.Message}
		if isNew && verdict.Node == verdict.Action.Nodes[0] {
			c.env.Events.Eventf(machine, corev1.EventTypeNormal, string(dryRun), "Not carried out (%s): %s", verdict.Due, verdict.Message)
		}
	}
}
