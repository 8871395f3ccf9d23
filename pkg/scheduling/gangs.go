package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A gang gets room for minCount of its pods, or for none. Two steps see to that:
//
//	admitGangs        plans each gang by itself, and excludes those that are incomplete or do not fit even then
//	searchWholeGangs  plans the rest with all other pods, and excludes those that then get too little room

// A gang is the members of one PodGroup that a problem has to place. A group with the basic policy is one that lacks nothing.
type gang struct {
	*cluster.PodGroup
	requests []podRequest
	// lacks is how many of them must get a place for the gang to reach minCount.
	lacks int
	// order counts from 1, oldest first. It is 0 for a gang that lacks nothing, whose pods are planned like any others.
	order int
	// domain, unless it is nil, selects the nodes of the topology domain that it must use.
	domain constraints.Selector
	// ownNodes is true when it shares its new nodes with no other pod.
	ownNodes bool
}

// assemblyTime is how long a gang's pods and its PodGroup get to be created, before the pods are told what is missing.
const assemblyTime = 30 * time.Second

// waitsWithGang reports whether a pending pod that kube-scheduler has not refused will get no node from it all the same.
// It refuses a gang as a whole, and does not try one that is incomplete.
func (p *Planner) waitsWithGang(pod *cluster.Pod) bool {
	if pod.Shape.PodGroup == "" {
		return false
	}
	late := p.snapshot.Now.Sub(pod.Created) >= assemblyTime
	group := p.snapshot.PodGroupOf(pod.Shape)
	if group == nil {
		return late
	}
	members := p.members()[group]
	return group.IsGang() && (members.Unschedulable || late && len(members.Bound)+len(members.Pending) < group.MinCount)
}

// missingPodGroup says so if a pod names a PodGroup that does not exist, or else returns "".
func (p *problem) missingPodGroup(pod *cluster.Pod) string {
	if !p.snapshot.LacksPodGroup(pod.Shape) {
		return ""
	}
	return fmt.Sprintf("its PodGroup %s does not exist in scheduling.k8s.io/v1beta1", pod.Shape.PodGroupName())
}

func (p *problem) gangOf(pod *cluster.Pod) *gang { return p.gangs[p.snapshot.PodGroupOf(pod.Shape)] }

// rank is 0 for nil, so that the pods of no gang come first.
func (g *gang) rank() int {
	if g == nil {
		return 0
	}
	return g.order
}

// admitGangs fills in p.gangs, and returns the requests without those of the gangs that cannot get room.
func (p *problem) admitGangs(requests []podRequest) []podRequest {
	if len(p.snapshot.PodGroups) == 0 {
		return requests
	}
	refused := map[*gang]bool{}
	for i, g := range p.findGangs(requests) {
		g.domain = p.presentDomain(g)
		// A disruption needs a place for every pod anyway. Pods that kube-scheduler has yet to try only keep their reserved room.
		untried := lo.EveryBy(g.requests, func(r podRequest) bool { return r.entitlement == reservedRoomOnly })
		if !p.options.Pending || untried {
			continue
		}
		if g.lacks = p.lacking(g); g.lacks == 0 {
			continue
		}
		g.order = i + 1
		if why := p.tryAlone(g); why != nil {
			refused[g] = true
			for _, r := range g.requests {
				p.exclude(r, why.Reason, why.Refusals...)
			}
		}
	}
	for _, g := range p.gangs {
		if g.ownNodes {
			p.gangsWithOwnNodes = append(p.gangsWithOwnNodes, g.order)
		}
	}
	slices.Sort(p.gangsWithOwnNodes)
	return slices.DeleteFunc(requests, func(r podRequest) bool { return refused[p.gangOf(r.pod)] })
}

// findGangs returns the gangs of some pods, oldest first.
func (p *problem) findGangs(requests []podRequest) []*gang {
	p.gangs = map[*cluster.PodGroup]*gang{}
	for _, r := range requests {
		if group := p.snapshot.PodGroupOf(r.pod.Shape); group != nil {
			if p.gangs[group] == nil {
				p.gangs[group] = &gang{PodGroup: group}
			}
			p.gangs[group].requests = append(p.gangs[group].requests, r)
		}
	}
	return slices.SortedFunc(maps.Values(p.gangs), func(a, b *gang) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// lacking takes from minCount the members that stay where they are, and those that are preempting other pods for a place.
func (p *problem) lacking(g *gang) int {
	members := p.planner.members()[g.PodGroup]
	moving := lo.SliceToMap(g.requests, func(r podRequest) (string, bool) { return r.pod.Name, true })
	staying := lo.CountBy(members.Bound, func(pod *cluster.Pod) bool { return !moving[pod.Name] })
	nominated := lo.CountBy(members.Pending, func(pod *cluster.Pod) bool { return pod.NominatedNode != "" })
	return max(g.MinCount-staying-nominated, 0)
}

// tryAlone plans a gang as if no other pod were waiting. It returns why the gang cannot get room, or nil.
func (p *problem) tryAlone(g *gang) *Unschedulable {
	candidates := lo.CountBy(g.requests, func(r podRequest) bool {
		return !r.pod.Gated && (r.pod.NominatedNode == "" || r.pod.NodeName != "")
	})
	if candidates < g.lacks {
		return &Unschedulable{Reason: fmt.Sprintf("its gang is incomplete: %s has a minCount of %d, and fewer of its pods "+
			"exist and are free of scheduling gates", g, g.MinCount)}
	}
	o := p.planAlone(g)
	if o.placedOf(g) < g.lacks {
		why := g.shortBy(o)
		if o = p.findDomain(g, why.Refusals); o == nil {
			return &why
		}
	}
	g.ownNodes = len(o.machines) > 1
	return nil
}

// planAlone keeps no preference. The outcome's unschedulable pods include those that no node is planned for.
func (p *problem) planAlone(g *gang) *outcome {
	alone := *p
	alone.options.Pending = false // So the room that is reserved for other pods stays theirs.
	alone.excluded = nil
	alone.setPods(slices.Clone(g.requests))
	o := bestOfAttempts(&alone, make([]goals, len(alone.groups)))
	o.unschedulable = append(o.unschedulable, alone.excluded...)
	return o
}

func (o *outcome) placedOf(g *gang) (placed int) {
	for _, q := range o.queues {
		if q.group.gang == g {
			placed += q.placedPods()
		}
	}
	return placed
}

// shortBy says why an outcome has too little room for a gang, by what stopped the first member that it left out.
func (g *gang) shortBy(o *outcome) Unschedulable {
	first, _ := lo.Find(o.unschedulable, func(u Unschedulable) bool { return u.Pod.Shape.PodGroupName() == g.NamespacedName })
	short := fmt.Sprintf("only %d of the %d pods that %s needs at once would get a place", g.MinCount-g.lacks+o.placedOf(g), g.MinCount, g)
	if first.Pod == nil {
		return Unschedulable{Reason: short}
	}
	short += ". For pod " + first.Pod.Name + ", "
	return Unschedulable{
		Reason: short + first.Reason,
		Refusals: lo.Map(first.Refusals, func(r Refusal, _ int) Refusal {
			r.Message = short + r.Message
			return r
		}),
	}
}

// maxRetried is how many short gangs are planned again, in case the room of an excluded one is enough for them. A longer queue
// would make every round slow, and the rest of it has its turn in the next plan.
const maxRetried = 3

// searchWholeGangs is searchPreferences, repeated without the gangs that get too little room until there are none.
func searchWholeGangs(p *problem) *preferenceSearch {
	for retried := maxRetried; ; retried = max(retried-1, 0) {
		search := searchPreferences(p)
		best := search.best
		short := shortGangs(best)
		if len(short) == 0 {
			return search
		}
		if first, found := lo.Find(short, func(g *gang) bool { return best.placedOf(g) > 0 }); found {
			short = lo.Without(short, lo.Subset(lo.Without(short, first), 0, uint(retried))...)
		}
		for _, g := range short {
			p.dropGang(g, g.shortBy(best))
		}
	}
}

// shortGangs returns the gangs that an outcome leaves below minCount, the most important first.
func shortGangs(o *outcome) []*gang {
	var gangs []*gang
	for _, q := range o.queues {
		if q.group.gang.rank() > 0 && len(q.pods) > 0 {
			gangs = append(gangs, q.group.gang)
		}
	}
	return lo.Filter(lo.Uniq(gangs), func(g *gang, _ int) bool { return o.placedOf(g) < g.lacks })
}

func (p *problem) dropGang(g *gang, why Unschedulable) {
	own, others := lo.FilterReject(p.groups, func(pods *group, _ int) bool { return pods.gang == g })
	p.groups = others
	for _, pods := range own {
		for _, pod := range pods.pods {
			p.exclude(podRequest{pod, pods.entitlement}, why.Reason, why.Refusals...)
		}
	}
}
