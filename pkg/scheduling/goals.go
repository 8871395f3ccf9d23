package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// goals is a set of what an attempt tries to give a group beyond its required rules.
type goals uint8

const (
	// twoNodes and twoZones are the default spread of a workload's replicas. Where only one zone can be had, twoZones asks for two
	// spot capacity pools in it.
	twoNodes goals = 1 << iota
	twoZones
	// zoneSpreads are the preferences that keep like pods in different zones.
	zoneSpreads
	// thirdPerNode allows a node a third of the replicas. It stands in for a preference for separate nodes that costs too much.
	thirdPerNode
	// hostnamePreferences and domainPreferences are between pods, over hostnames and over other keys.
	hostnamePreferences
	domainPreferences
	// nodePreferences are about a node's labels and PreferNoSchedule taints.
	nodePreferences
	// forced are single preferences that the caller wants at any price.
	forced

	resilient      = twoNodes | twoZones | zoneSpreads | thirdPerNode
	allPreferences = zoneSpreads | hostnamePreferences | domainPreferences | nodePreferences
	everyGoal      = ^goals(0)
)

// has reports whether two sets have a goal in common.
func (g goals) has(other goals) bool { return g&other != 0 }

// relevantGoals returns the goals that would make a difference to the group.
func (g *group) relevantGoals() goals {
	var all goals
	if g.revision != nil {
		all = twoNodes | twoZones
	}
	for _, pref := range g.preferences {
		all |= pref.goal
	}
	return all
}

// paidGoals returns the goals that the group gets at any price.
func (g *group) paidGoals() goals {
	switch g.placement {
	case v1alpha1.PlacementCheapest:
		return g.relevantGoals() & forced
	case v1alpha1.PlacementAllPreferences:
		return g.relevantGoals()
	default:
		return g.relevantGoals() & (resilient | forced)
	}
}

// unpaidGoals returns the preferences that the group gets only if they are cheap.
func (g *group) unpaidGoals() goals { return g.relevantGoals() & allPreferences &^ g.paidGoals() }

// placementOrder goes from the cheapest placement to the most careful.
var placementOrder = []v1alpha1.Placement{v1alpha1.PlacementCheapest, v1alpha1.PlacementResilient, v1alpha1.PlacementAllPreferences}

// placementOf returns a node source's placement. It is the default for a pool, and for a nil source.
func (p *problem) placementOf(source *cluster.NodeSource) v1alpha1.Placement {
	switch {
	case source != nil && source.Placement != "":
		return source.Placement
	case p.snapshot.Policy.PayForPreferences:
		return v1alpha1.PlacementAllPreferences
	default:
		return v1alpha1.PlacementResilient
	}
}

// placementFor returns the most careful placement among the node sources of the highest weight that could run a group's
// pods. Shortages and limits play no part, so that it does not change from one plan to the next.
func (p *problem) placementFor(g *group) v1alpha1.Placement {
	sources := p.snapshot.NodeSources
	differs := func(source *cluster.NodeSource) bool { return p.placementOf(source) != p.placementOf(sources[0]) }
	if !slices.ContainsFunc(sources, differs) {
		return p.placementOf(lo.FirstOrEmpty(sources))
	}
	care := func(source *cluster.NodeSource) int { return slices.Index(placementOrder, p.placementOf(source)) }
	suitable := p.suitable(g, g.node, g.terms, false)
	var chosen *cluster.NodeSource
	for _, source := range sources {
		if chosen != nil && source.Weight < chosen.Weight {
			break
		}
		if p.fitsSome(suitable.And(p.index.FromSource(source)), g.size) && (chosen == nil || care(source) > care(chosen)) {
			chosen = source
		}
	}
	return p.placementOf(chosen)
}
