package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// workloadHistory is what the audit remembers of a workload, to tell what evictions did to it from what faults and its user did.
type workloadHistory struct {
	// edited is when its user last changed it.
	edited time.Time
	sizes  []size
	// losses are the times at which it lost a ready pod to anything but a voluntary eviction.
	losses []time.Time
	// away counts the ready pods that were evicted voluntarily, and for which no other has got Ready yet.
	away int
	// move is set while consolidation is moving its pods.
	move *move
}

type size struct {
	replicas int
	since    time.Time
}

// largestSince returns the most replicas that the workload has had since a moment.
func (r *workloadHistory) largestSince(moment time.Time) int {
	_, first, _ := lo.FindLastIndexOf(r.sizes, func(s size) bool { return s.since.Before(moment) })
	return lo.Max(lo.Map(r.sizes[max(first, 0):], func(s size, _ int) int { return s.replicas }))
}

// drainReason is why a node is drained.
type drainReason int

const (
	// forced is a drain that cannot wait, because of a fault, a notice or a deadline that the user has set.
	forced drainReason = iota
	// unhurried is any other drain but one to save money.
	unhurried
	toSaveMoney
)

func (w *world) drainReasonOn(node string) drainReason {
	m := w.machineOn(node)
	if m == nil || !w.instanceHealthy(m.Status.InstanceID) || w.endsWithin(m.Status.InstanceID, shortNotice) || w.isOverdue(node) {
		return forced
	}
	switch action := lo.FromPtr(m.Status.Disruption); {
	case action.RemoveFirst:
		return forced
	case w.hasLostItsProvisioner(m):
		return unhurried
	case action.Reason == v1alpha1.ReasonEmpty, action.Reason == v1alpha1.ReasonUnderutilized:
		return toSaveMoney
	}
	return unhurried
}

// checkAvailability is called just before the controller's eviction of a pod takes effect.
func (w *world) checkAvailability(pod *corev1.Pod, why drainReason) {
	load := w.workloadOf(pod)
	if load == nil || !isActive(pod) {
		return
	}
	if why == toSaveMoney {
		w.beginMove(load, w.machineOn(pod.Spec.NodeName))
	} else {
		load.history.move = nil
	}
	switch {
	case why == forced:
	case load.kind == job:
		if why == toSaveMoney && pod.Status.Phase == corev1.PodRunning {
			w.fail(jobsFinish, "%s was evicted from %s to save money", pod.Name, pod.Spec.NodeName)
		}
	case isHealthy(pod):
		// The controller cannot be held to a loss that its cache has yet to show.
		unseen := lo.CountBy(load.history.losses, func(at time.Time) bool { return !at.Before(w.horizon()) })
		left := lo.CountBy(w.podsOf(load), isHealthy) - 1 + unseen
		w.checkQuarter(load, pod, left)
		if why == toSaveMoney {
			w.checkStaysUp(load, pod, left)
		}
	}
}

func (w *world) checkQuarter(load *workload, pod *corev1.Pod, left int) {
	if load.maxUnavailable > 0 || w.successorCannotRun(load, pod) {
		return
	}
	w.count(aQuarterAtMost)
	away, allowed := min(load.history.away+1, load.replicas-left), max(load.history.largestSince(w.horizon())/4, 1)
	if away > allowed {
		w.fail(aQuarterAtMost, "with %s, %d of %s's %d pods are away", pod.Name, away, load.name, load.replicas)
	}
}

// successorCannotRun reports whether a pod's node was deleted outright, and an earlier successor has found no place. Such a drain
// goes on, or a node at a limit could never be deleted.
func (w *world) successorCannotRun(load *workload, pod *corev1.Pod) bool {
	return w.machineOn(pod.Spec.NodeName).Status.Disruption == nil && slices.ContainsFunc(w.podsOf(load), func(other *corev1.Pod) bool {
		return other.Spec.NodeName == "" && w.clock.Since(other.CreationTimestamp.Time) >= 15*time.Second
	})
}

func (w *world) checkStaysUp(load *workload, pod *corev1.Pod, left int) {
	w.count(staysUp)
	if left == 0 && load.replicas > 0 {
		w.fail(staysUp, "%s was the last ready pod of %s, which wants %d", pod.Name, load.name, load.replicas)
	}
}

// followPod is called when a pod has been written. Before is nil for a new one, and after for one that has gone.
func (w *world) followPod(before, after *corev1.Pod) {
	load := w.workloadOf(lo.CoalesceOrEmpty(after, before))
	if load == nil {
		return
	}
	if before != nil && after != nil && !isReleased(before) && isReleased(after) {
		w.count(podReleased)
		w.audit.releasedBy[after.Name] = w.controller.started
		if w.drainReasonOn(after.Spec.NodeName) == toSaveMoney {
			w.beginMove(load, w.machineOn(after.Spec.NodeName))
		}
		w.crashAfterRelease(after)
	}
	if before != nil && after != nil && isReleased(before) && !isReleased(after) {
		w.count(podRestored)
	}
	r := &load.history
	switch was, is := before != nil && isHealthy(before), after != nil && isHealthy(after); {
	case was == is:
		return
	case is:
		r.away--
	case w.audit.evictsVoluntarily:
		r.away++
	default:
		r.losses = append(r.losses, w.clock.Now())
		r.move = nil
	}
	r.away = max(min(r.away, load.replicas-lo.CountBy(w.podsOf(load), isHealthy)), 0)
}

// isReleased reports whether a pod that a Deployment made has lost the label by which its ReplicaSet knows it.
func isReleased(pod *corev1.Pod) bool {
	return pod.Labels[madeByLabel] == string(deployment) && pod.Labels[hashLabel] == ""
}

// releaseTimeout is how long a controller that meets no fault has to deal with a released pod.
const releaseTimeout = 10 * time.Minute

// checkReleased allows a released pod only while its node is being drained and its successor is not Ready.
func (w *world) checkReleased() {
	needless := map[string]time.Time{}
	for _, pod := range store.All[*corev1.Pod](w.store) {
		if !isReleased(pod) || !isActive(pod) || w.awaitsSuccessor(pod) {
			continue
		}
		since := lo.CoalesceOrEmpty(w.audit.needless[pod.Name], w.clock.Now())
		needless[pod.Name] = since
		if !w.controller.dead() && w.clock.Since(lo.Latest(since, w.controller.started, w.apiFaults.until)) > releaseTimeout {
			w.fail(noneLeftReleased, "%s has had no reason to stay released for %s", pod.Name, w.clock.Since(since))
		}
	}
	w.audit.needless = needless
}

func (w *world) awaitsSuccessor(pod *corev1.Pod) bool {
	load, m := w.workloadOf(pod), w.machineOn(pod.Spec.NodeName)
	if load == nil || load.replicas == 0 || m == nil || m.DeletionTimestamp == nil {
		return false
	}
	return !slices.ContainsFunc(w.podsOf(load), func(other *corev1.Pod) bool {
		return isHealthy(other) && metav1.GetControllerOfNoCopy(other) != nil
	})
}
