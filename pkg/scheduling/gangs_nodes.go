package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
)

// A gang's new nodes are launched all or nothing, so another pod on one of them would wait for them all, and would lose its node
// whenever one of them failed. A gang that needs several new nodes therefore has them to itself.

// ownNodeRules counts the pods of each such gang, and all other pods as one more kind. Each kind keeps the earlier ones off its node.
func (a *domainAssigner) ownNodeRules(g *gang) []binpack.CounterRule {
	orders := a.problem.gangsWithOwnNodes
	if len(orders) == 0 {
		return nil
	}
	const others = -1
	counter := func(order int) int { return a.counters.of(counterKey{gang: order}) }
	if g == nil || !g.ownNodes {
		return []binpack.CounterRule{addsTo(counter(others))}
	}
	rules := []binpack.CounterRule{addsTo(counter(g.order)), avoids(counter(others))}
	for _, earlier := range orders[:slices.Index(orders, g.order)] {
		rules = append(rules, avoids(counter(earlier)))
	}
	return rules
}

// markGangMachines sets Gang on the fewest machines that bring each gang to its minCount. The machines for further members are of
// use one by one, and so are those that other pods share.
func (p *problem) markGangMachines(o *outcome) {
	if len(p.gangs) == 0 {
		return
	}
	onlyGang := func(machine *Machine) *gang {
		g := p.gangOf(machine.Pods[0])
		if g.rank() == 0 || slices.ContainsFunc(machine.Pods, func(pod *cluster.Pod) bool { return p.gangOf(pod) != g }) {
			return nil
		}
		return g
	}
	for g, machines := range lo.GroupBy(o.machines, onlyGang) {
		if g == nil {
			continue
		}
		slices.SortStableFunc(machines, func(a, b *Machine) int { return len(b.Pods) - len(a.Pods) })
		placed := o.placedOf(g) - lo.SumBy(machines, func(machine *Machine) int { return len(machine.Pods) })
		for _, machine := range machines {
			if placed < g.lacks {
				machine.Gang = g.PodGroup
				placed += len(machine.Pods)
			}
		}
	}
}
