package disruption

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// startupPatience is how long a pod that is not Ready counts as starting.
	startupPatience = 5 * time.Minute
	// restAfterMove is how long a pod that an action has moved is not moved again to save money.
	restAfterMove = 15 * time.Minute
)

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

// restsUntil returns when the pods that were last moved to a node may be moved again.
func restsUntil(node *cluster.Node) time.Time {
	if record := node.Machine.Status.Successors; record != nil {
		return record.Arrived.Add(restAfterMove)
	}
	return time.Time{}
}
