package disruption

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// drainTime is how long a drain holds up other actions on its pods. After that it counts as stuck.
const drainTime = 2 * time.Minute

// inFlightMoves holds the shape IDs of the pods with zone rules that actions are moving, and of those that they launched nodes
// for. A replacement's zone is right only while the workload's other pods stay where they are. So two actions may move pods of
// one shape at once only if neither launches a node for them.
type inFlightMoves struct {
	moving, launchedFor map[string]bool
}

// movesUnderWay returns the moves of the actions that have begun.
func (d *decider) movesUnderWay() inFlightMoves {
	m := inFlightMoves{moving: map[string]bool{}, launchedFor: map[string]bool{}}
	for _, action := range d.snapshot.Actions {
		moving := slices.Clone(action.Chosen)
		for _, node := range action.Leaving {
			if deleted := node.Machine.DeletionTimestamp; deleted == nil || d.before(deleted.Add(drainTime)) {
				moving = append(moving, node)
			}
		}
		if len(moving) == 0 && len(action.Leaving) > 0 {
			continue
		}
		for _, node := range moving {
			addZonalShapes(m.moving, node.Pods)
		}
		for _, node := range action.Replacements {
			for _, awaited := range node.ExpectedPods {
				if awaited.Shape != nil && scheduling.SpansNodes(awaited.Shape) {
					m.launchedFor[awaited.ShapeID] = true
				}
			}
		}
	}
	return m
}

func addZonalShapes(shapes map[string]bool, pods []*cluster.Pod) {
	for _, pod := range pods {
		if pod.Moves() && scheduling.SpansNodes(pod.NextShape()) {
			shapes[pod.NextShape().ID] = true
		}
	}
}

func hasAnyShape(shapes map[string]bool, pods []*cluster.Pod) bool {
	return len(shapes) > 0 && slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return shapes[pod.NextShape().ID] })
}

func (m inFlightMoves) add(action *Action) {
	for _, node := range action.Nodes {
		addZonalShapes(m.moving, node.Pods)
	}
	for _, machine := range action.Replacements {
		addZonalShapes(m.launchedFor, machine.Pods)
	}
}

// conflictsWithNode reports whether moving a node's pods could put another action's replacements in the wrong zones.
func (m inFlightMoves) conflictsWithNode(node *cluster.Node) bool {
	return hasAnyShape(m.launchedFor, node.Pods)
}

// conflictsWithPlan reports whether another action's moves could put this plan's replacements in the wrong zones.
func (m inFlightMoves) conflictsWithPlan(plan *scheduling.Result) bool {
	return slices.ContainsFunc(plan.Machines, func(machine *scheduling.Machine) bool { return hasAnyShape(m.moving, machine.Pods) })
}

var conflictingMove = blocked(Waiting, "another action is moving, or is about to move, pods that its own are spread with")
