package disruption

import (
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// urgency says what may still keep a node that is due to go.
type urgency int

const (
	// ordinary heeds budgets, and all that protects the node and its pods.
	ordinary urgency = iota
	// overriding heeds only budgets. The node is dead, or past forceAfter.
	overriding
	// urgent heeds neither. AWS is about to end the instance.
	urgent
)

const (
	// lastDrainTime is the least time that is left for the drain of an instance whose end AWS has announced.
	lastDrainTime = 15 * time.Minute
	// lastLaunchTime is how long before that drain its replacement is bought.
	lastLaunchTime = 45 * time.Minute
)

// urgencyOf also returns when the urgency rises, and zero if it never will.
func (f *fleet) urgencyOf(node *cluster.Node, reason v1alpha1.DisruptionReason, now time.Time) (level urgency, rises time.Time) {
	reached := func(at time.Time) bool {
		if at.After(now) {
			rises = earliest(rises, at)
		}
		return !at.IsZero() && !at.After(now)
	}
	if reason.SavesMoney() {
		return ordinary, rises
	}
	if last := lastDrain(node); !last.IsZero() && reached(last.Add(-lastLaunchTime)) {
		return urgent, rises
	}
	if dead(node) && (reason == v1alpha1.ReasonUnhealthy || f.deleted()) || reason.IsRoll() && reached(f.forcedAt(node)) {
		return overriding, rises
	}
	return ordinary, rises
}

// lastDrain returns when a node's drain must begin, replacement or not. It is zero unless AWS has named a date.
func lastDrain(node *cluster.Node) time.Time {
	retirement := node.Machine.Status.Retirement
	if retirement == nil || retirement.Deadline == nil {
		return time.Time{}
	}
	longestStop := lo.Max(lo.Map(node.Pods, func(pod *cluster.Pod, _ int) time.Duration { return pod.GracePeriod }))
	return retirement.Deadline.Add(-lastDrainTime - longestStop)
}

// forcedAt returns when forceAfter ends a node's protections, and zero if it does not.
func (f *fleet) forcedAt(node *cluster.Node) time.Time {
	after, set := f.settings.ForceAfter.Get()
	since := earliest(f.expiry(node), outdatedSince(node))
	if !set || since.IsZero() {
		return time.Time{}
	}
	return since.Add(after)
}

// Requested reports whether a node's end was asked for from outside, so that even a dry run carries it out.
func Requested(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	supplier := snapshot.NodeSource(node.Source)
	return node.Machine.Status.Retirement != nil || (supplier != nil && isDeleted(supplier))
}

// collectOverdue lists the nodes whose last drain is due. A pool looks after its own.
func (d *decider) collectOverdue() {
	for node := range d.snapshot.Machines() {
		last := lastDrain(node)
		if node.Phase != cluster.Leaving && node.Machine.Spec.Pool == nil && !last.IsZero() && !d.awaits(last) {
			d.decision.Overdue = append(d.decision.Overdue, node)
		}
	}
}
