package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// goals is a set of what an attempt tries to give a group beyond its required rules.
type goals uint8

const (
	// twoNodes and twoZones are for the replicas of one workload.
	twoNodes goals = 1 << iota
	twoZones
	// zoneSpreads are the preferences that keep like pods in different zones.
	zoneSpreads
	// aThirdPerNode is what is left of a preference to keep replicas on different hosts, when that is too dear.
	aThirdPerNode
	// hostPreferences and domainPreferences are between pods, over hostnames and over other keys.
	hostPreferences
	domainPreferences
	// nodePreferences are about a node's labels and PreferNoSchedule taints.
	nodePreferences
	// insisted are single preferences that the caller wants at any price.
	insisted

	resilient      = twoNodes | twoZones | zoneSpreads | aThirdPerNode
	allPreferences = zoneSpreads | hostPreferences | domainPreferences | nodePreferences
)

func (g goals) has(other goals) bool { return g&other != 0 }

// possible returns the goals that would make a difference to the group.
func (g *group) possible() goals {
	var all goals
	if g.revision != nil {
		all = twoNodes | twoZones
	}
	for _, w := range g.wishes {
		all |= w.goal
	}
	return all
}

// paidFor returns the goals that the group gets at any price.
func (g *group) paidFor() goals {
	switch g.placement {
	case v1alpha1.PlacementCheapest:
		return g.possible() & insisted
	case v1alpha1.PlacementAllPreferences:
		return g.possible()
	default:
		return g.possible() & (resilient | insisted)
	}
}

// byCare orders the placements from the cheapest to the most careful.
var byCare = []v1alpha1.Placement{v1alpha1.PlacementCheapest, v1alpha1.PlacementResilient, v1alpha1.PlacementAllPreferences}

// placementOf returns a Supplier's placement. A pool has the default, and so has nil.
func (p *Planner) placementOf(supplier *cluster.NodeSource) v1alpha1.Placement {
	switch {
	case supplier != nil && supplier.Provisioner != nil && supplier.Provisioner.Spec.Placement != "":
		return supplier.Provisioner.Spec.Placement
	case p.snapshot.Policy.PayForPreferences:
		return v1alpha1.PlacementAllPreferences
	default:
		return v1alpha1.PlacementResilient
	}
}

// placementFor returns the most careful placement among the Suppliers of the highest weight that could run a group's
// pods. Shortages and limits play no part, so that it does not change from one plan to the next.
func (j *problem) placementFor(g *group) v1alpha1.Placement {
	suppliers := j.snapshot.NodeSources
	if len(suppliers) > 0 && !slices.ContainsFunc(suppliers, func(s *cluster.NodeSource) bool {
		return j.placementOf(s) != j.placementOf(suppliers[0])
	}) {
		return j.placementOf(suppliers[0])
	}
	suitable := j.suitable(g, g.node, g.terms, false)
	var chosen *cluster.NodeSource
	for _, s := range suppliers {
		if chosen != nil && s.Weight < chosen.Weight {
			break
		}
		if _, found := j.space.Cheapest(suitable.And(j.index.FromSource(s)), g.size); !found {
			continue
		}
		if chosen == nil || slices.Index(byCare, j.placementOf(s)) > slices.Index(byCare, j.placementOf(chosen)) {
			chosen = s
		}
	}
	return j.placementOf(chosen)
}
