package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A problem is one set of pods to place. It is the input that all attempts and stages share, and they do not change its groups.
type problem struct {
	// planner has what outlives the problem. snapshot, state and index are the planner's own.
	planner  *Planner
	snapshot *cluster.Snapshot
	state    *constraints.ClusterState
	index    *offerindex.Index
	options  Options
	// ledger counts the nodes that stay.
	ledger *cluster.Ledger

	// groups are in the order in which they are placed.
	groups []*group
	// gangs has the PodGroups of its pods, and gangsWithOwnNodes the order of those that share no new node.
	gangs             map[*cluster.PodGroup]*gang
	gangsWithOwnNodes []int
	// excluded are the pods that no node is planned for.
	excluded []Unschedulable
	// removed are the nodes whose pods it moves. movesChosen is true when an action under way has chosen one of them.
	removed     []*cluster.Node
	movesChosen bool
	// movedPod is a pod that it moves although its node stays.
	movedPod *cluster.Pod
	// hasSpare is true when some of its pods are spare, and onlySpare when it is not for real pods at all.
	hasSpare, onlySpare bool
	// hasMixedKinds is true when it has immovable pods, and others to keep them apart from.
	hasMixedKinds bool
	// boundOnly is true for a problem that is only priced, and so has no use for preferences and workloads.
	boundOnly bool

	// space has one dimension for each resource that the groups request.
	space *offerindex.ResourceSpace
	// wants has the extended resources that some group requests or claims, and some offering has.
	wants catalog.Resources
	// daemonsIn holds the indexes of the daemons that each topology counter would count on a new node.
	daemonsIn map[*constraints.TopologyCounter][]int
	// nodesIn counts the nodes that stay.
	nodesIn   offerindex.ZoneCounts
	workloads map[*replicas]*workload
	// trackedClaims is true for the unbound claims that bear on other pods.
	trackedClaims map[types.NamespacedName]bool
	// claimUsers counts the pods that have each ResourceClaim.
	claimUsers map[types.NamespacedName]int
	// small is true when the pods would fit on two large nodes.
	small bool
	// scratch is reused by fits, so that it does not allocate.
	scratch podInfo
}

// emptyProblem returns a problem that waits for its call of setPods.
func (p *Planner) emptyProblem() *problem {
	return &problem{planner: p, snapshot: p.snapshot, state: p.state, index: p.index, nodesIn: p.zoneCounts, ledger: p.ledger}
}

// newProblem takes some nodes out of the cluster state, and returns the problem of placing their pods, and some spare ones.
func (p *Planner) newProblem(remove []*cluster.Node, options Options, spare ...*cluster.Pod) *problem {
	problem := p.emptyProblem()
	problem.options = options
	problem.removed = remove
	problem.ledger = p.Ledger(remove...)
	problem.movesChosen = slices.ContainsFunc(remove, func(node *cluster.Node) bool { return node.Phase == cluster.Chosen })
	problem.nodesIn = maps.Clone(p.zoneCounts)
	var requests []podRequest
	if options.Pending {
		requests = p.waitingPods(remove, options.Queued)
	}
	for _, pod := range p.remove(remove, problem.nodesIn) {
		if options.MoveJobs || !p.finishesInPlace(pod) {
			requests = append(requests, podRequest{p.successor(pod), mayLaunch})
		}
	}
	problem.hasSpare = len(spare) > 0
	problem.setPods(append(problem.admitGangs(requests), requestsFor(spare)...))
	return problem
}

// setPods sorts the pods into groups, and prepares the offering index for them.
func (p *problem) setPods(requests []podRequest) {
	requests = p.withoutUnplannable(requests)
	if len(requests) == 0 {
		return
	}
	requests = p.withoutClaimConflicts(requests)
	p.trackClaims(requests)
	p.countClaimUsers(requests)
	// The daemons' anti-affinities must be known before any pod is asked what repels it.
	for _, daemon := range p.snapshot.Daemons {
		p.state.ShapeInfo(daemon.Shape)
	}
	p.workloads = map[*replicas]*workload{}
	p.hasMixedKinds = p.mixesKinds(requests)
	p.groups = p.groupPods(requests)
	p.daemonsIn = map[*constraints.TopologyCounter][]int{}
	for i, daemon := range p.snapshot.Daemons {
		for _, counter := range p.state.ShapeInfo(daemon.Shape).Counters() {
			p.daemonsIn[counter] = append(p.daemonsIn[counter], i)
		}
	}
	p.measureGroups()
	if p.index.HasCustomLabels() {
		p.index.AddTemplates(labelRequests(p.groups))
	}
	p.index.ChooseClusterZones(p.bestClusterZone)
	var load int64
	for _, g := range p.groups {
		g.placement = p.placementFor(g)
		load += g.podLoad() * int64(len(g.pods))
	}
	p.small = load < 2*largeNodeLoad
}

// measureGroups chooses the dimensions of the problem, and gives each group its size in them.
func (p *problem) measureGroups() {
	requests := make([]catalog.Resources, len(p.groups))
	var volumes []*cluster.Volumes
	var demands []*offerindex.DeviceDemand
	for i, g := range p.groups {
		requests[i], demands = g.shape.Requests, append(demands, g.devices.demands()...)
		if g.volumes != nil {
			volumes = append(volumes, g.volumes)
		}
	}
	p.space = p.index.Space(requests, volumes).WithDevices(demands)
	p.wants = extendedResourcesOf(p.space)
	for _, g := range p.groups {
		g.size = p.space.Size(g.shape.Requests, g.volumes)
	}
	p.measureDevices()
}

func (p *problem) podCount() int {
	return lo.SumBy(p.groups, func(g *group) int { return len(g.pods) })
}

func (p *problem) withoutUnplannable(requests []podRequest) []podRequest {
	kept := requests[:0]
	for _, r := range requests {
		reason := cmp.Or(p.planner.whyUnplannable(r.pod), p.missingPodGroup(r.pod), p.unsatisfiableClaim(r.pod), p.awaitedRequest(r.pod))
		if reason != "" {
			p.exclude(r, reason)
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

func (p *problem) exclude(r podRequest, reason string, refusals ...Refusal) {
	if r.entitlement != reservedRoomOnly {
		p.excluded = append(p.excluded, Unschedulable{Pod: r.pod, Reason: reason, Refusals: refusals})
	}
}

const overAllowance = "other pods in its namespace have used up the allowance for elaborate placement rules"

// whyUnplannable says why no node is planned for a pod, or returns "".
func (p *Planner) whyUnplannable(pod *cluster.Pod) string {
	switch {
	case pod.Gated:
		return "it has scheduling gates"
	case pod.NominatedNode != "" && pod.NodeName == "":
		return "it is preempting other pods on " + pod.NominatedNode
	case pod.Shape.Unsupported != "":
		return pod.Shape.Unsupported
	case pod.Volumes != nil && pod.Volumes.Problem != "":
		return pod.Volumes.Problem
	default:
		return p.brokenClaim(pod)
	}
}
