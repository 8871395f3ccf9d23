package disruption

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podStartupTimeout is how long a pod that is not Ready counts as starting.
const podStartupTimeout = 5 * time.Minute

// UnreadySuccessors returns the pods that a roll has moved to a node, and that have yet to be Ready.
func UnreadySuccessors(node *cluster.Node) []*cluster.Pod {
	record := node.Machine.Status.Successors
	if record == nil || len(record.Unready) == 0 {
		return nil
	}
	var unready []*cluster.Pod
	for _, pod := range node.Pods {
		if !pod.Ready && pod.Moves() && slices.Contains(record.Unready, pod.Key()) {
			unready = append(unready, pod)
		}
	}
	return unready
}

// cooldownEnds returns when the pods that were last moved to a node may be moved again.
func cooldownEnds(node *cluster.Node) time.Time {
	if record := node.Machine.Status.Successors; record != nil {
		return record.Arrived.Add(cooldownAfterMove)
	}
	return time.Time{}
}
