package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// kube-scheduler spreads pods only over the domains that have a node. A plan also counts those where one can be
// bought, or else its first machine would take every replica.

// offerDomains makes the domains where a machine could be bought for the pods count in their spreads.
func (p *placementOptions) offerDomains() {
	for _, c := range p.domains {
		unlabelled := false
		for i, term := range p.domainTerms {
			unlabelled = unlabelled || term.Kind == constraints.Spread && c.domains[i] == constraints.NoDomain
		}
		for i, term := range p.domainTerms {
			if !unlabelled && term.Kind == constraints.Spread && !slices.Contains(term.Offered, c.domains[i]) {
				term.Offered = append(term.Offered, c.domains[i])
			}
		}
	}
}

// dearFactor is how many times as much a pod's machine must cost in a domain for a spread to do without it.
const dearFactor = 3

// spareDearDomains takes out of a plot the domains that have no node, and where one would cost far more than in
// those that a spread cannot do without: the two cheapest, or as many as its minDomains.
func (a *attempt) spareDearDomains(p *placementOptions) {
	for i, term := range p.domainTerms {
		if term.Kind != constraints.Spread {
			continue
		}
		cheapest := lo.UniqBy(p.domains, func(c *domainOfferings) constraints.Domain { return c.domains[i] })
		cheapest = slices.DeleteFunc(cheapest, func(c *domainOfferings) bool { return c.domains[i] == constraints.NoDomain })
		needed := max(2, int(term.MinDomains))
		for _, c := range cheapest[min(needed, len(cheapest)):] {
			d, usual := c.domains[i], cheapest[needed-1].quote
			if c.quote.Tier == usual.Tier && c.quote.Cost > dearFactor*usual.Cost && !a.hasNode(term.Counter, d) {
				p.domains, p.spared = slices.DeleteFunc(p.domains, func(c *domainOfferings) bool { return c.domains[i] == d }), true
			}
		}
	}
}

// hasNode also counts the nodes that are on their way out, as kube-scheduler does until they have gone.
func (a *attempt) hasNode(spread *constraints.TopologyCounter, d constraints.Domain) bool {
	return spread.HasNodes(d) || slices.Contains(a.vacated(spread), d)
}

// vacated returns the domains of a spread whose only nodes are on their way out.
func (a *attempt) vacated(spread *constraints.TopologyCounter) []constraints.Domain {
	var domains []constraints.Domain
	for _, node := range slices.Concat(a.departed, a.removed) {
		value, labelled := node.Labels[spread.Key.Name]
		if !labelled {
			continue
		}
		d := spread.Key.Domain(value)
		if !spread.HasNodes(d) && !slices.Contains(domains, d) && constraints.MatchAll(spread.Scope.Selectors, node.Name, node.Labels) {
			domains = append(domains, d)
		}
	}
	return domains
}

// keepDomains makes the vacated domains count in required spreads, even if nothing can be bought there now.
func (a *attempt) keepDomains(p *placementOptions) {
	for _, term := range p.domainTerms {
		if term.Kind == constraints.Spread && term.Weight == 0 {
			term.Offered = lo.Union(term.Offered, a.vacated(term.Counter))
		}
	}
}

// phantoms returns the offerings of the domains that count in a task's spreads, but have no node and got none.
func (a *attempt) phantoms(t *podQueue) *offerindex.Set {
	phantoms := a.index.None()
	for _, c := range t.options.domains {
		phantom := false
		for i, term := range t.options.domainTerms {
			d := c.domains[i]
			phantom = phantom || term.Kind == constraints.Spread && d != constraints.NoDomain && !term.Counter.HasNodes(d) &&
				!slices.ContainsFunc(t.options.domains, func(other *domainOfferings) bool { return other.packed && other.domains[i] == d })
		}
		if phantom {
			phantoms = phantoms.Or(c.offers)
		}
	}
	return phantoms
}

// shunned returns the offerings that would give some spread a domain which its pods have not been spread over.
func (a *attempt) shunned() *offerindex.Set {
	shunned := a.index.None()
	for _, t := range a.tasks {
		if t.unassigned == len(t.group.pods) || t.inSlots == len(t.group.pods) {
			continue
		}
		for _, term := range t.terms {
			if !isWideSpread(term) || term.Weight > 0 {
				continue
			}
			for _, piece := range a.counted(term.Counter.Scope).Split(term.Counter.Key.Name) {
				if d := term.Counter.Key.Domain(piece.Value); !term.Counter.HasNodes(d) && !slices.Contains(term.Offered, d) {
					shunned = shunned.Or(piece.Set)
				}
			}
		}
	}
	return shunned
}
