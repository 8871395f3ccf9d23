// Package scheduling decides where waiting pods go, and which nodes to launch for them at the lowest price. It is pure.
//
// Read it from the top down:
//
//   - plan.go has Plan, which turns a snapshot into a problem (problem.go): the waiting pods, in groups of like pods.
//   - search.go solves a problem by making a few attempts with different parameters, and keeps the best.
//   - pipeline.go is one attempt. It runs five stages, whose files are stage1_*.go to stage5_*.go.
//
// Planner (planner.go) gives disruption the same search for the pods of nodes that it would remove. The placement rules
// themselves are the filters in filters.go. Demand that has no pod yet is planned last, by spare.go.
package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Plan places the pods that wait for a node: the pending pods that kube-scheduler has given up on or that a new node
// expects, and the pods that must move off Leaving nodes. It then keeps the spare room.
// The same snapshot always gives the same plan.
func Plan(snapshot *cluster.Snapshot) *Result {
	// For a waiting pod, old quotas and last-resort offerings are tried, though the launch may well fail. Replan tries neither.
	snapshot = withoutLapsedQuotas(snapshot)
	result := planWithProbes(snapshot)
	stuck := len(result.Unschedulable)+len(result.Unlaunched) > 0 && lo.EveryBy(result.Machines, (*Machine).isForSpare)
	if stuck && HasLastResorts(snapshot) {
		return planWithProbes(withLastResorts(snapshot))
	}
	return result
}

// planWithProbes plans a second time if a launch backoff is due for a probe, since only a plan shows which pods can be one.
func planWithProbes(snapshot *cluster.Snapshot) *Result {
	if nothingWaits(snapshot) {
		return &Result{}
	}
	backoffs := backoff.ForLaunches(snapshot)
	result := planWaitingPods(snapshot, backoffs)
	if backoffs.ChooseProbes(result.podsFrom) {
		return planWaitingPods(snapshot, backoffs)
	}
	return result
}

// planOptions are the Options of Plan.
var planOptions = Options{Pending: true, Thorough: true}

func planWaitingPods(snapshot *cluster.Snapshot, backoffs *backoff.Launches) *Result {
	planner := newPlanner(snapshot, backoffs)
	fixed := planner.planMissingNodes()
	unblocking := machinesForDeadlocks(snapshot, backoffs)
	if len(unblocking) == 0 {
		return fixed.addTo(planner.withSpare(solve(planner.newProblem(nil, planOptions)).Result))
	}
	planner.Commit(nil, &Result{Machines: unblocking})
	result := planner.withSpare(planner.Replan(nil, planOptions))
	result.Machines = append(unblocking, result.Machines...)
	result.Price += priceOf(unblocking)
	return fixed.addTo(result)
}

// solve searches for the best plan, and adds its lower bound.
func solve(p *problem) *Solution {
	search := searchWholeGangs(p)
	result := p.result(withRoomForGrowth(p, search.best))
	if len(result.Machines) > 0 {
		result.LowerBound = min(p.lowerBound(search.best, result.Price), result.Price)
	}
	return &Solution{Result: result, search: search}
}

func nothingWaits(snapshot *cluster.Snapshot) bool {
	return len(snapshot.Pending)+len(snapshot.Spare)+snapshot.AllMissingNodes() == 0 && !slices.ContainsFunc(snapshot.Nodes, isLeaving)
}

// withoutLapsedQuotas forgets the quota errors that are old, so that a launch finds out whether there is more room by now.
func withoutLapsedQuotas(snapshot *cluster.Snapshot) *cluster.Snapshot {
	changed := *snapshot
	changed.Quotas = lo.Reject(snapshot.Quotas, func(quota cluster.Quota, _ int) bool { return quota.RetryDue })
	return &changed
}

// HasLastResorts reports whether a snapshot has offerings that are only assumed to be short.
func HasLastResorts(snapshot *cluster.Snapshot) bool {
	return slices.ContainsFunc(snapshot.NodeSources, hasLastResorts)
}

func hasLastResorts(source *cluster.NodeSource) bool {
	return source.OfferingSet != nil && slices.ContainsFunc(source.Offerings, func(o cluster.Offering) bool { return o.LastResort })
}

// withLastResorts returns a snapshot in which the last-resort offerings are available.
func withLastResorts(snapshot *cluster.Snapshot) *cluster.Snapshot {
	changed := *snapshot
	changed.NodeSources = slices.Clone(snapshot.NodeSources)
	for i, source := range snapshot.NodeSources {
		if !hasLastResorts(source) {
			continue
		}
		wider := *source
		wider.OfferingSet = new(*source.OfferingSet)
		wider.Offerings = lo.Map(source.Offerings, func(offering cluster.Offering, _ int) cluster.Offering {
			if offering.LastResort {
				offering.Unavailable = ""
			}
			return offering
		})
		changed.NodeSources[i] = &wider
	}
	return &changed
}
