package disruption

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/budgets"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// negligible is a difference in dollars an hour that is only rounding.
const negligible = 1e-6

// outlay is what some nodes come to in dollars an hour. Consolidation lowers both figures.
type outlay struct {
	// bill is instance prices and node fees. A reservation is paid for whether or not it is used.
	bill float64
	// cost is what plans minimise, which includes volumes.
	cost float64
}

func (o outlay) plus(other outlay) outlay  { return outlay{o.bill + other.bill, o.cost + other.cost} }
func (o outlay) minus(other outlay) outlay { return outlay{o.bill - other.bill, o.cost - other.cost} }

func outlayAt(source *cluster.NodeSource, capacityType v1alpha1.CapacityType, price, cost float64) outlay {
	if capacityType == v1alpha1.Reserved {
		price = 0
	}
	return outlay{bill: price + source.NodeFee, cost: cost}
}

func offeringOutlay(source *cluster.NodeSource, offering *cluster.Offering) outlay {
	return outlayAt(source, offering.CapacityType, offering.Price, offering.Cost)
}

func (all sourceStates) costOf(nodes []*cluster.Node) (sum outlay) {
	for _, node := range nodes {
		if s := all[node.Source]; s != nil {
			sum = sum.plus(outlayAt(s.NodeSource, offeringKeyOf(node).capacityType, node.Price, node.Cost))
		}
	}
	return sum
}

func costOfNew(machines []*scheduling.Machine) (sum outlay) {
	for _, machine := range machines {
		sum = sum.plus(offeringOutlay(machine.Source, machine.Offering))
	}
	return sum
}

// minimumSaving returns the highest minimumSaving that the nodes' Provisioners ask for, and at least a negligible one.
func (all sourceStates) minimumSaving(nodes []*cluster.Node) float64 {
	bill := all.costOf(nodes).bill
	minimum := negligible
	for _, node := range nodes {
		minimum = max(minimum, budgets.Amount(all[node.Source].Disruption.MinimumSaving, bill))
	}
	return minimum
}

// capLaunchCandidates returns a copy of a plan without the launch candidates that could take it over a ceiling, or nil if too
// few are left. If it can, it keeps half of the margin as a saving whichever candidate launches.
func capLaunchCandidates(plan *scheduling.Result, ceiling outlay) *scheduling.Result {
	planned := costOfNew(plan.Machines)
	margin := ceiling.minus(planned)
	if margin.bill < -negligible/2 || margin.cost < -negligible/2 {
		return nil
	}
	capped := *plan
	capped.Machines = nil
	for _, machine := range plan.Machines {
		own := offeringOutlay(machine.Source, machine.Offering)
		var share float64
		if planned.cost > 0 {
			share = own.cost / planned.cost
		}
		within := func(part float64) *scheduling.Machine {
			extra := outlay{bill: max(margin.bill, 0) * share * part, cost: max(margin.cost, 0) * share * part}
			return dropCandidatesAbove(*machine, own.plus(extra))
		}
		narrowed := within(0.5)
		if narrowed == nil {
			narrowed = within(1)
		}
		if narrowed == nil {
			return nil
		}
		capped.Machines = append(capped.Machines, narrowed)
	}
	return &capped
}

// dropCandidatesAbove returns a machine with only the candidates that are under a ceiling, or nil if too few are left for minValues.
func dropCandidatesAbove(machine scheduling.Machine, ceiling outlay) *scheduling.Machine {
	var candidates []v1alpha1.Candidate
	var offerings []*cluster.Offering
	for _, candidate := range machine.Candidates {
		kept := v1alpha1.Candidate{InstanceType: candidate.InstanceType}
		for _, zone := range candidate.Zones {
			offering := findOffering(machine.Source, offeringKey{candidate.InstanceType, zone, machine.Offering.CapacityType})
			if offering == nil {
				continue
			}
			if left := ceiling.minus(offeringOutlay(machine.Source, offering)); left.bill >= 0 && left.cost >= 0 {
				kept.Zones = append(kept.Zones, zone)
				offerings = append(offerings, offering)
			}
		}
		if len(kept.Zones) > 0 {
			candidates = append(candidates, kept)
		}
	}
	if len(candidates) == 0 || !meetsMinValues(machine.Source, offerings) {
		return nil
	}
	machine.Candidates = candidates
	return &machine
}

func findOffering(source *cluster.NodeSource, wanted offeringKey) *cluster.Offering {
	all := source.Offerings
	at, _ := slices.BinarySearchFunc(all, wanted.instanceType, func(o cluster.Offering, name string) int {
		return strings.Compare(o.Type.Name, name)
	})
	for ; at < len(all) && all[at].Type.Name == wanted.instanceType; at++ {
		if all[at].Zone == wanted.zone && all[at].CapacityType == wanted.capacityType {
			return &all[at]
		}
	}
	return nil
}

// meetsMinValues reports whether the offerings meet the source's minValues.
func meetsMinValues(source *cluster.NodeSource, offerings []*cluster.Offering) bool {
	for _, requirement := range source.MinValues {
		values := sets.New[string]()
		for _, offering := range offerings {
			if value, present := source.NodeLabels(offering)[requirement.Key]; present {
				values.Insert(value)
			}
		}
		// A key that no offering has is a custom label, which trimming does not touch.
		if values.Len() > 0 && values.Len() < int(requirement.MinValues) {
			return false
		}
	}
	return true
}
