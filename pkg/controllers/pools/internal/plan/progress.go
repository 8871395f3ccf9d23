package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// startupPatience is how long a pod is taken to be starting. The roll waits for it either way.
const startupPatience = 5 * time.Minute

// unreadySuccessor stops a roll while a pod on a new node is not Ready, and its workload can spare no more.
func (c *counter) unreadySuccessor() Progress {
	if len(c.outdated) == 0 {
		return Progress{}
	}
	current := filter(c.kept, func(node *cluster.Node) bool { return !c.isOutdated(node) })
	isCurrent := lo.Associate(current, func(node *cluster.Node) (string, bool) { return node.Name, true })
	var found Progress
	for _, node := range current {
		for _, pod := range node.Pods {
			if !isStarting(pod) || !mayBeTheRollsFault(c.Workloads().Of(pod), isCurrent) {
				continue
			}
			if c.Now.Sub(pod.Created) >= startupPatience {
				return Progress{v1alpha1.RollHalted, fmt.Sprintf("pod %s is not Ready on the new node %s", pod.Key(), node.Name)}
			}
			found = Progress{v1alpha1.RollReplacing, "pods on the new nodes are not Ready yet"}
		}
	}
	return found
}

// mayBeTheRollsFault is false for a workload that works nowhere, since a drain would have stopped short of that.
// Only a lone replica that cannot surge is ever taken away whole.
func mayBeTheRollsFault(workload *cluster.Workload, isCurrent map[string]bool) bool {
	worksElsewhere := slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool { return pod.Ready && !isCurrent[pod.NodeName] })
	return disruption.Allowance(workload) == 0 && (worksElsewhere || (workload.Replicas == 1 && !workload.Surges))
}

// holdsUpADrain reports whether a pod that a drain has moved to the node does not get Ready, while the drain has more of
// its kind. Once a broken template is corrected, such a node cannot wait its turn behind that drain.
func (c *counter) holdsUpADrain(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		if !isStarting(pod) || c.Now.Sub(pod.Created) < startupPatience {
			return false
		}
		return slices.ContainsFunc(c.Nodes, func(old *cluster.Node) bool {
			deleted := old.Machine.DeletionTimestamp
			return deleted != nil && !deleted.After(pod.Created) &&
				slices.ContainsFunc(old.Pods, func(other *cluster.Pod) bool { return other.Workload() == pod.Workload() })
		})
	})
}

func isStarting(pod *cluster.Pod) bool { return pod.Moves() && !pod.IsJob() && !pod.Ready }

var severity = []string{"", v1alpha1.RollReplacing, v1alpha1.RollBlocked, v1alpha1.RollBudget, v1alpha1.RollHalted}

// note keeps the first of the gravest reasons.
func (c *counter) note(found Progress) {
	if slices.Index(severity, found.Reason) > slices.Index(severity, c.Progress.Reason) {
		c.Progress = found
	}
}

// noteSuccessors says why those that are ready still stand beside their predecessors.
func (c *counter) noteSuccessors(surging []*cluster.Node) {
	for _, successor := range surging {
		if isStalled(successor) {
			c.note(Progress{v1alpha1.RollHalted, "the group launches no new instance"})
		} else if !isInitialized(successor) {
			c.advancing = true
		}
		for _, old := range c.predecessorsFor(successor) {
			c.note(c.obstacle(old, 0))
		}
	}
}

// noteDrains calls a roll blocked only once nothing else moves.
func (c *counter) noteDrains() {
	if len(c.due) == 0 {
		c.Progress = Progress{}
		return
	}
	c.note(c.halt)
	c.note(Progress{Reason: v1alpha1.RollReplacing})
	for _, node := range filter(lo.Without(c.Nodes, c.kept...), c.isDue) {
		stalled := disruption.StallOf(node).Begun(c.Now)
		if !stalled && !isParked(node) {
			c.advancing = true
			continue
		}
		drained := meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionDrained)
		waits := Progress{v1alpha1.RollReplacing, fmt.Sprintf("the drain of node %s waits: %s", node.Name, drained.Message)}
		switch drained.Reason {
		case v1alpha1.DrainBlocked:
			waits.Reason = v1alpha1.RollBlocked
		case v1alpha1.DrainWaitingForSuccessors:
			waits.Reason = v1alpha1.RollHalted
		}
		c.note(waits)
		if c.Progress.Message == "" {
			c.Progress.Message = waits.Message
		}
	}
	if c.advancing && c.Progress.Reason == v1alpha1.RollBlocked {
		c.Progress = Progress{Reason: v1alpha1.RollReplacing}
	}
}
