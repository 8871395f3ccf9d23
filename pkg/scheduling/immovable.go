package scheduling

import (
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
)

// An immovable pod would keep a node long after the Jobs or accelerator pods that it was launched for have gone. So a plan that puts
// one on such a node is attempted again with them apart.

// sharingMarkup is how much more a node may cost than the one that its immovable and ordinary pods would need by themselves.
const sharingMarkup = 1.25

// A podKind says which pods an immovable one is kept apart from. It is zero for an ordinary pod.
type podKind struct {
	job bool
	// special is true for a pod that needs an accelerator or an oversized node.
	special   bool
	immovable bool
}

// demandsOf returns a pod's kind without immovable, which takes longer to find out.
func demandsOf(pod *cluster.Pod) podKind {
	const memoryPerVCPU = 7 << 30 // What pods get on a memory-optimized type.
	requests := &pod.Shape.Requests
	oversized := requests.MilliCPU >= cluster.MaxVCPUs*1000 || requests.Memory > cluster.MaxVCPUs*memoryPerVCPU
	special := oversized || len(pod.Shape.Claims) > 0 || slices.ContainsFunc(requests.Extended, isDevice)
	return podKind{job: pod.IsJob(), special: special && !pod.BelongsToNode()}
}

// isDevice is false for huge pages and the VPC's addresses and interfaces, which ordinary nodes have.
func isDevice(amount catalog.Amount) bool {
	return !catalog.IsHugePages(amount.Name) && !strings.HasPrefix(string(amount.Name), "vpc.amazonaws.com/")
}

// keepsAway reports whether an immovable pod of this kind is kept apart from pods of another.
func (k podKind) keepsAway(other podKind) bool { return other.job || (other.special && !k.special) }

// A nodeLoad is the requests of a node's pods, other than daemons, by their demandsOf.
type nodeLoad map[podKind]catalog.Resources

func (l nodeLoad) add(kind podKind, requests catalog.Resources) { l[kind] = l[kind].Add(requests) }

// lasting returns the requests of the pods that an immovable pod of some kind may share the node with, and whether it has others.
func (l nodeLoad) lasting(kind podKind) (requests catalog.Resources, hasOthers bool) {
	for other, sum := range l {
		if kind.keepsAway(other) {
			hasOthers = true
		} else {
			requests = requests.Add(sum)
		}
	}
	return requests, hasOthers
}

// ImmovableChecker tells which pods are immovable, and which new nodes they should stay off. It does no work until it is asked.
type ImmovableChecker struct {
	snapshot  *cluster.Snapshot
	workloads func() cluster.Workloads
	// loads has the booting and held nodes that have or expect a Job's pod or a special one.
	loads func() map[*cluster.Node]nodeLoad
}

// NewImmovableChecker returns a checker for a snapshot.
func NewImmovableChecker(snapshot *cluster.Snapshot) *ImmovableChecker {
	return &ImmovableChecker{
		snapshot:  snapshot,
		workloads: sync.OnceValue(func() cluster.Workloads { return cluster.NewWorkloads(snapshot) }),
		loads:     sync.OnceValue(func() map[*cluster.Node]nodeLoad { return unopenedLoads(snapshot) }),
	}
}

// IsImmovable is eviction.Immovable for any pod that is planned.
func (c *ImmovableChecker) IsImmovable(pod *cluster.Pod) bool {
	if pod.Spare != nil || pod.IsJob() {
		return false
	}
	controller, observed := c.snapshot.Controllers[pod.Workload()]
	workload := &cluster.Workload{Controller: controller}
	if !observed && pod.Owner.Kind != "" {
		workload = c.workloads().Of(pod)
	}
	return workload != nil && eviction.Immovable(pod, workload, c.snapshot.Now)
}

// ShouldAvoid reports whether an immovable pod that was planned for one node should be kept off another, which is held.
func (c *ImmovableChecker) ShouldAvoid(pod *cluster.Pod, planned, held *cluster.Node) bool {
	_, hasOthers := c.loads()[held].lasting(demandsOf(pod))
	// A short Job may have ended already.
	return hasOthers || (canBeRemoved(c.snapshot, held) && held.MovingPods() == 0 && held.Cost > sharingMarkup*planned.Cost)
}

// canBeRemoved reports whether a node would go once it was empty.
func canBeRemoved(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	source := snapshot.NodeSource(node.Source)
	return node.Machine != nil && source != nil && !source.IsFixed()
}

func unopenedLoads(snapshot *cluster.Snapshot) map[*cluster.Node]nodeLoad {
	kindsByShape := sync.OnceValue(func() map[string]podKind {
		kinds := map[string]podKind{}
		for i, pod := range snapshot.Pending {
			if i == 0 || pod.Shape != snapshot.Pending[i-1].Shape {
				kinds[pod.Shape.ID] = demandsOf(pod)
			}
		}
		return kinds
	})
	loads := map[*cluster.Node]nodeLoad{}
	for _, node := range snapshot.Nodes {
		if !node.Unopened() || !canBeRemoved(snapshot, node) {
			continue
		}
		load := loadOf(node.Pods)
		for _, expected := range node.ExpectedPods {
			if expected.Shape == nil {
				continue
			}
			kind := kindsByShape()[expected.ShapeID]
			kind.job = kind.job || expected.Booked
			for range expected.Count {
				load.add(kind, expected.Shape.Requests)
			}
		}
		if _, hasOthers := load.lasting(podKind{}); hasOthers {
			loads[node] = load
		}
	}
	return loads
}

func loadOf(pods []*cluster.Pod) nodeLoad {
	load := nodeLoad{}
	for _, pod := range pods {
		if !pod.BelongsToNode() {
			load.add(demandsOf(pod), pod.Shape.Requests)
		}
	}
	return load
}

// mixesKinds reports whether there are both immovable pods to place, and pods or new nodes to keep them apart from.
func (p *problem) mixesKinds(requests []podRequest) bool {
	some := func(is func(*cluster.Pod) bool) bool {
		for i, r := range requests {
			if (i == 0 || !r.isLike(requests[i-1])) && is(r.pod) {
				return true
			}
		}
		return false
	}
	checker := p.planner.immovable
	return !p.boundOnly && p.movedPod == nil &&
		(some(func(pod *cluster.Pod) bool { return demandsOf(pod) != podKind{} }) || len(checker.loads()) > 0) && some(checker.IsImmovable)
}

// kindOf is zero for every pod of a problem that does not mix kinds, so that it divides no group. A gang is placed as a whole.
func (p *problem) kindOf(pod *cluster.Pod) podKind {
	if !p.hasMixedKinds {
		return podKind{}
	}
	kind := demandsOf(pod)
	kind.immovable = p.gangOf(pod).rank() == 0 && p.planner.immovable.IsImmovable(pod)
	return kind
}

// withImmovableApart repeats an attempt whose immovable pods would keep too dear a node, unless that would leave a pod out.
func withImmovableApart(p *problem, best *outcome) *outcome {
	if !p.hasMixedKinds || !p.keepsDearNode(best) {
		return best
	}
	params := best.params
	params.immovableApart = true
	apart := attempt(p, params)
	if apart == nil { // Backfill would have launched an accelerator type for the pods that are now apart.
		params.backfill = false
		apart = attempt(p, params)
	}
	if apart.placesAsMany(best) {
		return apart
	}
	return best
}

func (p *problem) keepsDearNode(o *outcome) bool {
	immovable := map[*cluster.Pod]*group{}
	for _, g := range p.groups {
		if g.kind.immovable {
			for _, pod := range g.pods {
				immovable[pod] = g
			}
		}
	}
	onMachine := func(machine *Machine) bool {
		groups := lo.Uniq(lo.FilterMap(machine.Pods, func(pod *cluster.Pod, _ int) (*group, bool) {
			return immovable[pod], immovable[pod] != nil
		}))
		if len(groups) == 0 {
			return false
		}
		load := loadOf(machine.Pods)
		return slices.ContainsFunc(groups, func(g *group) bool { return p.isTooDear(g, machine.Offering.Cost, load, catalog.Resources{}) })
	}
	onNode := func(a assignment) bool { return !a.inReservedRoom && p.wouldKeep(a.queue.group, a.node.Node) }
	return slices.ContainsFunc(o.assignments, onNode) || slices.ContainsFunc(o.machines, onMachine)
}

// wouldKeep reports whether a pod of a group would keep a booting or held node that is too dear for it.
func (p *problem) wouldKeep(g *group, node *cluster.Node) bool {
	return g.kind.immovable && p.isTooDear(g, node.Cost, p.planner.immovable.loads()[node], g.shape.Requests)
}

// isTooDear reports whether a node owes its cost to pods that a group is kept apart from. added is what its load does not count yet.
func (p *problem) isTooDear(g *group, cost float64, load nodeLoad, added catalog.Resources) bool {
	lasting, hasOthers := load.lasting(g.kind)
	if !hasOthers {
		return false
	}
	own, found := p.space.Cheapest(p.offers(g, g.node, g.terms, false), p.space.Size(lasting.Add(added), nil))
	return found && cost > sharingMarkup*own.Cost
}

// staysApart reports whether this attempt heeds the kind of a queue's pods. It does not for those that must share a node with others.
func (a *domainAssigner) staysApart(q *podQueue) bool {
	return a.params.immovableApart && !q.group.sharesClaims() && !slices.ContainsFunc(q.terms, isHostnameAffinity)
}

// immovableRules counts the Jobs' pods and the special ones of a new node, and allows an immovable pod none of them.
func (a *domainAssigner) immovableRules(q *podQueue) (rules []binpack.CounterRule) {
	if !a.staysApart(q) {
		return nil
	}
	kind := q.group.kind
	for _, counted := range []podKind{{job: true}, {special: true}} {
		counter := a.counters.of(counterKey{kind: counted})
		if (counted.job && kind.job) || (counted.special && kind.special) {
			rules = append(rules, addsTo(counter))
		} else if kind.immovable {
			rules = append(rules, avoids(counter))
		}
	}
	return rules
}
