package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/costs"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

func (r *report) write(page *output.Page) {
	page.Heading("The bill is %s an hour, or %s a month, for %s",
		words.Dollars(r.PricePerHour), words.Monthly(r.PricePerHour), words.Count(len(r.Machines), "machine"))
	if r.FreshPlanPerHour > 0 {
		page.Line("  Planned afresh, the pods would cost %s an hour. The lower bound is %s.",
			words.Dollars(r.FreshPlanPerHour), words.Dollars(r.LowerBoundPerHour))
	}
	if r.OtherNodes > 0 {
		page.Line("  It leaves out %s that Fleetwright did not launch; `fleetwright plan --cluster` prices those.",
			words.Count(r.OtherNodes, "node"))
	}
	costs.Write(page, []string{"PRICE/MONTH"}, r.Spend)
	if r.Commitments != nil {
		r.Commitments.Write(page)
	}
	for _, shift := range r.ZonalShifts {
		page.Alert("No node is launched or disrupted in %s: %s", cmp.Or(shift.Zone, shift.ZoneID), cluster.DescribeShift(&shift))
	}
	r.writeProvisioners(page)
	r.writePools(page)
	r.writeMachines(page)
	r.SpareRoom.Write(page)
	if len(r.Pending) > 0 {
		page.Alert("%s", words.Count(len(r.Pending), "pending pod"))
		byReason := lo.PartitionBy(r.Pending, func(p pending) string { return p.Reason })
		page.LongTable([]string{"PODS", "REASON"}, lo.Map(byReason, func(group []pending, _ int) []string {
			return []string{words.Some(lo.Map(group, func(p pending, _ int) string { return p.Pod }), 2), group[0].Reason}
		}))
	}
	source.WriteUnlaunched(page, r.Unlaunched)
	r.writeFruitless(page)
	r.writeMaintenanceWindows(page)
	r.writeRolls(page)
	r.writeActions(page)
	page.Notes(r.Assumptions)
}

const none = "-"

func (r *report) writeProvisioners(page *output.Page) {
	if len(r.Provisioners) == 0 {
		if len(r.Pools) == 0 {
			page.Alert("There is no Provisioner, so nothing is launched")
		}
		return
	}
	page.Heading("Provisioners")
	header := []string{"NAME", "NODES", "CPU", "MEMORY", "PRICE/H", "LIMITS", "STATE"}
	page.LongTable(header, lo.Map(r.Provisioners, func(p provisioner, _ int) []string {
		limits := lo.Map(p.Limits, func(l limit, _ int) string { return string(l.Name) + " " + l.Used + "/" + l.Limit })
		nodes := words.Number(p.Nodes)
		if p.Replicas != nil {
			nodes += "/" + words.Number(int(*p.Replicas))
		}
		return []string{
			p.Name, nodes, words.Percent(p.Use.CPU), words.Percent(p.Use.Memory), words.Dollars(p.PricePerHour),
			cmp.Or(strings.Join(limits, ", "), none), p.state(),
		}
	}))
}

// writeMachines puts those that are changing first, and then the most expensive, since a long table is cut short.
func (r *report) writeMachines(page *output.Page) {
	if len(r.Machines) == 0 {
		return
	}
	changing, steady := lo.FilterReject(r.Machines, func(m machine, _ int) bool { return m.State != "Ready" })
	slices.SortStableFunc(steady, func(a, b machine) int { return cmp.Compare(b.PricePerHour, a.PricePerHour) })
	page.Heading("Machines")
	header := []string{"NAME", "NODE", "TYPE", "ZONE", "CAPACITY", "PODS", "CPU", "MEMORY", "PRICE/H", "STATE", "VERDICT"}
	ordered := slices.ContainsFunc(r.Machines, func(m machine) bool { return m.FillOrder != "" })
	if ordered {
		header = append(header, "FILL")
	}
	page.LongTable(header, lo.Map(append(changing, steady...), func(m machine, _ int) []string {
		return []string{
			m.Name, cmp.Or(m.Node, none), m.InstanceType, m.Zone, m.Capacity(), words.Number(m.Pods),
			words.Percent(m.Use.CPU), words.Percent(m.Use.Memory),
			words.Dollars(m.PricePerHour), m.State, cmp.Or(lo.FromPtr(m.Verdict).Reason, none),
			cmp.Or(m.FillOrder, cluster.FillFirst.String()),
		}[:len(header)]
	}))
	if ordered {
		page.Line("  FILL is the order in which PreferNoSchedule taints ask kube-scheduler to fill nodes. Surplus ones are last.")
	}
}
