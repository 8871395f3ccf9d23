package scheduling

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// bestClusterZone picks the zone for a cluster placement group's first nodes: the one that can run the most of the problem's pods,
// and then the cheapest.
func (p *problem) bestClusterZone(zones []offerindex.LabelGroup) string {
	type rating struct {
		zone string
		pods int
		cost float64
	}
	ratings := lo.Map(zones, func(zone offerindex.LabelGroup, _ int) rating {
		r := rating{zone: zone.Value}
		usable := zone.And(p.index.WithinLimits())
		for _, g := range p.groups {
			suitable := usable.And(p.index.Admitting(g.node)).And(p.index.UsableBy(g.shape.Requests)).Without(p.unnamed(g.node))
			if cheapest, found := p.space.Cheapest(suitable, g.size); found {
				r.pods += len(g.pods)
				r.cost += cheapest.Cost * float64(len(g.pods))
			}
		}
		return r
	})
	return lo.MinBy(ratings, func(a, b rating) bool {
		return cmp.Or(b.pods-a.pods, cmp.Compare(a.cost, b.cost), cmp.Compare(a.zone, b.zone)) < 0
	}).zone
}
