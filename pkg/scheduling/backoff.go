package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// RuleBackoff is a Supplier whose launches for such pods have been fruitless, and back off.
const RuleBackoff Rule = "Backoff"

// podsFrom returns the pods that a plan buys a Supplier's machines for.
func (r *Result) podsFrom(supplier string) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, machine := range r.Machines {
		if machine.Source.Name == supplier {
			pods = append(pods, machine.Pods...)
		}
	}
	return pods
}

// backedOff returns the offerings that fruitless launches keep a group from.
func (j *problem) backedOff(g *group) *offerindex.Set {
	barred, zones, families := j.index.None(), j.index.None(), j.index.None()
	for _, supplier := range j.snapshot.NodeSources {
		if g.restriction.Refused[supplier.Name] != "" {
			barred = barred.Or(j.index.FromSource(supplier))
		}
		for _, zone := range g.restriction.AvoidedZones[supplier.Name] {
			if !j.mayNeed(g, zone) {
				zones = zones.Or(j.soldWith(supplier, corev1.LabelTopologyZone, zone))
			}
		}
		for _, family := range g.restriction.AvoidedFamilies[supplier.Name] {
			families = families.Or(j.soldWith(supplier, v1alpha1.LabelInstanceFamily, family))
		}
	}
	return j.barIfSpare(g, j.barIfSpare(g, barred, zones), families)
}

func (j *problem) soldWith(supplier *cluster.NodeSource, key, value string) *offerindex.Set {
	return j.index.FromSource(supplier).And(j.index.Matching(constraints.Selector{{{Key: key, Operator: v1alpha1.OpIn, Values: []string{value}}}}))
}

// barIfSpare adds the avoided offerings to the barred ones, unless that would leave the group none.
func (j *problem) barIfSpare(g *group, barred, avoided *offerindex.Set) *offerindex.Set {
	if avoided.Empty() {
		return barred
	}
	others := j.suitable(g, g.node, g.terms, false).And(j.index.Available()).And(j.index.WithinLimits()).Without(barred.Or(avoided))
	if _, found := j.space.Cheapest(others, g.size); found {
		return barred.Or(avoided)
	}
	return barred
}

// mayNeed reports whether a group's rules between pods could leave it no other zone. One with no node counts in no spread.
func (j *problem) mayNeed(g *group, zone string) bool {
	return slices.ContainsFunc(g.terms, func(term constraints.Term) bool {
		return !term.Counter.Key.IsHostname && (term.Kind != constraints.Spread || term.MinDomains > 1 || j.nodesIn.All(zone) > 0)
	})
}

func (e *explainer) backoff() *Refusal {
	if restriction := e.group.restriction; restriction != nil && restriction.Refused[e.source.Name] != "" {
		return refuse(RuleBackoff, "%s", restriction.Refused[e.source.Name])
	}
	return nil
}
