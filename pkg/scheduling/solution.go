package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Plan places the pods that wait for a node: the pending ones that kube-scheduler has given up on or that a node
// awaits, and those that must move off Leaving nodes. The same snapshot always gives the same plan.
func Plan(snapshot *cluster.Snapshot) *Result {
	snapshot = withoutLapsedQuotas(snapshot)
	result := planAvailable(snapshot)
	if len(result.Machines) > 0 || len(result.Unschedulable) == 0 || !slices.ContainsFunc(snapshot.NodeSources, hasLastResorts) {
		return result
	}
	return planAvailable(withLastResorts(snapshot))
}

// planAvailable plans twice where a probe is due, since only a plan shows which pods could be one.
func planAvailable(snapshot *cluster.Snapshot) *Result {
	if nothingWaits(snapshot) {
		return &Result{}
	}
	gate := backoff.ForLaunches(snapshot)
	result := planWithin(gate, snapshot)
	if !gate.ChooseProbes(result.podsFrom) {
		return result
	}
	return planWithin(gate, snapshot)
}

func nothingWaits(snapshot *cluster.Snapshot) bool {
	return len(snapshot.Pending) == 0 && !slices.ContainsFunc(snapshot.Nodes, isLeaving)
}

func planWithin(gate *backoff.Launches, snapshot *cluster.Snapshot) *Result {
	first := unlockingMachines(gate, snapshot)
	p := NewPlanner(snapshot)
	p.gate = gate
	if len(first) == 0 {
		return p.newJob(nil, Options{Pending: true, Thorough: true}).solution().Result
	}
	p.Commit(nil, &Result{Machines: first})
	result := p.Replan(nil, Options{Pending: true, Thorough: true})
	result.Machines = append(first, result.Machines...)
	for _, machine := range first {
		result.Price += machine.Offering.Price
	}
	return result
}

// Solution is a plan that can be asked about its preferences. It is not safe for concurrent use.
type Solution struct {
	*Result
	// KeepsMore is true when SolveAsSafely has asked for more than the Provisioners' placements would.
	KeepsMore bool
	// search is nil when there was nothing to place.
	search *goalSearch
}

// Solve is Plan, for a caller that has further questions.
func Solve(snapshot *cluster.Snapshot) *Solution {
	if nothingWaits(snapshot) {
		return &Solution{Result: &Result{}}
	}
	return planningJob(snapshot).solution()
}

func planningJob(snapshot *cluster.Snapshot) *problem {
	return NewPlanner(snapshot).newJob(nil, Options{Pending: true, Thorough: true})
}

func (j *problem) solution() *Solution {
	search := j.solve()
	result := j.result(search.best)
	if len(result.Machines) > 0 {
		result.LowerBound = min(j.lowerBound(search.best, result.Price), result.Price)
	}
	return &Solution{Result: result, search: search}
}

// SolveKeepingSpread plans pods that are pending in one snapshot, and run in another. Whatever the Provisioners' placements,
// it keeps what they have there: each preference that is met, two nodes in two zones for a workload on several nodes,
// and under a soft host rule no more replicas on one node.
func SolveKeepingSpread(snapshot, running *cluster.Snapshot) *Solution {
	met, footprints := keptIn(running)
	j, keepsMore := planningJob(snapshot), false
	for _, g := range j.groups {
		paid := g.paidFor()
		g.insist(met)
		keepsMore = keepsMore || slices.ContainsFunc(g.wishes, func(w wish) bool { return w.goal.has(insisted) && !paid.has(w.goal) })
		if g.revision == nil || len(footprints[g.revision.key].byNode) < 2 {
			continue
		}
		if g.placement == v1alpha1.PlacementCheapest {
			g.placement, keepsMore = v1alpha1.PlacementResilient, true
		}
		if most := footprints[g.revision.key].most; most < g.revision.mostPerNode && g.possible().has(aThirdPerNode) {
			g.revision.mostPerNode, keepsMore = most, true
		}
	}
	solution := j.solution()
	solution.KeepsMore = keepsMore
	return solution
}

// keptIn returns the preferences that are met for all running pods which have them, and where workloads run.
func keptIn(running *cluster.Snapshot) (map[preference]struct{}, map[cluster.WorkloadKey]footprint) {
	j := &problem{Planner: newPlannerOfAllNodes(running)}
	var applicants []podRequest
	hosts := map[*cluster.Pod]*constraints.NodeInfo{}
	for _, h := range j.state.Nodes {
		for _, pod := range appendMovable(nil, h.Node.Pods) {
			applicants, hosts[pod] = append(applicants, podRequest{Pod: pod}), h
		}
	}
	j.admit(applicants)
	met, breaches := map[preference]struct{}{}, j.breaches(hosts)
	for _, g := range j.groups {
		for _, w := range g.wishes {
			if p := (preference{needs: g.shape.Needs, wish: w.number}); breaches[p] == nil && !w.goal.has(aThirdPerNode) {
				met[p] = struct{}{}
			}
		}
	}
	return met, lo.MapEntries(j.workloads, func(r *replicas, w *workload) (cluster.WorkloadKey, footprint) { return r.key, *j.staying(w) })
}
