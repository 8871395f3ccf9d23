package disruption

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// trial is the outcome of planning a group's pods anew. With no obstacle, it is worth doing.
type trial struct {
	obstacle
	group []*candidate
	plan  *scheduling.Result
	// gain is what it saves beyond the group's toll.
	gain float64
}

// try prefers a plan that will come about as planned to a cheaper one that kube-scheduler may spoil.
func (d *decider) try(group []*candidate, options scheduling.Options) *trial {
	nodes := nodesOf(group)
	options.KeepDomains = true
	hopeful := d.price(group, d.planner.Replan(nodes, options))
	if hopeful.code != "" || d.hosts.deliver(nodes, hopeful.plan, smallestFirst) {
		return hopeful
	}
	options.NoRoom = true
	sure := d.price(group, d.planner.Replan(nodes, options))
	if sure.code == "" {
		return sure
	}
	// A lone drain evicts its largest pods first, which is trusted until it has gone wrong.
	trusted := len(group) == 1 && d.backoffs.Record(nodes[0], v1alpha1.ReasonUnderutilized) == nil
	if trusted && d.hosts.deliver(nodes, hopeful.plan, largestFirst) {
		return hopeful
	}
	hopeful.obstacle = obstacle{code: NothingCheaper, message: "nothing cheaper exists that kube-scheduler is likely to find room in"}
	return hopeful
}

// price weighs a plan's saving against the harm of carrying it out.
func (d *decider) price(group []*candidate, plan *scheduling.Result) *trial {
	t := &trial{group: group, plan: plan}
	nodes := nodesOf(group)
	before := d.fleets.outlayOf(nodes)
	after := outlayFor(plan.Machines)
	saving := before.minus(after)
	needed := outlay{
		bill: max(d.fleets.minimumSaving(nodes), negligible),
		cost: lo.SumBy(group, func(c *candidate) float64 { return c.toll }) + overlapShare(group)*after.cost,
	}
	t.gain = saving.cost - needed.cost
	switch {
	case len(plan.Unschedulable) > 0:
		t.code, t.message = NoPlace, stranded(plan)
	case saving.bill < negligible || saving.cost < negligible:
		t.code, t.message = NothingCheaper, "nothing cheaper exists for its pods"
	case len(plan.Unspread) > 0:
		t.code, t.message = NothingCheaper, unspread(plan)
	case saving.bill < needed.bill-negligible/2:
		t.code, t.message = SavingTooSmall, fmt.Sprintf("it could save $%.4f an hour, which is under minimumSaving (%s)", saving.bill, group[0].fleet.settings.MinimumSaving)
	case saving.cost < needed.cost:
		t.code, t.message = SavingTooSmall, fmt.Sprintf("it could save $%.4f an hour, which is not worth evicting %s in the %.0f minutes that it is likely to last",
			saving.bill, counted(group[0].evictions, "pod"), group[0].lasts.Minutes())
	case lo.SomeBy(plan.Machines, func(m *scheduling.Machine) bool { return d.failingSources.Has(m.Source.Name) }):
		t.code, t.message = Halted, "its replacement would come from a Provisioner or pool whose last launches were fruitless"
	case d.traffic.spoils(plan):
		t.code, t.message = Waiting, entangled
	case !stayWithin(plan.Machines, before.minus(needed)):
		t.code, t.message = NothingCheaper, "too few cheaper instance types exist to meet minValues"
	}
	return t
}

func unspread(plan *scheduling.Result) string {
	return fmt.Sprintf("moving its pods would leave %s less spread", plan.Unspread[0])
}

// placeable returns the group without the nodes whose pods had nowhere to go.
func (t *trial) placeable() []*candidate {
	stuck := lo.SliceToMap(t.plan.Unschedulable, func(u scheduling.Unschedulable) (string, bool) { return u.Pod.NodeName, true })
	return lo.Reject(t.group, func(c *candidate, _ int) bool { return stuck[c.Name] })
}

// exchanging returns the names of the Suppliers that the plan moves pods between.
func (t *trial) exchanging() map[string]bool {
	from := lo.SliceToMap(t.group, func(c *candidate) (string, string) { return c.Name, c.Source })
	names := map[string]bool{}
	note := func(to string, pods []*cluster.Pod) {
		for _, pod := range pods {
			if from[pod.NodeName] != to {
				names[from[pod.NodeName]], names[to] = true, true
			}
		}
	}
	for _, machine := range t.plan.Machines {
		note(machine.Source.Name, machine.Pods)
	}
	for _, placement := range t.plan.Existing {
		note(placement.Node.Source, placement.Pods)
	}
	return names
}
