package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Rules over hostnames, and host ports, become caps on what one machine may hold. A cap holds for the machine's
// final contents, so the order in which its pods arrive does not matter.

// A counter is something that machines count: a tally's pods, the users of a port, a workload's replicas, or the two of
// them that are to be on different nodes.
type counter struct {
	tally    *constraints.TopologyCounter
	port     cluster.HostPort
	workload *workload
	fellows  *occupancy
	// maxSkew tells apart the spreads that a bound counts separately.
	maxSkew int32
}

func numberOf(counters map[counter]int, c counter) int {
	n, known := counters[c]
	if !known {
		n = len(counters)
		counters[c] = n
	}
	return n
}

func (a *attempt) marksOf(t *podQueue) []binpack.CounterRule {
	marks := portMarks(a.counters, t.shape.HostPorts)
	for _, tally := range t.counted {
		if tally.Key.IsHostname && slices.ContainsFunc(a.watchers[tally], func(w watcher) bool { return w.kind == constraints.Spread || w.kind == constraints.AntiAffinity }) {
			marks = append(marks, binpack.CounterRule{Counter: numberOf(a.counters, counter{tally: tally}), Adds: 1, Cap: binpack.NoCap})
		}
	}
	if t.mostPerNode > 0 {
		replicas := numberOf(a.counters, counter{workload: t.revision.workload})
		marks = append(marks, binpack.CounterRule{Counter: replicas, Adds: 1, Cap: int32(t.mostPerNode)})
	}
	for _, term := range t.terms {
		if most, capped := capOf(term); capped {
			if term.Kind == constraints.Spread {
				most -= int32(len(a.daemonsIn[term.Counter]))
			}
			marks = append(marks, binpack.CounterRule{Counter: numberOf(a.counters, counter{tally: term.Counter}), Cap: most})
		}
	}
	return mergeMarks(marks)
}

// capOf returns the most pods of a term's tally that a machine with the term's pod may have.
func capOf(term constraints.Term) (most int32, capped bool) {
	switch {
	case !term.Counter.Key.IsHostname || term.Kind == constraints.Affinity || term.Kind == constraints.ExistingAntiAffinity:
		return 0, false
	case term.Kind == constraints.Spread:
		return term.MaxSkew, true
	case term.Self:
		return 1, true
	default:
		return 0, true
	}
}

// portMarks counts a pod once as a user of each port, and once more for each single address that it binds.
func portMarks(counters map[counter]int, ports []cluster.HostPort) []binpack.CounterRule {
	var marks []binpack.CounterRule
	mark := func(port cluster.HostPort, most int32) {
		n := numberOf(counters, counter{port: port})
		if at := slices.IndexFunc(marks, func(m binpack.CounterRule) bool { return m.Counter == n }); at >= 0 {
			marks[at].Cap = min(marks[at].Cap, most)
		} else {
			marks = append(marks, binpack.CounterRule{Counter: n, Adds: 1, Cap: most})
		}
	}
	for _, port := range ports {
		mark(port, 1)
		port.IP = cluster.AnyAddress
		mark(port, binpack.NoCap)
	}
	return marks
}

// mergeMarks sorts marks, and makes one of those that share a counter.
func mergeMarks(marks []binpack.CounterRule) []binpack.CounterRule {
	slices.SortFunc(marks, func(a, b binpack.CounterRule) int { return a.Counter - b.Counter })
	merged := marks[:0]
	for _, m := range marks {
		if n := len(merged); n > 0 && merged[n-1].Counter == m.Counter {
			merged[n-1].Adds, merged[n-1].Cap = merged[n-1].Adds+m.Adds, min(merged[n-1].Cap, m.Cap)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// withinCaps reports whether merged marks are within their own caps.
func withinCaps(marks []binpack.CounterRule) bool {
	return !slices.ContainsFunc(marks, func(m binpack.CounterRule) bool { return m.Adds > m.Cap })
}

// dropIdleMarks removes the counters that could not pass a cap even with all of the lots on one machine, so that
// more lots are alike.
func dropIdleMarks(lots []*lot, counters int) {
	total, tightest := make([]int, counters), slices.Repeat([]int32{binpack.NoCap}, counters)
	for _, l := range lots {
		for _, m := range l.marks {
			total[m.Counter] += int(m.Adds) * l.copies
			tightest[m.Counter] = min(tightest[m.Counter], m.Cap)
		}
	}
	for _, l := range lots {
		l.marks = slices.DeleteFunc(slices.Clone(l.marks), func(m binpack.CounterRule) bool { return total[m.Counter] <= int(tightest[m.Counter]) })
	}
}
