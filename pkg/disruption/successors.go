package disruption

import (
	"slices"
	"time"

	"github.com/samber/lo"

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
	return lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool {
		return !pod.Ready && pod.Moves() && slices.Contains(record.Unready, pod.Key())
	})
}
