package disruption

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// hosts is the room on open nodes, by resources alone. It answers roughly, and quickly, what is not the
// planner's to say: where kube-scheduler will put displaced pods.
type hosts struct {
	// emptiest is sorted as kube-scheduler's default scoring prefers them.
	emptiest []*host
	byNode   map[*cluster.Node]*host
	// hasRoom remembers whether any node has room for a pod.
	hasRoom map[*cluster.Needs]bool
	// roomiest holds each free room that no other exceeds in every resource.
	roomiest []catalog.Resources
}

type host struct {
	node *cluster.Node
	room catalog.Resources
}

func (h *host) freeShare() float64 {
	return share(h.room.MilliCPU, h.node.Allocatable.MilliCPU) + share(h.room.Memory, h.node.Allocatable.Memory)
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func newHosts(snapshot *cluster.Snapshot) *hosts {
	h := &hosts{byNode: map[*cluster.Node]*host{}, hasRoom: map[*cluster.Needs]bool{}}
	for _, node := range snapshot.Nodes {
		if node.Phase != cluster.Open {
			continue
		}
		room := node.Allocatable.Sub(node.Requested)
		h.byNode[node] = &host{node, room}
		if room.Pods <= 0 {
			continue
		}
		h.emptiest = append(h.emptiest, h.byNode[node])
		room.Pods = 1
		if !slices.ContainsFunc(h.roomiest, room.Fits) {
			h.roomiest = append(slices.DeleteFunc(h.roomiest, func(other catalog.Resources) bool { return other.Fits(room) }), room)
		}
	}
	slices.SortStableFunc(h.emptiest, byFalling((*host).freeShare))
	return h
}

func (h *hosts) commit(removed []*cluster.Node, plan *scheduling.Result) {
	for _, node := range removed {
		if host := h.byNode[node]; host != nil {
			host.room = catalog.Resources{}
		}
	}
	for _, placement := range plan.Existing {
		if host := h.byNode[placement.Node]; host != nil {
			for _, pod := range placement.Pods {
				host.room = host.room.Sub(pod.Shape.Requests)
			}
		}
	}
}

// shareWithRoom returns the most that running nodes could take of a node's pods, as a share of their requests.
func (h *hosts) shareWithRoom(node *cluster.Node) float64 {
	var all, fitting catalog.Resources
	for _, pod := range node.Pods {
		if !pod.Moves() {
			continue
		}
		shape := pod.NextShape()
		fits, known := h.hasRoom[shape.Needs]
		if !known {
			fits = slices.ContainsFunc(h.roomiest, shape.Requests.Fits)
			h.hasRoom[shape.Needs] = fits
		}
		if all = all.Add(shape.Requests); fits {
			fitting = fitting.Add(shape.Requests)
		}
	}
	if fitting.Pods == all.Pods {
		return 1
	}
	return max(share(fitting.MilliCPU, all.MilliCPU), share(fitting.Memory, all.Memory))
}

// smallestFirst is the order of arrival that is hardest on a plan: small pods take the room meant for large ones.
func smallestFirst(a, b *cluster.Pod) int {
	left, right := a.Shape.Requests, b.Shape.Requests
	return cmp.Or(cmp.Compare(left.MilliCPU, right.MilliCPU), cmp.Compare(left.Memory, right.Memory))
}

func largestFirst(a, b *cluster.Pod) int { return smallestFirst(b, a) }

// deliver rehearses a plan. Each pod goes to the emptiest open node with room, whatever the plan meant for it,
// and to a held replacement only when there is none. It reports whether every pod found a place.
func (h *hosts) deliver(removed []*cluster.Node, plan *scheduling.Result, order func(a, b *cluster.Pod) int) bool {
	if len(plan.Existing) == 0 {
		return true
	}
	var pods []*cluster.Pod
	var stage []*host
	planned, awaited := map[*cluster.Shape][]*host{}, map[*cluster.Shape]int{}
	for _, placement := range plan.Existing {
		target := *h.byNode[placement.Node]
		stage, pods = append(stage, &target), append(pods, placement.Pods...)
		for _, pod := range placement.Pods {
			if particular(pod) || len(target.node.Taints) > 0 {
				planned[pod.Shape] = append(planned[pod.Shape], &target)
			}
		}
	}
	for _, machine := range plan.Machines {
		pods = append(pods, machine.Pods...)
		for _, pod := range machine.Pods {
			awaited[pod.Shape]++
		}
	}
	stage = h.widen(stage, removed, 16+len(pods)/8)
	slices.SortStableFunc(pods, order)
	for _, pod := range pods {
		choices, restricted := planned[pod.Shape]
		if !restricted {
			choices = stage
		}
		if best := emptiestFor(pod, choices); best != nil {
			best.room = best.room.Sub(pod.Shape.Requests)
		} else if awaited[pod.Shape]--; awaited[pod.Shape] < 0 {
			return false
		}
	}
	return true
}

// particular reports whether a pod may not be able to go just anywhere. A rehearsal trusts only the nodes that
// the plan found for it.
func particular(pod *cluster.Pod) bool {
	needs := pod.Shape.Needs
	return pod.Volumes != nil || needs.Affinity != nil || len(needs.NodeSelector)+len(needs.Spread)+len(needs.HostPorts) > 0
}

// widen adds copies of some of the emptiest untainted nodes to a rehearsal.
func (h *hosts) widen(stage []*host, removed []*cluster.Node, more int) []*host {
	skip := map[*cluster.Node]bool{}
	for _, node := range removed {
		skip[node] = true
	}
	for _, staged := range stage {
		skip[staged.node] = true
	}
	for _, other := range h.emptiest {
		if more == 0 {
			break
		}
		if other.room.Pods > 0 && len(other.node.Taints) == 0 && !skip[other.node] {
			stage, more = append(stage, &host{other.node, other.room}), more-1
		}
	}
	return stage
}

func emptiestFor(pod *cluster.Pod, choices []*host) *host {
	var best *host
	var bestShare float64
	for _, choice := range choices {
		if pod.Shape.Requests.Fits(choice.room) {
			if share := choice.freeShare(); best == nil || share > bestShare {
				best, bestShare = choice, share
			}
		}
	}
	return best
}
