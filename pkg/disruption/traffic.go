package disruption

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// drainTime is how long a drain holds up other actions on its pods. After that it counts as stuck.
const drainTime = 2 * time.Minute

// traffic holds, by shape ID, the pods with zone rules that actions are moving. A replacement's zone is right only
// while their fellows stay where they are, so two actions on such pods are independent only if neither buys for them.
type traffic struct {
	moving, boughtFor map[string]bool
}

// trafficUnderWay reads it off the actions that have begun.
func (d *decider) trafficUnderWay() traffic {
	t := traffic{moving: map[string]bool{}, boughtFor: map[string]bool{}}
	for _, action := range d.snapshot.Actions {
		moving := slices.Clone(action.Chosen)
		for _, node := range action.Leaving {
			if deleted := node.Machine.DeletionTimestamp; deleted == nil || d.awaits(deleted.Add(drainTime)) {
				moving = append(moving, node)
			}
		}
		if len(moving) == 0 && len(action.Leaving) > 0 {
			continue
		}
		for _, node := range moving {
			noteZonal(t.moving, node.Pods)
		}
		for _, node := range action.Replacements {
			for _, awaited := range node.ExpectedPods {
				if awaited.Shape != nil && scheduling.SpansNodes(awaited.Shape) {
					t.boughtFor[awaited.ShapeID] = true
				}
			}
		}
	}
	return t
}

func noteZonal(shapes map[string]bool, pods []*cluster.Pod) {
	for _, pod := range pods {
		if pod.Moves() && scheduling.SpansNodes(pod.NextShape()) {
			shapes[pod.NextShape().ID] = true
		}
	}
}

func anyOf(shapes map[string]bool, pods []*cluster.Pod) bool {
	return len(shapes) > 0 && slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return shapes[pod.NextShape().ID] })
}

func (t traffic) add(action *Action) {
	for _, node := range action.Nodes {
		noteZonal(t.moving, node.Pods)
	}
	for _, machine := range action.Replacements {
		noteZonal(t.boughtFor, machine.Pods)
	}
}

// spoiledBy reports whether moving a node's pods could put another action's replacements in the wrong zones.
func (t traffic) spoiledBy(node *cluster.Node) bool { return anyOf(t.boughtFor, node.Pods) }

// spoils reports whether another action could do so to a plan's.
func (t traffic) spoils(plan *scheduling.Result) bool {
	return slices.ContainsFunc(plan.Machines, func(machine *scheduling.Machine) bool { return anyOf(t.moving, machine.Pods) })
}

const entangled = "another action is moving, or is about to move, pods that its own are spread with"
