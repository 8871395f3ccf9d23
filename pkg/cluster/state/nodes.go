package state

import (
	"cmp"
	"reflect"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
)

// nodeTable pairs Nodes with Machines, and tracks which of them must be described again.
type nodeTable struct {
	// A Node and its Machine each have an entry, and the pair is published under the Node's.
	byNodeName, byMachineName map[string]*nodeEntry
	// These hold names by provider ID. If two objects claim one instance, the first by name wins.
	nodesOf, machinesOf collections.Index[string, string]
	attachments         collections.Store[*storagev1.VolumeAttachment]

	dirty sets.Set[*nodeEntry]
	// expecting holds the entries with ExpectedPods, whose shapes can appear and disappear without a change to the node.
	expecting sets.Set[*nodeEntry]
	sorted    collections.SortedList[cluster.Node]
	totals    totals
	// shuttingDown holds the nodes that are left out of sorted and totals.
	shuttingDown collections.SortedList[cluster.Node]
}

// nodeEntry is everything known under one name. If pods name a node that does not exist, it has no object and is not
// published.
type nodeEntry struct {
	object   *corev1.Node
	csi      *storagev1.CSINode
	attached map[string]cluster.Attachment
	pods     collections.SortedList[cluster.Pod]
	// podsMoved is set when a pod arrives or leaves, until the next Snapshot records the time in podsChanged.
	podsMoved   bool
	podsChanged time.Time
	past        cluster.PastPods
	// machine is the only input of an entry in byMachineName.
	machine *v1alpha1.Machine
	// shuttingDown is set instead of published once the node only waits for its instance to terminate.
	shuttingDown *cluster.Node

	published   *cluster.Node
	observation learning.Observation
}

func newNodeTable() nodeTable {
	return nodeTable{
		byNodeName:    map[string]*nodeEntry{},
		byMachineName: map[string]*nodeEntry{},
		dirty:         sets.Set[*nodeEntry]{},
		expecting:     sets.Set[*nodeEntry]{},
		totals:        totals{bySource: map[string]cluster.Usage{}, reserved: map[string]int{}},
		sorted:        collections.SortedList[cluster.Node]{Compare: compareNodes},
		shuttingDown:  collections.SortedList[cluster.Node]{Compare: compareMachineNames},
	}
}

// compareNodes orders by name. A Node comes before an unregistered Machine that happens to have its name.
func compareNodes(a, b *cluster.Node) int {
	switch {
	case a.Name != b.Name || (a.Object == nil) == (b.Object == nil):
		return cmp.Compare(a.Name, b.Name)
	case a.Object == nil:
		return 1
	default:
		return -1
	}
}

func compareMachineNames(a, b *cluster.Node) int { return cmp.Compare(a.Machine.Name, b.Machine.Name) }

// unlessGone returns the object, or nil if it has been deleted.
func unlessGone[T any](object *T, gone bool) *T {
	if gone {
		return nil
	}
	return object
}

func (t *nodeTable) edit(name string, edit func(*nodeEntry)) { t.editIn(t.byNodeName, name, edit) }

func (t *nodeTable) editIn(table map[string]*nodeEntry, name string, edit func(*nodeEntry)) {
	entry := table[name]
	if entry == nil {
		entry = &nodeEntry{pods: collections.SortedList[cluster.Pod]{Compare: comparePods}}
		table[name] = entry
	}
	edit(entry)
	t.dirty.Insert(entry)
	if entry.object == nil && entry.machine == nil && entry.csi == nil && len(entry.attached)+entry.pods.Len() == 0 {
		t.publish(entry, nil)
		t.dirty.Delete(entry)
		delete(table, name)
	}
}

func (t *nodeTable) publish(entry *nodeEntry, node *cluster.Node) {
	var shuttingDown *cluster.Node
	if node != nil && node.Object != nil && node.Machine != nil && node.Machine.IsShuttingDown() {
		shuttingDown, node = node, nil
	}
	t.shuttingDown.Replace(entry.shuttingDown, shuttingDown)
	entry.shuttingDown = shuttingDown
	t.totals.count(entry.published, cluster.Usage.Sub)
	t.totals.count(node, cluster.Usage.Add)
	t.sorted.Replace(entry.published, node)
	entry.published = node
	t.expecting.Delete(entry)
	if node != nil && len(node.ExpectedPods) > 0 {
		t.expecting.Insert(entry)
	}
}

// invalidate has the published nodes that are stale described again.
func (t *nodeTable) invalidate(isStale func(*cluster.Node) bool) {
	for _, table := range []map[string]*nodeEntry{t.byNodeName, t.byMachineName} {
		for _, entry := range table {
			if entry.published != nil && isStale(entry.published) {
				t.dirty.Insert(entry)
			}
		}
	}
}

func (s *Cache) applyNode(node *corev1.Node, gone bool) Change {
	t := &s.nodes
	var old *corev1.Node
	t.edit(node.Name, func(entry *nodeEntry) {
		old = entry.object
		entry.object = unlessGone(node, gone)
		if gone {
			s.observe(entry, time.Time{})
		}
	})
	if gone && old == nil || !gone && old != nil && old != node && sameNode(old, node) {
		return 0 // The newer copy is still published, because patches need its resourceVersion.
	}
	if old != nil {
		t.pair(old.Spec.ProviderID, node.Name, t.nodesOf.Remove)
	}
	if !gone {
		t.pair(node.Spec.ProviderID, node.Name, t.nodesOf.Add)
	}
	return Nodes
}

func sameNode(a, b *corev1.Node) bool {
	a, b = trimNode(a), trimNode(b)
	a.TypeMeta, a.ResourceVersion = b.TypeMeta, b.ResourceVersion
	return reflect.DeepEqual(a, b)
}

func (s *Cache) applyMachine(machine *v1alpha1.Machine, gone bool) Change {
	t := &s.nodes
	s.quotas.usage = nil
	var old *v1alpha1.Machine
	t.editIn(t.byMachineName, machine.Name, func(entry *nodeEntry) {
		old = entry.machine
		entry.machine = unlessGone(machine, gone)
	})
	if gone && old == nil {
		return 0
	}
	if old != nil {
		t.pair(old.Status.ProviderID, machine.Name, t.machinesOf.Remove)
	}
	if !gone {
		t.pair(machine.Status.ProviderID, machine.Name, t.machinesOf.Add)
	}
	return Machines
}

// pair adds or removes an object's claim to an instance, and invalidates every entry that claims the same instance.
func (t *nodeTable) pair(providerID, name string, edit func(providerID, name string)) {
	if providerID == "" {
		return
	}
	edit(providerID, name)
	for name := range t.nodesOf[providerID] {
		t.dirty.Insert(t.byNodeName[name])
	}
	for name := range t.machinesOf[providerID] {
		t.dirty.Insert(t.byMachineName[name])
	}
}

// pairOf returns the Node and the Machine that go together for an instance, or two nils.
func (t *nodeTable) pairOf(providerID string) (*corev1.Node, *v1alpha1.Machine) {
	nodes, machines := t.nodesOf[providerID], t.machinesOf[providerID]
	if len(nodes) == 0 || len(machines) == 0 {
		return nil, nil
	}
	return t.byNodeName[lo.Min(nodes.UnsortedList())].object, t.byMachineName[lo.Min(machines.UnsortedList())].machine
}

func (t *nodeTable) applyCSINode(csi *storagev1.CSINode, gone bool) Change {
	t.edit(csi.Name, func(entry *nodeEntry) { entry.csi = unlessGone(csi, gone) })
	return Nodes
}

func (t *nodeTable) applyAttachment(attachment *storagev1.VolumeAttachment, gone bool) Change {
	old := t.attachments.Apply(attachment, gone)
	if (gone && old == nil) || (!gone && old != nil && reflect.DeepEqual(old.Spec, attachment.Spec)) {
		return 0
	}
	if old != nil {
		t.edit(old.Spec.NodeName, func(entry *nodeEntry) { delete(entry.attached, old.Name) })
	}
	if !gone {
		id := lo.FromPtr(attachment.Spec.Source.PersistentVolumeName)
		if inline := attachment.Spec.Source.InlineVolumeSpec; inline != nil && inline.CSI != nil {
			id = inline.CSI.VolumeHandle
		}
		t.edit(attachment.Spec.NodeName, func(entry *nodeEntry) {
			attached := cluster.Attachment{Driver: attachment.Spec.Attacher, ID: id}
			entry.attached = collections.WithEntry(entry.attached, attachment.Name, attached)
		})
	}
	return Nodes
}

// totals is what the Machines take of limits and reservations.
type totals struct {
	all      cluster.Usage
	bySource map[string]cluster.Usage
	reserved map[string]int
}

// count adds a node's usage or subtracts it. Only Machines count.
func (t *totals) count(node *cluster.Node, apply func(total, usage cluster.Usage) cluster.Usage) {
	if node == nil || node.Machine == nil {
		return
	}
	change := apply(cluster.Usage{}, node.Usage)
	t.all, t.bySource[node.Source] = t.all.Add(change), t.bySource[node.Source].Add(change)
	if t.bySource[node.Source].Nodes == 0 {
		delete(t.bySource, node.Source)
	}
	collections.AddCount(t.reserved, node.Machine.Spec.CapacityReservation, int(change.Nodes))
}

// reservationSlots returns the free slots of each reservation. Where Provisioners disagree one is out of date, so the
// lowest wins.
func (s *Cache) reservationSlots() map[string]int {
	room := map[string]int{}
	for _, src := range s.sources {
		for _, reservation := range src.provisioner.Status.CapacityReservations {
			free := max(0, int(reservation.Slots)-s.nodes.totals.reserved[reservation.ID])
			if least, seen := room[reservation.ID]; !seen || free < least {
				room[reservation.ID] = free
			}
		}
	}
	return room
}
