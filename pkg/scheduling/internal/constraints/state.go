// Package constraints holds what placement rules are evaluated against: the nodes, the pods on them, and the number of
// matching pods in each topology domain. The rules themselves are the table of filters in package scheduling.
//
// Start with [ClusterState], a copy of a snapshot's nodes on which pods can be placed and the assignments undone.
// [NodeRules] is what a pod asks of a node's labels and taints. A [Term] is a spread or an affinity between pods, and
// reads a [TopologyCounter].
package constraints

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// ClusterState is a snapshot's nodes and pods, with changes that can be undone. It builds each index and counter when
// a rule first needs it, and keeps it up to date from then on.
type ClusterState struct {
	Nodes []*NodeInfo
	// OnChange, if set, is called when a node is added or removed, or its free room changes.
	OnChange func(*NodeInfo)

	namespaces map[string]labels.Set
	podGroupOf func(*cluster.Shape) *cluster.PodGroup
	byName     map[string]*NodeInfo
	pods       *podIndex
	daemonPods map[*cluster.Daemon]*cluster.Pod
	keys       map[string]*TopologyKey
	scopes     map[string]*Scope
	domainSets []*domainSet
	claims     claimTable
	devices    deviceTable
	undo       []func()
}

// NewClusterState returns a state with a snapshot's namespaces and storage. The caller adds the nodes.
func NewClusterState(snapshot *cluster.Snapshot) *ClusterState {
	return &ClusterState{
		namespaces: snapshot.Namespaces,
		podGroupOf: snapshot.PodGroupOf,
		claims:     newClaimTable(snapshot.Storage),
		devices:    newDeviceTable(snapshot.ResourceClaims),
		byName:     map[string]*NodeInfo{},
		daemonPods: map[*cluster.Daemon]*cluster.Pod{},
		keys:       map[string]*TopologyKey{},
		scopes:     map[string]*Scope{},
	}
}

// Node returns the node with this name, or nil.
func (s *ClusterState) Node(name string) *NodeInfo { return s.byName[name] }

// AddObserved adds a registered node just as kube-scheduler sees it.
func (s *ClusterState) AddObserved(node *cluster.Node) *NodeInfo {
	allocatable := catalog.ResourcesOf(node.Object.Status.Allocatable)
	for _, name := range node.DeviceResources {
		allocatable = allocatable.With(name, node.Allocatable.Get(name))
	}
	free := allocatable.Sub(node.Requested)
	return s.add(&NodeInfo{Node: node, Labels: node.Object.Labels, Taints: node.Object.Spec.Taints, Free: free, observed: true})
}

// AddExpected adds a node as it will be once it opens, with room reserved for the daemons that have not arrived.
func (s *ClusterState) AddExpected(node *cluster.Node) *NodeInfo { return s.add(expected(node)) }

// AddPlanned is like AddExpected, but spreads and affinities also count those daemons as if they had arrived.
func (s *ClusterState) AddPlanned(node *cluster.Node) *NodeInfo {
	n := expected(node)
	n.placed = lo.Map(node.ExpectedDaemons, func(daemon *cluster.Daemon, _ int) *cluster.Pod { return s.podOf(daemon) })
	return s.add(n)
}

// podOf returns the pod that stands for a daemon on every node that expects it.
func (s *ClusterState) podOf(daemon *cluster.Daemon) *cluster.Pod {
	if s.daemonPods[daemon] == nil {
		s.daemonPods[daemon] = &cluster.Pod{Shape: daemon.Shape, Owner: cluster.Owner{Kind: "DaemonSet", Name: daemon.Name}}
	}
	return s.daemonPods[daemon]
}

func expected(node *cluster.Node) *NodeInfo {
	n := &NodeInfo{Node: node, Labels: node.Labels, Taints: node.Taints, Free: node.Free()}
	if node.Object == nil && !n.Labels.Has(corev1.LabelHostname) {
		n.Labels = labels.Merge(n.Labels, labels.Set{corev1.LabelHostname: node.Name})
	}
	for _, daemon := range node.ExpectedDaemons {
		n.reserve(daemon.Shape, 1)
	}
	return n
}

// add enters a node as removed and then restores it, so that undoing the addition is an ordinary removal.
func (s *ClusterState) add(n *NodeInfo) *NodeInfo {
	n.ID = len(s.Nodes)
	n.Windows = v1alpha1.IsWindows(n.Labels)
	n.Removed = true
	s.Nodes = append(s.Nodes, n)
	s.byName[n.Node.Name] = n
	if s.pods != nil {
		s.pods.addNode(n)
	}
	s.setRemoved(n, false)
	s.useOwnClaims(n)
	s.undo = append(s.undo, func() { s.setRemoved(n, true) })
	return n
}

// Remove takes a node and its pods out of every count.
func (s *ClusterState) Remove(n *NodeInfo) {
	if !n.Removed {
		s.setRemoved(n, true)
		s.undo = append(s.undo, func() { s.setRemoved(n, false) })
	}
}

func (s *ClusterState) setRemoved(n *NodeInfo, removed bool) {
	n.Removed = removed
	delta := int32(1)
	if removed {
		delta = -1
	}
	for _, domains := range s.domainSets {
		domains.count(n, delta)
	}
	if s.pods != nil {
		for _, pod := range n.Pods() {
			s.pods.byShape[pod.Shape].count(n, pod.Terminating(), delta)
		}
	}
	s.changed(n)
}

// Place puts a pod on a node, whether or not it fits. For a terminating pod, it places the successor.
func (s *ClusterState) Place(pod *cluster.Pod, n *NodeInfo) { s.PlaceAll([]*cluster.Pod{pod}, n) }

// PlaceAll is Place for several pods, as one change.
func (s *ClusterState) PlaceAll(pods []*cluster.Pod, n *NodeInfo) {
	freeBefore, first, firstLocation := n.Free, len(n.placed), len(s.index().locations)
	n.placed = slices.Grow(n.placed, len(pods))
	var info *ShapeInfo
	for _, pod := range pods {
		if info == nil || info.Shape != pod.Shape {
			info = s.pods.shapeInfo(pod.Shape)
		}
		if pod.Terminating() {
			successor := *pod
			successor.DeletedAt = time.Time{}
			pod = &successor
		}
		s.useVolumes(pod, n)
		s.useClaims(pod, n)
		s.pods.addLocation(info, n)
		n.Free = n.Free.Sub(pod.Shape.Requests)
		n.placed = append(n.placed, pod)
		info.count(n, false, 1)
	}
	s.changed(n)
	s.undo = append(s.undo, func() {
		for i, pod := range slices.Backward(n.placed[first:]) {
			info := s.pods.byShape[pod.Shape]
			s.pods.removeLocation(info, int32(firstLocation+i))
			info.count(n, false, -1)
		}
		n.Free, n.placed = freeBefore, n.placed[:first]
		s.changed(n)
	})
}

// Uncount takes one of a node's pods out of the counters that exist so far. The pod keeps its room.
func (s *ClusterState) Uncount(pod *cluster.Pod, n *NodeInfo) {
	info := s.ShapeInfo(pod.Shape)
	info.count(n, pod.Terminating(), -1)
	s.undo = append(s.undo, func() { info.count(n, pod.Terminating(), 1) })
}

// Reserve keeps room, ports and devices on a node for pods that have not arrived. No spread or affinity counts them. A negative
// count frees the room again.
func (s *ClusterState) Reserve(shape *cluster.Shape, count int, n *NodeInfo) {
	n.reserve(shape, count)
	s.reserveDevices(shape, count, n)
	s.changed(n)
	s.undo = append(s.undo, func() {
		n.reserve(shape, -count)
		s.reserveDevices(shape, -count, n)
		s.changed(n)
	})
}

// AddCount counts pods in a domain before their node has been chosen.
func (s *ClusterState) AddCount(counter *TopologyCounter, d Domain, pods int32) {
	counter.add(d, pods)
	s.undo = append(s.undo, func() { counter.add(d, -pods) })
}

func (s *ClusterState) changed(n *NodeInfo) {
	n.devicesLeft = nil
	if s.OnChange != nil {
		s.OnChange(n)
	}
}

// Checkpoint returns a point that Rollback can go back to.
func (s *ClusterState) Checkpoint() int { return len(s.undo) }

// Rollback undoes the changes made since a checkpoint.
func (s *ClusterState) Rollback(checkpoint int) {
	for i := len(s.undo) - 1; i >= checkpoint; i-- {
		s.undo[i]()
	}
	clear(s.undo[checkpoint:])
	s.undo = s.undo[:checkpoint]
}

// Commit makes all changes so far final.
func (s *ClusterState) Commit() { s.undo = nil }
