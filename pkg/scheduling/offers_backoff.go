package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// backedOff returns the offerings that fruitless launches keep a group from. A refused source is always ruled out, but an
// avoided zone or family only if the group has something else.
func (p *problem) backedOff(g *group) *offerindex.Set {
	refused, zones, families := p.index.None(), p.index.None(), p.index.None()
	for _, source := range p.snapshot.NodeSources {
		if g.restriction.Refused[source.Name] != "" {
			refused = refused.Or(p.index.FromSource(source))
		}
		for _, zone := range g.restriction.AvoidedZones[source.Name] {
			if !p.mayNeedZone(g, zone) {
				zones = zones.Or(p.offeredWith(source, corev1.LabelTopologyZone, zone))
			}
		}
		for _, family := range g.restriction.AvoidedFamilies[source.Name] {
			families = families.Or(p.offeredWith(source, v1alpha1.LabelInstanceFamily, family))
		}
	}
	return p.alsoAvoid(g, p.alsoAvoid(g, refused, zones), families)
}

// offeredWith returns a source's offerings that have a label.
func (p *problem) offeredWith(source *cluster.NodeSource, key, value string) *offerindex.Set {
	return p.index.FromSource(source).And(p.index.Matching(constraints.In(key, value)))
}

// alsoAvoid adds some offerings to those that are ruled out, unless that would leave the group none.
func (p *problem) alsoAvoid(g *group, ruledOut, avoided *offerindex.Set) *offerindex.Set {
	if avoided.Empty() {
		return ruledOut
	}
	launchable := p.suitable(g, g.node, g.terms, false).And(p.index.Available()).And(p.index.WithinLimits())
	if both := ruledOut.Or(avoided); p.fitsSome(launchable.Without(both), g.size) {
		return both
	}
	return ruledOut
}

// mayNeedZone reports whether a group's rules between pods could leave it no other zone. One with no node counts in no spread.
func (p *problem) mayNeedZone(g *group, zone string) bool {
	return slices.ContainsFunc(g.terms, func(term constraints.Term) bool {
		return !term.Counter.Key.IsHostname && (term.Kind != constraints.Spread || term.MinDomains > 1 || p.nodesIn.All(zone) > 0)
	})
}

func (e *explainer) backoff() *Refusal {
	if restriction := e.group.restriction; restriction != nil && restriction.Refused[e.source.Name] != "" {
		return refuse(RuleBackoff, "%s", restriction.Refused[e.source.Name])
	}
	return nil
}
