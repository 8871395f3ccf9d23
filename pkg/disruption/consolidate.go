package disruption

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	underutilized = v1alpha1.ReasonUnderutilized

	// groupNodes and groupPods cap one action. Larger ones pack hardly better, and have more to undo.
	groupNodes = 300
	groupPods  = 3000
	// mergeNodes is how many nodes one action may merge under a budget that lets fewer drain at once.
	mergeNodes = 4
	// wavePods caps the pods that one round of repacking looks at.
	wavePods = 5 * groupPods
)

// consolidate repacks the most wasteful nodes together, fleet by fleet and then across fleets, and then looks
// at each remaining node alone.
func (d *decider) consolidate() {
	candidates, others := lo.FilterReject(d.filed[underutilized], func(c *candidate, _ int) bool { return d.available(c, underutilized) })
	if len(candidates) == 0 {
		return
	}
	waiting := lo.Filter(others, func(c *candidate, _ int) bool { return c.verdict.Code == Waiting && !c.fleet.growing() })
	d.weigh(slices.Concat(candidates, waiting))
	slices.SortStableFunc(candidates, byFalling(func(c *candidate) float64 { return c.waste / c.toll }))
	// A wasteful node that waits keeps its turn. Otherwise small actions would follow each other for ever, and
	// evict the same pods many times, where one large one packs better.
	for _, c := range waiting {
		if wasteful(c) {
			noteZonal(d.traffic.moving, c.Pods)
		}
	}
	byFleet := lo.PartitionBy(candidates, func(c *candidate) *fleet { return c.fleet })
	for _, ranked := range byFleet {
		d.repack(ranked)
		d.blend(ranked)
	}
	if len(byFleet) > 1 {
		d.repack(candidates)
	}
	for _, c := range candidates {
		d.consolidateAlone(c)
	}
	for _, ranked := range byFleet {
		d.mergeInTurn(ranked)
	}
}

// mergeInTurn looks at more nodes than a tight budget lets drain at once, when fewer gain nothing.
func (d *decider) mergeInTurn(ranked []*candidate) {
	f := ranked[0].fleet
	if room := f.room(underutilized); f.chosen == 0 && room > 0 && room < min(mergeNodes, len(ranked)) {
		f.inTurn = mergeNodes - room
		d.repack(ranked)
		d.blend(ranked)
		f.inTurn = 0
	}
}

// repack takes groups from the head of a ranking for as long as that pays.
func (d *decider) repack(ranked []*candidate) {
	wave := d.head(ranked, len(ranked), wavePods)
	for {
		group := d.head(wave, groupNodes, groupPods)
		if len(group) < 2 {
			return
		}
		// The wasteful nodes behind this group are about to go too, unless they must wait for it, so its pods are
		// kept off them.
		wave = wave[slices.Index(wave, group[len(group)-1])+1:]
		zonal := map[string]bool{}
		for _, c := range group {
			noteZonal(zonal, c.Pods)
		}
		next := lo.SliceToMap(wave, func(c *candidate) (*cluster.Node, bool) { return c.Node, wasteful(c) && !anyOf(zonal, c.Pods) })
		options := scheduling.Options{Closed: func(node *cluster.Node) bool { return d.closedToSavings(node) || next[node] }}
		best := d.bestPart(group, options)
		if best != nil {
			best = d.refine(best, best.group, options)
		}
		// A quick plan can miss the last few percent, which may be all that there is to gain.
		if all := lo.Filter(group, func(c *candidate, _ int) bool { return wasteful(c) }); len(all) > 1 && (best == nil || len(all) != len(best.group)) {
			best = d.refine(best, all, options)
		}
		if best = d.withoutBystanders(best, options); best == nil {
			return
		}
		d.take(underutilized, best.group, best.plan)
	}
}

// withoutBystanders drops from a trial, which may be nil, the fleets that exchange no pods with another. They have had
// their own turn, and would only tie their evictions to another fleet's saving and fate.
func (d *decider) withoutBystanders(t *trial, options scheduling.Options) *trial {
	for t != nil && slices.ContainsFunc(t.group, func(c *candidate) bool { return c.fleet != t.group[0].fleet }) {
		exchanging := t.exchanging()
		involved := lo.Filter(t.group, func(c *candidate, _ int) bool { return exchanging[c.Source] })
		switch len(involved) {
		case len(t.group):
			return t
		case 0:
			return nil
		}
		if t = d.try(involved, options); t.code != "" {
			return nil
		}
	}
	return t
}

func (d *decider) closedToSavings(node *cluster.Node) bool { return d.closed(node) || d.emptying[node] }

func wasteful(c *candidate) bool { return c.waste > c.toll }

// head returns the first candidates that are still to be had, within the budgets and the given caps.
func (d *decider) head(ranked []*candidate, nodes, pods int) []*candidate {
	var head []*candidate
	taken := map[*fleet]int{}
	for _, c := range ranked {
		if c.verdict.Action != nil || d.needed[c.Node] || taken[c.fleet] >= c.fleet.room(underutilized) || d.traffic.spoiledBy(c.Node) {
			continue
		}
		if pods -= c.evictions; pods < 0 || len(head) == nodes {
			break
		}
		head = append(head, c)
		taken[c.fleet]++
	}
	return head
}

// bestPart tries a whole group, then its wasteful nodes, then ever fewer of them, until the gain falls.
func (d *decider) bestPart(group []*candidate, options scheduling.Options) *trial {
	var best *trial
	for retries := 2; len(group) > 0; {
		t := d.try(group, options)
		switch {
		case t.code == NoPlace && retries > 0:
			group, retries = t.placeable(), retries-1
			continue
		case t.code == "" && (best == nil || t.gain >= best.gain):
			best = t
		case best != nil:
			return best
		}
		if size := lo.CountBy(group, wasteful); size > 0 && size < len(group) {
			group = group[:size]
		} else {
			group = group[:len(group)/2]
		}
	}
	return best
}

// refine returns the better of a trial, which may be nil, and a thorough one for a group. A poor plan would have
// its pods evicted again by the next decision.
func (d *decider) refine(best *trial, group []*candidate, options scheduling.Options) *trial {
	if best != nil && len(best.plan.Machines) == 0 && len(best.group) == len(group) {
		return best
	}
	if options = d.withEffort(options); options.Thorough {
		if t := d.try(group, options); t.code == "" && (best == nil || t.gain > best.gain) {
			return t
		}
	}
	return best
}

func (d *decider) consolidateAlone(c *candidate) {
	if !d.available(c, underutilized) {
		return
	}
	// No plan pays less than the pods' worth for those that need a new node.
	if c.waste+(c.Cost-c.waste)*d.hosts.shareWithRoom(c.Node) <= c.toll {
		c.keep(NothingCheaper, "", "nothing cheaper exists that is worth the evictions")
		return
	}
	if !d.affordable(c, underutilized) {
		return
	}
	options := scheduling.Options{Closed: d.closedToSavings}
	if t := d.try([]*candidate{c}, options); t.code == "" {
		d.take(underutilized, t.group, d.refine(t, t.group, options).plan)
	} else {
		c.keep(t.code, "", t.message)
	}
}
