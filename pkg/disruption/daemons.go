package disruption

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// waitingDaemons knows which DaemonSets really wait for room. One whose pods are denied gains nothing from a new node.
type waitingDaemons struct {
	// pending holds their pods by node.
	pending map[string][]*cluster.Pod
	// offline is true for files, which need not list those pods.
	offline bool
}

func waitingDaemonsIn(snapshot *cluster.Snapshot) waitingDaemons {
	return waitingDaemons{lo.GroupBy(snapshot.PendingDaemons, func(pod *cluster.Pod) string { return pod.TargetNode }), snapshot.Offline}
}

// waits does not ask for the pod of a node that is chosen already, since our marks may be why it has none.
func (w waitingDaemons) waits(daemon *cluster.Daemon, node *cluster.Node) bool {
	return node.Phase == cluster.Chosen || (w.offline && !daemon.MakesNoPods) || slices.ContainsFunc(w.pending[node.Name], daemon.Owns)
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

func crowdingOf(daemon *cluster.Daemon) string {
	if daemon == nil {
		return ""
	}
	return fmt.Sprintf("DaemonSet %s no longer fits", daemon.Name)
}

// gainsFrom is false for a node that goes only for a DaemonSet's sake, if the plan buys nodes and none would run that.
func (c *candidate) gainsFrom(reason v1alpha1.DisruptionReason, plan *scheduling.Result) bool {
	daemon := c.fleet.daemons.crowdedOut(c.Node)
	if daemon == nil || c.causes[reason] != crowdingOf(daemon) || len(plan.Machines) == 0 {
		return true
	}
	isIt := func(other *cluster.Daemon) bool {
		return other.Name == daemon.Name && other.Shape.Namespace == daemon.Shape.Namespace
	}
	return slices.ContainsFunc(plan.Machines, func(machine *scheduling.Machine) bool { return slices.ContainsFunc(machine.Daemons, isIt) })
}

func (c *candidate) keepCrowded() {
	c.keep(NoPlace, v1alpha1.ReasonDrifted, "it would not run on the node's replacement either")
}
