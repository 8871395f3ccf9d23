package termination

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// drainsForOthers reports whether a node that is not ours has been annotated to have its pods moved off.
func drainsForOthers(node *cluster.Node) bool {
	return node.Machine == nil && node.Phase == cluster.Leaving
}

// prepareForOthers only cordons the Node, which leaves nothing of ours on it if the annotation is taken away.
func (t *terminator) prepareForOthers(ctx context.Context, node *cluster.Node) (need, loop.Result, error) {
	err := t.catchUpWith(ctx, node)
	if err == nil {
		node.Object, err = loop.Patch(ctx, t.Client, node.Object, machines.CordonForDrain)
	}
	if err != nil {
		return needsWait, loop.Result{}, err
	}
	record := t.records.of(node)
	record.cordoned = lo.CoalesceOrEmpty(record.cordoned, t.Clock.Now())
	return needsDrain, loop.Result{}, nil
}

// reportForOthers tells of a drain in the Node's events, since there is no Machine to have a condition.
func (t *terminator) reportForOthers(ctx context.Context, plan *drain.Plan) error {
	if plan.Wait != nil {
		t.warn(plan)
		return nil
	}
	object := plan.Node.Object
	if _, err := loop.Patch(ctx, t.Client, object, machines.MarkDrained); err != nil {
		return err
	}
	t.Events.Event(object, corev1.EventTypeNormal, "Drained", "Its pods have been moved, and it can be removed")
	t.Log.Info("Drained a node that is not ours", "node", object.Name)
	return nil
}
