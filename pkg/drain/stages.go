package drain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

const (
	// ReasonDetachTimeout is the reason of the condition VolumesDetached once volumes are no longer waited for.
	ReasonDetachTimeout = "VolumeDetachTimeout"
	// deregisterWithin is how long a load balancer controller gets to notice that a node has been excluded.
	deregisterWithin = 2 * time.Minute
	// warnAfter is how long a drain waits for successors, with no pod leaving, before it warns.
	warnAfter = 5 * time.Minute
)

// waitOrder says which of its pods' waits a drain reports. It is only called blocked once nothing else moves, since
// it then stops counting against the Provisioner's budgets.
var waitOrder = []string{
	v1alpha1.DrainWaitingForRoom, v1alpha1.DrainWaitingForSuccessors, ReasonEvicting, v1alpha1.DrainBlocked, v1alpha1.DrainWaitingForJobs,
}

// nodePlanner works out one node's Plan.
type nodePlanner struct {
	*planner
	drainPolicy
	node Node
	plan *Plan
	// pods is in the order that they leave.
	pods []*cluster.Pod
	// stepsLeft is how many more pods may be moved in this plan.
	stepsLeft int
	// ordinaryLeaving is true once a pod that is not critical is found to be on its way out.
	ordinaryLeaving bool
	// overBudget are the pods that only a PodDisruptionBudget keeps.
	overBudget []*cluster.Pod
}

func newNodePlanner(p *planner, node Node) *nodePlanner {
	d := &nodePlanner{planner: p, drainPolicy: policyFor(p.snapshot, node), node: node, stepsLeft: p.stepAllowance(node)}
	d.pods = slices.SortedStableFunc(slices.Values(node.Pods), leavingOrder)
	d.plan = &Plan{Node: node.Node, Urgent: d.urgent, Abandoned: d.down() || d.passed(d.forceAt)}
	return d
}

// leavingOrder puts critical pods last, and otherwise the largest first, as kube-scheduler packs better in that order.
func leavingOrder(a, b *cluster.Pod) int {
	rank := func(pod *cluster.Pod) int {
		if isCritical(pod) {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)),
		cmp.Compare(b.Shape.Requests.MilliCPU, a.Shape.Requests.MilliCPU), cmp.Compare(b.Shape.Requests.Memory, a.Shape.Requests.Memory))
}

// decide stops at the first stage that has something to wait for.
func (d *nodePlanner) decide() *Plan {
	d.recheckAt(d.forceAt)
	d.recheckAt(d.overrideAt)
	d.recheckAt(d.instanceEnds.Add(-UrgentWithin))
	if d.down() {
		lost := d.downSince.Add(lostAfter)
		if d.passed(lost) {
			d.plan.Stage = Done
			return d.plan
		}
		d.recheckAt(lost)
	}
	d.forceLatePods()
	stages := []struct {
		name   Stage
		decide func()
	}{
		{Workloads, d.moveWorkloads},
		{Workloads, d.awaitReturned},
		{Volumes, d.awaitVolumes},
		{LoadBalancers, d.awaitLoadBalancers},
		{Daemons, d.moveDaemons},
		{Workloads, d.awaitRefused},
	}
	if !d.ours {
		stages = stages[:2] // The rest prepares for the instance's end, which is its owner's business.
	}
	for _, stage := range stages {
		stage.decide()
		if d.plan.Wait != nil {
			d.plan.Stage = stage.name
			d.warn()
			return d.plan
		}
	}
	d.plan.Stage = Done
	if d.ours {
		for _, pod := range d.readyReturned() {
			d.plan.Steps = append(d.plan.Steps, Step{Verb: Evict, Pod: pod})
		}
	}
	return d.plan
}

// passed reports whether a moment has come. The zero time never does.
func (p *planner) passed(moment time.Time) bool { return !moment.IsZero() && !p.now.Before(moment) }

// recheckAt has the plan made again at a moment, if that is in the future.
func (d *nodePlanner) recheckAt(moment time.Time) {
	if moment.After(d.now) {
		d.plan.Recheck = schedule.Sooner(d.plan.Recheck, moment)
	}
}

func (d *nodePlanner) wait(reason, message string) {
	if current := d.plan.Wait; current == nil || slices.Index(waitOrder, reason) < slices.Index(waitOrder, current.Reason) {
		d.plan.Wait = &Wait{Reason: reason, Message: lo.Ellipsis(message, 1000)}
	}
}

func (d *nodePlanner) warn() {
	switch d.plan.Wait.Reason {
	case v1alpha1.DrainBlocked:
		d.plan.Warn = true
	case v1alpha1.DrainWaitingForSuccessors:
		stalled := lo.Latest(d.started, d.node.PodsChanged).Add(warnAfter)
		d.plan.Warn = d.passed(stalled)
		d.recheckAt(stalled)
	}
}

func (d *nodePlanner) moveWorkloads() {
	d.move(func(pod *cluster.Pod) bool { return !pod.BelongsToNode() })
	// A cache can show a volume before its pod. The time for which volumes are waited for must not run while that pod does.
	if d.ours && d.plan.Wait != nil && d.node.Machine.Condition(v1alpha1.ConditionVolumesDetached).Status == metav1.ConditionFalse {
		d.plan.Volumes = &metav1.Condition{Type: v1alpha1.ConditionVolumesDetached, Status: metav1.ConditionUnknown, Reason: "PodsRemain"}
	}
}

func (d *nodePlanner) moveDaemons() {
	if !d.down() {
		d.move((*cluster.Pod).BelongsToNode)
	}
}

// returned are the workloads' pods that came back to the closed node. They end with the instance, all at once.
func (d *nodePlanner) returned() []*cluster.Pod {
	return lo.Filter(d.pods, func(pod *cluster.Pod, _ int) bool { return !pod.BelongsToNode() && d.wouldReturn(pod) })
}

// awaitReturned waits until nothing objects to the end of the pods that came back.
func (d *nodePlanner) awaitReturned() {
	pods := d.returned()
	if len(pods) == 0 || d.passed(d.forceAt) {
		return
	}
	why := cmp.Or(d.pdbs.Check(pods...), d.takesLastReplica(pods))
	for _, pod := range pods {
		if protection := eviction.Annotated(pod, d.now); protection != nil {
			why = errors.New(protection.Message)
			d.recheckAt(protection.Until)
		}
		if d.jobRuns(pod) {
			d.waitForJob(pod)
		}
	}
	if why != nil {
		d.wait(v1alpha1.DrainBlocked, "Pods have come back in spite of the taint and the cordon, and "+why.Error())
	}
}

// readyReturned returns the ready pods that came back. They are evicted just before the instance ends, since only the API
// server can keep two drains from spending the same PodDisruptionBudget.
func (d *nodePlanner) readyReturned() []*cluster.Pod {
	return lo.Filter(d.returned(), func(pod *cluster.Pod, _ int) bool { return pod.Ready && !d.stopping(pod) && !d.plan.Abandoned })
}

func (d *nodePlanner) awaitRefused() {
	for _, pod := range d.readyReturned() {
		if last := d.history.Attempts[pod.UID]; d.now.Before(last.retryAt()) {
			message := "Waiting to evict pod " + pod.Key()
			if last.Failure != nil {
				message = last.Failure.Error()
			}
			d.wait(v1alpha1.DrainBlocked, message)
			d.recheckAt(last.retryAt())
		}
	}
}

// awaitVolumes waits for volumes to detach. Ending the instance first would make their pods wait six minutes on their next
// node.
func (d *nodePlanner) awaitVolumes() {
	condition := d.node.Machine.Condition(v1alpha1.ConditionVolumesDetached)
	report := func(status metav1.ConditionStatus, reason, message string) {
		d.plan.Volumes = &metav1.Condition{Type: v1alpha1.ConditionVolumesDetached, Status: status, Reason: reason, Message: message}
	}
	awaited := attachedExcept(d.node.Node, func(pod *cluster.Pod) bool { return pod.BelongsToNode() || d.wouldReturn(pod) })
	end := d.now.Add(d.timeouts.Volumes)
	if condition.Status == metav1.ConditionFalse {
		end = condition.LastTransitionTime.Add(d.timeouts.Volumes)
	}
	switch {
	case len(awaited) == 0 && condition.Status != "":
		report(metav1.ConditionTrue, "Detached", "")
	case len(awaited) == 0, d.plan.Abandoned, condition.Reason == ReasonDetachTimeout:
	case d.passed(end):
		message := fmt.Sprintf("Volume %s was still attached after %s", awaited[0].ID, d.timeouts.Volumes)
		report(metav1.ConditionFalse, ReasonDetachTimeout, message)
	default:
		d.wait(ReasonVolumes, "Waiting for volume "+awaited[0].ID+" to detach")
		report(metav1.ConditionFalse, ReasonVolumes, d.plan.Wait.Message)
		d.recheckAt(end)
	}
}

// BlocksPods reports whether a node whose instance is ending keeps pods from running elsewhere: it has their volumes
// attached, or pods whose successors are made only once they have gone.
func BlocksPods(node *cluster.Node) bool {
	if len(attachedExcept(node, (*cluster.Pod).BelongsToNode)) > 0 {
		return true
	}
	// A pool's instance is known to have halted only once its Node is down.
	return (node.OwnsInstance() || isDown(node)) && slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		awaited := pod.Moves() || (pod.Terminating() && pod.Owner.Kind == cluster.KindStatefulSet)
		return awaited && pod.Owner.Kind != "" && pod.Created.Before(node.Machine.DeletionTimestamp.Time)
	})
}

func attachedExcept(node *cluster.Node, keepsItsVolumes func(*cluster.Pod) bool) []cluster.Attachment {
	attached := node.Attached
	for _, pod := range node.Pods {
		if pod.Volumes != nil && keepsItsVolumes(pod) {
			attached = lo.Without(attached, pod.Volumes.Attachments...)
		}
	}
	return attached
}

func (d *nodePlanner) awaitLoadBalancers() {
	excluded := lo.CoalesceOrEmpty(d.closed, d.now) // The Machine may have been deleted long before, while we were down.
	end := excluded.Add(d.timeouts.LoadBalancers)
	target := d.node.Target
	if target.State == cloud.TargetRegistered {
		// Nobody may ever deregister it, as when it was registered by hand.
		end = lo.Earliest(end, excluded.Add(deregisterWithin))
	}
	if target.State == cloud.TargetNone || d.plan.Abandoned || d.passed(end) || d.node.Machine.Is(v1alpha1.ConditionDrained) {
		return
	}
	message := "Looking for the instance in the target groups"
	if target.State != cloud.TargetUnchecked {
		message = "Waiting for the instance to leave the target group " + target.Group
	}
	d.wait(ReasonLoadBalancers, message)
	d.recheckAt(end)
}
