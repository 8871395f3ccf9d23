package scheduling

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A podRequest is a pod to place.
type podRequest struct {
	pod         *cluster.Pod
	entitlement entitlement
}

// An entitlement says which stages may place a pod.
type entitlement int8

const (
	// mayLaunch is for a pod that may get a new node.
	mayLaunch entitlement = iota
	// freeRoomOnly is for a pod below the priority cutoff, or one that is only queued. It stops after stage 2.
	freeRoomOnly
	// reservedRoomOnly is for a pod that kube-scheduler has not given up on. It stops after stage 1.
	reservedRoomOnly
)

func requestsFor(pods []*cluster.Pod) []podRequest {
	return lo.Map(pods, func(pod *cluster.Pod, _ int) podRequest { return podRequest{pod, mayLaunch} })
}

// waitingPods returns the pending pods, and the successors of the pods on Leaving nodes other than the removed ones.
func (p *Planner) waitingPods(removed []*cluster.Node, queued bool) []podRequest {
	requests := make([]podRequest, 0, len(p.snapshot.Pending))
	add := func(pod *cluster.Pod, needsNode bool) {
		switch {
		case p.isCommitted(pod):
		case needsNode && pod.Shape.Priority >= p.snapshot.Policy.PriorityCutoff:
			requests = append(requests, podRequest{pod, mayLaunch})
		case needsNode || queued:
			requests = append(requests, podRequest{pod, freeRoomOnly})
		case p.reserved.byShape[pod.Shape.ID] != nil:
			requests = append(requests, podRequest{pod, reservedRoomOnly})
		}
	}
	refused := refusedShapes(p.snapshot.Pending)
	for _, pod := range p.snapshot.Pending {
		if !pod.Terminating() {
			untried := pod.Gated || p.waitsWithGang(pod) || p.waitsForClaim(pod)
			add(pod, pod.Unschedulable || untried || (pod.Volumes == nil && refused[pod.Shape]))
		}
	}
	blocks := blocksOthers(p.snapshot)
	for _, node := range p.snapshot.Nodes {
		if !isLeaving(node) || slices.Contains(removed, node) {
			continue
		}
		for _, pod := range p.displaced(node) {
			if !p.finishesInPlace(pod) && (node.NeedsRoom() || blocks(pod)) {
				add(p.successor(pod), true)
			}
		}
	}
	return requests
}

// refusedShapes returns the shapes that kube-scheduler has found no node for. It would say the same of their other
// pods, but in a burst it takes minutes to get to them. A pod with volumes says nothing about the others.
func refusedShapes(pending []*cluster.Pod) map[*cluster.Shape]bool {
	refused := map[*cluster.Shape]bool{}
	if !slices.ContainsFunc(pending, func(pod *cluster.Pod) bool { return !pod.Unschedulable }) {
		return refused
	}
	for _, pod := range pending {
		if pod.Unschedulable && pod.Volumes == nil && pod.NominatedNode == "" {
			refused[pod.Shape] = true
		}
	}
	return refused
}

// displaced returns the pods of a Leaving node whose successors will need a place.
func (p *Planner) displaced(node *cluster.Node) []*cluster.Pod {
	return lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool {
		return needsSuccessor(pod) && !p.isCommitted(p.successor(pod))
	})
}

// successor returns the pod that needs a place when this one moves. It is the same pointer each time.
func (p *Planner) successor(pod *cluster.Pod) *cluster.Pod {
	if pod.Successor == nil {
		return pod
	}
	if p.successors[pod] == nil {
		p.successors[pod] = pod.AsSuccessor()
	}
	return p.successors[pod]
}

// needsSuccessor reports whether a pod's controller will create another in its place, and has not done so yet. A
// StatefulSet does that only once the pod has gone.
func needsSuccessor(pod *cluster.Pod) bool {
	replaced := pod.Released || (pod.Terminating() && pod.Owner.Kind != cluster.KindStatefulSet)
	return pod.Owner.Kind != "" && !pod.BelongsToNode() && !replaced
}

// UrgentWithin is how near the end of an instance must be for its drain to wait for nothing.
const UrgentWithin = 10 * time.Minute

// finishesInPlace reports whether a pod is a Job's that the drain of its node leaves to finish, so that it needs no room.
func (p *Planner) finishesInPlace(pod *cluster.Pod) bool {
	if !pod.IsJob() || pod.SafeToEvict() {
		return false
	}
	node := p.snapshot.Node(pod.NodeName)
	if node == nil || !node.Ready() {
		return false
	}
	deadline := lo.FromPtr(lo.FromPtr(node.Machine).Status.Retirement).Deadline
	return deadline == nil || deadline.Sub(p.snapshot.Now) > UrgentWithin
}

func appendMovable(movable, pods []*cluster.Pod) []*cluster.Pod {
	for _, pod := range pods {
		if pod.Moves() {
			movable = append(movable, pod)
		}
	}
	return movable
}
