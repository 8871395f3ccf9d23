// Package constraints holds kube-scheduler's placement rules, and the counts of pods that they depend on.
package constraints

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// ClusterState is a snapshot's nodes and pods, with changes that can be undone. Whatever it derives from them is made
// when a rule first asks for it, and kept up to date from then on.
type ClusterState struct {
	Nodes []*NodeInfo
	// OnChange, if set, hears of each host whose room has changed, or that has come or gone.
	OnChange func(*NodeInfo)

	namespaces map[string]labels.Set
	byName     map[string]*NodeInfo
	pods       *podIndex
	keys       map[string]*TopologyKey
	scopes     map[string]*Scope
	domainSets []*domainSet
	claims     claimTable
	undo       []func()
}

// NewClusterState returns a world with a snapshot's namespaces and storage, and no hosts.
func NewClusterState(snapshot *cluster.Snapshot) *ClusterState {
	return &ClusterState{
		namespaces: snapshot.Namespaces,
		claims:     newClaimTable(snapshot.Storage),
		byName:     map[string]*NodeInfo{},
		keys:       map[string]*TopologyKey{},
		scopes:     map[string]*Scope{},
	}
}

// Node returns the host for a node, or nil.
func (w *ClusterState) Node(name string) *NodeInfo { return w.byName[name] }

// AddObserved adds a registered node just as kube-scheduler sees it.
func (w *ClusterState) AddObserved(node *cluster.Node) *NodeInfo {
	free := catalog.ResourcesOf(node.Object.Status.Allocatable).Sub(node.Requested)
	return w.add(&NodeInfo{Node: node, Labels: node.Object.Labels, Taints: node.Object.Spec.Taints, Free: free})
}

// AddExpected adds a node as it will be once it opens, with room kept for the daemons that it lacks.
func (w *ClusterState) AddExpected(node *cluster.Node) *NodeInfo { return w.add(expected(node)) }

// AddPlanned is AddExpected, but rules also count the daemons as if they had come.
func (w *ClusterState) AddPlanned(node *cluster.Node) *NodeInfo {
	h := expected(node)
	for _, daemon := range node.ExpectedDaemons {
		h.placed = append(h.placed, &cluster.Pod{Shape: daemon.Shape, Owner: cluster.Owner{Kind: "DaemonSet", Name: daemon.Name}})
	}
	return w.add(h)
}

func expected(node *cluster.Node) *NodeInfo {
	h := &NodeInfo{Node: node, Labels: node.Labels, Taints: node.Taints, Free: node.Allocatable.Sub(node.Requested)}
	if node.Object == nil && !h.Labels.Has(corev1.LabelHostname) {
		h.Labels = labels.Merge(h.Labels, labels.Set{corev1.LabelHostname: node.Name})
	}
	for _, daemon := range node.ExpectedDaemons {
		h.reserve(daemon.Shape, 1)
	}
	return h
}

func (w *ClusterState) add(h *NodeInfo) *NodeInfo {
	h.ID, h.Removed = len(w.Nodes), true
	w.Nodes = append(w.Nodes, h)
	w.byName[h.Node.Name] = h
	if w.pods != nil {
		w.pods.addNode(h)
	}
	w.setRemoved(h, false)
	w.undo = append(w.undo, func() { w.setRemoved(h, true) })
	return h
}

// Remove takes a host and its pods out of the world.
func (w *ClusterState) Remove(h *NodeInfo) {
	if !h.Removed {
		w.setRemoved(h, true)
		w.undo = append(w.undo, func() { w.setRemoved(h, false) })
	}
}

func (w *ClusterState) setRemoved(h *NodeInfo, gone bool) {
	h.Removed = gone
	delta := int32(1)
	if gone {
		delta = -1
	}
	for _, s := range w.domainSets {
		s.count(h, delta)
	}
	if w.pods != nil {
		for _, pod := range h.Pods() {
			w.pods.byShape[pod.Shape].count(h, pod.Terminating(), delta)
		}
	}
	w.changed(h)
}

// Place puts a pod on a host, whether or not it fits.
func (w *ClusterState) Place(pod *cluster.Pod, h *NodeInfo) {
	subject := w.ShapeInfo(pod.Shape)
	if pod.Terminating() {
		successor := *pod
		successor.DeletedAt = time.Time{}
		pod = &successor
	}
	w.useVolumes(pod, h)
	before, spot := h.Free, w.pods.addLocation(subject, h)
	h.Free = h.Free.Sub(pod.Shape.Requests)
	h.placed = append(h.placed, pod)
	subject.count(h, false, 1)
	w.changed(h)
	w.undo = append(w.undo, func() {
		h.Free, h.placed = before, h.placed[:len(h.placed)-1]
		w.pods.removeLocation(subject, spot)
		subject.count(h, false, -1)
		w.changed(h)
	})
}

// Uncount has the tallies that there are leave out one of a host's pods.
func (w *ClusterState) Uncount(pod *cluster.Pod, h *NodeInfo) {
	subject := w.ShapeInfo(pod.Shape)
	subject.count(h, pod.Terminating(), -1)
	w.undo = append(w.undo, func() { subject.count(h, pod.Terminating(), 1) })
}

// Reserve keeps room on a host for pods that are not there, and so are not counted by any rule. A negative
// count frees it again.
func (w *ClusterState) Reserve(shape *cluster.Shape, count int, h *NodeInfo) {
	h.reserve(shape, count)
	w.changed(h)
	w.undo = append(w.undo, func() {
		h.reserve(shape, -count)
		w.changed(h)
	})
}

// AddCount has a tally count pods in a domain, although they have no host there yet.
func (w *ClusterState) AddCount(t *TopologyCounter, d Domain, pods int32) {
	t.add(d, pods)
	w.undo = append(w.undo, func() { t.add(d, -pods) })
}

func (w *ClusterState) changed(h *NodeInfo) {
	if w.OnChange != nil {
		w.OnChange(h)
	}
}

// Checkpoint returns the point that Rollback goes back to.
func (w *ClusterState) Checkpoint() int { return len(w.undo) }

// Rollback undoes the changes made since a Mark.
func (w *ClusterState) Rollback(mark int) {
	for i := len(w.undo) - 1; i >= mark; i-- {
		w.undo[i]()
	}
	clear(w.undo[mark:])
	w.undo = w.undo[:mark]
}

// Commit makes all changes so far final.
func (w *ClusterState) Commit() { w.undo = nil }
