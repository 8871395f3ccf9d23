package termination

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

const (
	// lostAfter is how long a node may be not ready before its pods are given up. Kubernetes waits as long.
	lostAfter = 5 * time.Minute
	// stuckAfter is how long past its grace period a pod on a working node is still waited for.
	stuckAfter = 30 * time.Second
	// lastGrace is the most that a pod gets to stop once the terminationGracePeriod is over.
	lastGrace = 30 * time.Second
	// taintSeenAfter is how long kube-scheduler may go on using a node that has been closed.
	taintSeenAfter = 10 * time.Second
	// criticalPriority is that of system-cluster-critical.
	criticalPriority = 2_000_000_000
)

// drain is all that decides which pods leave a node next.
type drain struct {
	pods         []*cluster.Pod
	now, started time.Time
	// deadline is the end of the terminationGracePeriod, and downSince is when the node stopped being ready.
	// Each is zero when there is none.
	deadline, downSince time.Time
	// closed is a time by which the node had its taint and cordon, and zero before that.
	closed time.Time
}

func newDrain(snapshot *cluster.Snapshot, node *cluster.Node) drain {
	d := drain{pods: node.Pods, now: snapshot.Now, started: node.Machine.DeletionTimestamp.Time}
	if period, capped := gracePeriodOf(snapshot.Supplier(node.Supplier)).Get(); capped {
		d.deadline = d.started.Add(period)
	}
	if condition := meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionDrained); condition != nil {
		// Once it is True its time is that of the drain's end.
		d.closed = lo.Ternary(condition.Status == metav1.ConditionTrue, d.started, condition.LastTransitionTime.Time)
	}
	for _, condition := range node.Object.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			if d.downSince = condition.LastTransitionTime.Time; d.downSince.IsZero() {
				d.downSince = d.started
			}
		}
	}
	return d
}

func gracePeriodOf(supplier *cluster.Supplier) v1alpha1.Duration {
	switch {
	case supplier == nil:
		return v1alpha1.Never
	case supplier.Pool != nil:
		return supplier.Pool.PoolSpec().TerminationGracePeriod
	default:
		return supplier.Provisioner.Spec.Disruption.TerminationGracePeriod
	}
}

// step is what to do about a node's pods now.
type step struct {
	evict []*cluster.Pod
	// remove holds the pods to delete whatever protects them.
	remove []*cluster.Pod
	// protected says why a pod may not be evicted.
	protected string
	// waiting is false once all of the pods have left or been given up.
	waiting bool
	// next is when the answer changes with time alone, and zero if it does not.
	next time.Time
}

// passed reports whether a moment has come, and otherwise has the step decided again then.
func (s *step) passed(moment, now time.Time) bool {
	if now.Before(moment) && (s.next.IsZero() || moment.Before(s.next)) {
		s.next = moment
	}
	return !now.Before(moment)
}

// workloads decides for the pods that will run elsewhere.
func (d drain) workloads() step {
	return d.step(func(pod *cluster.Pod) bool { return !pod.BelongsToNode() })
}

// daemons decides for DaemonSets' pods, which serve the others and their volumes, and so go last.
func (d drain) daemons() step {
	if d.down() {
		return step{}
	}
	return d.step((*cluster.Pod).BelongsToNode)
}

func (d drain) down() bool { return !d.downSince.IsZero() }

func (d drain) overdue() bool { return !d.deadline.IsZero() && !d.now.Before(d.deadline) }

func (d drain) step(wanted func(*cluster.Pod) bool) step {
	var s step
	passed := func(moment time.Time) bool { return s.passed(moment, d.now) }
	if d.down() && passed(d.downSince.Add(lostAfter)) {
		return step{}
	}
	overdue := !d.deadline.IsZero() && passed(d.deadline)
	if overdue && passed(d.deadline.Add(lastGrace)) {
		return step{}
	}
	pods := slices.DeleteFunc(slices.Clone(d.pods), func(pod *cluster.Pod) bool {
		return !wanted(pod) || d.stays(pod) || pod.Terminating() && passed(d.givenUpAt(pod))
	})
	s.waiting = len(pods) > 0
	ordinaryLeft := slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return !isCritical(pod) })
	// Largest first, since kube-scheduler packs their successors better in that order.
	slices.SortStableFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Shape.Requests.MilliCPU, a.Shape.Requests.MilliCPU), cmp.Compare(b.Shape.Requests.Memory, a.Shape.Requests.Memory))
	})
	for _, pod := range pods {
		switch protection := disruption.Annotated(pod, d.now); {
		case pod.Terminating():
		case overdue:
			s.remove = append(s.remove, pod)
		case isCritical(pod) && ordinaryLeft:
		case protection.Message != "":
			s.protected = protection.Message
			passed(protection.Until)
		default:
			s.evict = append(s.evict, pod)
		}
	}
	return s
}

// stays reports whether evicting a pod would only bring it back: it sticks to the node, and is a daemon or has
// come back once already. One that came well after the node closed names it in its template.
func (d drain) stays(pod *cluster.Pod) bool {
	return (pod.BelongsToNode() || pod.Created.After(d.started)) && disruption.Sticks(pod) ||
		!d.closed.IsZero() && pod.Created.After(d.closed.Add(taintSeenAfter))
}

// returned decides for the workloads' pods that stay. They end with the instance, all at once, so that waits until
// their annotations and budgets allow it.
func (d drain) returned(refusal func(...*cluster.Pod) string) step {
	var s step
	if d.down() && s.passed(d.downSince.Add(lostAfter), d.now) || !d.deadline.IsZero() && s.passed(d.deadline, d.now) {
		return step{}
	}
	pods := d.returnedPods()
	why := refusal(pods...)
	for _, pod := range pods {
		if protection := disruption.Annotated(pod, d.now); protection.Message != "" {
			why = protection.Message
			s.passed(protection.Until, d.now)
		}
	}
	if why == "" {
		return step{}
	}
	s.waiting, s.protected = true, "Pods have come back in spite of the taint and the cordon, and "+why
	return s
}

func (d drain) returnedPods() []*cluster.Pod {
	return lo.Filter(d.pods, func(pod *cluster.Pod, _ int) bool { return !pod.BelongsToNode() && d.stays(pod) })
}

func (d drain) givenUpAt(pod *cluster.Pod) time.Time {
	if d.down() {
		return pod.DeletedAt
	}
	return pod.DeletedAt.Add(stuckAfter)
}

// awaitedVolumes returns those of the attached volumes that no remaining pod holds on to.
func (d drain) awaitedVolumes(attached []cluster.Attachment) []cluster.Attachment {
	for _, pod := range d.pods {
		if pod.Volumes != nil && (pod.BelongsToNode() || d.stays(pod)) {
			attached = lo.Without(attached, pod.Volumes.Attachments...)
		}
	}
	return attached
}

func isCritical(pod *cluster.Pod) bool { return pod.Shape.Priority >= criticalPriority }
