package drain

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// criticalPriority is that of system-cluster-critical.
const criticalPriority = 2_000_000_000

func isCritical(pod *cluster.Pod) bool { return pod.Shape.Priority >= criticalPriority }

// move gives each of a stage's pods a step, or a reason to wait.
func (d *drain) move(inStage func(*cluster.Pod) bool) {
	for _, pod := range d.pods {
		if inStage(pod) && !d.stays(pod) {
			d.movePod(pod)
		}
	}
	d.askInVain()
}

func (d *drain) movePod(pod *cluster.Pod) {
	switch protection := disruption.Annotated(pod, d.now); {
	case d.stopping(pod) || d.late(pod):
		d.awaitStop(pod)
	case pod.Released:
		d.moveReleased(pod)
	case protection.Message != "" && !d.overrides(pod):
		d.wait(v1alpha1.DrainBlocked, protection.Message)
		d.lookAgain(protection.Until)
	case d.jobRuns(pod):
		d.waitForJob(pod)
	case isCritical(pod) && d.ordinaryLeaving && !d.urgent:
		// It may serve the pods that are stopping.
	case pod.BelongsToNode() || pod.IsJob() || !d.serves(pod):
		d.evict(pod)
	default:
		d.moveReplica(pod)
	}
}

func (d *drain) awaitStop(pod *cluster.Pod) {
	if end := d.givenUpAt(pod); !d.passed(end) {
		d.leaving(pod)
		d.lookAgain(end)
	}
}

// leaving records that a pod is on its way out, with nothing to hold it up.
func (d *drain) leaving(pod *cluster.Pod) {
	d.ordinaryLeaving = d.ordinaryLeaving || !isCritical(pod)
	if pod.BelongsToNode() {
		d.wait(ReasonEvicting, "Waiting for daemons to leave")
	} else {
		d.wait(ReasonEvicting, "Waiting for pods to leave")
	}
}

// jobEnd is when a Job's pod has had its time, and zero if it may run to its end. One that cannot start is not
// worth a node for ever.
func (d *drain) jobEnd(pod *cluster.Pod) time.Time {
	if d.forMoney && !pod.Starting {
		return time.Time{}
	}
	return d.jobsEnd
}

// jobRuns reports whether a pod is a Job's that is left to finish.
func (d *drain) jobRuns(pod *cluster.Pod) bool {
	switch {
	case !pod.IsJob() || pod.Terminating() || d.urgent || d.overridden:
		return false
	case d.forMoney:
		return !pod.SafeToEvict() && !d.passed(d.jobEnd(pod)) // A node that is down may yet come back.
	default:
		return !pod.SafeToEvict() && !d.down() && !d.passed(d.jobEnd(pod))
	}
}

func (d *drain) waitForJob(pod *cluster.Pod) {
	message, end := "Waiting for pod "+pod.Key()+" to finish", d.jobEnd(pod)
	if !end.IsZero() {
		message += ", until " + end.UTC().Format(time.RFC3339)
	}
	d.wait(v1alpha1.DrainWaitingForJobs, message)
	d.lookAgain(end)
}

// moveReplica decides for a ready pod, whose workload feels its loss.
func (d *drain) moveReplica(pod *cluster.Pod) {
	workload := d.replicasOf(pod).including(pod)
	covered := len(d.budgets.Matching(pod.Shape)) > 0 && !d.overridesBudget(pod)
	switch {
	case disruption.Lone(pod, workload):
		d.moveLone(pod, workload)
	case d.keepsLast(pod, workload):
		d.waitForSuccessors(workload)
	case covered || disruption.Allowance(workload) > 0:
		d.evict(pod)
	default:
		d.evictIfStranded(pod, workload)
	}
}

func (d *drain) moveLone(pod *cluster.Pod, workload *cluster.Workload) {
	switch obstacle := d.surgeObstacle(pod, workload); {
	case obstacle == "":
		d.release(pod)
	case d.keepsLast(pod, workload):
		d.wait(v1alpha1.DrainBlocked, obstacle)
	default:
		d.evict(pod)
	}
}

// keepsLast reports whether a pod is the last ready one of its workload, which must not go to save money.
func (d *drain) keepsLast(pod *cluster.Pod, workload *cluster.Workload) bool {
	optedIn := disruption.Lone(pod, workload) && pod.SafeToEvict()
	return d.forMoney && workload.Ready <= 1 && workload.Replicas > 0 && !optedIn
}

// evictIfStranded is for a pod that waits for successors, which a requested drain does only while there is hope.
func (d *drain) evictIfStranded(pod *cluster.Pod, workload *cluster.Workload) {
	if d.requested && d.stranded(workload) {
		d.evict(pod)
	} else {
		d.waitForSuccessors(workload)
	}
}

func (d *drain) waitForSuccessors(workload *cluster.Workload) {
	d.wait(v1alpha1.DrainWaitingForSuccessors, "Waiting for pods of "+workload.Key.String()+" to be Ready")
	d.lookAgain(d.now.Add(RetryAfter)) // Pending pods bear on it, and their changes do not call for a new plan.
}

// evict plans an eviction, if the pod's PodDisruptionBudget allows one. One that is overridden is bypassed.
func (d *drain) evict(pod *cluster.Pod) {
	switch {
	case d.budgetAllows(pod):
		d.step(Evict, pod)
	case d.overridesBudget(pod):
		d.step(Delete, pod)
	default:
		d.waitForBudget(pod)
	}
}

// overrides reports whether what protects a pod no longer keeps it. Replicas that AWS is about to end together go in turn
// too, since they would otherwise all stop at the last moment.
func (d *drain) overrides(pod *cluster.Pod) bool {
	if d.overridden || !d.urgent || pod.BelongsToNode() || pod.IsJob() {
		return d.overridden
	}
	return slices.ContainsFunc(d.allWorkloads().Of(pod).Pods, func(other *cluster.Pod) bool {
		node := d.snapshot.Node(other.NodeName)
		return other != pod && other.Moves() && node != nil && node.Machine != nil && endsSoon(node, d.now)
	})
}

// overridesBudget leaves out a PodDisruptionBudget that only waits for successors.
func (d *drain) overridesBudget(pod *cluster.Pod) bool {
	if !d.overrides(pod) || d.budgetAllows(pod) {
		return false
	}
	reason, _ := d.budgetWait(pod, "")
	return reason == v1alpha1.DrainBlocked
}

// step plans a step that nothing objects to, as soon as the last attempt and the binder permit.
func (d *drain) step(verb Verb, pod *cluster.Pod) {
	last := d.history.Attempts[pod.UID]
	switch {
	case last.Outcome == OverBudget && !last.Futile:
		d.wait(d.budgetWait(pod, last.Failure))
	case last.Verb == verb && last.Failure != "" && !last.Futile:
		d.wait(v1alpha1.DrainBlocked, last.Failure)
	default:
		d.leaving(pod)
	}
	switch {
	case d.now.Before(last.retryAt()):
		d.lookAgain(last.retryAt())
	case verb.removes() && !d.steered(pod):
		d.lookAgain(d.now.Add(time.Second))
	case d.room <= 0:
		d.lookAgain(d.now.Add(stepInterval))
	default:
		d.room--
		d.add(Step{Verb: verb, Pod: pod})
	}
}

// add puts a step in the plan, and counts an eviction against the pod's workload and PodDisruptionBudget.
func (d *drain) add(step Step) {
	if step.Verb == Delete {
		step.Grace, step.Why = max(step.Pod.GracePeriod, time.Second), "its PodDisruptionBudget is overridden"
	}
	if pod := step.Pod; step.Verb.removes() && !pod.BelongsToNode() {
		step.Replicas = d.replicasOf(pod).size
		d.take(pod)
	}
	if step.Verb == Evict && !step.Futile {
		d.spend(step.Pod)
	}
	d.plan.Steps = append(d.plan.Steps, step)
}
