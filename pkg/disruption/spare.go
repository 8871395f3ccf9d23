package disruption

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Spare room moves with no eviction. The planner packs it into replacements, and only an action that saves money is refused for it.

// keepSpare makes the rest of the decision keep the spare room. It takes the waiting pods that have no place.
func (d *decider) keepSpare(unschedulable []scheduling.Unschedulable) {
	if len(d.snapshot.Spare) == 0 {
		return
	}
	d.planner.KeepSpare(unschedulable)
	for name, growth := range d.snapshot.Growth {
		if source := d.sources[name]; source != nil {
			source.needsItsRoom = needsItsRoom(name, growth, d.planner.FreeRoom)
		}
	}
}

// spareBlocker returns a blocker if a proposal would leave less spare room than there is.
func (d *decider) spareBlocker(p proposal) *blocker {
	if lost := d.planner.LostSpare(nodesOf(p.group), p.plan); lost != nil {
		return blocked(SpareRoom, "it is needed for the spare room of %s", lost.Spare.Owner)
	}
	return nil
}

// explainSettling names the spare room that will keep an empty node even after it has settled.
func (d *decider) explainSettling() {
	for _, c := range d.mayHoldSpare {
		if c.action != nil {
			continue
		}
		if why := d.spareBlocker(proposal{group: []*candidate{c}, plan: &scheduling.Result{}}); why != nil {
			c.refusals = slices.Insert(c.refusals, 0, refusal{blocker: why})
		}
	}
}

// addSpareOnly lets consolidation replace the empty nodes that have stayed for their spare room, or move pods to them.
func (d *decider) addSpareOnly() {
	const reason = v1alpha1.ReasonUnderutilized
	for _, c := range d.eligible[v1alpha1.ReasonEmpty] {
		if why, _ := c.mainRefusal(); c.action != nil || !why.is(SpareRoom) {
			continue
		}
		d.emptying[c.Node] = false
		if c.Type != nil && d.consolidationBlocker(c, reason) == nil && d.nodeBlocker(c, reason) == nil {
			d.eligible[reason] = append(d.eligible[reason], c)
		}
	}
}
