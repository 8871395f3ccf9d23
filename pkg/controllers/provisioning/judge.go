package provisioning

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// judge comes between a plan and its purchases, so that a fruitless launch is always counted before the next one is
// made. If it finds one, it plans again from a new snapshot.
func (c *controller) judge(
	ctx context.Context, snapshot *cluster.Snapshot, plan *scheduling.Result,
) (*cluster.Snapshot, *scheduling.Result, error) {
	if len(plan.Machines) == 0 {
		return snapshot, plan, nil
	}
	judgement := backoff.Judge(snapshot, backoff.Plan{
		Bought: lo.FlatMap(plan.Machines, func(machine *scheduling.Machine, _ int) []*cluster.Pod { return machine.Pods }),
		Placed: lo.Associate(plan.Existing, func(p scheduling.Placement) (*cluster.Node, []*cluster.Pod) { return p.Node, p.Pods }),
	})
	if !judgement.HasFailures() {
		return snapshot, plan, nil
	}
	if err := outcome.Save(ctx, c.env, judgement); err != nil {
		// Only the Suppliers that may lack a record wait for the next pass.
		plan.Machines = slices.DeleteFunc(plan.Machines, func(machine *scheduling.Machine) bool {
			return slices.ContainsFunc(judgement.Updates, func(u backoff.Update) bool { return u.Supplier.Name == machine.Supplier.Name })
		})
		return snapshot, plan, err
	}
	snapshot = c.env.Snapshot()
	return snapshot, scheduling.Plan(snapshot), nil
}
