package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
)

// podStartupTimeout is how long a pod is taken to be starting. The roll waits for it either way.
const podStartupTimeout = 5 * time.Minute

// unreadySuccessor stops a roll while a pod on a new node is not Ready, and its workload can spare no more.
func (s *scaler) unreadySuccessor() Progress {
	if len(s.outdated) == 0 {
		return Progress{}
	}
	current := filter(s.kept, func(node *cluster.Node) bool { return !s.isOutdated(node) })
	isCurrent := lo.Associate(current, func(node *cluster.Node) (string, bool) { return node.Name, true })
	var found Progress
	for _, node := range current {
		for _, pod := range node.Pods {
			if !isStarting(pod) || !mayBeCausedByRoll(s.Workloads().Of(pod), isCurrent) {
				continue
			}
			if s.Now.Sub(pod.Created) >= podStartupTimeout {
				return Progress{v1alpha1.RollHalted, fmt.Sprintf("pod %s is not Ready on the new node %s", pod.Key(), node.Name)}
			}
			found = Progress{v1alpha1.RollReplacing, "pods on the new nodes are not Ready yet"}
		}
	}
	return found
}

// mayBeCausedByRoll is false for a workload that is Ready nowhere, since a drain would have stopped before causing that. The
// exception is a single replica that cannot surge.
func mayBeCausedByRoll(workload *cluster.Workload, isCurrent map[string]bool) bool {
	worksElsewhere := slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool { return pod.Ready && !isCurrent[pod.NodeName] })
	return eviction.Allowance(workload) == 0 && (worksElsewhere || (workload.Replicas == 1 && !workload.Surges))
}

// blocksADrain reports whether a drain is waiting for a pod that it moved to this node and that does not become Ready. After a
// broken template is fixed, such a node must be replaced without waiting for that drain.
func (s *scaler) blocksADrain(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		if !isStarting(pod) || s.Now.Sub(pod.Created) < podStartupTimeout {
			return false
		}
		return slices.ContainsFunc(s.Nodes, func(old *cluster.Node) bool {
			deleted := old.Machine.DeletionTimestamp
			return deleted != nil && !deleted.After(pod.Created) &&
				slices.ContainsFunc(old.Pods, func(other *cluster.Pod) bool { return other.Workload() == pod.Workload() })
		})
	})
}

func isStarting(pod *cluster.Pod) bool { return pod.Moves() && !pod.IsJob() && !pod.Ready }

var severity = []string{"", v1alpha1.RollReplacing, v1alpha1.RollBlocked, v1alpha1.RollBudget, v1alpha1.RollHalted}

// report keeps the most severe reason, and the first among equals.
func (s *scaler) report(found Progress) {
	if slices.Index(severity, found.Reason) > slices.Index(severity, s.Progress.Reason) {
		s.Progress = found
	}
}

// reportSuccessors says why successors have not replaced their predecessors yet.
func (s *scaler) reportSuccessors(surging []*cluster.Node) {
	for _, successor := range surging {
		if isStalled(successor) {
			s.report(Progress{v1alpha1.RollHalted, "the group launches no new instance"})
		} else if !isInitialized(successor) {
			s.advancing = true
		}
		for _, old := range s.predecessorsFor(successor) {
			s.report(s.blocker(old, 0))
		}
	}
}

// reportDrains calls a roll blocked only once nothing else moves.
func (s *scaler) reportDrains() {
	if len(s.due) == 0 {
		s.Progress = Progress{}
		return
	}
	s.report(s.halt)
	s.report(Progress{Reason: v1alpha1.RollReplacing})
	for _, node := range filter(lo.Without(s.Nodes, s.kept...), s.isDue) {
		stalled := disruption.StallOf(node).Begun(s.Now)
		if !stalled && !isLongDrain(node) {
			s.advancing = true
			continue
		}
		drained := node.Machine.Condition(v1alpha1.ConditionDrained)
		waits := Progress{v1alpha1.RollReplacing, fmt.Sprintf("the drain of node %s waits: %s", node.Name, drained.Message)}
		switch drained.Reason {
		case v1alpha1.DrainBlocked:
			waits.Reason = v1alpha1.RollBlocked
		case v1alpha1.DrainWaitingForSuccessors:
			waits.Reason = v1alpha1.RollHalted
		}
		s.report(waits)
		if s.Progress.Message == "" {
			s.Progress.Message = waits.Message
		}
	}
	if s.advancing && s.Progress.Reason == v1alpha1.RollBlocked {
		s.Progress = Progress{Reason: v1alpha1.RollReplacing}
	}
}
