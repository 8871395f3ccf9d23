package delivery

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/machines"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/operator/settings"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// successorDelay is how long an action's replacements wait for one more pod. kube-controller-manager makes about
// twenty a second, so it may be minutes behind a large drain.
const successorDelay = 10 * time.Second

// longestBacklog is the most that the binder's backlog adds to a hold, so that burst after burst cannot keep a node closed.
const longestBacklog = 15 * time.Minute

// holds says how much longer each node is held, once the binder has done what it can.
type holds struct {
	snapshot *cluster.Snapshot
	config   settings.Settings
	binder   *binder
	// behind is when the binder last had a backlog. Holds are timed from then, or a large burst would outlast them.
	behind time.Time
	// receiving are the nodes with bindings in this pass, and unserved the queues that each still has room for.
	receiving map[*cluster.Node]bool
	unserved  map[*cluster.Node][]*queue
	booting   []*cluster.Node
	departing map[string]*cluster.Node
	// lastArrival is when a held replacement last got a pod, by action.
	lastArrival map[string]time.Time
	// zoned are the shapes with zone rules that have a pod pending.
	zoned map[string]bool
	// inFlight are the shapes with zone rules that have a binding which the cache does not show yet, or more to come.
	inFlight []*cluster.Shape
}

func newHolds(snapshot *cluster.Snapshot, config settings.Settings, b *binder, behind time.Time) *holds {
	h := &holds{
		snapshot: snapshot, config: config, binder: b, behind: behind,
		receiving: map[*cluster.Node]bool{}, unserved: map[*cluster.Node][]*queue{}, departing: map[string]*cluster.Node{}, zoned: map[string]bool{},
		lastArrival: map[string]time.Time{},
	}
	for _, binding := range b.bindings {
		h.receiving[binding.node] = true
		h.inFlight = append(h.inFlight, binding.pod.Shape)
	}
	for _, q := range b.queues {
		for _, r := range q.rooms {
			if r.count > 0 && (len(q.pods) > 0 || q.unsettled) {
				h.unserved[r.node] = append(h.unserved[r.node], q)
			}
		}
		if len(b.bindings) > 0 && q.waits() {
			h.inFlight = append(h.inFlight, q.shape)
		}
	}
	for _, pod := range snapshot.Pending {
		if _, known := h.zoned[pod.Shape.ID]; !known && bindable(pod) {
			h.zoned[pod.Shape.ID] = scheduling.SpansNodes(pod.Shape)
		}
	}
	for node := range snapshot.Machines() {
		switch node.Phase {
		case cluster.Booting:
			h.booting = append(h.booting, node)
		case cluster.Chosen, cluster.Leaving:
			h.departing[node.Machine.Name] = node
		case cluster.Held:
			h.lastArrival[node.Machine.Spec.Action] = lo.Latest(h.lastArrival[node.Machine.Spec.Action], node.PodsChanged)
			for _, pod := range node.Pods {
				if pod.Assumed {
					h.inFlight = append(h.inFlight, pod.Shape)
				}
			}
		}
	}
	h.inFlight = lo.Filter(lo.Uniq(h.inFlight), func(shape *cluster.Shape, _ int) bool { return scheduling.SpansNodes(shape) })
	return h
}

// holdEnd is when a node's hold runs out, if the binder has no backlog.
func holdEnd(node *cluster.Node, config settings.Settings) time.Time {
	limit := lo.Ternary(len(node.Machine.Spec.Replaces) > 0, config.ReplacementHoldTimeout, config.HoldTimeout)
	return machines.Since(node.Machine, v1alpha1.ConditionInitialized).Add(limit)
}

// remaining returns when to look at a node again, or 0 to open it, and the siblings that it gives up on.
func (h *holds) remaining(node *cluster.Node) (time.Duration, []*cluster.Node) {
	now, initialized := h.snapshot.Now, machines.Since(node.Machine, v1alpha1.ConditionInitialized)
	left := holdEnd(node, h.config).Add(lo.Clamp(h.behind.Sub(initialized), 0, longestBacklog)).Sub(now)

	switch {
	case h.receiving[node], len(h.binder.bindings) > 0 && len(h.unserved[node]) > 0:
		return time.Millisecond, nil
	case slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Assumed }):
		return time.Second, nil // kube-scheduler must not see the room that those pods take as free.
	case left <= 0:
		late := h.siblings(node, initialized)
		return lo.Ternary(len(late) > 0, time.Millisecond, 0), late
	case slices.ContainsFunc(h.inFlight, func(shape *cluster.Shape) bool { return fitsSpare(shape, node) }):
		return min(left, time.Second), nil // kube-scheduler would count the zones without those pods, or take the rest from us.
	case slices.ContainsFunc(h.unserved[node], func(q *queue) bool { return q.unsettled }):
		return min(left, passOverFor), nil
	case len(h.siblings(node, now.Add(time.Second))) > 0, h.tempts(node, initialized):
		return left, nil
	case len(node.DaemonsToCome) > 0:
		return min(left, daemonPatience), nil
	default:
		return min(left, h.drainWait(node)), nil
	}
}

// siblings returns the booting nodes, from before the given time, whose pods may let more of this node's bind.
func (h *holds) siblings(node *cluster.Node, before time.Time) []*cluster.Node {
	blocked := lo.FilterMap(h.unserved[node], func(q *queue, _ int) (func(*cluster.Shape) bool, bool) {
		return countedBy(q.shape), dependsOnOthers(q.shape)
	})
	if len(blocked) == 0 {
		return nil
	}
	return lo.Filter(h.booting, func(other *cluster.Node, _ int) bool {
		return !other.Machine.CreationTimestamp.After(before) && slices.ContainsFunc(other.Awaited, func(awaited cluster.Awaited) bool {
			return awaited.Shape != nil && slices.ContainsFunc(blocked, func(counts func(*cluster.Shape) bool) bool { return counts(awaited.Shape) })
		})
	})
}

// tempts reports whether the node's spare room could take a pod with zone rules that a sibling still awaits.
// kube-scheduler would put it there, and so might tie the pods that follow it to a zone that has no room for them.
func (h *holds) tempts(node *cluster.Node, initialized time.Time) bool {
	return slices.ContainsFunc(h.booting, func(other *cluster.Node) bool {
		return !other.Machine.CreationTimestamp.After(initialized) && slices.ContainsFunc(other.Awaited, func(awaited cluster.Awaited) bool {
			return h.zoned[awaited.ShapeID] && fitsSpare(awaited.Shape, node)
		})
	})
}

func fitsSpare(shape *cluster.Shape, node *cluster.Node) bool {
	return shape.Requests.Fits(node.Allocatable.Sub(node.Requested))
}

// drainWait is 0 once a replacement has nothing more to expect from the nodes that it replaces.
func (h *holds) drainWait(node *cluster.Node) time.Duration {
	if len(node.Awaited) == 0 || len(node.Machine.Spec.Replaces) == 0 {
		return 0
	}
	last := h.lastArrival[node.Machine.Spec.Action]
	for _, name := range node.Machine.Spec.Replaces {
		old := h.departing[name]
		switch {
		case old == nil:
		case slices.ContainsFunc(old.Pods, func(pod *cluster.Pod) bool { return !pod.BelongsToNode() }):
			return h.config.ReplacementHoldTimeout
		default:
			last = lo.Latest(last, old.PodsChanged)
		}
	}
	return max(last.Add(successorDelay).Sub(h.snapshot.Now), 0)
}
