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

// cancel undoes an action for a reason that the next decision will see for itself.
func (c *controller) cancel(ctx context.Context, snapshot *cluster.Snapshot, a *action, why string) error {
	return c.undo(ctx, snapshot, a, why, func(*v1alpha1.Machine) {})
}

// fail undoes an action that the next decision might repeat, so its nodes back off.
func (c *controller) fail(ctx context.Context, snapshot *cluster.Snapshot, a *action, why string) error {
	return c.undo(ctx, snapshot, a, why, func(machine *v1alpha1.Machine) {
		machine.Status.DisruptionBackoff = nextBackoff(lo.FromPtr(machine.Status.DisruptionBackoff).Failures, "an action was undone: "+why, snapshot.Now)
	})
}

// undo lets the replacements go first: an action that lacks one is undone again after a restart. The taints go
// once the marks have.
func (c *controller) undo(ctx context.Context, snapshot *cluster.Snapshot, a *action, why string, also func(*v1alpha1.Machine)) error {
	if err := c.dismiss(ctx, snapshot, a); err != nil {
		return err
	}
	if _, err := loop.Each(ctx, c.env, a.chosen, func(ctx context.Context, node *cluster.Node) (time.Duration, error) {
		_, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machine.Status.Disruption, machine.Status.Verdict = nil, nil
			also(machine)
		})
		return 0, err
	}); err != nil {
		return err
	}
	c.unwritten = nil
	c.metrics.actions.WithLabelValues(string(a.Reason), "undone").Inc()
	c.env.Events.Eventf(a.chosen[0].Machine, corev1.EventTypeWarning, "DisruptionUndone", "Action %s: %s", a.Action, why)
	c.env.Log.Info("Undid an action", "action", a.Action, "why", why)
	return nil
}

// dismiss deletes an action's replacements. One that runs pods, or may be awaited by those of a node that is
// leaving, becomes an ordinary Machine instead.
func (c *controller) dismiss(ctx context.Context, snapshot *cluster.Snapshot, a *action) error {
	leaving := map[string]bool{}
	for node := range snapshot.Machines() {
		leaving[node.Machine.Name] = node.Phase == cluster.Leaving
	}
	_, err := loop.Each(ctx, c.env, a.replacements, func(ctx context.Context, node *cluster.Node) (time.Duration, error) {
		served := lo.Filter(node.Machine.Spec.Replaces, func(name string, _ int) bool { return leaving[name] })
		if len(served) == 0 && !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) {
			return 0, loop.Delete(ctx, c.env.Client, node.Machine)
		}
		_, err := loop.Patch(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) { machine.Spec.Replaces = served })
		return 0, err
	})
	return err
}
