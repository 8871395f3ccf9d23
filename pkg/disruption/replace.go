package disruption

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// rollGroup is the most nodes that one action replaces for drift or age. Several pack better than one, while
// a failed launch undoes the whole action.
const rollGroup = 10

// roll replaces drifted or expired nodes, the oldest first. No action spans two fleets, so one that cannot
// launch holds up no other.
func (d *decider) roll(reason v1alpha1.DisruptionReason) {
	due := d.filed[reason]
	slices.SortStableFunc(due, func(a, b *candidate) int { return born(a.Node).Compare(born(b.Node)) })
	for _, queue := range lo.PartitionBy(due, func(c *candidate) *fleet { return c.fleet }) {
		f := queue[0].fleet
		for _, c := range queue {
			if c.urgency == urgent {
				d.replace(reason, []*candidate{c})
			}
		}
		if f.untried() {
			d.sendCanary(reason, queue)
		}
		var group []*candidate
		largest := rollGroup
		if d.backoffs.Shared(f.Name, reason) != nil {
			largest = 1
		}
		for _, c := range queue {
			if c.verdict.Due != reason && d.affordable(c, reason) {
				group = append(group, c)
			}
			if len(group) > 0 && len(group) >= min(largest, f.room(reason)) {
				d.replace(reason, group)
				group = nil
			}
		}
		d.replace(reason, group)
	}
}

// sendCanary replaces one node with new ones only. The rest wait until those work, so that a bad image costs no
// healthy node.
func (d *decider) sendCanary(reason v1alpha1.DisruptionReason, queue []*candidate) {
	for _, c := range queue {
		if c.evictions == 0 || !d.affordable(c, reason) {
			continue
		}
		plan := d.planner.Replan([]*cluster.Node{c.Node}, d.withEffort(scheduling.Options{NoRoom: true}))
		switch {
		case len(plan.Unschedulable) > 0:
			d.lackRoom(c, reason, plan)
		case !c.gainsFrom(reason, plan):
			c.keepCrowded()
		case d.traffic.spoils(plan):
			c.keep(Waiting, reason, entangled)
		default:
			d.take(reason, []*candidate{c}, plan)
		}
	}
}

// replace takes a group in one action, or else as much of it as has somewhere to go.
func (d *decider) replace(reason v1alpha1.DisruptionReason, group []*candidate) {
	if group = lo.Filter(group, func(c *candidate, _ int) bool { return d.available(c, reason) }); len(group) == 0 {
		return
	}
	plan := d.rehouse(group)
	helped, unhelped := lo.FilterReject(group, func(c *candidate, _ int) bool { return c.gainsFrom(reason, plan) })
	switch {
	case len(plan.Unschedulable) == 0 && len(unhelped) > 0:
		for _, c := range unhelped {
			c.keepCrowded()
		}
		d.replace(reason, helped)
	case len(plan.Unschedulable) == 0 && (group[0].urgency == urgent || !d.traffic.spoils(plan)):
		d.take(reason, group, plan)
	case len(plan.Unschedulable) == 0:
		waiting, free := lo.FilterReject(group, func(c *candidate, _ int) bool { return anyOf(d.traffic.moving, c.Pods) })
		for _, c := range waiting {
			c.keep(Waiting, reason, entangled)
		}
		d.replace(reason, free)
	case len(group) == 1:
		d.lackRoom(group[0], reason, plan)
	default:
		d.replace(reason, group[:len(group)/2])
		d.replace(reason, group[len(group)/2:])
	}
}

// lackRoom keeps a node whose pods have no place, unless a limit is the cause and its Provisioner removes first.
func (d *decider) lackRoom(c *candidate, reason v1alpha1.DisruptionReason, plan *scheduling.Result) {
	f := c.fleet
	isLimit := func(refusal scheduling.Refusal) bool { return refusal.Rule == scheduling.RuleLimit }
	atLimit := lo.EveryBy(plan.Unschedulable, func(refused scheduling.Unschedulable) bool { return slices.ContainsFunc(refused.Refusals, isLimit) })
	switch {
	case !atLimit:
		c.keep(NoPlace, reason, stranded(plan))
	case f.settings.AtLimit != v1alpha1.AtLimitRemoveFirst || f.deleted():
		limit, _ := lo.Find(plan.Unschedulable[0].Refusals, isLimit)
		c.keep(Limit, reason, "there is no room for its replacement under a limit. "+limit.Supplier+": "+limit.Message)
	case f.Used.Exceeds(f.Limits) || d.snapshot.Used.Exceeds(d.snapshot.Policy.Limits):
		c.keep(Limit, reason, "usage is above the limit, so removing it first would leave its pods with no place")
	case f.chosen+f.leaving+f.starting+f.arriving > 0:
		c.keep(Waiting, reason, "at a limit, nodes are removed one at a time")
	default:
		d.take(reason, []*candidate{c}, &scheduling.Result{Unschedulable: plan.Unschedulable})
	}
}

// rehouse plans for the pods of nodes that must go, whatever that costs.
func (d *decider) rehouse(group []*candidate) *scheduling.Result {
	nodes, options := nodesOf(group), d.withEffort(scheduling.Options{Closed: d.closed})
	plan := d.planner.Replan(nodes, options)
	if len(plan.Unschedulable) == 0 && !d.hosts.deliver(nodes, plan, smallestFirst) {
		options.NoRoom = true
		if sure := d.planner.Replan(nodes, options); len(sure.Unschedulable) == 0 {
			return sure
		}
	}
	return plan
}

// closed reports whether a node is not to be counted on for displaced pods.
func (d *decider) closed(node *cluster.Node) bool {
	return node.Phase != cluster.Open || node.Missing != nil || d.doomed[node]
}
