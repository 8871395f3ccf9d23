package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// domainOptions is where new nodes for one queue's pods could be.
type domainOptions struct {
	// domains has the cheapest first.
	domains []*domainOfferings
	// domainTerms are the terms over keys other than the hostname, and hostnameAffinities the affinities over hostnames.
	domainTerms, hostnameAffinities []*constraints.Term
	// countedBy are the topology counters, over keys other than the hostname, that count the pods.
	countedBy []*constraints.TopologyCounter
	counters  []binpack.CounterRule
	// preferred is the offerings that meet the pods' preferred node affinities, or nil.
	preferred *offerindex.Set
	// narrowed is true when an expensive domain or a nearly full subnet was left out.
	narrowed bool
	// joinable holds the bundles that an affinity over hostnames has still to try, and targetsSeen how many it has met.
	joinable    []*podBundle
	targetsSeen int
}

// domainOfferings is offerings that neither a queue's rules nor those that count its pods can tell apart: most often one zone's.
type domainOfferings struct {
	offers *offerindex.Set
	// values holds its domain for each of the options' domainTerms, and then for each of their countedBy.
	values []constraints.Domain
	// zone is "" unless all of the offerings are in one.
	zone string
	// cheapest is the cost of a node for one pod.
	cheapest offerindex.NodeCost
	// newVolumes counts the tracked claims that would need a new volume here.
	newVolumes int
	// bundle has the queue's pods that were assigned here, and hasNewNode is true once one of them has been packed.
	bundle     *podBundle
	hasNewNode bool
}

// optionsOf works out a queue's options when it is first asked. The domains found then count in the queue's spreads.
func (a *domainAssigner) optionsOf(q *podQueue) *domainOptions {
	if q.options != nil {
		return q.options
	}
	p := a.problem
	o := &domainOptions{counters: a.counterRulesOf(q)}
	q.options = o
	offers := a.classifyTerms(q, a.usableOffers(q))
	o.preferred = p.preferredOffers(q.group, offers)
	for _, d := range a.splitIntoDomains(q, offers) {
		cheapest, found := p.space.Cheapest(d.offers, q.group.size)
		binding := p.tryClaims(q.group.claims, d)
		if found && binding.Unmet == nil {
			d.cheapest = cheapest
			d.zone = zoneOf(d.offers)
			d.newVolumes = binding.Provisioned
			o.domains = append(o.domains, d)
		}
	}
	slices.SortStableFunc(o.domains, a.compareDomains)
	if !a.params.anyPrice {
		o.dropExpensiveDomains(p)
	}
	o.countOfferedDomains()
	if p.options.KeepDomains {
		o.countVacatedDomains(p)
	}
	return o
}

// usableOffers returns the offerings that a queue's pods may get in this attempt, whatever their size.
func (a *domainAssigner) usableOffers(q *podQueue) *offerindex.Set {
	p, g := a.problem, q.group
	if g.entitlement != mayLaunch || !withinCaps(q.options.counters) {
		return p.index.None()
	}
	offers := p.offers(g, q.nodeRules, q.terms, a.params.backfill && (!g.kind.immovable || !a.staysApart(q)))
	for _, excluded := range []*offerindex.Set{a.params.emptyDomains[g], a.params.noAddresses[g]} {
		if excluded != nil {
			offers = offers.Without(excluded)
		}
	}
	// Keep out of the zones where a node would take the last IP addresses, if there are others. kube-scheduler would go on to
	// fill such a node with pods that cannot start.
	others := offers.Without(p.index.InNearlyFullSubnets())
	if a.params.anyPrice || others == offers || !p.fitsSome(others, g.size) {
		return offers
	}
	q.options.narrowed = true
	return others
}

// classifyTerms fills in domainTerms and hostnameAffinities. An affinity that a DaemonSet meets narrows the offerings instead.
func (a *domainAssigner) classifyTerms(q *podQueue, offers *offerindex.Set) *offerindex.Set {
	p, o := a.problem, q.options
	for i := range q.terms {
		term := &q.terms[i]
		if daemons := p.daemonsIn[term.Counter]; term.Kind == constraints.Affinity && len(daemons) > 0 {
			running := p.index.None()
			for _, daemon := range daemons {
				running = running.Or(p.index.RunningDaemon(daemon))
			}
			if p.fitsSome(offers.And(running), q.group.size) {
				offers = offers.And(running)
				continue
			}
		}
		if !term.Counter.Key.IsHostname {
			o.domainTerms = append(o.domainTerms, term)
		} else if term.Kind == constraints.Affinity {
			o.hostnameAffinities = append(o.hostnameAffinities, term)
		}
	}
	return offers
}

// splitIntoDomains divides offerings by every key that matters to a queue's pods, and fills in countedBy.
func (a *domainAssigner) splitIntoDomains(q *podQueue, offers *offerindex.Set) []*domainOfferings {
	domains := []*domainOfferings{{offers: offers}}
	for _, term := range q.options.domainTerms {
		domains = splitByKey(domains, term.Counter.Key, nil)
	}
	for _, counter := range q.countedBy {
		if counter.Key.IsHostname {
			continue
		}
		var within *offerindex.Set
		if counter.Scope != nil {
			within = a.problem.counted(counter.Scope)
		}
		q.options.countedBy = append(q.options.countedBy, counter)
		domains = splitByKey(domains, counter.Key, within)
	}
	return a.problem.splitByVolumes(q.group.claims, domains)
}

// splitByKey divides domains by a key, and appends that key's value to each. Offerings outside within, if it is set, have none.
func splitByKey(domains []*domainOfferings, key *constraints.TopologyKey, within *offerindex.Set) []*domainOfferings {
	parts := make([]*domainOfferings, 0, len(domains))
	for _, d := range domains {
		add := func(offers *offerindex.Set, value constraints.Domain) {
			switch {
			case offers.Empty():
			case offers == d.offers: // It is not divided, so nothing shares its values.
				d.values = append(d.values, value)
				parts = append(parts, d)
			default:
				parts = append(parts, &domainOfferings{offers: offers, values: append(slices.Clip(d.values), value)})
			}
		}
		inside := d.offers
		if within != nil {
			inside = d.offers.And(within)
			add(d.offers.Without(within), constraints.NoDomain)
		}
		for _, part := range inside.Split(key.Name) {
			add(part.Set, domainOf(part, key))
		}
	}
	return parts
}

// parts returns a domain with the same values for each of some sets that is not empty.
func (d *domainOfferings) parts(sets ...*offerindex.Set) (parts []*domainOfferings) {
	for _, offers := range sets {
		if !offers.Empty() {
			parts = append(parts, &domainOfferings{offers: offers, values: d.values})
		}
	}
	return parts
}

func domainOf(part offerindex.LabelGroup, key *constraints.TopologyKey) constraints.Domain {
	if !part.Present {
		return constraints.NoDomain
	}
	return key.Domain(part.Value)
}

// zoneOf returns the zone that all of some offerings are in, or "".
func zoneOf(offers *offerindex.Set) string {
	if zones := offers.Split(corev1.LabelTopologyZone); len(zones) == 1 {
		return zones[0].Value
	}
	return ""
}

// countedIn returns the value under which countedBy[i] counts a pod in a domain.
func (o *domainOptions) countedIn(d *domainOfferings, i int) constraints.Domain {
	return d.values[len(o.domainTerms)+i]
}

// refusingTerm returns the first of the domainTerms that keeps the next pod out of a domain, or nil.
func (o *domainOptions) refusingTerm(d *domainOfferings) *constraints.Term {
	for i, term := range o.domainTerms {
		if !term.Allows(d.values[i]) {
			return term
		}
	}
	return nil
}

// allowedOffers returns the offerings of one domain, and of all others that are open to the next pod.
func (o *domainOptions) allowedOffers(d *domainOfferings) *offerindex.Set {
	offers := d.offers
	for _, other := range o.domains {
		if o.refusingTerm(other) == nil {
			offers = offers.Or(other.offers)
		}
	}
	return offers
}
