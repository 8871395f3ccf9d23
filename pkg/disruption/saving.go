package disruption

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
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

func outlayAt(supplier *cluster.NodeSource, capacityType v1alpha1.CapacityType, price, cost float64) outlay {
	if capacityType == v1alpha1.Reserved {
		price = 0
	}
	return outlay{bill: price + nodeFee(supplier), cost: cost}
}

func offeringOutlay(supplier *cluster.NodeSource, offering *cluster.Offering) outlay {
	return outlayAt(supplier, offering.CapacityType, offering.Price, offering.Cost)
}

func (all fleets) outlayOf(nodes []*cluster.Node) (sum outlay) {
	for _, node := range nodes {
		if f := all[node.Source]; f != nil {
			sum = sum.plus(outlayAt(f.NodeSource, offerOf(node).capacityType, node.Price, node.Cost))
		}
	}
	return sum
}

func outlayFor(machines []*scheduling.Machine) (sum outlay) {
	for _, machine := range machines {
		sum = sum.plus(offeringOutlay(machine.Source, machine.Offering))
	}
	return sum
}

// minimumSaving returns the highest that the nodes' Provisioners ask for.
func (all fleets) minimumSaving(nodes []*cluster.Node) float64 {
	bill, minimum := all.outlayOf(nodes).bill, 0.0
	for _, node := range nodes {
		minimum = max(minimum, amount(all[node.Source].settings.MinimumSaving, bill))
	}
	return minimum
}

// stayWithin drops the launch candidates that could take the machines over an allowance, and reports whether
// enough are left. If it can, it keeps half of the margin as a saving whatever launches.
func stayWithin(machines []*scheduling.Machine, allowance outlay) bool {
	planned := outlayFor(machines)
	margin := allowance.minus(planned)
	if margin.bill < -negligible/2 || margin.cost < -negligible/2 {
		return false
	}
	for _, machine := range machines {
		own := offeringOutlay(machine.Source, machine.Offering)
		share := lo.Ternary(planned.cost > 0, own.cost/planned.cost, 0)
		ceiling := func(part float64) outlay {
			return own.plus(outlay{max(margin.bill, 0) * share * part, max(margin.cost, 0) * share * part})
		}
		if !narrow(machine, ceiling(0.5)) && !narrow(machine, ceiling(1)) {
			return false
		}
	}
	return true
}

// narrow keeps a machine's candidates that are under a ceiling, unless too few are left for minValues.
func narrow(machine *scheduling.Machine, ceiling outlay) bool {
	var candidates []v1alpha1.Candidate
	var offerings []*cluster.Offering
	for _, candidate := range machine.Candidates {
		kept := v1alpha1.Candidate{InstanceType: candidate.InstanceType}
		for _, zone := range candidate.Zones {
			offering := find(machine.Source, offer{candidate.InstanceType, zone, machine.Offering.CapacityType})
			if offering == nil {
				continue
			}
			if left := ceiling.minus(offeringOutlay(machine.Source, offering)); left.bill >= 0 && left.cost >= 0 {
				kept.Zones, offerings = append(kept.Zones, zone), append(offerings, offering)
			}
		}
		if len(kept.Zones) > 0 {
			candidates = append(candidates, kept)
		}
	}
	if len(candidates) == 0 || !diverse(machine.Source, offerings) {
		return false
	}
	machine.Candidates = candidates
	return true
}

func find(supplier *cluster.NodeSource, wanted offer) *cluster.Offering {
	all := supplier.Offerings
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

// diverse reports whether the offerings meet the Supplier's minValues.
func diverse(supplier *cluster.NodeSource, offerings []*cluster.Offering) bool {
	for _, requirement := range supplier.MinValues {
		values := sets.New[string]()
		for _, offering := range offerings {
			if value, present := supplier.NodeLabels(offering)[requirement.Key]; present {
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
