package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// An attempt plans in two steps. First it goes through the pods in an order that kube-scheduler's filters accept,
// and gives each an existing node, or else a set of offerings within which the rules between pods cannot tell one
// new machine from another. Then it packs the pods that need machines.
type attempt struct {
	*problem
	brief
	tasks   []*podQueue
	onHosts []placement
	lots    []*lot
	// watchers holds the tasks that have a term on each tally.
	watchers map[*constraints.TopologyCounter][]watcher
	// anchors holds the lots that each affinity over hostnames could join.
	anchors  map[*constraints.TopologyCounter][]*lot
	counters map[counter]int
	// occupancies and added follow where replicas go, and booked holds the bulk of the pods that have been given each zone.
	occupancies map[*revision]*occupancy
	added       map[replicasOn]int
	booked      map[string]int64
	// doubtful is true when the order of the first step may no longer hold, so that the plan must be rehearsed.
	doubtful bool
	// zonedDaemons is true when a rule that spans hosts counts daemons, so that every new machine bears on it.
	zonedDaemons bool
	// budgetsLeft is what the plan leaves of each budget.
	budgetsLeft []int64
}

// A brief is the terms of an attempt.
type brief struct {
	// granted holds the goals of each group.
	granted []goals
	// riders is true when pods may share accelerator types that are bought for others.
	riders bool
	// anyPrice is true when spreads use every domain on sale, however dear, and nearly full subnets are used too.
	anyPrice bool
	// quota holds the most pods of a group that may be placed.
	quota map[*group]int
	// barred holds the offerings that a group does without, so that their domains do not count in its spreads.
	barred map[*group]*offerindex.Set
	// unaddressed holds the offerings that a group does without, since earlier attempts found too few addresses there.
	unaddressed map[*group]*offerindex.Set
}

type watcher struct {
	task *podQueue
	kind constraints.Kind
}

// A task is a group within one attempt.
type podQueue struct {
	*group
	// pods are those that are not on a node or a machine yet, and left of them have no place in the order either.
	pods                []*cluster.Pod
	unassigned, inSlots int
	goals               goals
	heeded              []wish
	// fellows is where its revision's pods are, and allFellows its workload's. Both are nil for a group with no revision.
	fellows, allFellows *occupancy
	// mostPerNode is 0 unless it heeds aThirdPerNode.
	mostPerNode int
	// node and terms include the heeded wishes.
	node  constraints.NodeRules
	terms []constraints.Term
	// counted are the tallies that count its pods, for some term of the attempt.
	counted []*constraints.TopologyCounter
	// options is nil until it is asked where new machines could be.
	options *placementOptions
	// tried is true once it has had a turn under its present rules.
	tried bool
	// dropped counts its pods that were packed, but had no place in the rehearsal.
	dropped int
	// unaddressed is the offerings of the zones where its pods got no address, or nil.
	unaddressed *offerindex.Set
}

type placement struct {
	task *podQueue
	host *constraints.NodeInfo
	pod  *cluster.Pod
	// inSlot is true when the host awaits the pod.
	inSlot bool
}

// byHost returns a copy in the order of the hosts.
func byHost(placements []placement) []placement {
	return slices.SortedStableFunc(slices.Values(placements), func(a, b placement) int { return a.host.ID - b.host.ID })
}

// attempt returns nil for one with riders that is void.
func (j *problem) attempt(b brief) *outcome {
	if len(j.groups) == 0 {
		return &outcome{}
	}
	start := j.state.Checkpoint()
	defer j.state.Rollback(start)
	a := j.newAttempt(b)
	a.fillSlots()
	for progress := true; progress; {
		progress = a.round() || a.relax()
	}
	bought, valid := a.buy()
	if !valid {
		return nil
	}
	if a.doubtful || a.zonedDaemons {
		bought = a.rehearse(start, bought)
	}
	if a.riders && slices.ContainsFunc(bought, carriesOnlyRiders) {
		return nil
	}
	return a.outcome(bought)
}

func (j *problem) newAttempt(b brief) *attempt {
	a := &attempt{
		problem: j, brief: b, watchers: map[*constraints.TopologyCounter][]watcher{}, anchors: map[*constraints.TopologyCounter][]*lot{}, counters: map[counter]int{},
		occupancies: map[*revision]*occupancy{}, added: map[replicasOn]int{}, booked: map[string]int64{},
	}
	tasks := make([]podQueue, len(j.groups))
	for i, g := range j.groups {
		t := &tasks[i]
		*t = podQueue{group: g, pods: slices.Clip(g.pods), unassigned: len(g.pods), goals: b.granted[i], heeded: j.heeded(g, b.granted[i])}
		t.unaddressed = b.unaddressed[g]
		if g.revision != nil {
			t.fellows, t.allFellows = a.occupancyOf(g.revision), a.occupancyOf(g.revision.whole)
		}
		if g.awaited {
			t.pods = slices.Clone(g.pods)
		}
		if quota, capped := b.quota[g]; capped {
			t.unassigned = quota
		}
		t.heedWishes()
		for _, term := range t.terms {
			a.watchers[term.Counter] = append(a.watchers[term.Counter], watcher{t, term.Kind})
			a.zonedDaemons = a.zonedDaemons || !term.Counter.Key.IsHostname && len(j.daemonsIn[term.Counter]) > 0
		}
		a.tasks = append(a.tasks, t)
	}
	for _, t := range a.tasks {
		for _, tally := range t.tallies {
			if a.watchers[tally] != nil {
				t.counted = append(t.counted, tally)
			}
		}
	}
	return a
}

func (t *podQueue) heedWishes() {
	t.node, t.terms, t.options = t.group.node, onRealNodes(withWishes(t.group.terms, t.heeded)), nil
	t.mostPerNode = 0
	for _, w := range t.heeded {
		t.node = w.applyTo(t.node)
		if w.goal.has(aThirdPerNode) {
			t.mostPerNode = t.revision.mostPerNode
		}
	}
}

// required returns its terms without the wishes.
func (t *podQueue) required() []constraints.Term { return t.terms[:len(t.group.terms)] }

// onRealNodes returns a copy of terms as plans take them. A spread over hostnames has an emptiest host of 0,
// since another node can always arrive.
func onRealNodes(terms []constraints.Term) []constraints.Term {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].ZeroMinimum = terms[i].Counter.Key.IsHostname
	}
	return terms
}

// round gives every task its turn, and reports whether any pod was placed. One pod's place can make another's.
func (a *attempt) round() bool {
	progress := false
	for _, t := range a.tasks {
		if before := t.unassigned; before > 0 && t.entitlement != reservedRoomOnly && (len(t.terms) > 0 || !t.tried) {
			a.advance(t)
			progress, t.tried = progress || t.unassigned < before, true
		}
	}
	return progress
}

// advance places a task's pods until the next has nowhere to go.
func (a *attempt) advance(t *podQueue) {
	if slices.ContainsFunc(t.terms, isWideSpread) {
		// The domains that are on offer count in a spread, for existing nodes too.
		a.plotOf(t)
	}
	turn := turn{attempt: a, task: t}
	for placed := true; placed && t.unassigned > 0; {
		placed = turn.placeNext()
	}
}

func isWideSpread(term constraints.Term) bool {
	return term.Kind == constraints.Spread && !term.Counter.Key.IsHostname
}

func (a *attempt) place(t *podQueue, h *constraints.NodeInfo) {
	a.state.Place(t.pods[0], h)
	a.onHosts = append(a.onHosts, placement{task: t, host: h, pod: t.pods[0]})
	t.pods, t.unassigned = t.pods[1:], t.unassigned-1
	if t.revision != nil {
		t.fellows.addHost(h)
		t.allFellows.addHost(h)
		a.added[replicasOn{t.revision.workload, h}]++
	}
}

// relax has each task that is stuck give way on a wish, and reports whether any did.
func (a *attempt) relax() bool {
	relaxed := false
	for _, t := range a.tasks {
		if t.unassigned == 0 || len(t.heeded) == 0 {
			continue
		}
		t.relax()
		t.tried, relaxed = false, true
	}
	return relaxed
}
