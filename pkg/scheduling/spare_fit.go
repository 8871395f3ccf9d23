package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Nothing stores where spare room is. Launching and consolidation both work it out with fitSpare, which is why they agree.

// A spareFit is where the spare pods find free room.
type spareFit struct {
	on map[*constraints.NodeInfo][]*cluster.Pod
	// lacking found none. refused can have none, or get no new node.
	lacking []*cluster.Pod
	refused []Unschedulable
}

func (f *spareFit) refuse(pods []*cluster.Pod, reason string) {
	for _, pod := range pods {
		f.refused = append(f.refused, Unschedulable{Pod: pod, Reason: reason})
	}
}

func (f *spareFit) nodes() []*constraints.NodeInfo {
	return slices.SortedFunc(maps.Keys(f.on), func(a, b *constraints.NodeInfo) int { return a.ID - b.ID })
}

// result ends the fit. It gives each planned machine its spare pods.
func (f *spareFit) result(planned []plannedNode) SpareResult {
	for _, node := range planned {
		node.machine.Spare = f.on[node.info]
		delete(f.on, node.info)
	}
	f.refuse(f.lacking, noFreeRoom)
	result := SpareResult{Unplaced: f.refused}
	for _, node := range f.nodes() {
		result.Existing = append(result.Existing, Assignment{node.Node, f.on[node]})
	}
	return result
}

// A plannedNode is a machine that has been added to the cluster state.
type plannedNode struct {
	info    *constraints.NodeInfo
	machine *Machine
}

// A nodeForSpare is a node that may hold spare room, with what it was launched for.
type nodeForSpare struct {
	*constraints.NodeInfo
	zone        string
	launchedFor []v1alpha1.SpareCount
}

// nodesForSpare returns the nodes that take pods, the fullest first. Ties go by what a planned machine shares with its later node.
func (p *Planner) nodesForSpare(planned []plannedNode) []nodeForSpare {
	var nodes []nodeForSpare
	for _, node := range p.snapshot.Nodes {
		if info := p.state.Node(node.Name); info != nil && !info.Removed && node.TakesPods() {
			n := nodeForSpare{NodeInfo: info, zone: info.Labels[corev1.LabelTopologyZone]}
			if node.Machine != nil {
				n.launchedFor = node.Machine.Spec.Spare
			}
			nodes = append(nodes, n)
		}
	}
	for _, node := range planned {
		nodes = append(nodes, nodeForSpare{node.info, node.machine.Offering.Zone, SpareCounts(node.machine.Spare)})
	}
	slices.SortStableFunc(nodes, func(a, b nodeForSpare) int {
		return cmp.Or(cmp.Compare(a.Free.MilliCPU, b.Free.MilliCPU), cmp.Compare(a.Free.Memory, b.Free.Memory), cmp.Compare(a.zone, b.zone))
	})
	return nodes
}

// SpareCounts returns what a Machine records of the spare pods that it is launched for.
func SpareCounts(pods []*cluster.Pod) []v1alpha1.SpareCount {
	var counts []v1alpha1.SpareCount
	for set, count := range lo.CountValuesBy(pods, spareSetOf) {
		counts = append(counts, v1alpha1.SpareCount{For: set.room.Owner.String(), Shape: set.shape.ID, Count: int32(count)})
	}
	slices.SortFunc(counts, func(a, b v1alpha1.SpareCount) int {
		return cmp.Or(cmp.Compare(a.For, b.For), cmp.Compare(a.Shape, b.Shape), cmp.Compare(a.Count, b.Count))
	})
	return counts
}

// spareSet is equal for spare pods that are interchangeable.
type spareSet struct {
	room  *cluster.SpareRoom
	shape *cluster.Shape
}

func spareSetOf(pod *cluster.Pod) spareSet { return spareSet{pod.Spare, pod.Shape} }

// bestSpareFit prefers open nodes, whose room can be used at once. If that leaves pods out, it tries the order that will hold once
// all nodes have opened, which is the one that consolidation has relied on.
func (p *Planner) bestSpareFit() *spareFit {
	defer p.state.Rollback(p.state.Checkpoint())
	p.releaseReservedRoom()
	nodes := p.nodesForSpare(p.planned)
	open, starting := lo.FilterReject(nodes, func(n nodeForSpare, _ int) bool { return n.Node.Phase == cluster.Open })
	fit := p.fitSpare(slices.Concat(open, starting))
	if len(fit.lacking) > 0 && len(open) > 0 && len(starting) > 0 {
		if later := p.fitSpare(nodes); len(later.lacking) == 0 {
			return later
		}
	}
	return fit
}

// releaseReservedRoom frees the room that nodes keep for pods which have gone elsewhere. Call it once all pods have been committed.
func (p *Planner) releaseReservedRoom() {
	for _, slot := range p.reserved.all {
		if !slot.booked {
			p.state.Reserve(slot.shape, -slot.count, slot.node)
		}
	}
}

// fitSpare puts all spare pods in the free room of some nodes, which it fills in order. It changes nothing.
func (p *Planner) fitSpare(nodes []nodeForSpare) *spareFit {
	defer p.setFreeRoom(p.freeRoom) // It runs last, once the cluster state is as that index knows it.
	p.fillInOrder(nodes)
	defer p.state.Rollback(p.state.Checkpoint())
	return p.takeFreeRoom(lo.FlatMap(p.snapshot.Spare, func(room *cluster.SpareRoom, _ int) []*cluster.Pod { return room.Pods }), nodes)
}

// fillInOrder makes stage 2 use some nodes, and no others.
func (p *Planner) fillInOrder(nodes []nodeForSpare) {
	p.setFreeRoom(constraints.NewOrderedRoomIndex(lo.Map(nodes, func(n nodeForSpare, _ int) *constraints.NodeInfo { return n.NodeInfo })))
}

// occupy makes a fit part of the cluster state, so that more spare pods can be planned beside it.
func (p *Planner) occupy(fit *spareFit) {
	p.releaseReservedRoom()
	p.reserved = reservedRoom{}
	p.spare = &keptSpare{spareFit: fit, counted: true}
	for _, node := range fit.nodes() {
		p.state.PlaceAll(fit.on[node], node)
	}
	p.fillInOrder(p.nodesForSpare(p.planned))
}

// takeFreeRoom places spare pods on existing nodes, first on those of the given nodes that were launched for them.
func (p *Planner) takeFreeRoom(pods []*cluster.Pod, nodes []nodeForSpare) *spareFit {
	problem := p.spareProblem(pods, freeRoomOnly)
	fit := &spareFit{on: map[*constraints.NodeInfo][]*cluster.Pod{}, refused: problem.excluded}
	params := attemptParams{goals: make([]goals, len(problem.groups))}
	work := newWorklist(problem, params)
	assignments := fillLaunchedFor(problem, work.queues, nodes)
	for _, placed := range assignQueues(problem, work.queues, newDomainAssigner(problem, work, params), assignments) {
		fit.on[placed.node] = append(fit.on[placed.node], placed.pod)
	}
	for _, q := range work.queues {
		fit.lacking = append(fit.lacking, q.pods...)
	}
	return fit
}

// fillLaunchedFor is stage 1 for spare pods. The packer may have filled a node better than first fit would, and without this
// step the pods that were then left over would get a second node.
func fillLaunchedFor(p *problem, queues []*podQueue, nodes []nodeForSpare) (assignments []assignment) {
	type slot struct {
		queue *podQueue
		node  *constraints.NodeInfo
		left  int32
	}
	queueOf := queuesByRecord(queues)
	var slots []slot
	for _, n := range nodes {
		for _, record := range n.launchedFor {
			if q := queueOf[[2]string{record.For, record.Shape}]; q != nil && q.group.node.Admit(n.NodeInfo) {
				slots = append(slots, slot{q, n.NodeInfo, record.Count})
			}
		}
	}
	// One pod's place can make another's, as under a spread.
	for before := -1; len(assignments) > before; {
		before = len(assignments)
		for i := range slots {
			for s := &slots[i]; s.left > 0 && len(s.queue.pods) > 0 && p.fits(s.queue.pods[0], s.node, s.queue.terms, nil); s.left-- {
				assignments = append(assignments, s.queue.placeOn(p.state, s.node))
			}
		}
	}
	return assignments
}

// queuesByRecord finds queues by the owner and the shape that a Machine records.
func queuesByRecord(queues []*podQueue) map[[2]string]*podQueue {
	queueOf := map[[2]string]*podQueue{}
	for _, q := range queues {
		for i, pod := range q.pods {
			if i == 0 || spareSetOf(pod) != spareSetOf(q.pods[i-1]) {
				queueOf[[2]string{pod.Spare.Owner.String(), pod.Shape.ID}] = q
			}
		}
	}
	return queueOf
}
