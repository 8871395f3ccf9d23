package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A PodGroup's topology is an affinity of its members to each other (see constraints.ClusterState.Required), so the first
// member's node decides the domain. This file names the domain where that is not enough.

// selectors returns what the gang adds to its pods' node rules. The gang may be nil.
func (g *gang) selectors() []constraints.Selector {
	if g == nil || g.domain == nil {
		return nil
	}
	return []constraints.Selector{g.domain}
}

// presentDomain returns the domain of the members that run, or nil. Even if a plan moves them all, they go one by one, and
// kube-scheduler keeps each successor with the rest.
func (p *problem) presentDomain(g *gang) constraints.Selector {
	if g.TopologyKey == "" || g.DisruptedTogether {
		return nil
	}
	for _, pod := range p.planner.members()[g.PodGroup].Bound {
		if value, present := p.snapshot.Node(pod.NodeName).Labels[g.TopologyKey]; present {
			return constraints.In(g.TopologyKey, value)
		}
	}
	return nil
}

// findDomain is for a gang that does not fit in the domain of its first member. It sets the domain in which the gang costs least
// and returns the plan there, or nil if it fits in none.
func (p *problem) findDomain(g *gang, refusals []Refusal) (best *outcome) {
	if g.TopologyKey == "" || g.domain != nil {
		return nil
	}
	domains := p.roomiestDomains(g)
	// A limit is the same in every domain, so only free room can help a gang that nothing else has stopped.
	rules := lo.Map(refusals, func(r Refusal, _ int) Rule { return r.Rule })
	if !slices.Contains(rules, RuleLimit) || lo.Some(rules, []Rule{RuleAffinity, RuleUnavailable}) {
		domains = append(domains, p.offeredDomains(g)...)
	}
	var chosen constraints.Selector
	for _, g.domain = range domains {
		if o := p.planAlone(g); o.placedOf(g) >= g.lacks && (best == nil || o.isBetterThan(best)) {
			best, chosen = o, g.domain
		}
	}
	g.domain = chosen
	return best
}

// maxDomainsTried bounds the domains of existing nodes, and those of new ones, in which a gang is planned.
const maxDomainsTried = 8

// roomiestDomains returns the domains whose existing nodes have room for the most pods like the gang's largest.
func (p *problem) roomiestDomains(g *gang) []constraints.Selector {
	shape := slices.MaxFunc(g.requests, func(a, b podRequest) int {
		return cmp.Compare(a.pod.Shape.Requests.MilliCPU, b.pod.Shape.Requests.MilliCPU)
	}).pod.Shape
	admitted := p.state.Admitting(constraints.NodeRulesOf(shape.Needs))
	room := map[string]int{}
	for _, node := range p.state.Nodes {
		value, present := node.Labels[g.TopologyKey]
		if !present || p.isClosed(node) || !node.Node.TakesPods() || !admitted.Has(node) {
			continue
		}
		for free := node.Free; shape.Requests.Fits(free) && room[value] < len(g.requests); free = free.Sub(shape.Requests) {
			room[value]++
		}
	}
	values := slices.SortedFunc(maps.Keys(room), func(a, b string) int { return cmp.Or(room[b]-room[a], cmp.Compare(a, b)) })
	return lo.Map(lo.Subset(values, 0, maxDomainsTried), func(value string, _ int) constraints.Selector {
		return constraints.In(g.TopologyKey, value)
	})
}

// offeredDomains returns the domains in which a node can be launched.
func (p *problem) offeredDomains(g *gang) (domains []constraints.Selector) {
	if g.TopologyKey == corev1.LabelHostname {
		return []constraints.Selector{constraints.In(constraints.NameField, constraints.NewNode)}
	}
	rules := constraints.NodeRulesOf(g.requests[0].pod.Shape.Needs)
	for _, part := range p.index.Admitting(rules).And(p.index.Available()).Split(g.TopologyKey) {
		if part.Present && len(domains) < maxDomainsTried {
			domains = append(domains, constraints.In(g.TopologyKey, part.Value))
		}
	}
	return domains
}
