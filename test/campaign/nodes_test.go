package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

const (
	// nodeGracePeriod is how long a silent node stays Ready, and podTolerance how long pods stay on one that is not.
	nodeGracePeriod = 50 * time.Second
	podTolerance    = 5 * time.Minute
)

// simNode is an instance's kubelet, and what the node and cloud controllers know of it.
type simNode struct {
	awssim.Instance
	kubelet *kubelet.Kubelet
	// boots is when it registers. The others are when it was last alive, not ended, Ready and not Ready.
	boots, alive, existed, ready, unready time.Time
	// settled is the version of its Node that needed no write while it was healthy.
	settled       string
	cordonedByEKS bool
	// registered is when it last became a target of the load balancer.
	registered time.Time
	// volumeLimit replaces that of its instance type, unless it is 0.
	volumeLimit int32
}

func (w *world) syncNodes(instances []awssim.Instance) {
	now := w.clock.Now()
	byNode := lo.GroupBy(store.All[*corev1.Pod](w.store), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	for _, instance := range instances {
		node, h := w.nodeOf(instance), w.simNodes[instance.ID]
		if w.audit.foreign[instance.ID] || instance.Ended() && node == nil {
			delete(w.simNodes, instance.ID)
			continue
		}
		if h == nil {
			h = &simNode{boots: instance.LaunchedAt.Add(w.between(15*time.Second, time.Minute))}
			w.simNodes[instance.ID] = h
		}
		if h.Group != "" {
			w.syncGroupMember(h, instance, node)
			node = w.nodeOf(instance)
		}
		h.Instance = instance
		if kubelet.Alive(instance) {
			h.alive = now
		}
		if !instance.Ended() {
			h.existed = now
		}
		switch {
		case node != nil:
			w.syncTarget(h, node)
			w.syncNodePods(h, w.syncNode(h, node), byNode[node.Name])
			if node = store.Named[*corev1.Node](w.store, node.Name); now.Sub(h.existed) >= kubelet.NodeDeletedAfter {
				w.store.Delete(node)
			}
		case h.kubelet == nil && kubelet.Alive(instance) && !now.Before(h.boots):
			h.kubelet, h.boots, h.ready = lo.Must(kubelet.Boot(instance, testCatalog().Type(instance.Type), eksCluster)), now, now
			node = withHealthTaint(h.kubelet.Register(instance, now))
			w.alterNewNode(h, node)
			w.store.Save(node)
		}
	}
}

// nodeOf returns nil for an instance that has none. Its name may be that of an earlier instance's Node.
func (w *world) nodeOf(instance awssim.Instance) *corev1.Node {
	node := store.Named[*corev1.Node](w.store, instance.PrivateDNSName)
	if node == nil || node.Spec.ProviderID != kubelet.ProviderID(instance) {
		return nil
	}
	return node
}

func (w *world) syncNode(h *simNode, node *corev1.Node) *corev1.Node {
	now := w.clock.Now()
	if !kubelet.Ready(node) {
		h.unready = now
	}
	well := kubelet.Alive(h.Instance) && !h.Unhealthy && kubelet.Ready(node)
	if well && h.settled == node.ResourceVersion {
		return node
	}
	next, changed := kubelet.SyncCloudMetadata(node, h.Instance)
	if kubelet.Alive(h.Instance) {
		var reported bool
		next, reported = h.kubelet.Report(next, h.Instance, h.boots, now)
		changed = changed || reported
	} else if now.Sub(h.alive) >= nodeGracePeriod && kubelet.Ready(node) {
		next.Status.Conditions = []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: w.store.Now(),
		}}
		changed = true
	}
	if !changed {
		h.settled = node.ResourceVersion
		return node
	}
	w.store.Save(withHealthTaint(next))
	return next
}

func withHealthTaint(node *corev1.Node) *corev1.Node {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady })
	if !kubelet.Ready(node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func isOutOfService(node *corev1.Node) bool { return hasTaint(node, corev1.TaintNodeOutOfService) }

func hasTaint(node *corev1.Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func (w *world) syncNodePods(h *simNode, node *corev1.Node, pods []*corev1.Pod) {
	now := w.clock.Now()
	if !kubelet.Ready(node) {
		h.unready = now
		for _, pod := range pods {
			switch {
			case isOutOfService(node) && !isDaemon(pod):
				w.store.DeleteWithin(pod, 0)
			case isHealthy(pod):
				store.Edit(w.store, pod, func(p *corev1.Pod) { p.Status.Conditions = nil })
			case !isDaemon(pod) && now.Sub(h.ready) >= podTolerance:
				w.store.Delete(pod)
			}
		}
		return
	}
	if store.Named[*storagev1.CSINode](w.store, node.Name) == nil {
		driver := h.kubelet.CSINode(node, h.Instance)
		if h.volumeLimit > 0 {
			driver.Spec.Drivers[0].Allocatable.Count = new(h.volumeLimit)
		}
		w.store.Save(driver)
	}
	h.ready = now
	isAtRest := func(pod *corev1.Pod) bool {
		return isHealthy(pod) && !isJob(pod) && allocatedCPU(pod) == requestedCPU(pod)
	}
	if !kubelet.Alive(h.Instance) || lo.EveryBy(pods, isAtRest) {
		return
	}
	w.syncPods(h, node, pods)
}

func (w *world) syncPods(h *simNode, node *corev1.Node, pods []*corev1.Pod) {
	work := kubelet.DefaultPodTimes.SyncPods(node, pods, w.mounted, w.clock.Now())
	for _, pod := range work.Remove {
		w.store.DeleteWithin(pod, 0)
	}
	for _, pod := range work.Update {
		w.store.Save(pod)
		if pod.Status.Phase == corev1.PodRunning && !isDaemon(pod) {
			w.notePodRan(h.ID)
		}
	}
	for _, pod := range work.Reject {
		// The controller cannot keep room for a daemon that its cache has yet to show.
		if w.audit.daemonsChanged.Before(w.horizon()) {
			w.fail(podsFit, "%s on %s: %s", pod.Name, node.Name, pod.Status.Message)
		}
		w.store.DeleteWithin(pod, 0)
	}
}
