package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// keptSpare is the spare room that a planner keeps. Its pods take their room in the cluster state.
type keptSpare struct {
	*spareFit
	// counted is true when rules count its pods too. That is so only once no real pod is left to place.
	counted bool
	// contested are the limits that real pods wait for.
	contested []int
	// forPending counts the planned nodes that are for waiting pods. The later ones are replacements.
	forPending int
}

// KeepSpare makes later plans keep the spare room. Replan then leaves it free where it is, and moves that of the removed nodes
// along with their pods. Call it once the waiting pods have been committed, with those of them that got no place.
func (p *Planner) KeepSpare(unschedulable []Unschedulable) {
	if len(p.snapshot.Spare) > 0 {
		p.spare = &keptSpare{spareFit: &spareFit{}, contested: p.contestedLimits(podsAtLimit(unschedulable)), forPending: len(p.planned)}
		p.refitSpare()
	}
}

// refitSpare finds the kept room its place again, after a Commit.
func (p *Planner) refitSpare() {
	if p.spare == nil {
		return
	}
	p.reserveSpare(-1)
	p.spare.spareFit = p.bestSpareFit()
	p.reserveSpare(1)
	p.state.Commit()
}

// reserveSpare takes the kept room, or with -1 frees it.
func (p *Planner) reserveSpare(times int) {
	for node, pods := range p.spare.on {
		for _, pod := range pods {
			p.state.Reserve(pod.Shape, times, node)
		}
	}
}

// countKeptSpare lets the spreads and affinities of spare pods count the ones that stay where they are.
func (p *Planner) countKeptSpare() {
	if p.spare == nil || p.spare.counted {
		return
	}
	for _, node := range p.spare.nodes() {
		for _, pod := range p.spare.on[node] {
			if !node.Removed && (pod.Shape.Affinity != nil || len(pod.Shape.Spread) > 0) {
				p.state.Reserve(pod.Shape, -1, node)
				p.state.Place(pod, node)
			}
		}
	}
}

// SpareOn returns the spare pods that some nodes hold. It is empty before KeepSpare.
func (p *Planner) SpareOn(nodes ...*cluster.Node) []*cluster.Pod {
	if p.spare == nil {
		return nil
	}
	return lo.FlatMap(nodes, func(node *cluster.Node, _ int) []*cluster.Pod { return p.spare.on[p.state.Node(node.Name)] })
}

// FreeRoom is the snapshot's, less the spare room that is kept there, which growth cannot count on.
func (p *Planner) FreeRoom(source string, mix catalog.Resources) float64 {
	free := p.snapshot.FreeRoom(source, mix)
	if p.spare == nil {
		return free
	}
	var kept catalog.Resources
	for node, pods := range p.spare.on {
		if node.Node.Source == source {
			kept = kept.Add(requestsOf(pods))
		}
	}
	return max(free-cluster.InVCPUs(kept.MilliCPU, kept.Memory)/cluster.InVCPUs(mix.MilliCPU, mix.Memory), 0)
}

func requestsOf(pods []*cluster.Pod) (sum catalog.Resources) {
	for _, pod := range pods {
		sum = sum.Add(pod.Shape.Requests)
	}
	return sum
}

// replanWithSpare plans the pods of some nodes together with their spare room. If that is worse for the pods, they do without it.
func (p *Planner) replanWithSpare(remove []*cluster.Node, options Options) *Result {
	if !p.yieldsSpare(remove) {
		result := p.replan(remove, options, p.SpareOn(remove...))
		if len(result.Unschedulable) == 0 && (len(result.Unspread) == 0 || len(result.Spare.Unplaced) == 0) {
			return result
		}
	}
	defer p.state.Rollback(p.state.Checkpoint())
	p.reserveSpare(-1)
	return p.replan(remove, options, nil)
}

// yieldsSpare reports whether removing some nodes with pods would free a limit that real pods wait for. Spare room is then no
// reason to keep them. Nodes without pods are left to mustGiveWay.
func (p *Planner) yieldsSpare(remove []*cluster.Node) bool {
	return slices.ContainsFunc(remove, func(node *cluster.Node) bool {
		return p.index.CountsAgainst(node, p.spare.contested) && node.MovingPods() > 0
	})
}

// LostSpare returns a spare pod that would lose its room if some nodes were removed and a result of Replan came about, or nil.
// It asks what the next plan will ask of the cluster that is left, so an action that passes causes no launch.
func (p *Planner) LostSpare(remove []*cluster.Node, result *Result) *cluster.Pod {
	if p.spare == nil || p.yieldsSpare(remove) {
		return nil
	}
	if len(result.Existing)+len(result.Machines) == 0 {
		moving := p.SpareOn(remove...)
		stuck, found := lo.Find(moving, func(pod *cluster.Pod) bool { return !p.hasRoomBeside(remove, pod) })
		if found || len(moving) == 0 {
			return stuck
		}
	}
	defer p.state.Rollback(p.state.Checkpoint())
	p.reserveSpare(-1)
	p.releaseReservedRoom()
	planned := p.suppose(remove, result)
	replacements := planned[p.spare.forPending:]
	if lost := p.newlyLacking(planned); lost != nil || len(replacements) == 0 {
		return lost
	}
	// A launch may choose any type that holds what its machine was packed with, so the rest of that room must not be needed.
	for _, node := range replacements {
		p.state.Reserve(&cluster.Shape{Needs: &cluster.Needs{Requests: node.info.Free.Sub(requestsOf(node.machine.Spare))}}, 1, node.info)
	}
	return p.newlyLacking(planned)
}

// newlyLacking fits the spare room again, and returns a pod that does worse than in the kept fit, or nil.
func (p *Planner) newlyLacking(planned []plannedNode) *cluster.Pod {
	lacked := lo.CountValuesBy(p.spare.lacking, func(pod *cluster.Pod) *cluster.Needs { return pod.Shape.Needs })
	for _, pod := range p.fitSpare(p.nodesForSpare(planned)).lacking {
		if lacked[pod.Shape.Needs]--; lacked[pod.Shape.Needs] < 0 {
			return pod
		}
	}
	return nil
}

// hasRoomBeside is a quick test, by resources alone, of whether a pod could go to an open node that is not among some.
func (p *Planner) hasRoomBeside(nodes []*cluster.Node, pod *cluster.Pod) bool {
	var node *constraints.NodeInfo
	for position := 0; ; {
		node, position = p.freeRoom.Next(position, pod.Shape.Requests)
		if node == nil || (node.Node.Phase == cluster.Open && !slices.Contains(nodes, node.Node)) {
			return node != nil
		}
	}
}

// suppose applies a result to the cluster state in a way that can be rolled back, and returns all planned nodes.
func (p *Planner) suppose(remove []*cluster.Node, result *Result) []plannedNode {
	for _, node := range remove {
		p.state.Remove(p.state.Node(node.Name))
	}
	for _, assignment := range result.Existing {
		p.state.PlaceAll(assignment.Pods, p.state.Node(assignment.Node.Name))
	}
	planned := slices.Clip(p.planned)
	for _, machine := range result.Machines {
		node := p.addMachine(machine)
		p.state.PlaceAll(machine.Pods, node)
		planned = append(planned, plannedNode{node, machine})
	}
	return planned
}
