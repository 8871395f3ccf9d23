package disruption

import (
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// evictionTime is the harm of one ordinary eviction, as a length of time for which an average pod is paid.
	evictionTime = 5 * time.Minute
	// overlapTime is how long old nodes and their replacements are both paid for: a boot and a drain.
	overlapTime = 2 * time.Minute
)

// outlooks says how long a saving is taken to last, by how long a node's pods have been unchanged. What has lasted is
// likely to go on lasting. There are few steps, so that a decision holds for long.
var outlooks = []struct{ unchanged, lasts time.Duration }{
	{0, 15 * time.Minute},
	{5 * time.Minute, 30 * time.Minute},
	{15 * time.Minute, time.Hour},
	{time.Hour, 4 * time.Hour},
}

// outlook returns how long a saving on a node is likely to last.
func (d *decider) outlook(node *cluster.Node) (lasts time.Duration) {
	for _, step := range outlooks {
		if step.unchanged > 0 && d.awaits(node.PodsChanged.Add(step.unchanged)) {
			break
		}
		lasts = step.lasts
	}
	return lasts
}

// overlapShare spreads the cost of the overlap over the time that a group's saving lasts, as a share of what its
// replacements cost.
func overlapShare(group []*candidate) float64 {
	var cost, weighted float64
	for _, c := range group {
		cost += c.Cost
		weighted += c.Cost * overlapTime.Hours() / c.lasts.Hours()
	}
	return weighted / max(cost, negligible)
}
