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
	active, stuck := map[string]bool{}, map[string]bool{}
	for node := range d.snapshot.Machines() {
		switch machine := node.Machine; {
		case machine.Status.Disruption == nil:
		case machine.DeletionTimestamp == nil || d.awaits(machine.DeletionTimestamp.Add(drainTime)):
			active[machine.Status.Disruption.Action] = true
			noteZonal(t.moving, node.Pods)
		default:
			stuck[machine.Status.Disruption.Action] = true
		}
	}
	for node := range d.snapshot.Machines() {
		spec := node.Machine.Spec
		if len(spec.Replaces) == 0 || stuck[spec.Action] && !active[spec.Action] {
			continue
		}
		for _, awaited := range node.Awaited {
			if awaited.Shape != nil && scheduling.SpansNodes(awaited.Shape) {
				t.boughtFor[awaited.ShapeID] = true
			}
		}
	}
	return t
}

func noteZonal(shapes map[string]bool, pods []*cluster.Pod) {
	for _, pod := range pods {
		if pod.Moves() && scheduling.SpansNodes(pod.Shape) {
			shapes[pod.Shape.ID] = true
		}
	}
}

func anyOf(shapes map[string]bool, pods []*cluster.Pod) bool {
	return len(shapes) > 0 && slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return shapes[pod.Shape.ID] })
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
