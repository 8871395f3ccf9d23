package delivery

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

const (
	// successorDelay is how long an action's replacements wait for one more pod. kube-controller-manager creates about twenty
	// pods a second, so it may be minutes behind a large drain.
	successorDelay = 10 * time.Second
	// blockedDelay is how long they wait for a blocked drain. A PodDisruptionBudget blocks one briefly after each eviction.
	blockedDelay = time.Minute
)

// lastProgress is when an action last got a replacement, began a drain or moved a pod.
func lastProgress(action *cluster.Action) time.Time {
	var last time.Time
	for _, node := range action.Leaving {
		last = lo.Latest(last, node.PodsChanged, lo.FromPtr(node.Machine.DeletionTimestamp).Time)
	}
	for _, node := range action.Replacements {
		last = lo.Latest(last, initializedAt(node))
		if node.Phase == cluster.Held { // An open node's pods also change for other reasons.
			last = lo.Latest(last, node.PodsChanged)
		}
	}
	return last
}

// sendsMorePods reports whether an action will still move pods to its replacements. idle is the time since lastProgress.
func sendsMorePods(action *cluster.Action, idle time.Duration) bool {
	if idle < successorDelay || slices.ContainsFunc(action.Chosen, hasPodsToMove) {
		return true
	}
	return slices.ContainsFunc(action.Leaving, func(node *cluster.Node) bool {
		switch machines.DrainWaitsFor(node.Machine) {
		case v1alpha1.DrainWaitingForJobs:
			return false
		case v1alpha1.DrainBlocked:
			return hasPodsToMove(node) && (idle < blockedDelay || slices.ContainsFunc(action.Replacements, hasStartingPods))
		default:
			return hasPodsToMove(node)
		}
	})
}

// hasPodsToMove counts terminating pods too, since a StatefulSet makes the successor only once its pod has gone.
func hasPodsToMove(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return !pod.BelongsToNode() && !pod.IsJob() })
}

func hasStartingPods(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Moves() && !pod.IsJob() && !pod.Ready })
}
