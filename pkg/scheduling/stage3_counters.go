package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Rules over hostnames, and host ports, reach the packer as counters: a pod adds to some counters of its node, and caps some.
// A cap holds for the node's final contents, so the order in which its pods arrive does not matter.

// A counterKey names one thing that nodes count. Exactly one of the fields before maxSkew is set.
type counterKey struct {
	topology *constraints.TopologyCounter
	port     cluster.HostPort
	// workload counts its replicas, and pair the two of them that must be on different nodes.
	workload *workload
	pair     *spreadProgress
	// gang is the order of a gang that has nodes of its own, or negative for all other pods.
	gang int
	// kind counts the pods that immovable ones are kept apart from.
	kind podKind
	// plugin counts the pods that get a driver's hardware from a device plugin. deviceBit tells kinds of claim apart: see deviceRules.
	plugin    string
	deviceBit int
	// maxSkew tells apart the spreads that the lower bound counts separately.
	maxSkew int32
}

// counterIDs numbers counters from 0.
type counterIDs map[counterKey]int

func (ids counterIDs) of(key counterKey) int {
	id, known := ids[key]
	if !known {
		id = len(ids)
		ids[key] = id
	}
	return id
}

// addsTo is the rule of a pod that a counter counts.
func addsTo(counter int) binpack.CounterRule {
	return binpack.CounterRule{Counter: counter, Adds: 1, Cap: binpack.NoCap}
}

// avoids is the rule of a pod that shares no node with those that a counter counts.
func avoids(counter int) binpack.CounterRule { return binpack.CounterRule{Counter: counter, Cap: 0} }

func (a *domainAssigner) counterRulesOf(q *podQueue) []binpack.CounterRule {
	rules := portRules(a.counters, q.group.shape.HostPorts)
	setsCap := func(w watcher) bool { return w.kind == constraints.Spread || w.kind == constraints.AntiAffinity }
	for _, counter := range q.countedBy {
		if counter.Key.IsHostname && slices.ContainsFunc(a.work.watchers[counter], setsCap) {
			rules = append(rules, addsTo(a.counters.of(counterKey{topology: counter})))
		}
	}
	if q.maxPerNode > 0 {
		replicas := a.counters.of(counterKey{workload: q.group.revision.workload})
		rules = append(rules, binpack.CounterRule{Counter: replicas, Adds: 1, Cap: int32(q.maxPerNode)})
	}
	for _, term := range q.terms {
		if most, capped := capOf(term); capped {
			if term.Kind == constraints.Spread {
				most -= int32(len(a.problem.daemonsIn[term.Counter]))
			}
			rules = append(rules, binpack.CounterRule{Counter: a.counters.of(counterKey{topology: term.Counter}), Cap: most})
		}
	}
	return mergeCounters(slices.Concat(rules, a.deviceRules(q.group.devices), a.immovableRules(q)), a.ownNodeRules(q.group.gang))
}

// capOf returns how many of the pods that a term counts may be on the node of a pod with that term.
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

// portRules counts a pod once as a user of each port, and once more for each single address that it binds.
func portRules(ids counterIDs, ports []cluster.HostPort) []binpack.CounterRule {
	var rules []binpack.CounterRule
	add := func(port cluster.HostPort, most int32) {
		id := ids.of(counterKey{port: port})
		if i := slices.IndexFunc(rules, func(r binpack.CounterRule) bool { return r.Counter == id }); i >= 0 {
			rules[i].Cap = min(rules[i].Cap, most)
		} else {
			rules = append(rules, binpack.CounterRule{Counter: id, Adds: 1, Cap: most})
		}
	}
	for _, port := range ports {
		add(port, 1)
		port.IP = cluster.AnyAddress
		add(port, binpack.NoCap)
	}
	return rules
}

// mergeCounters returns a new, sorted list with one rule for each counter of two lists.
func mergeCounters(a, b []binpack.CounterRule) []binpack.CounterRule {
	rules := slices.Concat(a, b)
	slices.SortFunc(rules, func(x, y binpack.CounterRule) int { return x.Counter - y.Counter })
	merged := rules[:0]
	for _, r := range rules {
		if last := len(merged) - 1; last >= 0 && merged[last].Counter == r.Counter {
			merged[last].Adds += r.Adds
			merged[last].Cap = min(merged[last].Cap, r.Cap)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// withinCaps reports whether the pods that some merged rules come from can share a node.
func withinCaps(rules []binpack.CounterRule) bool {
	return !slices.ContainsFunc(rules, func(r binpack.CounterRule) bool { return r.Adds > r.Cap })
}

// dropSlackCounters removes the counters that could not pass a cap even with all bundles on one node, so that more bundles are alike.
func dropSlackCounters(bundles []*podBundle, counters int) {
	total := make([]int, counters)
	tightest := slices.Repeat([]int32{binpack.NoCap}, counters)
	for _, b := range bundles {
		for _, r := range b.counters {
			total[r.Counter] += int(r.Adds) * b.copies
			tightest[r.Counter] = min(tightest[r.Counter], r.Cap)
		}
	}
	isSlack := func(r binpack.CounterRule) bool { return total[r.Counter] <= int(tightest[r.Counter]) }
	for _, b := range bundles {
		b.counters = slices.DeleteFunc(slices.Clone(b.counters), isSlack)
	}
}
