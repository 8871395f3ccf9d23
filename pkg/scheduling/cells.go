package scheduling

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A plot is where new machines for a task's pods could be.
type placementOptions struct {
	// domains is sorted by quote.
	domains []*domainOfferings
	// domainTerms are the terms that a cell must meet, and hosts the affinities that a machine must.
	domainTerms, nodeAffinities []*constraints.Term
	// counted are the tallies, over keys other than the hostname, that count the task's pods.
	counted  []*constraints.TopologyCounter
	counters []binpack.CounterRule
	// liked is the offerings that meet the task's wishes about nodes, or nil.
	liked *offerindex.Set
	// spared is true when it does without a domain that is too dear, or a subnet that is nearly full.
	spared bool
	// joinable holds the lots that an affinity over hostnames has still to try, and seen how many it has met.
	joinable []*lot
	seen     int
}

// A cell is offerings that the task's rules, and those that count it, cannot tell apart: most often one zone.
type domainOfferings struct {
	offers *offerindex.Set
	quote  offerindex.NodeCost
	// zone is "" unless all of its offerings are in one.
	zone string
	// domains holds its domain for each wide term, and then for each tally that counts the task.
	domains []constraints.Domain
	// provisioned counts the tracked claims that get a new volume in it.
	provisioned int
	lot         *lot
	// packed is true once a machine has been bought in it for the task.
	packed bool
}

func (a *attempt) plotOf(t *podQueue) *placementOptions {
	if t.options != nil {
		return t.options
	}
	p := &placementOptions{counters: a.marksOf(t)}
	t.options = p
	offers := a.offers(t.group, t.node, t.terms, a.riders)
	if barred := a.barred[t.group]; barred != nil {
		offers = offers.Without(barred)
	}
	if full := a.unaddressed[t.group]; full != nil {
		offers = offers.Without(full)
	}
	if t.entitlement != mayLaunch || !withinCaps(p.counters) {
		offers = a.index.None()
	}
	offers = a.sortTerms(t, a.avoidNearlyFullSubnets(t, offers))
	p.domains, p.liked = []*domainOfferings{{offers: offers}}, a.liked(t, offers)
	for _, term := range p.domainTerms {
		p.domains = split(p.domains, term.Counter.Key, nil)
	}
	for _, tally := range t.counted {
		if tally.Key.IsHostname {
			continue
		}
		var within *offerindex.Set
		if tally.Scope != nil {
			within = a.counted(tally.Scope)
		}
		p.counted, p.domains = append(p.counted, tally), split(p.domains, tally.Key, within)
	}
	p.domains = slices.DeleteFunc(a.splitByVolumes(t, p.domains), func(c *domainOfferings) bool {
		var found bool
		c.quote, found = a.space.Cheapest(c.offers, t.size)
		c.zone = zoneOf(c.offers)
		binding := a.tryClaims(t, c)
		c.provisioned = binding.Provisioned
		return !found || binding.Unmet != nil
	})
	slices.SortStableFunc(p.domains, a.compareCells)
	if !a.anyPrice {
		a.spareDearDomains(p)
	}
	p.offerDomains()
	if a.options.KeepDomains {
		a.keepDomains(p)
	}
	return p
}

// sortTerms fills in the plot's terms. An affinity that a daemon meets narrows the offerings instead.
func (a *attempt) sortTerms(t *podQueue, offers *offerindex.Set) *offerindex.Set {
	for i := range t.terms {
		term := &t.terms[i]
		daemons := a.daemonsIn[term.Counter]
		if term.Kind == constraints.Affinity && len(daemons) > 0 {
			running := a.index.None()
			for _, daemon := range daemons {
				running = running.Or(a.index.RunningDaemon(daemon))
			}
			if _, found := a.space.Cheapest(offers.And(running), t.size); found {
				offers = offers.And(running)
				continue
			}
		}
		if !term.Counter.Key.IsHostname {
			t.options.domainTerms = append(t.options.domainTerms, term)
		} else if term.Kind == constraints.Affinity {
			t.options.nodeAffinities = append(t.options.nodeAffinities, term)
		}
	}
	return offers
}

func (a *attempt) liked(t *podQueue, offers *offerindex.Set) *offerindex.Set {
	var liked *offerindex.Set
	for _, w := range t.wishes {
		if w.selector != nil {
			if narrower := cmp.Or(liked, offers).And(a.index.Matching(w.selector)); !narrower.Empty() {
				liked = narrower
			}
		}
	}
	return liked
}

// split divides cells by a key, and adds that domain to each. Offerings outside within, if it is set, have none.
func split(cells []*domainOfferings, key *constraints.TopologyKey, within *offerindex.Set) []*domainOfferings {
	parts := make([]*domainOfferings, 0, len(cells))
	for _, c := range cells {
		add := func(offers *offerindex.Set, d constraints.Domain) {
			switch {
			case offers.Empty():
			case offers == c.offers: // It is not divided, so nothing shares its domains.
				c.domains, parts = append(c.domains, d), append(parts, c)
			default:
				parts = append(parts, &domainOfferings{offers: offers, domains: append(slices.Clip(c.domains), d)})
			}
		}
		inside := c.offers
		if within != nil {
			inside = c.offers.And(within)
			add(c.offers.Without(within), constraints.NoDomain)
		}
		for _, piece := range inside.Split(key.Name) {
			add(piece.Set, domainOf(piece, key))
		}
	}
	return parts
}

// parts returns a cell with the same domains for each of some sets that is not empty.
func (c *domainOfferings) parts(sets ...*offerindex.Set) (parts []*domainOfferings) {
	for _, offers := range sets {
		if !offers.Empty() {
			parts = append(parts, &domainOfferings{offers: offers, domains: c.domains})
		}
	}
	return parts
}

// admits reports whether a task's next pod can go to a cell.
func (a *attempt) admits(t *podQueue, c *domainOfferings) bool {
	return t.options.refusing(c) < 0 && a.tryClaims(t, c).Unmet == nil
}

// needsCell reports whether other pods depend on which cell a task's pod goes to.
func (t *podQueue) needsCell() bool { return len(t.options.counted)+len(t.claims) > 0 }

func domainOf(piece offerindex.LabelGroup, key *constraints.TopologyKey) constraints.Domain {
	if !piece.Present {
		return constraints.NoDomain
	}
	return key.Domain(piece.Value)
}

// refusing returns the first wide term that keeps the next pod out of a cell, or -1.
func (p *placementOptions) refusing(c *domainOfferings) int {
	for i, term := range p.domainTerms {
		if !term.Allows(c.domains[i]) {
			return i
		}
	}
	return -1
}
