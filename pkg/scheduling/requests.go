package scheduling

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// RequestPlanner finds room for ProvisioningRequests, one after another and each as a whole, in what the real pods leave.
// It is not safe for concurrent use.
type RequestPlanner struct{ planner *Planner }

// NewRequestPlanner returns a planner for a snapshot. With lastResorts it also uses the offerings that are probably short.
func NewRequestPlanner(snapshot *cluster.Snapshot, lastResorts bool) *RequestPlanner {
	snapshot = withoutLapsedQuotas(snapshot)
	if lastResorts {
		snapshot = withLastResorts(snapshot)
	}
	// A pool's group decides which instances it has, so its launches cannot be rolled back.
	snapshot.NodeSources = lo.Filter(snapshot.NodeSources, func(source *cluster.NodeSource, _ int) bool { return source.OwnsInstances })
	p := NewPlanner(snapshot)
	waiting := p.Replan(nil, Options{Pending: true, Queued: true})
	p.Commit(nil, waiting)
	p.commitMoves()
	p.index.Exhaust(p.contestedLimits(podsAtLimit(waiting.Unschedulable)))
	p.placeBookedPods()
	return &RequestPlanner{p}
}

// placeBookedPods makes the spreads and affinities of later requests count the pods of earlier ones.
func (p *Planner) placeBookedPods() {
	for _, slot := range p.reserved.all {
		for ; slot.booked && slot.count > 0; slot.count-- {
			p.state.Reserve(slot.shape, -1, slot.node)
			p.state.Place(&cluster.Pod{Namespace: slot.shape.Namespace, Shape: slot.shape}, slot.node)
		}
	}
	p.state.Commit()
}

// Place plans some spare pods of one request. If the result has none Unplaced, later calls see it as done. It prefers the nodes that
// we can hold, then any that run, and launches only if those lack room and it may.
func (r *RequestPlanner) Place(pods []*cluster.Pod, launches bool) *Result {
	notRunning := func(node *cluster.Node) bool { return node.Phase == cluster.Booting || node.Missing != nil }
	result := r.try(pods, freeRoomOnly, func(node *cluster.Node) bool { return notRunning(node) || node.Machine == nil })
	if len(result.Spare.Unplaced) > 0 {
		result = r.try(pods, freeRoomOnly, notRunning)
	}
	if len(result.Spare.Unplaced) > 0 && launches {
		result = r.try(pods, mayLaunch, notRunning)
	}
	if len(result.Spare.Unplaced) == 0 {
		r.planner.Commit(nil, &Result{Existing: result.Spare.Existing, Machines: lo.Map(result.Machines, func(m *Machine, _ int) *Machine {
			filled := *m
			filled.Pods, filled.Spare = m.Spare, nil
			return &filled
		})})
	}
	return result
}

func (r *RequestPlanner) try(pods []*cluster.Pod, entitled entitlement, closed func(*cluster.Node) bool) *Result {
	state := r.planner.state
	defer state.Rollback(state.Checkpoint())
	problem := r.planner.spareProblem(pods, entitled)
	problem.options.Closed = func(node *cluster.Node) bool { return closed(node) || r.planner.reservedForAction[node] }
	result := problem.result(searchPreferences(problem).best)
	for i, unplaced := range result.Spare.Unplaced {
		if entitled == freeRoomOnly {
			result.Spare.Unplaced[i].Reason = cmp.Or(r.planner.whyUnplannable(unplaced.Pod), noFreeRoom)
		}
	}
	return result
}

// awaitedRequest says why a pending pod gets no node of its own while its request is not provisioned, or returns "".
func (p *problem) awaitedRequest(pod *cluster.Pod) string {
	switch request := p.snapshot.AwaitedRequest(pod.Shape); {
	case request == nil || pod.Spare != nil || pod.NodeName != "":
		return ""
	case request.Phase == cluster.RequestFailed:
		return "its ProvisioningRequest " + request.Object.Name + " has failed"
	default:
		return "it waits for its ProvisioningRequest " + request.Object.Name
	}
}

// isKeptFrom reports whether a pod could not count on a node's free room. An atomic launch may yet be rolled back, and a node with
// booked room stays held, so that only our binder reaches the rest.
func (p *problem) isKeptFrom(node *cluster.Node, pod *cluster.Pod) bool {
	if node.AwaitsAtomicLaunch() {
		return true
	}
	return len(node.Booked) > 0 && node.Machine != nil && pod.Spare == nil && (!pod.Bindable() || !p.snapshot.BindsTo(node))
}
