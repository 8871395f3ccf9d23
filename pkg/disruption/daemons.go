package disruption

import (
	"fmt"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// waitingDaemons holds the DaemonSets' pending pods by node name. A DaemonSet that cannot create its pods, as under
// a quota, gains nothing from a new node.
type waitingDaemons map[string][]*cluster.Pod

// waits reports whether a DaemonSet has a pod waiting for a node. A chosen node needs no such pod as proof, since our taint
// may be why it has none.
func (w waitingDaemons) waits(daemon *cluster.Daemon, node *cluster.Node) bool {
	return node.Phase == cluster.Chosen || daemon.AssumePending || slices.ContainsFunc(w[node.Name], daemon.Owns)
}

// crowdedOut returns a DaemonSet whose pod has no room on a node, even by preempting lower priorities, or nil.
func (w waitingDaemons) crowdedOut(node *cluster.Node) *cluster.Daemon {
	lacks := func(device catalog.Amount) bool { return node.Allocatable.Get(device.Name) == 0 }
	for _, daemon := range node.ExpectedDaemons {
		if !w.waits(daemon, node) || slices.ContainsFunc(daemon.Shape.Requests.Extended, lacks) {
			continue
		}
		room := node.Allocatable
		for _, pod := range node.Pods {
			if !pod.Terminating() && pod.Shape.Priority >= daemon.Shape.Priority {
				room = room.Sub(pod.Shape.Requests)
			}
		}
		if !daemon.Shape.Requests.Fits(room) {
			return daemon
		}
	}
	return nil
}

func crowdedOutCause(daemon *cluster.Daemon) string {
	return fmt.Sprintf("DaemonSet %s no longer fits", daemon.Name)
}

// gainsFrom reports whether a plan cures what a node goes for. It does not if the node goes only to make room for a DaemonSet,
// and none of the plan's new nodes would run it.
func (c *candidate) gainsFrom(reason v1alpha1.DisruptionReason, plan *scheduling.Result) bool {
	daemon := c.source.daemons.crowdedOut(c.Node)
	if daemon == nil || c.causes[reason] != crowdedOutCause(daemon) || len(plan.Machines) == 0 {
		return true
	}
	isIt := func(other *cluster.Daemon) bool {
		return other.Name == daemon.Name && other.Shape.Namespace == daemon.Shape.Namespace
	}
	return slices.ContainsFunc(plan.Machines, func(machine *scheduling.Machine) bool { return slices.ContainsFunc(machine.Daemons, isIt) })
}

var daemonStillUnfit = blocked(NoPlace, "it would not run on the node's replacement either")
