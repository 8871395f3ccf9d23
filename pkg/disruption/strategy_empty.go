package disruption

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// deleteEmpty proposes each empty node, the most expensive first. Each gets an action of its own, so that a pod which arrives
// at the last moment cancels no more than it must.
func deleteEmpty(d *decider, empty []*candidate, propose func(proposal)) {
	const reason = v1alpha1.ReasonEmpty
	slices.SortStableFunc(empty, descending(func(c *candidate) float64 { return c.Cost }))
	for _, c := range empty {
		propose(proposal{reason: reason, group: []*candidate{c}, plan: &scheduling.Result{}, ruledOut: d.startBlocker(c, reason)})
	}
}
