package scheduling

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Solution is a plan that can be asked about its preferences. It is not safe for concurrent use.
type Solution struct {
	*Result
	// KeepsMore is true when SolveKeepingSpread has asked for more than the Provisioners' placements would.
	KeepsMore bool
	// search is nil when there was nothing to place.
	search *preferenceSearch
}

// Solve plans the same pods as Plan, for a caller that has further questions. It makes none of Plan's extra plans for probes,
// last resorts and deadlocked drains.
func Solve(snapshot *cluster.Snapshot) *Solution { return SolveKeepingSpread(snapshot, nil) }

// SolveKeepingSpread plans pods that are pending in one snapshot, and run in another. Whatever the Provisioners' placements,
// it keeps what they have there: each preference that is met, two nodes in two zones for a workload on several nodes,
// and under a soft hostname rule no more replicas on one node. running may be nil.
func SolveKeepingSpread(snapshot, running *cluster.Snapshot) *Solution {
	if nothingWaits(snapshot) {
		return &Solution{Result: &Result{}}
	}
	planner := NewPlanner(snapshot)
	fixed := planner.planMissingNodes()
	p := planner.newProblem(nil, planOptions)
	keepsMore := running != nil && p.keepSpreadOf(running)
	solution := solve(p)
	solution.KeepsMore = keepsMore
	fixed.addTo(solution.Result)
	if len(snapshot.Spare) > 0 {
		// Spare room gets a planner of its own, since the Solution goes on using the first.
		solution.Result = NewPlanner(snapshot).withSpare(solution.Result)
	}
	return solution
}

// keepSpreadOf makes the groups ask for what their pods have where they run. It reports whether that is more than they asked before.
func (p *problem) keepSpreadOf(running *cluster.Snapshot) (keepsMore bool) {
	met, footprints := keptIn(running)
	for _, g := range p.groups {
		paid := g.paidGoals()
		g.force(met)
		if slices.ContainsFunc(g.preferences, func(pref preference) bool { return pref.goal.has(forced) && !paid.has(pref.goal) }) {
			keepsMore = true
		}
		if g.revision == nil {
			continue
		}
		w := g.revision.workload
		now := footprints[w.replicas.key]
		if len(now.byNode) < 2 {
			continue
		}
		if g.placement == v1alpha1.PlacementCheapest {
			g.placement = v1alpha1.PlacementResilient
			keepsMore = true
		}
		if now.onOneNode < w.maxPerNode && g.relevantGoals().has(thirdPerNode) {
			w.maxPerNode = now.onOneNode
			keepsMore = true
		}
	}
	return keepsMore
}

// keptIn returns the preferences that are met for all running pods which have them, and where workloads run.
func keptIn(running *cluster.Snapshot) (sets.Set[preferenceKey], map[cluster.WorkloadKey]footprint) {
	p := NewPlanner(running).withLeavingNodes().emptyProblem()
	var pods []*cluster.Pod
	nodeOf := map[*cluster.Pod]*constraints.NodeInfo{}
	for _, node := range p.state.Nodes {
		for _, pod := range appendMovable(nil, node.Node.Pods) {
			pods = append(pods, pod)
			nodeOf[pod] = node
		}
	}
	p.setPods(requestsFor(pods))
	violated := p.violations(nodeOf)
	met := sets.New[preferenceKey]()
	for _, g := range p.groups {
		for _, pref := range g.preferences {
			if key := g.keyOf(pref); violated[key] == nil && !pref.goal.has(thirdPerNode) {
				met.Insert(key)
			}
		}
	}
	footprints := map[cluster.WorkloadKey]footprint{}
	for r, w := range p.workloads {
		footprints[r.key] = *p.staying(w)
	}
	return met, footprints
}
