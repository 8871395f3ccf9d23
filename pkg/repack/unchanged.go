package repack

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
)

// Reason is why an Estimate counts a node as unchanged.
type Reason string

// The reasons.
const (
	UnknownPrice Reason = "UnknownPrice"
	ControlPlane Reason = "ControlPlane"
	FixedPool    Reason = "FixedPool"
	Unconverted  Reason = "Unconverted"
	Reserved     Reason = "Reserved"
	Protected    Reason = "Protected"
	NoPlace      Reason = "NoPlace"
	Spread       Reason = "Spread"
)

// Why is a Reason with its details.
type Why struct {
	Reason  Reason
	Message string
}

// whyUnchanged returns why a node stays whatever the plan, or else the zero Why.
func whyUnchanged(snapshot *cluster.Snapshot, node *cluster.Node, unconverted map[string]bool) Why {
	switch {
	case inFixedPool(snapshot, node):
		return Why{FixedPool, node.Source + " does not scale with demand"}
	case node.Price <= 0:
		instanceType := cluster.OfferingKeyOf(node.Labels).InstanceType
		return Why{UnknownPrice, "the catalog has no price for " + cmp.Or(instanceType, "a node with no instance type")}
	case node.Labels.Has("node-role.kubernetes.io/control-plane"):
		return Why{ControlPlane, "it is part of the control plane"}
	case unconverted[node.Name]:
		return Why{Unconverted, "its NodePool cannot be converted"}
	case node.CapacityType == v1alpha1.Reserved && node.Machine == nil:
		return Why{Reserved, "its capacity reservation is paid for whether or not it runs"}
	case node.InCapacityBlock():
		return Why{Reserved, "its Capacity Block is paid for whether or not it runs"}
	case len(node.Booked) > 0:
		return Why{Protected, "its room is booked for " + node.Booked[0].Spare.Owner.String()}
	case node.Phase == cluster.Leaving:
		return Why{}
	}
	if message := disruption.AnnotatedToStay(node); message != "" {
		return Why{Protected, message}
	}
	for _, pod := range node.Pods {
		if protection := eviction.Annotated(pod, snapshot.Now); protection != nil {
			return Why{Protected, protection.Message}
		}
		if group := snapshot.PodGroupOf(pod.Shape); group.IsGang() && pod.Moves() {
			return Why{Protected, "pod " + pod.Key() + " is in the gang of " + group.String()}
		}
	}
	return Why{}
}

// keepLessSpread makes the nodes of each workload stay that would lose its second node or its second zone. It reports whether that
// changed anything.
func (e *Estimate) keepLessSpread(now, after []*cluster.Node) (changed bool) {
	had, has := footprints(now), footprints(after)
	for _, node := range now {
		for _, pod := range node.Pods {
			key := pod.AsSuccessor().Workload()
			if !lo.HasKey(e.Unchanged, node) && had[key].exceeds(has[key]) {
				e.Unchanged[node] = Why{Spread, "new nodes would leave " + key.String() + " less spread"}
				changed = true
			}
		}
	}
	return changed
}

// footprint says whether a workload's replicas are apart.
type footprint struct {
	first              *cluster.Node
	twoNodes, twoZones bool
}

func (f footprint) exceeds(other footprint) bool {
	return f.twoNodes && !other.twoNodes || f.twoZones && !other.twoZones
}

func footprints(nodes []*cluster.Node) map[cluster.WorkloadKey]footprint {
	all := map[cluster.WorkloadKey]footprint{}
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if !pod.Moves() || pod.IsJob() || pod.Spare != nil {
				continue
			}
			key := pod.AsSuccessor().Workload()
			f := all[key]
			f.first = cmp.Or(f.first, node)
			if node != f.first {
				// A pool's planned node has no zone yet, and its group balances them.
				f.twoNodes, f.twoZones = true, f.twoZones || node.Zone != f.first.Zone || node.Name == "" && node.Zone == ""
			}
			all[key] = f
		}
	}
	return all
}
