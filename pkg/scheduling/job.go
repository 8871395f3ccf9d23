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

// A job is one set of pods to place. It makes one attempt at that, or a few with different terms.
type problem struct {
	*Planner
	options Options
	groups  []*group
	// removed are the nodes whose pods it places anew.
	removed []*cluster.Node
	// movesChosen is true when an action under way has chosen one of those.
	movesChosen bool
	// excluded are the pods that no node is planned for.
	excluded []Unschedulable
	space    *offerindex.ResourceSpace
	// devices has the extended resources that the groups request, and that are on sale.
	devices catalog.Resources
	// daemonsIn holds the daemons that each tally would count on a new machine.
	daemonsIn map[*constraints.TopologyCounter][]int
	stalls    stalls
	// surveying is true for a job that makes no attempt, and so has no use for preferences and workloads.
	surveying bool
	workloads map[*replicas]*workload
	// lifted is a pod that it moves although its node stays.
	lifted *cluster.Pod
	// nodesIn counts the nodes that stay.
	nodesIn offerindex.ZoneCounts
	// tracked is true for the unbound claims that bear on other pods.
	tracked map[types.NamespacedName]bool
	// small is true when its pods would fit on two large machines.
	small bool
	// scratch is reused by fits, so that it does not allocate.
	scratch podInfo
}

func (p *Planner) newJob(remove []*cluster.Node, options Options) *problem {
	j := &problem{Planner: p, options: options, removed: remove, nodesIn: maps.Clone(p.zoneCounts)}
	p.uncount(j.nodesIn, remove)
	j.movesChosen = slices.ContainsFunc(remove, func(node *cluster.Node) bool { return node.Phase == cluster.Chosen })
	var applicants []podRequest
	if options.Pending {
		applicants = j.waiting()
	}
	for _, pod := range p.remove(remove) {
		if options.MoveJobs || !p.finishesInPlace(pod) {
			applicants = append(applicants, podRequest{p.successor(pod), mayLaunch})
		}
	}
	j.admit(applicants)
	return j
}

func (j *problem) pods() int { return lo.SumBy(j.groups, func(g *group) int { return len(g.pods) }) }

// admit sorts the applicants into groups, and prepares the market for them.
func (j *problem) admit(applicants []podRequest) {
	applicants = slices.DeleteFunc(applicants, func(a podRequest) bool {
		reason := cmp.Or(exclusion(a.Pod), j.hopelessClaim(a.Pod))
		if reason != "" {
			j.exclude(a, reason)
		}
		return reason != ""
	})
	if len(applicants) == 0 {
		return
	}
	applicants = j.withoutRivals(applicants)
	j.trackClaims(applicants)
	for _, daemon := range j.snapshot.Daemons {
		j.state.ShapeInfo(daemon.Shape)
	}
	j.workloads = map[*replicas]*workload{}
	j.groups = j.group(applicants)
	j.daemonsIn = map[*constraints.TopologyCounter][]int{}
	for i, daemon := range j.snapshot.Daemons {
		for _, tally := range j.state.ShapeInfo(daemon.Shape).Counters() {
			j.daemonsIn[tally] = append(j.daemonsIn[tally], i)
		}
	}
	requests := make([]catalog.Resources, len(j.groups))
	var volumes []*cluster.Volumes
	for i, g := range j.groups {
		if requests[i] = g.shape.Requests; g.volumes != nil {
			volumes = append(volumes, g.volumes)
		}
	}
	j.space = j.index.Space(requests, volumes)
	j.devices = devicesOf(j.space)
	for _, g := range j.groups {
		g.size = j.space.Size(g.shape.Requests, g.volumes)
	}
	if j.index.HasCustomLabels() {
		j.index.AddTemplates(labelWishes(j.groups))
	}
	var bulk int64
	for _, g := range j.groups {
		g.placement = j.placementFor(g)
		bulk += g.bulk() * int64(len(g.pods))
	}
	j.small = bulk < 2*machineBulk
}
