package drain

import (
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
)

const (
	// stopMargin allows for the calls and the kubelet, between a pod's grace period and the end of its instance.
	stopMargin = 10 * time.Second
	// lastGrace is the most that a pod gets to stop once the drain's forceAt has passed.
	lastGrace = 30 * time.Second
	// stuckAfter is how long past its grace period a pod on a working node is still waited for.
	stuckAfter = 30 * time.Second
)

// stopBy is the last moment at which a pod can be told to stop and still have its whole grace period.
func (d *nodePlanner) stopBy(pod *cluster.Pod) time.Time {
	if d.instanceEnds.IsZero() {
		return time.Time{}
	}
	return d.instanceEnds.Add(-pod.GracePeriod - stopMargin)
}

// pastDeadline reports whether a pod's time is up. A pod that returns to the node is stopped at most once, or it would come
// and go without end.
func (d *nodePlanner) pastDeadline(pod *cluster.Pod) bool {
	if d.wouldReturn(pod) {
		return !pod.BelongsToNode() && d.passed(d.stopBy(pod)) && pod.Created.Before(d.stopBy(pod))
	}
	return d.passed(d.forceAt) || d.passed(d.stopBy(pod))
}

// stopping reports whether a pod has been told to stop, even if the snapshot does not show it.
func (p *planner) stopping(pod *cluster.Pod) bool {
	return pod.Terminating() || p.history.Attempts[pod.UID].removed()
}

// forceLatePods stops the pods whose time is up, in whichever stage the drain is and whatever protects them.
func (d *nodePlanner) forceLatePods() {
	for _, pod := range d.pods {
		d.recheckAt(d.stopBy(pod))
		if !d.pastDeadline(pod) || d.stopping(pod) {
			continue
		}
		d.countAsAway(pod)
		last := d.history.Attempts[pod.UID]
		if last.Verb == Delete && d.now.Before(last.retryAt()) {
			d.recheckAt(last.retryAt())
			continue
		}
		step := Step{Verb: Delete, Pod: pod, Forced: true, Why: d.forceReason, Grace: min(pod.GracePeriod, lastGrace)}
		if !d.passed(d.forceAt) {
			step.Why = instanceEnding
			step.Grace = min(pod.GracePeriod, d.instanceEnds.Sub(d.now))
			// An eviction sets the pod's DisruptionTarget condition, which a Job's failure policy can excuse.
			if !last.Verb.removes() && eviction.Annotated(pod, d.now) == nil && d.pdbs.Check(pod) == nil {
				step.Verb = Evict
			}
		}
		step.Grace = max(step.Grace, time.Second) // With no grace at all, its successor could start while it still runs.
		d.plan.Steps = append(d.plan.Steps, step)
	}
}

// givenUpAt is when a pod that is late or stopping is no longer waited for, and zero if that is not known yet.
func (d *nodePlanner) givenUpAt(pod *cluster.Pod) time.Time {
	last := d.history.Attempts[pod.UID]
	overdue := d.passed(d.forceAt)
	switch {
	case overdue && last.Verb == Delete && last.Outcome == Accepted:
		return last.At.Add(last.Grace)
	case overdue && pod.Terminating() && pod.DeletedAt.Before(d.forceAt.Add(lastGrace)):
		return pod.DeletedAt
	case overdue && (d.stopping(pod) || last.Verb == Delete):
		return d.forceAt.Add(lastGrace)
	case !pod.Terminating():
		return time.Time{}
	case d.down():
		return pod.DeletedAt
	default:
		return pod.DeletedAt.Add(stuckAfter)
	}
}
