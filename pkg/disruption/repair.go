package disruption

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// repair replaces nodes that have been unhealthy for too long.
func (d *decider) repair() {
	const reason = v1alpha1.ReasonUnhealthy
	for _, c := range d.filed[reason] {
		outbreak := d.fleets.outbreak(c.fleet)
		switch {
		case outbreak != "" && !dead(c.Node):
			c.keep(Halted, reason, "repair has halted: "+outbreak)
			continue
		case outbreak != "" && c.fleet.repairing > 0:
			c.keep(Halted, reason, "dead nodes are repaired one at a time while "+outbreak)
			continue
		case !d.affordable(c, reason):
			continue
		}
		// A dead node's pods lose nothing by its going, and that may free the limit which kept a replacement from being
		// bought. But when no node works, the kubelets may only be cut off while their pods go on serving.
		plan := d.rehouse([]*candidate{c})
		switch {
		case len(plan.Unschedulable) > 0 && !dead(c.Node):
			c.keep(NoPlace, reason, stranded(plan))
		case len(plan.Unschedulable) > 0 && outbreak != "" && !slices.ContainsFunc(d.snapshot.Nodes, (*cluster.Node).Ready):
			c.keep(Halted, reason, "repair has halted: no node is ready, and "+stranded(plan))
		default:
			d.take(reason, []*candidate{c}, plan)
		}
	}
}

// dead reports whether a node's kubelet has stopped working or reporting.
func dead(node *cluster.Node) bool {
	return node.Object != nil && slices.ContainsFunc(node.Object.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue
	})
}

// outbreak says so if more than a fifth of a fleet's nodes, or of all, are unhealthy. Then the cause is more likely the
// network or the control plane, and new nodes may not help.
func (all fleets) outbreak(f *fleet) string {
	var unhealthy, size int
	for _, other := range all {
		unhealthy, size = unhealthy+other.sick, size+other.size
	}
	overAFifth := func(part, whole int) bool { return part > (whole+4)/5 }
	switch {
	case overAFifth(f.sick, f.size):
		return fmt.Sprintf("more than a fifth of the nodes of %s are unhealthy", f.Name)
	case overAFifth(unhealthy, size):
		return "more than a fifth of all nodes are unhealthy"
	}
	return ""
}
