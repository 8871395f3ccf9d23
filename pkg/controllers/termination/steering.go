package termination

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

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
