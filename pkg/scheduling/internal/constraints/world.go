// Package constraints holds kube-scheduler's placement rules, and the counts of pods that they depend on.
package constraints

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// World is a snapshot's nodes and pods, with changes that can be undone. Whatever it derives from them is made
// when a rule first asks for it, and kept up to date from then on.
type World struct {
	Hosts []*Host
	// OnChange, if set, hears of each host whose room has changed, or that has come or gone.
	OnChange func(*Host)

	namespaces map[string]labels.Set
	byName     map[string]*Host
	census     *census
	keys       map[string]*Key
	scopes     map[string]*Scope
	spaces     []*space
	claims     claimTable
	undo       []func()
}

// NewWorld returns a world with a snapshot's namespaces and storage, and no hosts.
func NewWorld(snapshot *cluster.Snapshot) *World {
	return &World{
		namespaces: snapshot.Namespaces,
		claims:     newClaimTable(snapshot.Storage),
		byName:     map[string]*Host{},
		keys:       map[string]*Key{},
		scopes:     map[string]*Scope{},
	}
}

// Host returns the host for a node, or nil.
func (w *World) Host(name string) *Host { return w.byName[name] }

// AddObserved adds a registered node just as kube-scheduler sees it.
func (w *World) AddObserved(node *cluster.Node) *Host {
	free := catalog.ResourcesOf(node.Object.Status.Allocatable).Sub(node.Requested)
	return w.add(&Host{Node: node, Labels: node.Object.Labels, Taints: node.Object.Spec.Taints, Free: free})
}

// AddExpected adds a node as it will be once it opens, with room kept for the daemons that it lacks.
func (w *World) AddExpected(node *cluster.Node) *Host { return w.add(expected(node)) }

// AddPlanned is AddExpected, but rules also count the daemons as if they had come.
func (w *World) AddPlanned(node *cluster.Node) *Host {
	h := expected(node)
	for _, daemon := range node.ExpectedDaemons {
		h.placed = append(h.placed, &cluster.Pod{Shape: daemon.Shape, Owner: cluster.Owner{Kind: "DaemonSet", Name: daemon.Name}})
	}
	return w.add(h)
}

func expected(node *cluster.Node) *Host {
	h := &Host{Node: node, Labels: node.Labels, Taints: node.Taints, Free: node.Allocatable.Sub(node.Requested)}
	if node.Object == nil && !h.Labels.Has(corev1.LabelHostname) {
		h.Labels = labels.Merge(h.Labels, labels.Set{corev1.LabelHostname: node.Name})
	}
	for _, daemon := range node.ExpectedDaemons {
		h.expect(daemon.Shape, 1)
	}
	return h
}

func (w *World) add(h *Host) *Host {
	h.ID, h.Gone = len(w.Hosts), true
	w.Hosts = append(w.Hosts, h)
	w.byName[h.Node.Name] = h
	if w.census != nil {
		w.census.enrol(h)
	}
	w.setGone(h, false)
	w.undo = append(w.undo, func() { w.setGone(h, true) })
	return h
}

// Remove takes a host and its pods out of the world.
func (w *World) Remove(h *Host) {
	if !h.Gone {
		w.setGone(h, true)
		w.undo = append(w.undo, func() { w.setGone(h, false) })
	}
}

func (w *World) setGone(h *Host, gone bool) {
	h.Gone = gone
	delta := int32(1)
	if gone {
		delta = -1
	}
	for _, s := range w.spaces {
		s.count(h, delta)
	}
	if w.census != nil {
		for _, pod := range h.Pods() {
			w.census.subjects[pod.Shape].count(h, pod.Terminating(), delta)
		}
	}
	w.changed(h)
}

// Place puts a pod on a host, whether or not it fits.
func (w *World) Place(pod *cluster.Pod, h *Host) {
	subject := w.Subject(pod.Shape)
	if pod.Terminating() {
		successor := *pod
		successor.DeletedAt = time.Time{}
		pod = &successor
	}
	w.useVolumes(pod, h)
	before, spot := h.Free, w.census.addSpot(subject, h)
	h.Free = h.Free.Sub(pod.Shape.Requests)
	h.placed = append(h.placed, pod)
	subject.count(h, false, 1)
	w.changed(h)
	w.undo = append(w.undo, func() {
		h.Free, h.placed = before, h.placed[:len(h.placed)-1]
		w.census.removeSpot(subject, spot)
		subject.count(h, false, -1)
		w.changed(h)
	})
}

// Uncount has the tallies that there are leave out one of a host's pods.
func (w *World) Uncount(pod *cluster.Pod, h *Host) {
	subject := w.Subject(pod.Shape)
	subject.count(h, pod.Terminating(), -1)
	w.undo = append(w.undo, func() { subject.count(h, pod.Terminating(), 1) })
}

// Reserve keeps room on a host for pods that are not there, and so are not counted by any rule. A negative
// count frees it again.
func (w *World) Reserve(shape *cluster.Shape, count int, h *Host) {
	h.expect(shape, count)
	w.changed(h)
	w.undo = append(w.undo, func() {
		h.expect(shape, -count)
		w.changed(h)
	})
}

// Count has a tally count pods in a domain, although they have no host there yet.
func (w *World) Count(t *Tally, d Domain, pods int32) {
	t.add(d, pods)
	w.undo = append(w.undo, func() { t.add(d, -pods) })
}

func (w *World) changed(h *Host) {
	if w.OnChange != nil {
		w.OnChange(h)
	}
}

// Mark returns the point that Rollback goes back to.
func (w *World) Mark() int { return len(w.undo) }

// Rollback undoes the changes made since a Mark.
func (w *World) Rollback(mark int) {
	for i := len(w.undo) - 1; i >= mark; i-- {
		w.undo[i]()
	}
	clear(w.undo[mark:])
	w.undo = w.undo[:mark]
}

// Keep makes all changes so far final.
func (w *World) Keep() { w.undo = nil }
