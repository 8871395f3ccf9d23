package campaign

import (
	"path"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

func isProtected(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationDoNotDisrupt] == "true"
}

// instanceHealthy reports whether an instance runs, with a Node that no cache can take for one that is down.
func (w *world) instanceHealthy(id string) bool {
	h := w.simNodes[id]
	return h != nil && h.State == "running" && !h.Unhealthy && w.clock.Since(h.unready) > 2*maxCacheLag
}

const (
	// Within shortNotice of the end that AWS has announced, a drain may stop waiting for anything. Within longNotice it
	// may start, whatever budgets and annotations say.
	shortNotice = 15 * time.Minute
	longNotice  = 70 * time.Minute
)

func (w *world) endsWithin(id string, length time.Duration) bool {
	end, announced := w.audit.notices[id]
	return announced && end.Sub(w.clock.Now()) <= length
}

// machineOn returns nil for a node that has none.
func (w *world) machineOn(node string) *v1alpha1.Machine {
	provider := lo.FromPtr(store.Named[*corev1.Node](w.store, node)).Spec.ProviderID
	machine, _ := lo.Find(store.All[*v1alpha1.Machine](w.store), func(m *v1alpha1.Machine) bool {
		return provider != "" && m.Status.ProviderID == provider
	})
	return machine
}

// isForced reports whether a Machine is rolled under a forceAfter, and has been outdated for that long.
func (w *world) isForced(m *v1alpha1.Machine) bool {
	action := m.Status.Disruption
	return action != nil && (action.Reason == v1alpha1.ReasonDrifted || action.Reason == v1alpha1.ReasonExpired) &&
		w.clock.Since(m.CreationTimestamp.Time) >= forceAfter &&
		slices.ContainsFunc(w.specPeriods(m.Supplier(), action.Since.Time), func(e specPeriod) bool { return e.forces })
}

// isOverdue reports whether a node has been draining for its terminationGracePeriod, or past the deadline of a forceAfter.
func (w *world) isOverdue(node string) bool {
	m := w.machineOn(node)
	if m == nil || m.DeletionTimestamp == nil {
		return false
	}
	if w.isForced(m) && m.Status.Disruption.Deadline != nil && !w.clock.Now().Before(m.Status.Disruption.Deadline.Time) {
		return true
	}
	return slices.ContainsFunc(w.specPeriods(m.Supplier(), m.DeletionTimestamp.Time), func(e specPeriod) bool {
		grace, capped := e.grace.Get()
		return capped && w.clock.Since(m.DeletionTimestamp.Time) >= grace
	})
}

// mustGo reports whether a Machine's drain may start whatever budgets and annotations say: AWS is about to end it, or its
// Provisioner has been deleted and there is nothing to wait for.
func (w *world) mustGo(m *v1alpha1.Machine) bool {
	if w.endsWithin(m.Status.InstanceID, longNotice) {
		return true
	}
	empty := lo.EveryBy(w.podsOn(m.Status.NodeName), func(pod *corev1.Pod) bool { return isDaemon(pod) || !isActive(pod) })
	return w.hasLostItsProvisioner(m) && (empty || m.Status.Disruption.RemoveFirst)
}

func (w *world) hasLostItsProvisioner(m *v1alpha1.Machine) bool {
	provisioner := store.Named[*v1alpha1.Provisioner](w.store, m.Spec.Provisioner)
	return m.Spec.Pool == nil && (provisioner == nil || provisioner.DeletionTimestamp != nil)
}

// hasLostItsPool reports whether a Machine goes with its pool, whether or not an action had chosen it.
func (w *world) hasLostItsPool(m *v1alpha1.Machine) bool {
	return slices.ContainsFunc(w.pools(), func(pool v1alpha1.Pool) bool {
		return pool.Ref().String() == m.Supplier() && pool.GetDeletionTimestamp() != nil
	})
}

// checkDisruption is called when a Machine that was chosen is deleted.
func (w *world) checkDisruption(m *v1alpha1.Machine) {
	if w.drainReasonOn(m.Status.NodeName) == toSaveMoney {
		w.count(consolidated)
		if slices.ContainsFunc(store.All[*corev1.Pod](w.store), func(pod *corev1.Pod) bool { return isJob(pod) && isHealthy(pod) }) {
			w.count(jobsFinish)
		}
	}
	w.drainStarted = true
	pod, found := lo.Find(w.podsOn(m.Status.NodeName), isProtected)
	if found && pod.DeletionTimestamp == nil && w.instanceHealthy(m.Status.InstanceID) && !w.mustGo(m) && !w.isForced(m) {
		w.fail(protection, "%s was disrupted under the protected pod %s", m.Name, pod.Name)
	}
}

// overridesProtections reports whether a drain may move pods whatever annotations and PodDisruptionBudgets say.
func (w *world) overridesProtections(m *v1alpha1.Machine) bool {
	return m != nil && (w.endsWithin(m.Status.InstanceID, shortNotice) || w.isForced(m))
}

func (w *world) checkEviction(pod *corev1.Pod) {
	w.count(protection)
	if isProtected(pod) && isHealthy(pod) && !w.overridesProtections(w.machineOn(pod.Spec.NodeName)) {
		w.fail(protection, "the protected pod %s was evicted", pod.Name)
	}
	// A Machine that a user forced away may still be in the cache.
	node := pod.Spec.NodeName
	if m := w.machineOn(node); w.audit.foreign[node] || m != nil && m.DeletionTimestamp == nil && !w.audit.abandoned[m.Status.InstanceID] {
		w.fail(othersUntouched, "%s was evicted from %s, which is not leaving", pod.Name, node)
	}
}

// isRepairedDead reports whether a Machine was chosen for repair and its node is down. No PodDisruptionBudget keeps such a node.
func (w *world) isRepairedDead(m *v1alpha1.Machine) bool {
	return lo.FromPtr(m.Status.Disruption).Reason == v1alpha1.ReasonUnhealthy && !w.instanceHealthy(m.Status.InstanceID)
}

func (w *world) checkDeletion(pod *corev1.Pod) {
	w.count(gracePeriods)
	m := w.machineOn(pod.Spec.NodeName)
	if m != nil && w.runs(m.Status.InstanceID) && !w.overridesProtections(m) && !w.isRepairedDead(m) && !w.isOverdue(pod.Spec.NodeName) {
		w.fail(gracePeriods, "%s was deleted, not evicted", pod.Name)
	}
}

// runs asks the simulator, since a simNode learns of its instance's end only at the next tick.
func (w *world) runs(id string) bool {
	return slices.ContainsFunc(w.ourInstances(), func(i awssim.Instance) bool { return i.ID == id && i.State == "running" })
}

// checkTaints is called when a Node has been written. Out of service, it loses its volumes even if its pods still write to them.
func (w *world) checkTaints(before, after *corev1.Node) {
	if !hasTaint(before, v1alpha1.TaintSteering) && hasTaint(after, v1alpha1.TaintSteering) {
		w.count(steered)
	}
	if !hasTaint(before, v1alpha1.TaintSurplus) && hasTaint(after, v1alpha1.TaintSurplus) {
		w.count(markedSurplus)
	}
	if isOutOfService(before) || !isOutOfService(after) {
		return
	}
	w.count(outOfService)
	if w.runs(path.Base(after.Spec.ProviderID)) {
		w.fail(volumesDetach, "%s was put out of service while its instance runs", after.Name)
	}
}

// checkEnd is called when an instance is terminated by the controller, or by a group that the controller sizes.
func (w *world) checkEnd(id string) {
	if !w.instanceHealthy(id) {
		return
	}
	node := w.simNodes[id].PrivateDNSName
	if w.isOverdue(node) || w.endsWithin(id, time.Second) { // A notice's time is in whole seconds.
		return
	}
	w.count(evictedBeforeEnd)
	w.checkTarget(w.simNodes[id])
	for _, pod := range w.podsOn(node) {
		if !isDaemon(pod) && isActive(pod) {
			w.fail(evictedBeforeEnd, "%s was terminated under pod %s", id, pod.Name)
		}
	}
	for _, attachment := range store.All[*storagev1.VolumeAttachment](w.store) {
		if attachment.Spec.NodeName == node && w.clock.Since(attachment.CreationTimestamp.Time) > maxCacheLag+time.Second {
			w.fail(volumesDetach, "%s was terminated with the volume %s", id, volumeOf(attachment))
		}
	}
}

// checkBinding adds to the kubelet's check of resources and selectors.
func (w *world) checkBinding(pod *corev1.Pod, name string) {
	node := store.Named[*corev1.Node](w.store, name)
	if node == nil {
		return
	}
	w.count(podsFit)
	if claim := claimOf(pod); claim != "" && w.zoneOf(claim) != node.Labels[corev1.LabelTopologyZone] {
		w.fail(podsFit, "%s was bound to %s, and its volume is in %q", pod.Name, name, w.zoneOf(claim))
	}
	if attaches(pod) && w.nodeInfoOf(node, w.podsOn(name)).volumes <= 0 {
		w.fail(podsFit, "%s was bound to %s, which can attach no more volumes", pod.Name, name)
	}
	if clashes(pod, w.podsOn(name)) {
		w.fail(podsFit, "%s was bound beside a pod that it avoids", pod.Name)
	}
}
