package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

const reasonBlockEnding = "CapacityBlockEnding"

// endBlocks closes and then drains the nodes of Capacity Blocks, before EC2 terminates their instances.
func (c *controller) endBlocks(ctx context.Context, snapshot *cluster.Snapshot) (loop.Result, error) {
	nodes := lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool { return !node.ReclaimAt.IsZero() })
	return loop.Each(ctx, nodes, func(node *cluster.Node) (loop.Result, error) {
		now, closeAt, drainAt := c.env.Clock.Now(), node.ReclaimAt.Add(-cluster.BlockClosingLead), node.BlockDrainAt()
		if !drainAt.After(now) {
			return loop.Result{}, c.drainBlockNode(ctx, node)
		}
		due := loop.RequeueAt(drainAt, now)
		if closeAt.After(now) {
			due = loop.RequeueAt(closeAt, now)
		}
		_, closed := node.TaintedAt(v1alpha1.TaintEnding)
		var err error
		switch {
		case closed && closeAt.After(now): // The block has been extended.
			_, err = loop.Patch(ctx, c.env.Client, node.Object, machines.UntaintEnding)
		case !closed && !closeAt.After(now) && node.Phase == cluster.Open:
			_, err = loop.Patch(ctx, c.env.Client, node.Object, func(object *corev1.Node) { machines.TaintEnding(object, now) })
		}
		return due, err
	})
}

// drainBlockNode also gives the deadline to a drain that is under way, so that its protected pods get to stop in good order.
func (c *controller) drainBlockNode(ctx context.Context, node *cluster.Node) error {
	message := fmt.Sprintf("EC2 starts to terminate the instances of the Capacity Block %s at %s",
		node.Machine.Spec.CapacityReservation, node.ReclaimAt.UTC().Format(time.RFC3339))
	return instances.Retire(ctx, c.env, node.Machine, reasonBlockEnding, message, node.ReclaimAt)
}
