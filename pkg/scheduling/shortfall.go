package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A location is a node or a planned machine. It is zero for a pod that has neither.
type location struct {
	node    *cluster.Node
	machine *Machine
}

func (l location) label(key string) string {
	switch {
	case l.node != nil:
		return l.node.Labels[key]
	case l.machine == nil:
		return ""
	case key == corev1.LabelTopologyZone:
		return l.machine.Offering.Zone
	default:
		return l.machine.Source.NodeLabels(l.machine.Offering)[key]
	}
}

// A move is where a pod is, and where it will be.
type move struct{ from, to location }

// A shortfall is how far a workload is from what Resilient asks, in each respect.
type shortfall struct{ nodes, zones, perNode, skew int }

func (s shortfall) exceeds(other shortfall) bool {
	return s.nodes > other.nodes || s.zones > other.zones || s.perNode > other.perNode || s.skew > other.skew
}

// A change is a workload's shortfall before some moves, and after them.
type change struct{ before, after shortfall }

// shortfallOf sums what an outcome leaves all workloads short of.
func (j *problem) shortfallOf(o *outcome) int {
	total := 0
	for _, c := range j.changesBy(o) {
		total += c.after.nodes + c.after.zones + c.after.perNode + c.after.skew
	}
	return total
}

// unspread returns the workloads that an outcome leaves less spread than they are, and than Resilient asks.
func (j *problem) unspread(o *outcome) []cluster.WorkloadKey {
	if !slices.ContainsFunc(j.groups, func(g *group) bool { return !g.pending && g.paidFor().has(resilient) }) {
		return nil
	}
	worse := lo.PickBy(j.changesBy(o), func(_ cluster.WorkloadKey, c change) bool { return c.after.exceeds(c.before) })
	return slices.SortedFunc(maps.Keys(worse), func(a, b cluster.WorkloadKey) int { return cmp.Compare(a.String(), b.String()) })
}

func (j *problem) changesBy(o *outcome) map[cluster.WorkloadKey]change {
	if o.changes != nil {
		return o.changes
	}
	to := map[*cluster.Pod]location{}
	for _, placed := range o.onHosts {
		to[placed.pod] = location{node: placed.host.Node}
	}
	for _, machine := range o.machines {
		for _, pod := range machine.Pods {
			to[pod] = location{machine: machine}
		}
	}
	o.changes = j.changes(to)
	return o.changes
}

// changes says what it does to each workload if the job's pods go to some locations. A pod with none stays where it is.
func (j *problem) changes(to map[*cluster.Pod]location) map[cluster.WorkloadKey]change {
	byWorkload, byTally := map[*workload][]move{}, map[*constraints.TopologyCounter][]move{}
	capped := map[*workload]bool{}
	for _, g := range j.groups {
		moves := lo.Map(g.pods, func(pod *cluster.Pod, _ int) move {
			from := location{node: j.snapshot.Node(pod.NodeName)}
			return move{cmp.Or(from, to[pod]), cmp.Or(to[pod], from)}
		})
		moves = slices.DeleteFunc(moves, func(m move) bool { return m == move{} })
		for _, tally := range g.tallies {
			byTally[tally] = append(byTally[tally], moves...)
		}
		if g.paidFor().has(twoNodes) {
			w := g.revision.workload
			byWorkload[w], capped[w] = append(byWorkload[w], moves...), capped[w] || g.paidFor().has(aThirdPerNode)
		}
	}
	changes := map[cluster.WorkloadKey]change{}
	for w, moves := range byWorkload {
		changes[w.key] = change{
			before: j.shortfall(w, lo.CountValuesBy(moves, func(m move) location { return m.from }), capped[w]),
			after:  j.shortfall(w, lo.CountValuesBy(moves, func(m move) location { return m.to }), capped[w]),
		}
	}
	j.addSkews(changes, byTally)
	return changes
}

// shortfall is that of a workload whose moving pods are at some locations. It has no skew.
func (j *problem) shortfall(w *workload, moving map[location]int, capped bool) shortfall {
	staying := j.staying(w)
	nodes, zones, most := len(staying.byNode), maps.Clone(staying.zones), staying.most
	for at, pods := range moving {
		if staying.byNode[at] == 0 {
			nodes++
		}
		zones[at.label(corev1.LabelTopologyZone)], most = true, max(most, staying.byNode[at]+pods)
	}
	delete(zones, "")
	s := shortfall{nodes: max(2-nodes, 0), zones: lo.Clamp(2-len(zones), 0, 1)}
	if capped {
		s.perNode = max(most-w.mostPerNode, 0)
	}
	return s
}

// addSkews counts a soft zone spread against the workloads of the pods that have it.
func (j *problem) addSkews(changes map[cluster.WorkloadKey]change, byTally map[*constraints.TopologyCounter][]move) {
	for _, g := range j.groups {
		for _, w := range g.wishes {
			if !(w.goal & g.paidFor()).has(zoneSpreads) {
				continue
			}
			before, after := excessSkews(w.term, byTally[w.term.Counter])
			if before+after == 0 {
				continue
			}
			for _, key := range workloadsOf(g.pods) {
				c := changes[key]
				c.before.skew, c.after.skew = c.before.skew+before, c.after.skew+after
				changes[key] = c
			}
		}
	}
}

// excessSkews returns by how much a term's skew is over its limit, before some moves and after. Both are over the same
// zones, so one that the pods leave empty still counts.
func excessSkews(term *constraints.Term, moves []move) (before, after int) {
	staying, key := term.Counter.Counts(), term.Counter.Key.Name
	from := lo.CountValuesBy(moves, func(m move) string { return m.from.label(key) })
	to := lo.CountValuesBy(moves, func(m move) string { return m.to.label(key) })
	zones := lo.Compact(lo.UniqKeys(staying, from, to))
	excess := func(moving map[string]int) int {
		counts := lo.Map(zones, func(zone string, _ int) int { return staying[zone] + moving[zone] })
		return max(lo.Max(counts)-lo.Min(counts)-max(int(term.MaxSkew), 1), 0)
	}
	return excess(from), excess(to)
}
