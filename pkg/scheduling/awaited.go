package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// awaited is the room that nodes were bought for and have not filled. It is reserved except while it is handed out.
type awaited struct {
	all     []*slot
	byShape map[string][]*slot
	byHost  map[*constraints.NodeInfo][]*slot
}

// A slot is room on one node for some pods of one shape.
type slot struct {
	host  *constraints.NodeInfo
	shape *cluster.Shape
	count int
}

func (w *awaited) add(world *constraints.ClusterState, h *constraints.NodeInfo) {
	for _, wanted := range h.Node.ExpectedPods {
		if wanted.Shape == nil {
			continue
		}
		if w.all == nil {
			w.byShape, w.byHost = map[string][]*slot{}, map[*constraints.NodeInfo][]*slot{}
		}
		s := &slot{h, wanted.Shape, wanted.Count}
		w.all, w.byShape[wanted.ShapeID], w.byHost[h] = append(w.all, s), append(w.byShape[wanted.ShapeID], s), append(w.byHost[h], s)
		world.Reserve(s.shape, s.count, h)
	}
}

// receive frees the room that a host keeps for a pod, if it does.
func (w *awaited) receive(world *constraints.ClusterState, h *constraints.NodeInfo, pod *cluster.Pod) {
	for _, s := range w.byHost[h] {
		if s.shape.ID == pod.Shape.ID && s.count > 0 {
			s.count--
			world.Reserve(s.shape, -1, h)
		}
	}
}

func (s *slot) replaces() []string {
	if s.host.Node.Machine == nil {
		return nil
	}
	return s.host.Node.Machine.Spec.Replaces
}

// serves reports whether a slot is meant for a pod. One that consolidation moves has only the slots of its node's
// replacements.
func (a *attempt) serves(s *slot, pod *cluster.Pod) bool {
	from := a.snapshot.Node(pod.NodeName)
	if from == nil || isLeaving(from) && !inAction(from) {
		return !a.earmarked[s.host.Node]
	}
	return from.Machine != nil && slices.Contains(s.replaces(), from.Machine.Name)
}

// fillSlots gives pods the room that was bought for them, so that planning again buys nothing twice.
func (a *attempt) fillSlots() {
	if len(a.awaited.all) == 0 {
		return
	}
	slots := a.slotsInPlay()
	left := make(map[*slot]int, len(slots))
	for _, s := range slots {
		left[s] = s.count
		a.state.Reserve(s.shape, -s.count, s.host)
	}
	// A spread fills its zones in turn. If one zone's machine has failed, the others' pods keep their slots
	// all the same, since that zone is about to be planned again.
	for _, insist := range [...]bool{false, true} {
		for progress := true; progress; {
			progress = false
			for _, t := range a.tasks {
				for t.awaited && a.fillOnce(t, left, insist) {
					progress, a.doubtful = true, a.doubtful || insist
				}
			}
		}
	}
	for _, s := range slots {
		if !a.options.Pending || len(s.replaces()) > 0 {
			a.state.Reserve(s.shape, left[s], s.host)
		}
	}
}

func (a *attempt) slotsInPlay() []*slot {
	if a.options.Pending {
		return a.awaited.all
	}
	var slots []*slot
	seen := map[*constraints.NodeInfo]bool{}
	for _, t := range a.tasks {
		for _, s := range a.awaited.byShape[t.shape.ID] {
			if !seen[s.host] {
				slots, seen[s.host] = append(slots, a.awaited.byHost[s.host]...), true
			}
		}
	}
	return slots
}

// fillOnce goes once round a task's slots, and reports whether it placed a pod.
func (a *attempt) fillOnce(t *podQueue, left map[*slot]int, insist bool) bool {
	before := t.unassigned
	terms := onRealNodes(t.group.terms)
	if insist {
		terms = slices.DeleteFunc(terms, func(term constraints.Term) bool {
			return term.Kind == constraints.Spread || term.Kind == constraints.Affinity
		})
	}
	for _, s := range a.awaited.byShape[t.shape.ID] {
		if left[s] == 0 || t.unassigned == 0 || a.closed(s.host) || !t.group.node.Admit(s.host) {
			continue
		}
		for ; left[s] > 0 && t.unassigned > 0; left[s]-- {
			at := slices.IndexFunc(t.pods, func(pod *cluster.Pod) bool { return a.serves(s, pod) })
			if at < 0 || !a.fits(t.pods[at], s.host, terms, t.claims) {
				break
			}
			t.pods[0], t.pods[at] = t.pods[at], t.pods[0]
			a.place(t, s.host)
			t.inSlots++
			a.onHosts[len(a.onHosts)-1].inSlot = true
		}
	}
	return t.unassigned < before
}
