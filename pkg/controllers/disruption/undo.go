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
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// undo cancels an action, in an order that is safe at any crash. It first records the action as fruitless. It then deletes the
// replacements, since an action that lacks one is undone again after a restart. Last it clears the old Machines' status, after
// which syncTaints removes the taints.
func (c *controller) undo(ctx context.Context, action *cluster.Action, why string) error {
	if err := outcome.Save(ctx, c.env, backoff.EvaluateUndone(c.env.Snapshot(), action, why)); err != nil {
		return err
	}
	if err := c.dismiss(ctx, action); err != nil {
		return err
	}
	if err := loop.Do(ctx, action.Chosen, func(node *cluster.Node) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, machines.LeaveAction)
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
		_, err := loop.Patch(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) { machines.SetReplaces(machine, served) })
		return err
	})
}
