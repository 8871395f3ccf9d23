package backoff

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// How long a scheduler has to put a pod on a node with room. In a burst, kube-scheduler may take minutes to get to it.
const (
	defaultSchedulerTimeout = 10 * time.Minute
	otherSchedulerTimeout   = 2 * time.Minute
)

// BindDeadlines tells how long a node is kept for a pending pod that fits on it. The pod's scheduler may never place it,
// because the scheduler is not installed, or waits for a quota or for the rest of a gang. It is not safe for concurrent use.
type BindDeadlines struct {
	now     time.Time
	demands demands
	// opened holds the time at which each workload's newest node opened. A gang can start only then.
	opened map[string]time.Time
}

// NewBindDeadlines reads the deadlines from a snapshot.
func NewBindDeadlines(snapshot *cluster.Snapshot) *BindDeadlines {
	b := &BindDeadlines{now: snapshot.Now, demands: demands{}, opened: map[string]time.Time{}}
	for node := range snapshot.Machines() {
		if !node.Machine.AwaitsOutcome() {
			continue
		}
		opened := b.openedAt(node)
		for _, d := range node.Machine.Spec.Purpose.Demands {
			b.opened[d.Subject] = lo.Latest(b.opened[d.Subject], opened)
		}
	}
	return b
}

// For returns the time after which a node is no longer kept for a pending pod.
func (b *BindDeadlines) For(pod *cluster.Pod, node *cluster.Node) time.Time {
	arrived, timeout := pod.Created, defaultSchedulerTimeout
	if pod.Shape.OtherScheduler != "" {
		timeout = otherSchedulerTimeout
		if !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) { // A stream of new pods must not keep it empty for ever.
			arrived = lo.Earliest(arrived, node.PodsChanged.Add(provingPeriod))
		}
	}
	return lo.Latest(arrived, b.openedAt(node), b.opened[b.demands.of(pod).subject]).Add(timeout)
}

// openedAt is now for a node that is still starting.
func (b *BindDeadlines) openedAt(node *cluster.Node) time.Time {
	switch {
	case node.Machine == nil:
		return node.Object.CreationTimestamp.Time
	case isStarting(node):
		return b.now
	}
	return lo.Latest(node.Machine.TrueSince(v1alpha1.ConditionInitialized), node.Machine.TrueSince(v1alpha1.ConditionDelivered),
		node.Machine.TrueSince(v1alpha1.ConditionFullyInitialized))
}

// isStarting reports whether a node is not initialized yet, is held, or still keeps room for the pods that it was launched for.
func isStarting(node *cluster.Node) bool {
	return !node.Machine.Is(v1alpha1.ConditionInitialized) || node.Phase == cluster.Held || len(node.ExpectedPods) > 0
}
