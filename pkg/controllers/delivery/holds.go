package delivery

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// A holdRule is one reason for an initialized node to stay held.
type holdRule struct {
	// reason and message go on the Delivered condition. They name no pod or node, as each change would be a write.
	reason, message string
	applies         func(*holds, *cluster.Node) bool
	// recheck is set for a rule that can stop applying with no change to the cluster. It says how soon to look again.
	recheck time.Duration
	// pastTimeout is true for a rule that the hold's timeout does not end.
	pastTimeout bool
}

// Several rules wait only for our own bindings.
const (
	reasonBinding  = "BindingPods"
	messageBinding = "The pods that it was launched for are being bound"
)

const (
	reasonGang  = "WaitingForGang"
	messageGang = "Its pods are of a gang, which is bound only when all of it can be"
)

// holdRules is in order: the first that applies gives the reason.
var holdRules = []holdRule{
	{
		reason: "WaitingForAtomicLaunch", message: "It takes pods only once all the nodes that were launched with it are initialized",
		applies: func(_ *holds, node *cluster.Node) bool { return node.AwaitsAtomicLaunch() }, recheck: time.Minute, pastTimeout: true,
	},
	{
		reason: reasonBooked, message: messageBooked,
		applies: func(h *holds, node *cluster.Node) bool { return h.booked.holds(node) }, recheck: skipFor, pastTimeout: true,
	},
	{
		reason: reasonBinding, message: messageBinding,
		applies: (*holds).receivesPods, recheck: time.Millisecond, pastTimeout: true,
	},
	{
		reason: reasonBinding, message: messageBinding,
		applies: (*holds).hasAssumedPods, recheck: time.Second, pastTimeout: true,
	},
	{
		reason: reasonGang, message: messageGang,
		applies: awaitsGang(gangAwaitsNode), recheck: time.Minute, pastTimeout: true,
	},
	{
		reason: reasonGang, message: messageGang,
		applies: awaitsGang(gangAwaitsRetry), recheck: skipFor, pastTimeout: true,
	},
	{
		reason: reasonGang, message: messageGang,
		applies: awaitsGang(gangLacksRoom),
	},
	{
		reason: reasonBinding, message: messageBinding,
		applies: (*holds).fitsZonePodBeingBound, recheck: time.Second,
	},
	{
		reason: "WaitingForScheduler", message: "A pod that it awaits is left to kube-scheduler for now, or its binding has failed",
		applies: (*holds).awaitsRetry, recheck: skipFor,
	},
	{
		reason: "WaitingForClaims", message: "A pod that it awaits has a resource claim that has not been created yet",
		applies: (*holds).awaitsClaims,
	},
	{
		reason: "WaitingForSiblings", message: "The spread or affinity of its pods waits for a node that is still booting",
		applies: (*holds).awaitsSibling,
	},
	{
		reason: "ProtectingSpread", message: "Its free room would draw a pod away from the node that was launched for it",
		applies: (*holds).couldTakeSiblingsPod,
	},
	{
		reason: "WaitingForDaemonSets", message: "A DaemonSet that matches it has no pod there yet",
		applies: (*holds).awaitsDaemons, recheck: daemonBindDelay,
	},
	{
		reason: "WaitingForDrain", message: "It keeps room for the pods of the nodes that it replaces",
		applies: (*holds).awaitsDrain, recheck: successorDelay / 2,
	},
	{
		reason: "WaitingForInitialization", message: "It keeps room for pods that need something which it does not have yet",
		applies: (*holds).awaitsInitialization, recheck: time.Minute, pastTimeout: true,
	},
}

// holdStatus says whether a node stays held, and why.
type holdStatus struct {
	node            *cluster.Node
	held            bool
	reason, message string
	// recheck is when to look at a held node again.
	recheck time.Duration
	// overdue are the booting nodes that it stops waiting for.
	overdue []*cluster.Node
}

func (r holdRule) holds(node *cluster.Node) holdStatus {
	return holdStatus{node: node, held: true, reason: r.reason, message: r.message, recheck: r.recheck}
}

func opened(node *cluster.Node) holdStatus { return holdStatus{node: node, reason: "Open"} }

// holds evaluates holdRules, after the binder has made its bindings for this pass. A node's siblings are the new nodes
// that are still booting.
type holds struct {
	snapshot *cluster.Snapshot
	timeouts timeouts
	// binding is true when this pass binds any pod.
	binding bool
	// receiving is true for the nodes that get a binding in this pass.
	receiving map[*cluster.Node]bool
	// unserved lists, for each node, the queues that it still has room for.
	unserved map[*cluster.Node][]*queue
	booting  []*cluster.Node
	// pending has a pod of each shape that has any pending, and a bindable one if there is one.
	pending map[string]*cluster.Pod
	// lacksClaims is true for the shapes that have a pending pod with a resource claim still to be made.
	lacksClaims map[string]bool
	spread      *scheduling.SpreadChecker
	// inFlight lists the shapes that must go to a particular zone or node, and whose bindings are not all in the cache yet.
	inFlight []*cluster.Shape
	// incomplete lists the pending pods of each node that still lacks a device, driver or label.
	incomplete map[*cluster.Node][]*cluster.Pod
	daemons    daemons
	booked     bookings
	gangWaits  map[*cluster.Node]gangWait

	// The rest does no work until a node is about to open.
	immovable     *scheduling.ImmovableChecker
	immovablePods func() []plannedPod
	asBinder      func() *scheduling.FitChecker
}

func newHolds(daemons daemons, limits timeouts, bindings []binding, queues []*queue) *holds {
	snapshot := daemons.snapshot
	h := &holds{
		snapshot: snapshot, timeouts: limits, daemons: daemons, booked: newBookings(snapshot, daemons.failed),
		binding: len(bindings) > 0, incomplete: snapshot.PodsOfIncompleteNodes(),
		receiving: map[*cluster.Node]bool{}, unserved: map[*cluster.Node][]*queue{},
		pending: map[string]*cluster.Pod{}, lacksClaims: map[string]bool{}, spread: scheduling.NewSpreadChecker(snapshot),
		immovable: scheduling.NewImmovableChecker(snapshot),
		asBinder:  sync.OnceValue(func() *scheduling.FitChecker { return scheduling.NewFitChecker(snapshot, scheduling.AsBinder) }),
	}
	h.immovablePods = sync.OnceValue(h.plannedImmovable)
	for _, binding := range bindings {
		h.receiving[binding.node] = true
		h.inFlight = append(h.inFlight, binding.pod.Shape)
	}
	for _, q := range queues {
		h.addQueue(q)
	}
	for _, pod := range snapshot.Pending {
		if known := h.pending[pod.Shape.ID]; known == nil || !known.Bindable() {
			h.pending[pod.Shape.ID] = pod
		}
		if lacksClaim(snapshot, pod) {
			h.lacksClaims[pod.Shape.ID] = true
		}
	}
	for node := range snapshot.Machines() {
		h.addNode(node)
	}
	h.inFlight = lo.Filter(lo.Uniq(h.inFlight), func(shape *cluster.Shape, _ int) bool {
		return scheduling.SpansNodes(shape) || h.needsItsOwnNode(shape)
	})
	return h
}

// needsItsOwnNode reports whether a pending pod of a shape would break the plan's spread if it went to another node. A
// replica that we may not bind counts too: its nodes then open together, and kube-scheduler spreads it.
func (h *holds) needsItsOwnNode(shape *cluster.Shape) bool {
	pod := h.pending[shape.ID]
	return pod != nil && ((pod.Bindable() && scheduling.SpansNodes(shape)) || h.spread.DependsOn(pod))
}

func (h *holds) addQueue(q *queue) {
	for _, r := range q.reservations {
		if r.count > 0 && (len(q.pods) > 0 || q.retry) {
			h.unserved[r.node] = append(h.unserved[r.node], q)
		}
	}
	if h.binding && q.waits() {
		h.inFlight = append(h.inFlight, q.shape)
	}
}

func (h *holds) addNode(node *cluster.Node) {
	switch node.Phase {
	case cluster.Booting:
		h.booting = append(h.booting, node)
	case cluster.Held:
		for _, pod := range node.Pods {
			if pod.Assumed {
				h.inFlight = append(h.inFlight, pod.Shape)
			}
		}
	}
}

// status applies the rules to a held node.
func (h *holds) status(node *cluster.Node) holdStatus {
	left := h.timeouts.withBacklog(node).Sub(h.snapshot.Now)
	rule, found := lo.Find(holdRules, func(rule holdRule) bool { return rule.applies(h, node) })
	status := rule.holds(node)
	switch {
	case !found:
		return opened(node)
	case rule.pastTimeout:
		return status
	case left > 0:
		status.recheck = min(left, lo.CoalesceOrEmpty(rule.recheck, left))
		return status
	}
	// Without the late siblings their zones stop counting, so the next pass may bind more.
	status.overdue = slices.Collect(h.siblings(node, initializedAt(node)))
	if len(status.overdue) > 0 {
		status.recheck = time.Millisecond
		return status
	}
	if lasting, found := lo.Find(holdRules, func(rule holdRule) bool { return rule.pastTimeout && rule.applies(h, node) }); found {
		return lasting.holds(node)
	}
	return holdStatus{node: node, reason: "HoldTimeout", message: "The hold ran out at " + rule.reason}
}

// initializedAt is when a node last became able to run more of its pods.
func initializedAt(node *cluster.Node) time.Time {
	machine := node.Machine
	return lo.Latest(machine.TrueSince(v1alpha1.ConditionInitialized), machine.TrueSince(v1alpha1.ConditionFullyInitialized))
}

// receivesPods reports whether a node gets pods in this pass, or may in the next because of this pass's other bindings.
func (h *holds) receivesPods(node *cluster.Node) bool {
	return h.receiving[node] || (h.binding && len(h.unserved[node]) > 0)
}

// hasAssumedPods reports whether the cache lacks some of our bindings. kube-scheduler would see their room as free.
func (*holds) hasAssumedPods(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Assumed })
}

// fitsZonePodBeingBound reports whether the node's free room fits a shape that is inFlight. kube-scheduler would count
// the zones without the bindings that it has not seen, or would place the remaining pods itself.
func (h *holds) fitsZonePodBeingBound(node *cluster.Node) bool {
	return slices.ContainsFunc(h.inFlight, func(shape *cluster.Shape) bool { return fitsFreeRoom(shape, node) })
}

func (h *holds) awaitsRetry(node *cluster.Node) bool {
	return slices.ContainsFunc(h.unserved[node], func(q *queue) bool { return q.retry })
}

func (h *holds) awaitsClaims(node *cluster.Node) bool {
	return slices.ContainsFunc(node.ExpectedPods, func(expected cluster.ExpectedPods) bool { return h.lacksClaims[expected.ShapeID] })
}

func (h *holds) awaitsSibling(node *cluster.Node) bool {
	for range h.siblings(node, h.snapshot.Now.Add(time.Second)) {
		return true
	}
	return false
}

// siblings returns the booting nodes, from before the given time, whose pods may let more of this node's bind.
func (h *holds) siblings(node *cluster.Node, before time.Time) iter.Seq[*cluster.Node] {
	blocked := lo.FilterMap(h.unserved[node], func(q *queue, _ int) (func(*cluster.Shape) bool, bool) {
		return countedBy(q.shape), dependsOnOthers(q.shape)
	})
	unblocks := func(expected cluster.ExpectedPods) bool {
		return expected.Shape != nil &&
			slices.ContainsFunc(blocked, func(counts func(*cluster.Shape) bool) bool { return counts(expected.Shape) })
	}
	return func(yield func(*cluster.Node) bool) {
		if len(blocked) == 0 {
			return
		}
		for _, other := range h.booting {
			if !other.Machine.CreationTimestamp.After(before) && slices.ContainsFunc(other.ExpectedPods, unblocks) && !yield(other) {
				return
			}
		}
	}
}

// couldTakeSiblingsPod reports whether the node's free room fits a pod that must go to a sibling. kube-scheduler would
// put that pod here, beside another replica or in a zone that has no room for the pods that must follow it, or it is immovable.
func (h *holds) couldTakeSiblingsPod(node *cluster.Node) bool {
	fits := func(expected cluster.ExpectedPods) bool {
		return expected.Shape != nil && fitsFreeRoom(expected.Shape, node) && h.needsItsOwnNode(expected.Shape)
	}
	initialized := initializedAt(node)
	return slices.ContainsFunc(h.booting, func(other *cluster.Node) bool {
		return !other.Machine.CreationTimestamp.After(initialized) && slices.ContainsFunc(other.ExpectedPods, fits)
	}) || h.couldTakeImmovablePod(node)
}

func fitsFreeRoom(shape *cluster.Shape, node *cluster.Node) bool {
	return shape.Requests.Fits(node.Free())
}

func (h *holds) awaitsDaemons(node *cluster.Node) bool {
	return slices.ContainsFunc(node.ExpectedDaemons, func(daemon *cluster.Daemon) bool { return h.daemons.isComing(daemon, node) })
}

// awaitsInitialization reports whether the node keeps room for pods that wait for a device, driver or label. The lifecycle
// loop limits that wait. The node opens anyway if it has a pod that could run now and that only kube-scheduler may bind.
func (h *holds) awaitsInitialization(node *cluster.Node) bool {
	if node.Missing == nil {
		return node.Machine.AwaitsInitialization() // What was missing has just arrived, and the hold's timeout will restart.
	}
	waiting, able := lo.FilterReject(h.incomplete[node], func(pod *cluster.Pod, _ int) bool { return node.MissingFor(pod) != nil })
	return (len(waiting) > 0 || h.snapshot.ActionFor(node) != nil) && lo.EveryBy(able, h.daemons.failed.mayBind)
}

// awaitsDrain reports whether a replacement lacks pods, and its action may still send some.
func (h *holds) awaitsDrain(node *cluster.Node) bool {
	action := h.snapshot.ActionFor(node)
	return action != nil && len(node.ExpectedPods) > 0 && sendsMorePods(action, h.snapshot.Now.Sub(h.timeouts.progress[action]))
}
