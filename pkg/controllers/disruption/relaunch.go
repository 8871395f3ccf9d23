package disruption

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// causesOf returns the moves that made provisioning launch a Machine, unless it has been attributed to them already.
func (m moves) causesOf(machine *v1alpha1.Machine) []move {
	if machine.Spec.Action != "" || machine.Is(v1alpha1.ConditionDelivered) {
		return nil
	}
	var causes []move
	for _, entry := range m {
		launchedFor := func(shape v1alpha1.ShapeCount) bool { return slices.Contains(entry.shapes, shape.ID) }
		if !machine.CreationTimestamp.Time.Before(entry.from) && !slices.Contains(entry.forced, machine.Name) &&
			slices.ContainsFunc(machine.Spec.Shapes, launchedFor) {
			causes = append(causes, entry)
		}
	}
	slices.SortFunc(causes, func(a, b move) int { return cmp.Compare(a.pod.Key(), b.pod.Key()) })
	return causes
}

// noteRelaunch handles a Machine that provisioning launched for the pods of an action. A consolidation that causes one was
// fruitless. For any other action it counts as one more replacement.
func (c *controller) noteRelaunch(ctx context.Context, node *cluster.Node, causes []move) error {
	var relaunch backoff.Relaunch
	var cure move
	for _, cause := range causes {
		switch {
		case cause.reason.SavesMoney():
			relaunch.Node = node
			relaunch.Pods = append(relaunch.Pods, cause.pod)
			relaunch.Drained, relaunch.Replaced = cause.drained, cause.replaced
		case backoff.ShouldNotRecur(cause.reason) && cause.attempt > cure.attempt:
			cure = cause
		}
	}
	if cure.attempt > 0 && node.Machine.Spec.Purpose != nil {
		if _, err := loop.Patch(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machines.SetLaunchReason(machine, cure.reason, cure.attempt)
		}); err != nil {
			return err
		}
	}
	if relaunch.Node != nil {
		if err := outcome.Save(ctx, c.env, backoff.EvaluateRelaunch(c.env.Snapshot(), relaunch)); err != nil {
			return err
		}
		c.metrics.relaunches.WithLabelValues().Inc()
		c.env.Events.Event(node.Machine, corev1.EventTypeWarning, "Relaunched",
			"Consolidation backs off from its pods: a consolidation forced a new launch")
	}
	for _, cause := range causes {
		cause.forced = append(cause.forced, node.Machine.Name)
		c.moves[ownerOf(cause.pod)] = cause
	}
	return nil
}
