package delivery

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

type binding struct {
	pod  *cluster.Pod
	node *cluster.Node
	// allocations are written to the pod's resource claims first.
	allocations []allocation
}

// queue is the pending pods of one shape, and the room that held nodes reserve for them.
type queue struct {
	shape        *cluster.Shape
	pods         []*cluster.Pod
	reservations []*reservation
	// retry is true when a later pass may bind more of its pods, even if no new node arrives.
	retry bool
	// wholeGang is true for the pods of a gang that is below its minCount. No limit on a pass may split them.
	wholeGang bool
	// oneDomain is true when their PodGroup has a topology.
	oneDomain bool
}

// waits reports whether there are still both pods and room for them.
func (q *queue) waits() bool {
	return len(q.pods) > 0 && slices.ContainsFunc(q.reservations, func(r *reservation) bool { return r.count > 0 })
}

// paused reports whether a binding that we are unsure of could make the next one wrong.
func (q *queue) paused() bool {
	return q.retry && (dependsOnOthers(q.shape) || len(q.shape.Claims) > 0)
}

// reservation is the number of pods of one shape that a node still expects.
type reservation struct {
	node  *cluster.Node
	count int
}

// binder matches pods to held nodes by shape, so that the successor of an evicted pod finds its room too.
type binder struct {
	snapshot *cluster.Snapshot
	queues   []*queue
	open     []*cluster.Node
	bindings []binding
	// asBinder checks our bindings. asScheduler tells what kube-scheduler may be binding at the same time.
	asBinder, asScheduler *scheduling.FitChecker
	// unbindable lists the shapes whose devices only kube-scheduler can allocate.
	unbindable []*cluster.Shape

	// The rest is used only for pods with resource claims.
	claims    func() *cluster.ClaimAllocator
	tolerant  func() []*cluster.Pod
	contested map[*cluster.Node]bool
}

func newBinder(snapshot *cluster.Snapshot, held []*cluster.Node, failed failures) *binder {
	b := &binder{
		snapshot: snapshot, claims: sync.OnceValue(snapshot.NewClaimAllocator), contested: map[*cluster.Node]bool{},
		tolerant: sync.OnceValue(func() []*cluster.Pod { return tolerantPods(snapshot) }),
	}
	byShape := map[string]*queue{}
	reservedForAction := scheduling.ReservedForAction(snapshot)
	for _, node := range held {
		for _, expected := range node.ExpectedPods {
			if expected.Shape == nil || reservedForAction[node] || node.AwaitsAtomicLaunch() || !snapshot.BindsTo(node) ||
				snapshot.AwaitedRequest(expected.Shape) != nil {
				continue
			}
			q := byShape[expected.ShapeID]
			if q == nil {
				q = &queue{shape: expected.Shape}
				byShape[expected.ShapeID] = q
				b.queues = append(b.queues, q)
			}
			q.reservations = append(q.reservations, &reservation{node, expected.Count})
		}
	}
	for _, pod := range snapshot.Pending {
		q := byShape[pod.Shape.ID]
		if q == nil || !failed.mayBind(pod) || lacksClaim(snapshot, pod) {
			continue
		}
		if lo.HasKey(failed.skipped, pod.UID) {
			// Its failed binding may have been made after all, which would change what a spread allows and which devices are free.
			q.retry = true
		} else {
			q.pods = append(q.pods, pod)
		}
	}
	b.queues = slices.DeleteFunc(b.queues, func(q *queue) bool { return len(q.pods) == 0 && !q.retry })
	if len(b.queues) == 0 {
		return b
	}
	for _, q := range b.queues {
		slices.SortStableFunc(q.pods, func(x, y *cluster.Pod) int { return x.Created.Compare(y.Created) })
		if len(q.shape.Claims) > 0 { // A pod that has devices can go nowhere else, so no other may take its room.
			tied, free := lo.FilterReject(q.pods, func(pod *cluster.Pod, _ int) bool { return hasDevices(snapshot, pod) })
			q.pods = slices.Concat(tied, free)
		}
	}
	slices.SortStableFunc(b.queues, func(x, y *queue) int {
		return cmp.Or(cmp.Compare(y.shape.Priority, x.shape.Priority), cmp.Compare(bindingOrder(x.shape), bindingOrder(y.shape)))
	})
	preferEmptiestZones(snapshot, b.queues)
	for _, node := range snapshot.Nodes {
		if node.Object != nil && !node.Object.Spec.Unschedulable && !node.OnHold() {
			b.open = append(b.open, node)
		}
	}
	// A machine that has failed, or is no longer waited for, does not make its zone count.
	expected := *snapshot
	expected.Nodes = lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool {
		return node.Object != nil || node.Phase == cluster.Booting
	})
	b.asBinder = scheduling.NewFitChecker(&expected, scheduling.AsBinder)
	b.asScheduler = scheduling.NewFitChecker(snapshot, scheduling.AsScheduler)
	return b
}

// preferEmptiestZones sorts the reservations on replacement nodes, emptiest zone first. Successors arrive a few at a time,
// and kube-scheduler may place some of them elsewhere. Any room that is then left unused should be in the fullest zones.
func preferEmptiestZones(snapshot *cluster.Snapshot, queues []*queue) {
	isReplacement := func(r *reservation) bool { return len(r.node.Machine.Spec.Replaces) > 0 }
	queues = lo.Filter(queues, func(q *queue, _ int) bool {
		return len(q.reservations) > 1 && slices.ContainsFunc(q.reservations, isReplacement)
	})
	if len(queues) == 0 {
		return
	}
	type place struct{ shape, name string }
	inZone := map[place]int{}
	onNode := map[place]int{}
	zoneOf := func(node *cluster.Node) string { return node.Labels[corev1.LabelTopologyZone] }
	wanted := lo.Keyify(lo.Map(queues, func(q *queue, _ int) string { return q.shape.ID }))
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			if lo.HasKey(wanted, pod.Shape.ID) && pod.Moves() && node.Phase != cluster.Leaving && node.Phase != cluster.Chosen {
				inZone[place{pod.Shape.ID, zoneOf(node)}]++
				onNode[place{pod.Shape.ID, node.Name}]++
			}
		}
	}
	for _, q := range queues {
		slices.SortStableFunc(q.reservations, func(a, b *reservation) int {
			return cmp.Or(
				cmp.Compare(inZone[place{q.shape.ID, zoneOf(a.node)}], inZone[place{q.shape.ID, zoneOf(b.node)}]),
				cmp.Compare(onNode[place{q.shape.ID, a.node.Name}], onNode[place{q.shape.ID, b.node.Name}]))
		})
	}
}

// run visits the queues repeatedly until nothing more binds, since one shape's pods may unblock another's.
func (b *binder) run() {
	for before := -1; len(b.bindings) > before; {
		before = len(b.bindings)
		for _, q := range b.queues {
			for bound := true; bound; {
				bound = b.fill(q)
			}
		}
	}
	for _, q := range b.queues {
		// The pod that kube-scheduler is about to place may be the one that lets the next zone fill.
		q.retry = q.retry || (q.waits() && b.leftToScheduler(q, q.pods[0]))
	}
}

// fill binds pods to each reservation as far as the filters allow, and reports whether to go through them again.
func (b *binder) fill(q *queue) bool {
	before := len(b.bindings)
	for _, r := range q.reservations {
		for r.count > 0 && (q.wholeGang || len(b.bindings) < bindingsPerPass) && !q.paused() {
			at := b.firstFit(q.pods, r.node)
			if at < 0 {
				break
			}
			pod := q.pods[at]
			if b.leftToScheduler(q, pod) {
				q.retry = true
				return false
			}
			allocations, allocated := b.allocate(q, pod, r.node)
			if !allocated {
				break
			}
			b.asBinder.Place(pod, r.node)
			b.asScheduler.Place(pod, r.node)
			b.bindings = append(b.bindings, binding{pod, r.node, allocations})
			q.pods[at] = q.pods[0]
			q.pods = q.pods[1:]
			r.count--
		}
	}
	return len(b.bindings) > before
}

func (b *binder) firstFit(pods []*cluster.Pod, node *cluster.Node) int {
	for at, pod := range pods {
		if node.MissingFor(pod) == nil && b.asBinder.Check(pod, node) == nil {
			return at
		}
		if pod.Volumes == nil && !hasDevices(b.snapshot, pod) {
			break // Only their volumes and allocated claims tell a shape's pods apart.
		}
	}
	return -1
}

// leftToScheduler reports whether kube-scheduler could be placing a pod like this one right now. If we both did,
// two bindings that are each allowed could break a zone rule together. It places no single pod of a gang that is below its minCount.
func (b *binder) leftToScheduler(q *queue, pod *cluster.Pod) bool {
	return !q.wholeGang && (q.oneDomain || scheduling.SpansNodes(pod.Shape)) &&
		slices.ContainsFunc(b.open, func(node *cluster.Node) bool { return b.asScheduler.Check(pod, node) == nil })
}
