package disruption

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// undo counts the action as fruitless before it takes anything back, so that no restart loses that. The replacements go
// next: an action that lacks one is undone again after a restart. The taints go once the marks have.
func (c *controller) undo(ctx context.Context, action *cluster.Action, why string) error {
	if err := outcome.Save(ctx, c.env, backoff.EvaluateUndone(c.env.Snapshot(), action, why)); err != nil {
		return err
	}
	if err := c.dismiss(ctx, action); err != nil {
		return err
	}
	if err := loop.Do(ctx, action.Chosen, func(node *cluster.Node) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machine.Status.Disruption, machine.Status.Verdict = nil, nil
		})
		return err
	}); err != nil {
		return err
	}
	c.unwritten = nil
	c.metrics.actions.WithLabelValues(string(action.Reason), "undone").Inc()
	c.env.Events.Eventf(action.Chosen[0].Machine, corev1.EventTypeWarning, "DisruptionUndone", "Action %s: %s", action.Action, why)
	c.env.Log.Info("Undid an action", "action", action.Action, "why", why)
	return nil
}

// dismiss deletes an action's replacements. One that runs pods, or may be awaited by those of a node that is
// leaving, is kept for those alone.
func (c *controller) dismiss(ctx context.Context, action *cluster.Action) error {
	leaving := machineNames(action.Leaving)
	return loop.Do(ctx, action.Replacements, func(node *cluster.Node) error {
		served := lo.Intersect(leaving, node.Machine.Spec.Replaces)
		if len(served) == 0 && !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) {
			machine, err := outcome.Dismiss(ctx, c.env, node.Machine)
			if err != nil {
				return err
			}
			return loop.Delete(ctx, c.env.Client, machine)
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) { machine.Spec.Replaces = served })
		return err
	})
}
