package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Stage 1 gives pods the room that booting nodes were launched with for them, so that planning again launches nothing twice.

// fillReservedRoom sets needsValidation when it places a pod against a spread or an affinity that later stages are to satisfy.
func fillReservedRoom(p *problem, queues []*podQueue) (assignments []assignment, needsValidation bool) {
	slots := slotsToFill(p)
	if len(slots) == 0 {
		return nil, false
	}
	left := make(map[*reservedSlot]int, len(slots))
	for _, slot := range slots {
		left[slot] = slot.count
		p.state.Reserve(slot.shape, -slot.count, slot.node)
	}
	// A spread fills its zones in turn, so a launch that failed in one zone would keep pods from their slots in the others.
	// That zone is about to be planned again, so a second pass ignores spreads and affinities.
	strict := fillSlots(p, queues, left, func(constraints.Term) bool { return false })
	lenient := fillSlots(p, queues, left, func(term constraints.Term) bool {
		return term.Kind == constraints.Spread || term.Kind == constraints.Affinity
	})
	// Room that no waiting pod took is free for others, unless it is booked or for the pods of a node that is being replaced.
	for _, slot := range slots {
		if !p.options.Pending || slot.booked || len(slot.replaces()) > 0 {
			p.state.Reserve(slot.shape, left[slot], slot.node)
		}
	}
	return append(strict, lenient...), len(lenient) > 0
}

// slotsToFill returns all slots if the problem has the pending pods, and otherwise those of the nodes that expect one of its shapes.
func slotsToFill(p *problem) []*reservedSlot {
	reserved := &p.planner.reserved
	if p.options.Pending {
		return reserved.all
	}
	var slots []*reservedSlot
	seen := map[*constraints.NodeInfo]bool{}
	for _, g := range p.groups {
		for _, slot := range reserved.byShape[g.shape.ID] {
			if !seen[slot.node] {
				seen[slot.node] = true
				slots = append(slots, reserved.byNode[slot.node]...)
			}
		}
	}
	return slots
}

// fillSlots goes round the queues until no more pods can be placed, since one pod's place can make another's.
func fillSlots(p *problem, queues []*podQueue, left map[*reservedSlot]int, ignored func(constraints.Term) bool) []assignment {
	var assignments []assignment
	for progress := true; progress; {
		progress = false
		for _, q := range queues {
			for q.group.hasReservedRoom {
				placed := fillSlotsOnce(p, q, left, slices.DeleteFunc(plannedTerms(q.group.terms), ignored))
				if len(placed) == 0 {
					break
				}
				assignments = append(assignments, placed...)
				progress = true
			}
		}
	}
	return assignments
}

// fillSlotsOnce visits each slot for a queue's shape once.
func fillSlotsOnce(p *problem, q *podQueue, left map[*reservedSlot]int, terms []constraints.Term) []assignment {
	var assignments []assignment
	for _, slot := range p.planner.reserved.byShape[q.group.shape.ID] {
		if left[slot] == 0 || q.unassigned == 0 || p.isClosed(slot.node) || !q.group.node.Admit(slot.node) {
			continue
		}
		for ; left[slot] > 0 && q.unassigned > 0; left[slot]-- {
			i := slices.IndexFunc(q.pods, func(pod *cluster.Pod) bool { return slot.isFor(p.planner, pod) })
			if i < 0 || !p.fits(q.pods[i], slot.node, terms, q.group.claims) {
				break
			}
			q.pods[0], q.pods[i] = q.pods[i], q.pods[0]
			placed := q.placeOn(p.state, slot.node)
			placed.inReservedRoom = true
			assignments = append(assignments, placed)
			q.inReservedRoom++
		}
	}
	return assignments
}

// reservedRoom is the room that nodes were launched with and have not filled. The cluster state counts it as taken, except
// while stage 1 hands it out.
type reservedRoom struct {
	all     []*reservedSlot
	byShape map[string][]*reservedSlot
	byNode  map[*constraints.NodeInfo][]*reservedSlot
}

// A reservedSlot is room on one node for some pods of one shape.
type reservedSlot struct {
	node   *constraints.NodeInfo
	shape  *cluster.Shape
	count  int
	booked bool
}

func (r *reservedRoom) add(state *constraints.ClusterState, node *constraints.NodeInfo) {
	for _, expected := range node.Node.ExpectedPods {
		if expected.Shape == nil {
			continue
		}
		if r.all == nil {
			r.byShape = map[string][]*reservedSlot{}
			r.byNode = map[*constraints.NodeInfo][]*reservedSlot{}
		}
		slot := &reservedSlot{node, expected.Shape, expected.Count, expected.Booked}
		r.all = append(r.all, slot)
		r.byShape[expected.ShapeID] = append(r.byShape[expected.ShapeID], slot)
		r.byNode[node] = append(r.byNode[node], slot)
		state.Reserve(slot.shape, slot.count, node)
	}
}

// release frees the room that a node keeps for a pod, if it keeps any.
func (r *reservedRoom) release(state *constraints.ClusterState, node *constraints.NodeInfo, pod *cluster.Pod) {
	for _, slot := range r.byNode[node] {
		if slot.shape.ID == pod.Shape.ID && slot.count > 0 {
			slot.count--
			state.Reserve(slot.shape, -1, node)
			return
		}
	}
}

// replaces returns the names of the Machines that the slot's node was launched to replace.
func (s *reservedSlot) replaces() []string {
	if s.node.Node.Machine == nil {
		return nil
	}
	return s.node.Node.Machine.Spec.Replaces
}

// isFor reports whether a pod may take the slot. A pod that a disruption moves has only the slots of its node's replacements.
func (s *reservedSlot) isFor(planner *Planner, pod *cluster.Pod) bool {
	from := planner.snapshot.Node(pod.NodeName)
	if from == nil || (isLeaving(from) && !inAction(from)) {
		return !planner.reservedForAction[s.node.Node]
	}
	return from.Machine != nil && slices.Contains(s.replaces(), from.Machine.Name)
}

// inAction reports whether a disruption action has planned room for a node's pods.
func inAction(node *cluster.Node) bool {
	return node.Machine != nil && node.Machine.Status.Disruption != nil
}

// ReservedForAction returns the replacements that are or will be held for a consolidation, until one of the nodes that they
// replace goes. They take no other pod: one that did would leave its action short of room, and could not be deleted
// when that action is undone.
func ReservedForAction(snapshot *cluster.Snapshot) map[*cluster.Node]bool {
	reserved := map[*cluster.Node]bool{}
	for _, action := range snapshot.Actions {
		if snapshot.Policy.NoBinding || action.Reason != v1alpha1.ReasonUnderutilized || len(action.Leaving) > 0 {
			continue
		}
		for _, node := range action.Replacements {
			spec := &node.Machine.Spec
			if node.Unopened() && spec.Delivery == v1alpha1.DeliveryBind && len(action.Chosen) >= len(spec.Replaces) {
				reserved[node] = true
			}
		}
	}
	return reserved
}
