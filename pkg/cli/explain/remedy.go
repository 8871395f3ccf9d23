package explain

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// remedy is changes to one Provisioner or pool after which the pod is placed. None of them can be left out.
type remedy struct {
	Changes []string `json:"changes"`
	source.Instance
}

// findRemedy makes every change that might help, then takes back each one that the pod does without.
func (q question) findRemedy(input *source.Input, supplier *cluster.NodeSource) *remedy {
	if supplier == nil {
		return nil
	}
	// Planning the pod alone is quick, and enough unless other pending pods are what is in its way.
	alone := *q.snapshot
	alone.Pending = []*cluster.Pod{q.pod}
	if len(scheduling.Plan(&alone).Unschedulable) > 0 {
		q.snapshot = &alone
	}
	changes := q.candidateChanges(input, supplier)
	best := q.try(input, supplier, changes)
	if best == nil {
		return nil
	}
	for i := 0; i < len(changes); {
		fewer := slices.Delete(slices.Clone(changes), i, i+1)
		if outcome := q.try(input, supplier, fewer); outcome != nil && len(fewer) > 0 {
			changes, best = fewer, outcome
		} else {
			i++
		}
	}
	return &remedy{lo.Uniq(lo.Map(changes, func(c change, _ int) string { return c.describe(*best) })), source.InstanceFor(best.machine.Offering)}
}

// outcome is a plan that has a machine for the pod.
type outcome struct {
	machine *scheduling.Machine
	result  *scheduling.Result
}

func (q question) change(supplier *cluster.NodeSource, changes []change) *draft {
	d := newDraft(supplier, q.snapshot.Policy)
	for _, c := range changes {
		c.apply(d)
	}
	return d
}

// try returns nil unless the changed supplier launches a node for the pod.
func (q question) try(input *source.Input, supplier *cluster.NodeSource, changes []change) *outcome {
	changed, d := *q.snapshot, q.change(supplier, changes)
	relaxed := input.Supplier(d.object)
	relaxed.Used = supplier.Used
	changed.Policy, changed.NodeSources = d.policy, lo.Replace(changed.NodeSources, supplier, relaxed, 1)
	return question{&changed, q.pod}.placeBy(relaxed)
}

func (q question) placeBy(supplier *cluster.NodeSource) *outcome {
	result := scheduling.Plan(q.snapshot)
	if machine, found := q.machineIn(result); found && machine.Source == supplier {
		return &outcome{machine, result}
	}
	return nil
}
