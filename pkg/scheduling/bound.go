package scheduling

import (
	"math"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// LowerBound returns a price that no nodes from the snapshot's Suppliers could run some pods for, starting from
// none and whatever the limits. It leaves out daemons' pods, and those that no Supplier could run.
func LowerBound(snapshot *cluster.Snapshot, pods []*cluster.Pod) float64 {
	empty := *snapshot
	empty.Nodes, empty.Pending = nil, nil
	j := NewPlanner(&empty).survey(appendMovable(nil, pods))
	if len(j.groups) == 0 {
		return 0
	}
	stocks, _ := stocksOf(j.relaxed(j.podsIn), false)
	problem, _ := j.problemOf(stocks, offerindex.ByPrice)
	return binpack.LowerBound(problem, binpack.Spare{}, 0)
}

// DualValues returns, for each node, what its movable pods are worth in Cost an hour, at the unit prices of the cheapest
// way to run the pods of all these nodes if pods were fluid. A node that costs much more than that is wasteful.
func (p *Planner) DualValues(nodes []*cluster.Node) []float64 {
	var pods []*cluster.Pod
	for _, node := range nodes {
		pods = appendMovable(pods, node.Pods)
	}
	worth := make([]float64, len(nodes))
	j := p.survey(pods)
	if len(j.groups) == 0 {
		return worth
	}
	lots := j.relaxed(j.podsIn)
	for _, l := range lots {
		l.offers = l.offers.And(j.index.Available())
	}
	stocks, stockOf := stocksOf(lots, false)
	problem, _ := j.problemOf(stocks, offerindex.ByCost)
	values := binpack.DualValues(problem)
	place := make(map[string]int, len(nodes))
	for i, node := range nodes {
		place[node.Name] = i
	}
	for i, g := range j.groups {
		for _, pod := range g.pods {
			worth[place[pod.NodeName]] += values[stockOf[i]]
		}
	}
	return worth
}

// survey returns a job that only looks at some pods.
func (p *Planner) survey(pods []*cluster.Pod) *problem {
	applicants := make([]podRequest, len(pods))
	for i, pod := range pods {
		applicants[i].Pod = pod
	}
	j := &problem{Planner: p, surveying: true}
	j.admit(applicants)
	return j
}

func (j *problem) podsIn(group int) int { return len(j.groups[group].pods) }

// lowerBound returns a price that no plan can beat for the pods that an outcome places.
func (j *problem) lowerBound(o *outcome, price float64) float64 {
	lots := j.relaxed(func(i int) int {
		if t := o.tasks[i]; t.entitlement == mayLaunch {
			return len(t.group.pods) - len(t.pods)
		}
		return 0
	})
	for i, l := range lots {
		l.offers = l.offers.And(j.index.Available()).And(j.index.WithinLimits())
		l.copies = max(0, l.copies-o.tasks[i].inSlots)
	}
	stocks, _ := stocksOf(lots, false)
	problem, _ := j.problemOf(stocks, offerindex.ByPrice)
	return binpack.LowerBound(problem, j.spare(lots, o), price)
}

// relaxed returns a lot for each group, under only the rules that every plan must keep machine by machine.
func (j *problem) relaxed(copies func(group int) int) []*lot {
	repelling := map[*constraints.TopologyCounter]bool{}
	for _, g := range j.groups {
		for _, term := range g.terms {
			if term.Kind == constraints.AntiAffinity && term.Counter.Key.IsHostname {
				repelling[term.Counter] = true
			}
		}
	}
	counters, shared, riding := map[counter]int{}, sharesVolumes(j.groups), j.hasRiders()
	lots := make([]*lot, len(j.groups))
	for i, g := range j.groups {
		l := &lot{copies: copies(i), offers: j.suitable(g, g.node, g.terms, riding), size: g.size, marks: certainMarks(counters, g, repelling)}
		if shared {
			l.size = j.space.Size(g.shape.Requests, nil)
		}
		lots[i] = l
	}
	dropIdleMarks(lots, len(counters))
	j.capRelaxed(lots)
	return lots
}

// certainMarks is marksOf without what a lucky order of arrival could get round.
func certainMarks(counters map[counter]int, g *group, repelling map[*constraints.TopologyCounter]bool) []binpack.CounterRule {
	marks := portMarks(counters, g.shape.HostPorts)
	for _, tally := range g.tallies {
		if repelling[tally] {
			marks = append(marks, binpack.CounterRule{Counter: numberOf(counters, counter{tally: tally}), Adds: 1, Cap: binpack.NoCap})
		}
	}
	for _, term := range g.terms {
		switch most, capped := capOf(term); {
		case capped && term.Kind == constraints.AntiAffinity:
			marks = append(marks, binpack.CounterRule{Counter: numberOf(counters, counter{tally: term.Counter}), Cap: most})
		case capped && term.Self:
			marks = append(marks, binpack.CounterRule{Counter: numberOf(counters, counter{tally: term.Counter, maxSkew: most}), Adds: 1, Cap: most})
		}
	}
	return mergeMarks(marks)
}

func sharesVolumes(groups []*group) bool {
	seen := map[cluster.Attachment]bool{}
	for _, g := range groups {
		for i := 0; g.volumes != nil && i < len(g.pods); i++ {
			for _, attachment := range g.pods[i].Volumes.Attachments {
				if seen[attachment] {
					return true
				}
				seen[attachment] = true
			}
		}
	}
	return false
}

// spare returns the room on the existing nodes that some pod of the lots could use, once the slots are filled.
func (j *problem) spare(lots []*lot, o *outcome) binpack.Spare {
	var seekers []*group
	for i, l := range lots {
		if l.copies > 0 {
			seekers = append(seekers, j.groups[i])
		}
	}
	inSlots := map[*constraints.NodeInfo]catalog.Resources{}
	for _, placed := range o.onHosts {
		if placed.inSlot {
			inSlots[placed.host] = inSlots[placed.host].Add(placed.pod.Shape.Requests)
		}
	}
	spare := binpack.Spare{Capacity: make([]float64, j.space.Dims())}
	for _, h := range j.state.Nodes {
		if h.Removed || !takesPods(h.Node) {
			continue
		}
		free := h.Node.Allocatable.Sub(h.Node.Requested).Sub(inSlots[h])
		for _, daemon := range h.Node.ExpectedDaemons {
			free = free.Sub(daemon.Shape.Requests)
		}
		if !slices.ContainsFunc(seekers, func(g *group) bool { return g.shape.Requests.Fits(free) && g.node.Admit(h) }) {
			continue
		}
		spare.Bins++
		for d, amount := range j.space.Size(free, nil) {
			if spare.Capacity[d] += float64(max(amount, 0)); d >= len(j.space.Resources) {
				spare.Capacity[d] = math.Inf(1)
			}
		}
	}
	return spare
}
