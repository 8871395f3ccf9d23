package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// An outcome is what an attempt came to.
type outcome struct {
	tasks         []*podQueue
	onHosts       []placement
	machines      []*Machine
	unschedulable []Unschedulable
	cost          float64
	// missing holds how many pods of each rank have no place.
	missing []int
	// retries might place more pods.
	retries []brief
	// changes is nil until it is asked for.
	changes map[cluster.WorkloadKey]change
}

func (o *outcome) placesAsMany(other *outcome) bool {
	return slices.Compare(o.missing, other.missing) <= 0
}

// fillsLimitAsWell reports whether both outcomes leave many pods to the same limits, and run about as much within them.
// Which pods are left is then a matter of packing, and no reason to prefer the other.
func (j *problem) fillsLimitAsWell(o, other *outcome) bool {
	const manyPods, nearly = 20, 0.97
	limited, overLimit := j.index.None(), 0
	for _, t := range other.tasks {
		if t.options != nil && len(t.options.domains) > 0 && len(t.pods) > t.unassigned {
			limited, overLimit = limited.Or(t.options.domains[0].offers), overLimit+len(t.pods)-t.unassigned
		}
	}
	for i, t := range o.tasks {
		if len(t.pods) > len(other.tasks[i].pods) && j.offers(t.group, t.group.node, t.group.terms, false).And(limited).Empty() {
			return false
		}
	}
	misses := func(pods int) bool { return pods > 0 }
	sameRanks := slices.IndexFunc(o.missing, misses) >= slices.IndexFunc(other.missing, misses)
	return overLimit >= manyPods && sameRanks && o.placedBulk() >= nearly*other.placedBulk()
}

func (o *outcome) placedBulk() float64 {
	return lo.SumBy(o.tasks, func(t *podQueue) float64 { return float64(t.bulk()) * float64(len(t.group.pods)-len(t.pods)) })
}

func (a *attempt) outcome(bought []purchase) *outcome {
	o := &outcome{tasks: a.tasks, onHosts: a.onHosts, missing: make([]int, a.tasks[len(a.tasks)-1].rank+1)}
	for _, p := range bought {
		o.machines, o.cost = append(o.machines, p.Machine), o.cost+p.Offering.Cost
	}
	for _, t := range a.tasks {
		if len(t.pods) == 0 || t.entitlement == reservedRoomOnly {
			continue
		}
		o.missing[t.rank] += len(t.pods)
		reason, refusals := a.explain(t)
		for _, pod := range t.pods {
			o.unschedulable = append(o.unschedulable, Unschedulable{Pod: pod, Reason: reason, Refusals: refusals})
		}
	}
	if len(o.unschedulable) > 0 {
		o.retries = a.retries()
	}
	return o
}

// retries returns briefs that might mend a spread which was cut short: one that leaves out the domains which got
// no node after all, one that takes in those which were too dear, and one that asks for only as many pods as were
// packed, so that they come out even.
func (a *attempt) retries() []brief {
	without, fewer := a.brief, a.brief
	without.quota, without.barred = nil, maps.Clone(a.barred)
	fewer.quota = map[*group]int{}
	barred, spared := false, false
	for _, t := range a.tasks {
		if len(t.pods) == 0 || t.options == nil {
			continue
		}
		spared = spared || t.options.spared
		if phantoms := a.phantoms(t); !phantoms.Empty() {
			if without.barred == nil {
				without.barred = map[*group]*offerindex.Set{}
			}
			without.barred[t.group], barred = phantoms.Or(cmp.Or(a.barred[t.group], phantoms)), true
		}
		if t.dropped > 0 {
			// The first retry asks for all that was packed, and the second for what could be delivered.
			if fewer.quota[t.group] = len(t.group.pods) - len(t.pods); a.quota == nil {
				fewer.quota[t.group] += t.dropped
			}
		}
	}
	retries := a.addressRetries()
	if barred {
		retries = append(retries, without)
	}
	if spared {
		everywhere := a.brief
		everywhere.anyPrice, everywhere.quota = true, nil
		retries = append(retries, everywhere)
	}
	if len(fewer.quota) > 0 {
		retries = append(retries, fewer)
	}
	return retries
}

func (j *problem) result(o *outcome) *Result {
	result := &Result{Machines: o.machines, Unschedulable: append(j.excluded, o.unschedulable...), Unspread: j.unspread(o)}
	for _, machine := range o.machines {
		result.Price += machine.Offering.Price
	}
	for _, placed := range byHost(o.onHosts) {
		if lo.LastOrEmpty(result.Existing).Node != placed.host.Node {
			result.Existing = append(result.Existing, Placement{Node: placed.host.Node})
		}
		last := &result.Existing[len(result.Existing)-1]
		last.Pods = append(last.Pods, placed.pod)
	}
	return result
}
