package cluster

import (
	"cmp"
	"reflect"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// nodeTable pairs Nodes with Machines, and tracks which of them must be described again.
type nodeTable struct {
	// hosts is by node name, and machines by the Machine's name. A pair shows under its Node's host.
	hosts, machines map[string]*host
	// These hold names by provider ID. Should two objects claim one instance, the first name has it.
	hostsOf, machinesOf index[string, string]
	attachments         store[*storagev1.VolumeAttachment]

	dirty sets.Set[*host]
	// awaiting holds the ones with Awaited shapes, which may come and go without a change to the node.
	awaiting sets.Set[*host]
	sorted   sortedList[Node]
	totals   totals
	// shuttingDown holds the nodes that are left out of sorted and totals.
	shuttingDown sortedList[Node]
}

// host is all that is known under one name. Pods may name a node that does not exist, and then nothing shows.
type host struct {
	object   *corev1.Node
	csi      *storagev1.CSINode
	attached map[string]Attachment
	pods     sortedList[Pod]
	// podsMoved is set when a pod comes or goes, until a Snapshot turns it into a time.
	podsMoved   bool
	podsChanged time.Time
	past        PastPods
	// machine is set instead of all the above in the table of Machines.
	machine *v1alpha1.Machine
	// shuttingDown is set instead of shown once the node only waits for its instance to end.
	shuttingDown *Node

	shown       *Node
	capacity    catalog.Resources
	observation observation
}

func newNodeTable() nodeTable {
	return nodeTable{
		hosts:       map[string]*host{},
		machines:    map[string]*host{},
		hostsOf:     index[string, string]{},
		machinesOf:  index[string, string]{},
		attachments: store[*storagev1.VolumeAttachment]{},
		dirty:       sets.Set[*host]{},
		awaiting:    sets.Set[*host]{},
		totals:      totals{bySupplier: map[string]Usage{}, reserved: map[string]int{}},
		sorted: sortedList[Node]{compare: func(a, b *Node) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(lo.Ternary(a.Object == nil, 1, 0), lo.Ternary(b.Object == nil, 1, 0)))
		}},
		shuttingDown: sortedList[Node]{compare: func(a, b *Node) int { return cmp.Compare(a.Machine.Name, b.Machine.Name) }},
	}
}

func (t *nodeTable) edit(name string, edit func(*host)) { t.editIn(t.hosts, name, edit) }

func (t *nodeTable) editIn(table map[string]*host, name string, edit func(*host)) {
	h := table[name]
	if h == nil {
		h = &host{pods: sortedList[Pod]{compare: comparePods}}
		table[name] = h
	}
	edit(h)
	t.dirty.Insert(h)
	if h.object == nil && h.machine == nil && h.csi == nil && len(h.attached)+h.pods.len() == 0 {
		t.show(h, nil, catalog.Resources{})
		t.dirty.Delete(h)
		delete(table, name)
	}
}

func (t *nodeTable) show(h *host, node *Node, capacity catalog.Resources) {
	var shuttingDown *Node
	if node != nil && node.Object != nil && node.Machine != nil && node.Machine.IsShuttingDown() {
		shuttingDown, node = node, nil
	}
	t.shuttingDown.replace(h.shuttingDown, shuttingDown)
	h.shuttingDown = shuttingDown
	t.totals.count(h.shown, -1, catalog.Resources{}.Sub(h.capacity))
	t.totals.count(node, 1, capacity)
	t.sorted.replace(h.shown, node)
	h.shown, h.capacity = node, capacity
	if t.awaiting.Delete(h); node != nil && len(node.ExpectedPods) > 0 {
		t.awaiting.Insert(h)
	}
}

func (s *State) applyNode(node *corev1.Node, gone bool) Change {
	t := &s.nodes
	var old *corev1.Node
	t.edit(node.Name, func(h *host) {
		old, h.object = h.object, lo.Ternary(gone, nil, node)
		if gone {
			s.observe(h, time.Time{})
		}
	})
	if gone && old == nil || !gone && old != nil && old != node && sameNode(old, node) {
		return 0 // The newer copy still shows, since patches are checked against its resourceVersion.
	}
	if old != nil {
		t.pair(old.Spec.ProviderID, node.Name, t.hostsOf.remove)
	}
	if !gone {
		t.pair(node.Spec.ProviderID, node.Name, t.hostsOf.add)
	}
	return Nodes
}

func sameNode(a, b *corev1.Node) bool {
	a, b = trimNode(a), trimNode(b)
	a.TypeMeta, a.ResourceVersion = b.TypeMeta, b.ResourceVersion
	return reflect.DeepEqual(a, b)
}

func (s *State) applyMachine(machine *v1alpha1.Machine, gone bool) Change {
	t := &s.nodes
	s.quotas.usage = nil
	var old *v1alpha1.Machine
	t.editIn(t.machines, machine.Name, func(h *host) { old, h.machine = h.machine, lo.Ternary(gone, nil, machine) })
	if gone && old == nil {
		return 0
	}
	if old != nil {
		t.pair(old.Status.ProviderID, machine.Name, t.machinesOf.remove)
	}
	if !gone {
		t.pair(machine.Status.ProviderID, machine.Name, t.machinesOf.add)
	}
	return Machines
}

// pair adds or removes a claim to an instance, which bears on all the others that claim it.
func (t *nodeTable) pair(providerID, name string, edit func(providerID, name string)) {
	if providerID == "" {
		return
	}
	edit(providerID, name)
	for name := range t.hostsOf[providerID] {
		t.dirty.Insert(t.hosts[name])
	}
	for name := range t.machinesOf[providerID] {
		t.dirty.Insert(t.machines[name])
	}
}

// pairOf returns the Node and the Machine that go together for an instance, or two nils.
func (t *nodeTable) pairOf(providerID string) (*corev1.Node, *v1alpha1.Machine) {
	nodes, machines := t.hostsOf[providerID], t.machinesOf[providerID]
	if len(nodes) == 0 || len(machines) == 0 {
		return nil, nil
	}
	return t.hosts[lo.Min(nodes.UnsortedList())].object, t.machines[lo.Min(machines.UnsortedList())].machine
}

func (t *nodeTable) applyCSINode(csi *storagev1.CSINode, gone bool) Change {
	t.edit(csi.Name, func(h *host) { h.csi = lo.Ternary(gone, nil, csi) })
	return Nodes
}

func (t *nodeTable) applyAttachment(attachment *storagev1.VolumeAttachment, gone bool) Change {
	old := t.attachments.apply(attachment, gone)
	if gone == (old == nil) && (gone || reflect.DeepEqual(old.Spec, attachment.Spec)) {
		return 0
	}
	if old != nil {
		t.edit(old.Spec.NodeName, func(h *host) { delete(h.attached, old.Name) })
	}
	if !gone {
		id := lo.FromPtr(attachment.Spec.Source.PersistentVolumeName)
		if inline := attachment.Spec.Source.InlineVolumeSpec; inline != nil && inline.CSI != nil {
			id = inline.CSI.VolumeHandle
		}
		t.edit(attachment.Spec.NodeName, func(h *host) {
			h.attached = lo.Assign(h.attached, map[string]Attachment{attachment.Name: {attachment.Spec.Attacher, id}})
		})
	}
	return Nodes
}
