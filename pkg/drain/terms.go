package drain

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	// UrgentWithin is how near the end of an instance must be to make its drain urgent.
	UrgentWithin = scheduling.UrgentWithin
	// overriddenFor is how long pods go on leaving in turn after forceAfter. A workload that stays degraded would keep them.
	overriddenFor  = time.Hour
	forceAfterOver = "forceAfter is over"
	// lostAfter is how long a node may be not ready before its pods are given up. Kubernetes waits as long.
	lostAfter = 5 * time.Minute
	// taintSeenAfter is how long kube-scheduler may go on using a node that has been closed.
	taintSeenAfter = 10 * time.Second
)

// terms says why a node is drained, and how long it has. A time is zero where there is none.
type terms struct {
	// forMoney is a consolidation, and urgent follows a notice from AWS. A requested drain goes ahead even if its
	// pods have nowhere to go, as a user asked for it or for RemoveFirst. A roll or a repair is none of them.
	forMoney, urgent, requested bool
	// overridden is true once annotations, PodDisruptionBudgets and Jobs no longer keep a pod, after forceAfter or in
	// the repair of a dead node. Pods still leave in turn. overrideAt is when that begins.
	overridden bool
	overrideAt time.Time

	started time.Time
	// closed is a time by which the node had its taint and cordon.
	closed time.Time
	// downSince is when the node stopped being ready.
	downSince time.Time
	// jobsEnd is when Jobs have had their time.
	jobsEnd time.Time
	// instanceEnds is when AWS ends the instance.
	instanceEnds time.Time
	// limit is when nothing protects a pod any longer, and limitName says what set it.
	limit     time.Time
	limitName string
}

func endsSoon(node *cluster.Node, now time.Time) bool {
	deadline := lo.FromPtr(node.Machine.Status.Retirement).Deadline
	return deadline != nil && deadline.Sub(now) <= UrgentWithin
}

func termsOf(snapshot *cluster.Snapshot, node *cluster.Node) terms {
	status := &node.Machine.Status
	supplier := snapshot.NodeSource(node.Source)
	action, policy := lo.FromPtr(status.Disruption), policyOf(supplier)
	t := terms{started: node.Machine.DeletionTimestamp.Time}
	t.instanceEnds = lo.FromPtr(lo.FromPtr(status.Retirement).Deadline).Time
	t.urgent = endsSoon(node, snapshot.Now)
	ofDeleted := supplier != nil && supplier.Provisioner != nil && supplier.Provisioner.DeletionTimestamp != nil
	t.forMoney = !t.urgent && !ofDeleted && action.Reason.SavesMoney() // A deleted Provisioner's node must go anyway.
	t.requested = !t.urgent && (action.RemoveFirst || (status.Disruption == nil && !isRolledByPool(snapshot, node)))

	if period, capped := policy.TerminationGracePeriod.Get(); capped {
		t.limitTo(t.started.Add(period), "the terminationGracePeriod is over")
	}
	if action.Deadline != nil {
		t.overrideAt, t.overridden = action.Deadline.Time, !snapshot.Now.Before(action.Deadline.Time)
		t.limitTo(lo.Latest(t.started, t.overrideAt).Add(overriddenFor), forceAfterOver)
	}
	t.limitTo(t.instanceEnds, instanceEnding)
	if grace, capped := policy.JobGrace(); capped {
		t.jobsEnd = t.started.Add(grace)
	}
	if action.RemoveFirst && (supplier == nil || ofDeleted) {
		t.jobsEnd = t.started // Deleting a Provisioner whose pods have nowhere to go ends promptly.
	}
	if drained := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDrained); drained != nil {
		t.closed = drained.LastTransitionTime.Time
		if drained.Status == metav1.ConditionTrue {
			t.closed = t.started // The condition's time is that of the drain's end.
		}
	}
	if ready := readiness(node); isDown(node) {
		t.overridden = t.overridden || action.Reason == v1alpha1.ReasonUnhealthy
		t.downSince = lo.CoalesceOrEmpty(ready.LastTransitionTime.Time, t.started)
	}
	return t
}

const instanceEnding = "AWS is about to end the instance"

// limitTo brings the limit forward, but not to before the drain began.
func (t *terms) limitTo(moment time.Time, name string) {
	if !moment.IsZero() && (t.limit.IsZero() || moment.Before(t.limit)) {
		t.limit, t.limitName = lo.Latest(moment, t.started), name
	}
}

func isRolledByPool(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	return node.Machine.Spec.Pool != nil && slices.ContainsFunc(snapshot.Nodes, func(other *cluster.Node) bool {
		return other.Machine != nil && other.Phase != cluster.Leaving && other.Machine.Spec.Succeeds == node.Machine.Name
	})
}

func policyOf(supplier *cluster.NodeSource) v1alpha1.Disruption {
	switch {
	case supplier == nil:
		return v1alpha1.Disruption{}
	case supplier.Pool != nil:
		return v1alpha1.Disruption{TerminationGracePeriod: supplier.Pool.PoolSpec().TerminationGracePeriod}
	default:
		return supplier.Provisioner.Spec.Disruption
	}
}

func readiness(node *cluster.Node) corev1.NodeCondition {
	if node.Object == nil {
		return corev1.NodeCondition{}
	}
	ready, _ := lo.Find(node.Object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	return ready
}

// isDown reports whether a node's pods do not serve, whatever their own status says.
func isDown(node *cluster.Node) bool {
	status := readiness(node).Status
	return (status != "" && status != corev1.ConditionTrue) || (node.Machine != nil && node.Machine.Is(v1alpha1.ConditionInstanceGone))
}

func (t *terms) down() bool { return !t.downSince.IsZero() }

// stays reports whether evicting a pod would only bring it back: it tolerates a closed node, and is a daemon or has
// come back once already. One that came well after the node closed names it in its template.
func (t *terms) stays(pod *cluster.Pod) bool {
	if disruption.Sticks(pod) && (pod.BelongsToNode() || pod.Created.After(t.started)) {
		return true
	}
	return !t.closed.IsZero() && pod.Created.After(t.closed.Add(taintSeenAfter))
}
