package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Machines are packed with no more pods than one of their zone's subnets has addresses for. Each then goes to a zone that
// still has enough, after the machines before it. Where none has, it keeps the pods that get an address.

// avoidNearlyFullSubnets keeps a task out of the zones where a node would take the last addresses, if it has others.
// kube-scheduler would go on to fill such a node with pods that cannot start.
func (a *attempt) avoidNearlyFullSubnets(t *podQueue, offers *offerindex.Set) *offerindex.Set {
	others := offers.Without(a.index.InNearlyFullSubnets())
	if a.anyPrice || others == offers {
		return offers
	}
	if _, found := a.space.Cheapest(others, t.size); !found {
		return offers
	}
	t.options.spared = true
	return others
}

// shedUnaddressed takes the pods that get no address off each machine, the least important first.
func (a *attempt) shedUnaddressed(bought []purchase) []purchase {
	for i := range bought {
		p := &bought[i]
		if len(p.Pods) <= p.addressed {
			continue
		}
		inZone := constraints.Clause{{Key: corev1.LabelTopologyZone, Operator: v1alpha1.OpIn, Values: []string{p.Offering.Zone}}}
		full := a.index.FromSource(p.Source).And(a.index.Matching(constraints.Selector{inZone}))
		for len(p.Pods) > p.addressed {
			at := lo.MaxBy(lo.Range(len(p.Pods)), func(i, j int) bool { return p.tasks[i].rank >= p.tasks[j].rank })
			t := p.tasks[at]
			t.drop(p.Pods[at])
			t.unaddressed = full.Or(cmp.Or(t.unaddressed, full))
			p.Pods, p.tasks = slices.Delete(p.Pods, at, at+1), slices.Delete(p.tasks, at, at+1)
		}
		a.doubtful = true
	}
	return slices.DeleteFunc(bought, func(p purchase) bool { return len(p.Pods) == 0 })
}

// addressRetries returns briefs that might give more pods an address: one in which the pods that got none do without those
// zones, and one in which less important pods do.
func (a *attempt) addressRetries() []brief {
	first, found := lo.Find(a.tasks, func(t *podQueue) bool { return t.unaddressed != a.unaddressed[t.group] })
	if !found {
		return nil
	}
	elsewhere, yielding := a.brief, a.brief
	elsewhere.quota, elsewhere.unaddressed = nil, map[*group]*offerindex.Set{}
	yielding.quota, yielding.unaddressed = nil, lo.Assign(a.unaddressed)
	for _, t := range a.tasks {
		elsewhere.unaddressed[t.group] = t.unaddressed
		if t.rank > first.rank {
			yielding.unaddressed[t.group] = first.unaddressed.Or(cmp.Or(a.unaddressed[t.group], first.unaddressed))
		}
	}
	if first.rank == a.tasks[len(a.tasks)-1].rank {
		return []brief{elsewhere}
	}
	return []brief{elsewhere, yielding}
}

// addresses refuses a pod whose machine the rest of the plan has left no addresses for.
func (e *explainer) addresses() *Refusal {
	if e.task.unaddressed == nil {
		return nil
	}
	if full := e.left.And(e.task.unaddressed); !full.Empty() {
		return refuse(RuleUnavailable, "its subnets have too few free IP addresses for more pods, as in %s", full.First().Zone)
	}
	return nil
}
