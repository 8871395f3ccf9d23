package disruption

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// repackEachSource proposes to plan the most overpriced nodes of each NodeSource again together.
func repackEachSource(d *decider, ranked []*candidate, propose func(proposal)) {
	for _, own := range bySource(ranked) {
		d.repack(own, propose)
		if mixed := d.repackMixed(own); mixed != nil {
			propose(mixed.proposal)
		}
	}
}

// repackAcrossSources does the same for the nodes of all NodeSources together.
func repackAcrossSources(d *decider, ranked []*candidate, propose func(proposal)) {
	if len(bySource(ranked)) > 1 {
		d.repack(ranked, propose)
	}
}

// repack proposes groups from the top of a ranking for as long as that pays.
func (d *decider) repack(ranked []*candidate, propose func(proposal)) {
	rest := d.firstAvailable(ranked, len(ranked), maxRepackPods)
	for {
		group := d.firstAvailable(rest, maxActionNodes, maxActionPods)
		if len(group) < 2 {
			return
		}
		rest = rest[slices.Index(rest, group[len(group)-1])+1:]
		best := d.repackGroup(group, rest)
		if best == nil {
			return
		}
		propose(best.proposal)
	}
}

// firstAvailable returns the first candidates that may still be taken, within the budgets and the given caps.
func (d *decider) firstAvailable(ranked []*candidate, maxNodes, maxPods int) (group []*candidate) {
	taken := map[*sourceState]int{}
	pods := 0
	for _, c := range ranked {
		overBudget := taken[c.source] >= c.source.mayChoose(v1alpha1.ReasonUnderutilized)
		if c.action != nil || d.needed[c.Node] || overBudget || d.moves.conflictsWithNode(c.Node) {
			continue
		}
		pods += c.evictions
		if pods > maxPods || len(group) == maxNodes {
			break
		}
		group = append(group, c)
		taken[c.source]++
	}
	return group
}

// repackGroup returns the best accepted proposal for some or all of a group, or nil.
func (d *decider) repackGroup(group, rest []*candidate) *judgement {
	// The overpriced nodes after this group are about to go too, unless they must wait for it. So its pods are kept off them.
	zonal := map[string]bool{}
	for _, c := range group {
		addZonalShapes(zonal, c.Pods)
	}
	goesNext := map[*cluster.Node]bool{}
	for _, c := range rest {
		goesNext[c.Node] = c.overpriced() && !hasAnyShape(zonal, c.Pods)
	}
	options := scheduling.Options{Closed: func(node *cluster.Node) bool { return d.closedToSavings(node) || goesNext[node] }}
	best := d.bestPrefix(group, options)
	if best != nil {
		best = d.refine(best, best.group, options)
	}
	// A quick plan can miss the last few percent, which may be all that there is to gain.
	if overpriced := onlyOverpriced(group); len(overpriced) > 1 && (best == nil || len(overpriced) != len(best.group)) {
		best = d.refine(best, overpriced, options)
	}
	return d.withoutUninvolvedSources(best, options)
}

func onlyOverpriced(group []*candidate) []*candidate {
	return lo.Filter(group, func(c *candidate, _ int) bool { return c.overpriced() })
}

// bestPrefix tries a whole group, then its overpriced nodes, then half as many each time, until the net saving falls.
func (d *decider) bestPrefix(group []*candidate, options scheduling.Options) (best *judgement) {
	for retries := maxUnplacedRetries; len(group) > 0; {
		j := d.evaluate(group, options)
		switch {
		case j.refused.is(NoPlace) && retries > 0:
			stuck := lo.KeyBy(j.plan.Unschedulable, func(u scheduling.Unschedulable) string { return u.Pod.NodeName })
			group = lo.Reject(group, func(c *candidate, _ int) bool { return lo.HasKey(stuck, c.Name) })
			retries--
			continue
		case j.accepted != nil && (best == nil || j.netSaving() >= best.netSaving()):
			best = j
		case best != nil:
			return best
		}
		if size := len(onlyOverpriced(group)); size > 0 && size < len(group) {
			group = group[:size]
		} else {
			group = group[:len(group)/2]
		}
	}
	return best
}

// withoutUninvolvedSources drops from a proposal the sources that exchange no pods with another. They have had their own
// turn, and here their evictions would only depend on another source's saving and launches.
func (d *decider) withoutUninvolvedSources(j *judgement, options scheduling.Options) *judgement {
	for j != nil && len(bySource(j.group)) > 1 {
		exchanging := j.exchangingSources()
		involved := lo.Filter(j.group, func(c *candidate, _ int) bool { return exchanging.Has(c.Source) })
		switch len(involved) {
		case len(j.group):
			return j
		case 0:
			return nil
		}
		j = betterOf(nil, d.evaluate(involved, options))
	}
	return j
}

// exchangingSources returns the names of the sources that the plan moves pods between.
func (p proposal) exchangingSources() sets.Set[string] {
	sourceOf := lo.SliceToMap(p.group, func(c *candidate) (string, string) { return c.Name, c.Source })
	names := sets.New[string]()
	note := func(to string, pods []*cluster.Pod) {
		for _, pod := range pods {
			if from := sourceOf[pod.NodeName]; from != to {
				names.Insert(from, to)
			}
		}
	}
	for _, machine := range p.plan.Machines {
		note(machine.Source.Name, machine.Pods)
	}
	for _, placement := range p.plan.Existing {
		note(placement.Node.Source, placement.Pods)
	}
	return names
}

// repackMixed looks further down the ranking when a tight budget allows only a few nodes at once. The top few often have the
// same resource idle, and gain only beside nodes that have the other one idle. It returns nil if no group pays.
func (d *decider) repackMixed(ranked []*candidate) *judgement {
	overpriced := onlyOverpriced(ranked)
	size := len(d.firstAvailable(overpriced, maxActionNodes, maxActionPods))
	if size < 2 || size == len(overpriced) || size == maxActionNodes {
		return nil
	}
	order := interleave(overpriced, ranked)
	options := scheduling.Options{Closed: d.closedToSavings}
	var closest *judgement // A refused group counts too, since a thorough plan may yet make it pay.
	for tried, pods := 0, 0; tried < maxMixedGroups && pods < maxActionPods; tried++ {
		group := d.firstAvailable(order, size, maxActionPods)
		if len(group) < 2 {
			break
		}
		order = order[len(group)/2:] // The next group overlaps this one by half.
		pods += evictionsOf(group)
		j := d.evaluate(group, options)
		if !j.refused.is(NoPlace) && (closest == nil || j.netSaving() > closest.netSaving()) {
			closest = j
		}
	}
	if closest == nil {
		return nil
	}
	return d.refine(betterOf(nil, closest), closest.group, options)
}

// interleave alternates memory-heavy and CPU-heavy candidates, so that any run of them requests memory and CPU in about the
// same proportion as all do. It keeps their order otherwise.
func interleave(candidates, all []*candidate) (order []*candidate) {
	memoryPerCPU := share(
		lo.SumBy(all, func(c *candidate) int64 { return c.Requested.Memory }),
		lo.SumBy(all, func(c *candidate) int64 { return c.Requested.MilliCPU }))
	extraMemory := func(c *candidate) float64 {
		return float64(c.Requested.Memory) - memoryPerCPU*float64(c.Requested.MilliCPU)
	}
	memoryHeavy, cpuHeavy := lo.FilterReject(candidates, func(c *candidate, _ int) bool { return extraMemory(c) > 0 })
	for balance := 0.0; len(memoryHeavy)+len(cpuHeavy) > 0; {
		queue := &memoryHeavy
		if len(memoryHeavy) == 0 || (balance > 0 && len(cpuHeavy) > 0) {
			queue = &cpuHeavy
		}
		next := (*queue)[0]
		*queue = (*queue)[1:]
		order = append(order, next)
		balance += extraMemory(next)
	}
	return order
}
