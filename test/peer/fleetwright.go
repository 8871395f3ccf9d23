package main

import (
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// fleetwright is timed from the same decoded pods as Karpenter. Its time also covers grouping them into shapes
// and working out the offerings, which Karpenter is handed ready.
func fleetwright(in input, types *catalog.Catalog) contender {
	return func() func() (outcome, error) {
		rest, pods := workloads.Workload{Provisioners: in.Provisioners, DaemonSets: in.DaemonSets}, in.PendingPods()
		return func() (outcome, error) {
			state := rest.State(types)
			for _, pod := range pods {
				state.Update(pod)
			}
			plan := scheduling.Plan(state.Snapshot(workloads.Now, cluster.DefaultPolicy()))
			return outcome{placed: len(pods) - len(plan.Unschedulable), machines: len(plan.Machines), price: plan.Price}, nil
		}
	}
}
