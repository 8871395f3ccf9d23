package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Two pods are enough to give a workload two nodes in two zones. So only those are given a zone, and the packer is as
// free with the others as with any pod.

// A distance is how far from its fellow replicas a pod is to be.
type distance int8

const (
	otherZone distance = iota
	otherNode
	anywhere
)

// An occupancy is how far some replicas are toward two nodes in two zones.
type occupancy struct {
	onTwoNodes, inTwoZones bool
	// host or lot has the first pod.
	host *constraints.NodeInfo
	lot  *lot
	// zone is the first that a pod is in. It is only planned while the launch of that pod's machine may choose another.
	zone    string
	planned bool
	// marked is true once the lot has a mark that keeps a second pod off its machine.
	marked bool
}

func (o *occupancy) empty() bool { return o.host == nil && o.lot == nil }

func (o *occupancy) addHost(h *constraints.NodeInfo) {
	if o.empty() {
		o.host = h
	}
	o.onTwoNodes = o.onTwoNodes || h != o.host
	o.addZone(h.Labels[corev1.LabelTopologyZone], h.MayChangeZone)
}

// addLot records a pod on a new machine, whose zone is "" if it could be any.
func (o *occupancy) addLot(l *lot, zone string, d distance) {
	if o.empty() {
		o.lot = l
	} else if o.host != nil || d != anywhere {
		o.onTwoNodes = true
	}
	o.addZone(zone, false)
}

func (o *occupancy) addZone(zone string, planned bool) {
	switch {
	case zone == "":
	case o.zone == "" || (o.planned && !planned):
		o.zone, o.planned = zone, planned
	case zone != o.zone && !planned:
		o.onTwoNodes, o.inTwoZones = true, true
	}
}

// keepsApart reports whether a host is at a distance from the pods so far.
func (o *occupancy) keepsApart(h *constraints.NodeInfo, d distance) bool {
	switch d {
	case otherZone:
		zone := h.Labels[corev1.LabelTopologyZone]
		return zone != "" && zone != o.zone && !h.MayChangeZone
	case otherNode:
		return h != o.host
	default:
		return true
	}
}

// mayChangeZone reports whether a launch could choose among several zones.
func mayChangeZone(candidates []v1alpha1.Candidate) bool {
	return slices.ContainsFunc(candidates, func(c v1alpha1.Candidate) bool {
		return len(c.Zones) > 1 || !slices.Equal(c.Zones, candidates[0].Zones)
	})
}

// awaitsZone reports whether a node's zone is still up to its launch.
func awaitsZone(node *cluster.Node) bool {
	return node.Object == nil && node.Machine != nil && node.Machine.Status.Zone == "" && mayChangeZone(node.Machine.Spec.Candidates)
}

// A turn places one task's pods until the next has nowhere to go.
type turn struct {
	*attempt
	task *podQueue
	// rooms finds existing nodes at each distance, and open those that kube-scheduler would accept.
	rooms [anywhere + 1]*seeker
	open  *seeker
	// failed has the distances at which a pod has found no place, and zoneless is true once one could be given no zone.
	failed   [anywhere + 1]bool
	zoneless bool
}

// placeNext places at least one pod, at the greatest distance that its workload still needs and can have.
func (t *turn) placeNext() bool {
	open := t.openNode()
	for d := otherZone; d <= anywhere; d++ {
		if t.failed[d] || !t.needs(d) {
			continue
		}
		if h := t.roomAt(d); h != nil {
			t.place(t.task, h)
			return true
		}
		if open != nil {
			continue
		}
		if t.bookAt(d) {
			return true
		}
		t.failed[d] = true
	}
	if open != nil {
		t.place(t.task, open)
	}
	return open != nil
}

func (t *turn) needs(d distance) bool {
	o := t.task.fellows
	switch d {
	case otherZone:
		return t.task.goals.has(twoZones) && o.zone != "" && !o.inTwoZones
	case otherNode:
		return t.task.goals.has(twoNodes|twoZones) && !o.empty() && !o.onTwoNodes
	default:
		return true
	}
}

// openNode returns a node that kube-scheduler can give a pending pod at once. It would do so long before a new
// machine came, so none is bought to spread such a pod. A drain keeps its steering taint on a node until a machine comes.
func (t *turn) openNode() *constraints.NodeInfo {
	task := t.task
	if !task.pending || task.goals == 0 || task.goals.has(insisted) || task.placement == v1alpha1.PlacementAllPreferences {
		return nil
	}
	if t.open == nil {
		isOpen := func(h *constraints.NodeInfo) bool {
			_, steered := h.Node.TaintedAt(v1alpha1.TaintSteering)
			return h.Node.Phase == cluster.Open && !steered
		}
		t.open = t.newSeeker(task, task.group.node, task.required(), isOpen)
	}
	return t.open.find()
}

func (t *turn) roomAt(d distance) *constraints.NodeInfo {
	if task := t.task; t.rooms[d] == nil {
		t.rooms[d] = t.newSeeker(task, task.node, task.terms, func(h *constraints.NodeInfo) bool {
			return task.fellows.keepsApart(h, d) && !t.crowded(task, h)
		})
	}
	return t.rooms[d].find()
}

// crowded reports whether a host has as many of a task's fellow replicas as one node may.
func (a *attempt) crowded(t *podQueue, h *constraints.NodeInfo) bool {
	if t.mostPerNode == 0 {
		return false
	}
	w := t.revision.workload
	return a.staying(w).byNode[location{node: h.Node}]+a.added[replicasOn{w, h}] >= t.mostPerNode
}

type replicasOn struct {
	workload *workload
	host     *constraints.NodeInfo
}

// A pin is what a pod that is to spread its workload asks of its machine.
type pin struct {
	// inOneZone asks for a single zone, which must not be notZone.
	inOneZone bool
	notZone   string
	marks     []binpack.CounterRule
}

func (t *turn) bookAt(d distance) bool {
	task, o := t.task, t.task.fellows
	wantsZone := task.goals.has(twoZones) && !t.zoneless && (o.zone == "" || o.planned)
	isFirst := task.goals.has(twoNodes|twoZones) && o.empty()
	if d == anywhere && !wantsZone && !isFirst {
		return t.book(task)
	}
	p := pin{inOneZone: wantsZone || d == otherZone}
	if d == otherZone {
		p.notZone = o.zone
	}
	if d == otherNode && o.lot != nil {
		p.marks = []binpack.CounterRule{{Counter: numberOf(t.counters, counter{fellows: o}), Adds: 1, Cap: 1}}
		if !o.marked {
			o.lot.marks, o.marked = mergeMarks(slices.Concat(o.lot.marks, p.marks)), true
		}
	}
	l, zone := t.bookOne(task, p)
	if l == nil {
		return false
	}
	t.zoneless = t.zoneless || zone == ""
	o.addLot(l, zone, d)
	if task.allFellows != o {
		task.allFellows.addLot(l, zone, d)
	}
	return true
}

// occupancyOf returns the attempt's own copy of where a revision's pods are.
func (a *attempt) occupancyOf(r *revision) *occupancy {
	a.occupancies[r] = cmp.Or(a.occupancies[r], new(r.start))
	return a.occupancies[r]
}
