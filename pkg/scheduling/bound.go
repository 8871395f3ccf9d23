package scheduling

import (
	"math"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// LowerBound returns a price below which no nodes from the snapshot's sources could run some pods, starting from no nodes and
// whatever the limits. It leaves out daemons' pods, and those that no source could run.
func LowerBound(snapshot *cluster.Snapshot, pods []*cluster.Pod) float64 {
	empty := *snapshot
	empty.Nodes, empty.Pending = nil, nil
	p := NewPlanner(&empty).boundProblem(appendMovable(nil, pods))
	if len(p.groups) == 0 {
		return 0
	}
	items, _ := mergeBundles(p.boundBundles(p.podsInGroup), false)
	stated, _ := packingProblem(p, items, offerindex.ByPrice)
	return binpack.LowerBound(stated, binpack.FreeCapacity{}, 0)
}

// DualValues returns, for each node, the hourly Cost of its movable and spare pods at the dual prices of the LP relaxation of
// packing the pods of all these nodes. A node that costs much more than that is wasteful.
func (p *Planner) DualValues(nodes []*cluster.Node) []float64 {
	var pods []*cluster.Pod
	indexOf := make(map[string]int, len(nodes))
	indexOfSpare := map[*cluster.Pod]int{}
	for i, node := range nodes {
		pods = appendMovable(pods, node.Pods)
		for _, pod := range p.SpareOn(node) {
			pods, indexOfSpare[pod] = append(pods, pod), i
		}
		indexOf[node.Name] = i
	}
	values := make([]float64, len(nodes))
	problem := p.boundProblem(pods)
	if len(problem.groups) == 0 {
		return values
	}
	bundles := problem.boundBundles(problem.podsInGroup)
	for _, b := range bundles {
		b.offers = b.offers.And(p.index.Available())
	}
	items, itemOf := mergeBundles(bundles, false)
	stated, _ := packingProblem(problem, items, offerindex.ByCost)
	itemValues := binpack.DualValues(stated)
	for i, g := range problem.groups {
		for _, pod := range g.pods {
			at, spare := indexOfSpare[pod]
			if !spare {
				at = indexOf[pod.NodeName]
			}
			values[at] += itemValues[itemOf[i]]
		}
	}
	return values
}

func (p *Planner) boundProblem(pods []*cluster.Pod) *problem {
	problem := p.emptyProblem()
	problem.boundOnly = true
	problem.setPods(requestsFor(pods))
	return problem
}

func (p *problem) podsInGroup(i int) int { return len(p.groups[i].pods) }

// lowerBound returns a price that no plan can beat for the pods that an outcome places.
func (p *problem) lowerBound(o *outcome, price float64) float64 {
	bundles := p.boundBundles(func(i int) int {
		if q := o.queues[i]; q.group.entitlement == mayLaunch {
			return q.placedPods()
		}
		return 0
	})
	for i, b := range bundles {
		b.offers = b.offers.And(p.index.Available()).And(p.index.WithinLimits())
		b.copies = max(0, b.copies-o.queues[i].inReservedRoom)
	}
	items, _ := mergeBundles(bundles, false)
	stated, _ := packingProblem(p, items, offerindex.ByPrice)
	// No search could bring the bound nearer than the price that the plan had before it filled commitments.
	return binpack.LowerBound(stated, p.usableFreeRoom(bundles, o), price-o.coveredMarkup)
}

// boundBundles returns a bundle for each group, under only the rules that every plan must keep node by node.
func (p *problem) boundBundles(copies func(group int) int) []*podBundle {
	repelling := map[*constraints.TopologyCounter]bool{}
	for _, g := range p.groups {
		for _, term := range g.terms {
			if term.Kind == constraints.AntiAffinity && term.Counter.Key.IsHostname {
				repelling[term.Counter] = true
			}
		}
	}
	ids := counterIDs{}
	shared := sharesVolumes(p.groups)
	backfill := p.canBackfillAccelerators()
	anyClaim := func(types.NamespacedName) bool { return true }
	bundles := make([]*podBundle, len(p.groups))
	for i, g := range p.groups {
		b := &podBundle{copies: copies(i), size: p.sizeWithout(g, anyClaim), offers: p.suitable(g, g.node, g.terms, backfill)}
		b.counters = boundCounterRules(ids, g, repelling)
		if shared {
			b.size = p.space.Size(g.shape.Requests, nil)
		}
		bundles[i] = b
	}
	dropSlackCounters(bundles, len(ids))
	p.capBoundSizes(bundles)
	return bundles
}

// boundCounterRules is counterRulesOf without the rules that a lucky order of arrival could get round.
func boundCounterRules(ids counterIDs, g *group, repelling map[*constraints.TopologyCounter]bool) []binpack.CounterRule {
	rules := portRules(ids, g.shape.HostPorts)
	for _, counter := range g.countedBy {
		if repelling[counter] {
			rules = append(rules, addsTo(ids.of(counterKey{topology: counter})))
		}
	}
	for _, term := range g.terms {
		switch most, capped := capOf(term); {
		case capped && term.Kind == constraints.AntiAffinity:
			rules = append(rules, binpack.CounterRule{Counter: ids.of(counterKey{topology: term.Counter}), Cap: most})
		case capped && term.Self:
			id := ids.of(counterKey{topology: term.Counter, maxSkew: most})
			rules = append(rules, binpack.CounterRule{Counter: id, Adds: 1, Cap: most})
		}
	}
	return mergeCounters(rules, nil)
}

// capBoundSizes applies the cap on node sizes as far as every plan must keep it: any pod may be on a size that may be launched
// for some other.
func (p *problem) capBoundSizes(bundles []*podBundle) {
	launchable := p.index.Available().And(p.index.WithinLimits())
	open := p.index.None()
	for i, b := range bundles {
		g := p.groups[i]
		exempt := p.exemptFromSizeCap(g, g.node)
		if slices.ContainsFunc(g.terms, isHostnameAffinity) || g.sharesClaims() {
			exempt = b.offers
		}
		open = open.Or(p.space.WithinSizeCap(b.offers, exempt, b.size))
		open = open.Or(p.space.WithinSizeCap(b.offers.And(launchable), exempt, b.size))
	}
	for _, b := range bundles {
		b.offers = b.offers.And(open)
	}
}

func sharesVolumes(groups []*group) bool {
	seen := map[cluster.Attachment]bool{}
	for _, g := range groups {
		if g.volumes == nil {
			continue
		}
		for _, pod := range g.pods {
			for _, attachment := range pod.Volumes.Attachments {
				if seen[attachment] {
					return true
				}
				seen[attachment] = true
			}
		}
	}
	return false
}

// usableFreeRoom returns the room on the existing nodes that some pod of the bundles could use, once reserved room is filled.
func (p *problem) usableFreeRoom(bundles []*podBundle, o *outcome) binpack.FreeCapacity {
	groups := lo.Filter(p.groups, func(_ *group, i int) bool { return bundles[i].copies > 0 })
	reserved := map[*constraints.NodeInfo]catalog.Resources{}
	for _, placed := range o.assignments {
		if placed.inReservedRoom {
			reserved[placed.node] = reserved[placed.node].Add(placed.pod.Shape.Requests)
		}
	}
	room := binpack.FreeCapacity{Capacity: make([]float64, p.space.Dims())}
	for _, info := range p.state.Nodes {
		if info.Removed || !info.Node.TakesPods() {
			continue
		}
		free := info.Node.Free().Sub(reserved[info])
		for _, daemon := range info.Node.ExpectedDaemons {
			free = free.Sub(daemon.Shape.Requests)
		}
		if !slices.ContainsFunc(groups, func(g *group) bool { return g.shape.Requests.Fits(free) && g.node.Admit(info) }) {
			continue
		}
		room.Bins++
		for dim, amount := range p.space.Size(free, nil) {
			room.Capacity[dim] += float64(max(amount, 0))
			if dim >= len(p.space.Resources) {
				room.Capacity[dim] = math.Inf(1) // The dimensions after the resources are volume attachments and devices.
			}
		}
	}
	return room
}
