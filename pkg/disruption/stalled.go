package disruption

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// stallsAfter says, for each thing that a drain can wait for without end, how long no pod must have left.
var stallsAfter = map[string]time.Duration{
	v1alpha1.DrainBlocked:              time.Minute,
	v1alpha1.DrainWaitingForJobs:       time.Minute,
	v1alpha1.DrainWaitingForSuccessors: 10 * time.Minute,
}

// Stall is a drain that has stopped making progress, or will have unless something changes. It counts against no
// budget, so that it holds up no other node.
type Stall struct {
	// Reason is that of the Machine's Drained condition.
	Reason string
	// From is zero for a node that is not draining, or whose drain ends by itself.
	From time.Time
}

// StallOf returns when a node's drain stalls, going by its Drained condition.
func StallOf(node *cluster.Node) Stall {
	drained := meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionDrained)
	if node.Phase != cluster.Leaving || drained == nil || drained.Status != metav1.ConditionFalse {
		return Stall{}
	}
	delay, canStall := stallsAfter[drained.Reason]
	if !canStall {
		return Stall{}
	}
	lastProgress := lo.Latest(node.PodsChanged, drained.LastTransitionTime.Time)
	return Stall{Reason: drained.Reason, From: lastProgress.Add(delay)}
}

// Begun reports whether the drain has stalled by now.
func (s Stall) Begun(now time.Time) bool { return !s.From.IsZero() && !s.From.After(now) }
