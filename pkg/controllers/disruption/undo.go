package disruption

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// A node is left alone for 30 s, 2 min, 8 min, 32 min and then about 2 h.
const (
	firstBackoff = 30 * time.Second
	mostBackoffs = 4
)

func nextBackoff(failures int32, message string, now time.Time) *v1alpha1.Backoff {
	pause := firstBackoff << (2 * min(failures, mostBackoffs))
	return &v1alpha1.Backoff{Failures: failures + 1, Until: metav1.NewTime(now.Add(pause)), Message: message}
}

// undo lets the replacements go first: an action that lacks one is undone again after a restart. The taints go
// once the marks have.
func (c *controller) undo(ctx context.Context, snapshot *cluster.Snapshot, action *cluster.Action, step disruption.Step) error {
	if err := c.dismiss(ctx, action); err != nil {
		return err
	}
	if err := loop.Do(ctx, c.env, action.Chosen, func(node *cluster.Node) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machine.Status.Disruption, machine.Status.Verdict = nil, nil
			if step.Kind == disruption.Fail {
				failures := lo.FromPtr(machine.Status.DisruptionBackoff).Failures
				machine.Status.DisruptionBackoff = nextBackoff(failures, "an action was undone: "+step.Why, snapshot.Now)
			}
		})
		return err
	}); err != nil {
		return err
	}
	c.unwritten = nil
	c.metrics.actions.WithLabelValues(string(action.Reason), "undone").Inc()
	c.env.Events.Eventf(action.Chosen[0].Machine, corev1.EventTypeWarning, "DisruptionUndone", "Action %s: %s", action.Action, step.Why)
	c.env.Log.Info("Undid an action", "action", action.Action, "why", step.Why)
	return nil
}

// dismiss deletes an action's replacements. One that runs pods, or may be awaited by those of a node that is
// leaving, is kept for those alone.
func (c *controller) dismiss(ctx context.Context, action *cluster.Action) error {
	leaving := machineNames(action.Leaving)
	return loop.Do(ctx, c.env, action.Replacements, func(node *cluster.Node) error {
		served := lo.Intersect(leaving, node.Machine.Spec.Replaces)
		if len(served) == 0 && !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) {
			return loop.Delete(ctx, c.env.Client, node.Machine)
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) { machine.Spec.Replaces = served })
		return err
	})
}
