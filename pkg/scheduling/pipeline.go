package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// attempt makes one whole plan for a problem. The stages record their assignments in the cluster state, so that rules between
// pods see them, and all of that is undone on return.
//
// It returns nil only with params.backfill, if the plan would launch an accelerator type for pods that do not need one.
func attempt(p *problem, params attemptParams) *outcome {
	if len(p.groups) == 0 {
		return &outcome{}
	}
	start := p.state.Checkpoint()
	defer p.state.Rollback(start)
	work := newWorklist(p, params)

	// Stage 1: pods take the room that booting nodes were launched with for them.
	reserved, needsValidation := fillReservedRoom(p, work.queues)

	// Stages 2 and 3: each other pod takes free room on an existing node, or else a topology domain for a new node.
	domains := newDomainAssigner(p, work, params)
	assignments, demand := assignPods(p, work.queues, domains)

	// Stage 4: the pods that need new nodes are packed into the cheapest ones.
	packed, ok := pack(p, demand, params)
	if !ok {
		return nil
	}

	// Stage 5: the plan is replayed, and loses the pods that the rules between pods then refuse. Stages 2 and 3 keep those
	// rules, so this is needed only where something else may have broken them.
	plan := draft{assignments: append(reserved, assignments...), nodes: packed.nodes}
	if needsValidation || domains.needsValidation || packed.needsValidation || work.countsDaemons {
		plan = validate(p, work.queues, plan, start)
	}
	if params.backfill && slices.ContainsFunc(plan.nodes, hasUnusedAccelerator) {
		return nil
	}

	o := newOutcome(work.queues, plan)
	o.params, o.coveredMarkup = params, packed.coveredMarkup
	o.cost = p.costOf(o.machines)
	o.unschedulable = explainLeftovers(p, work.queues, domains, packed.limitsLeft)
	if len(o.unschedulable) > 0 {
		o.retries = retriesAfter(p, params, work.queues)
	}
	return o
}

// attemptParams is all that differs between two attempts at one problem.
type attemptParams struct {
	// goals holds, for each group, what is treated as a rule beyond its required ones.
	goals []goals
	// backfill lets any pod use the free room of accelerator types that are launched for other pods.
	backfill bool
	// anyPrice makes spreads use every domain on offer, however expensive, and allows nearly full subnets.
	anyPrice bool
	// forGrowth makes new nodes larger than their pods need, where demand is growing.
	forGrowth bool
	// immovableApart keeps immovable pods off the new nodes of Jobs and of special pods.
	immovableApart bool
	// maxPods holds the most pods of a group that may be placed.
	maxPods map[*group]int
	// emptyDomains holds the offerings that a group does without, so that their domains do not count in its spreads.
	emptyDomains map[*group]*offerindex.Set
	// noAddresses holds the offerings that a group does without, because an earlier attempt ran out of IP addresses there.
	noAddresses map[*group]*offerindex.Set
	// devicesApart has the keys of the DeviceNeeds that share a new node with no other claims.
	devicesApart []string
}

// A draft is a plan on its way into or out of validation.
type draft struct {
	assignments []assignment
	nodes       []newNode
}

// An assignment is one pod on an existing node.
type assignment struct {
	queue          *podQueue
	pod            *cluster.Pod
	node           *constraints.NodeInfo
	inReservedRoom bool
}

func sortedByNode(assignments []assignment) []assignment {
	return slices.SortedStableFunc(slices.Values(assignments), func(a, b assignment) int { return a.node.ID - b.node.ID })
}

// An outcome is the result of one attempt.
type outcome struct {
	params attemptParams
	// queues has one entry for each group of the problem, with the pods that got no place.
	queues        []*podQueue
	assignments   []assignment
	machines      []*Machine
	unschedulable []Unschedulable
	cost          float64
	// coveredMarkup is that of its packing.
	coveredMarkup float64
	// missing counts the unschedulable pods of each rank.
	missing []int
	// retries are further attempts that might place more pods.
	retries []attemptParams
	// spreadChanges caches problem.spreadChangesBy.
	spreadChanges map[cluster.WorkloadKey]spreadChange
}

func newOutcome(queues []*podQueue, plan draft) *outcome {
	o := &outcome{queues: queues, assignments: plan.assignments, missing: make([]int, lowestRank(queues)+1)}
	for _, node := range plan.nodes {
		o.machines = append(o.machines, node.machine)
	}
	for _, q := range queues {
		if q.hasUnschedulablePods() {
			o.missing[q.group.rank] += len(q.pods)
		}
	}
	return o
}

// placesAsMany compares the unschedulable pods rank by rank, the most important first.
func (o *outcome) placesAsMany(other *outcome) bool {
	return slices.Compare(o.missing, other.missing) <= 0
}

func (o *outcome) isBetterThan(other *outcome) bool {
	order := slices.Compare(o.missing, other.missing)
	return order < 0 || (order == 0 && o.cost < other.cost)
}

func explainLeftovers(p *problem, queues []*podQueue, domains *domainAssigner, limitsLeft []int64) []Unschedulable {
	var unschedulable []Unschedulable
	for _, q := range queues {
		if !q.hasUnschedulablePods() {
			continue
		}
		reason, refusals := p.explain(q, domains, limitsLeft)
		for _, pod := range q.pods {
			unschedulable = append(unschedulable, Unschedulable{Pod: pod, Reason: reason, Refusals: refusals})
		}
	}
	return unschedulable
}
