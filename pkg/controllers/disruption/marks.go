package disruption

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// syncTaints taints the chosen nodes, and no others. A node that is leaving is termination's.
func (c *controller) syncTaints(ctx context.Context) (loop.Result, error) {
	var wrong []*cluster.Node
	for node := range c.env.Snapshot().Machines() {
		chosen := node.Machine.Status.Disruption != nil
		_, tainted := node.TaintedAt(v1alpha1.TaintDisrupted)
		if node.Object != nil && node.Phase != cluster.Leaving && chosen != tainted {
			wrong = append(wrong, node)
		}
	}
	return loop.Each(ctx, wrong, func(node *cluster.Node) (loop.Result, error) {
		chosen := node.Machine.Status.Disruption != nil
		_, err := loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) {
			if chosen {
				machines.TaintDisrupted(object, c.env.Clock.Now())
			} else {
				machines.ReturnToService(object)
			}
			annotate(object, node.Machine.Status.Verdict)
		})
		if !chosen {
			return loop.Result{}, err
		}
		return loop.RequeueAfter(disruption.TaintDelay), err
	})
}

// leaveBalancers comes after the taints, since lifting one is what lets an unchosen node back in.
func (c *controller) leaveBalancers(ctx context.Context) (loop.Result, error) {
	return loop.Result{}, loop.Do(ctx, disruption.LeaveBalancers(c.env.Snapshot()), func(node *cluster.Node) error {
		if _, tainted := node.TaintedAt(v1alpha1.TaintDisrupted); !tainted {
			return nil
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Object, machines.ExcludeFromBalancers)
		return err
	})
}

func annotation(verdict *v1alpha1.Verdict) string { return verdict.Reason + ": " + verdict.Message }

func annotate(node *corev1.Node, verdict *v1alpha1.Verdict) {
	if verdict == nil {
		delete(node.Annotations, v1alpha1.AnnotationVerdict)
		return
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationVerdict, annotation(verdict))
}

func stored(verdict disruption.Verdict) *v1alpha1.Verdict {
	return &v1alpha1.Verdict{Reason: string(verdict.Code), Message: verdict.Message}
}

// recordOutdated keeps the condition from which forceAfter counts, and by which a roll's progress is shown.
func recordOutdated(machine *v1alpha1.Machine, outdated *disruption.Outdated, now time.Time) {
	switch {
	case outdated == nil:
	case outdated.Reason == "":
		meta.RemoveStatusCondition(&machine.Status.Conditions, v1alpha1.ConditionOutdated)
	default:
		meta.SetStatusCondition(&machine.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionOutdated, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now),
			Reason: string(outdated.Reason), Message: outdated.Cause,
		})
	}
}

func outdatedIsRecorded(machine *v1alpha1.Machine, outdated *disruption.Outdated) bool {
	condition := lo.FromPtr(meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionOutdated))
	return outdated == nil || (condition.Reason == string(outdated.Reason) && condition.Message == outdated.Cause)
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
		wanted := stored(verdict)
		return outdatedIsRecorded(node.Machine, verdict.Outdated) &&
			lo.FromPtr(node.Machine.Status.Verdict) == *wanted && node.Object.Annotations[v1alpha1.AnnotationVerdict] == annotation(wanted)
	})
	count := min(len(c.unwritten), verdictsPerPass)
	batch := c.unwritten[:count]
	// Those that fail are tried again after the others, or by the next decision.
	c.unwritten = slices.Concat(c.unwritten[count:], batch)
	return loop.Each(ctx, batch, func(verdict disruption.Verdict) (loop.Result, error) {
		node, wanted := snapshot.Node(verdict.Node.Name), stored(verdict)
		if _, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machine.Status.Verdict = wanted
			recordOutdated(machine, verdict.Outdated, snapshot.Now)
		}); err != nil {
			return loop.Result{}, err
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) { annotate(object, stored(verdict)) })
		if len(c.unwritten) > count {
			return loop.RequeueNow(), err
		}
		return loop.Result{}, err
	})
}

// pretend reports some of a decision's actions in their nodes' verdicts, with an event for each one that is new.
func (c *controller) pretend(decision *disruption.Decision, actions []*disruption.Action) {
	for i := range decision.Verdicts {
		verdict := &decision.Verdicts[i]
		if verdict.Action == nil || !slices.Contains(actions, verdict.Action) {
			continue
		}
		verdict.Code = dryRun
		if machine := verdict.Node.Machine; verdict.Node == verdict.Action.Nodes[0] && lo.FromPtr(machine.Status.Verdict) != *stored(*verdict) {
			c.env.Events.Eventf(machine, corev1.EventTypeNormal, string(dryRun), "Not carried out (%s): %s", verdict.Due, verdict.Message)
		}
	}
}
