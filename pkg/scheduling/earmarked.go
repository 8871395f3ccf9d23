package scheduling

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Earmarked returns the replacements that are or will be held for a consolidation, until one of the nodes that they
// replace goes. They take no other pod: one that did would leave its action short of room, and could not be deleted
// when that action is undone.
func Earmarked(snapshot *cluster.Snapshot) map[*cluster.Node]bool {
	waiting := map[string]bool{}
	var replacements []*cluster.Node
	for node := range snapshot.Machines() {
		switch record := node.Machine.Status.Disruption; {
		case record != nil:
			waiting[node.Machine.Name] = record.Reason == v1alpha1.ReasonUnderutilized && !isLeaving(node)
		case len(node.Machine.Spec.Replaces) > 0 && (node.Phase == cluster.Booting || node.Phase == cluster.Held):
			replacements = append(replacements, node)
		}
	}
	earmarked := map[*cluster.Node]bool{}
	for _, node := range replacements {
		spec := &node.Machine.Spec
		if spec.Delivery == v1alpha1.DeliveryBind && !snapshot.Policy.NoBinding && lo.EveryBy(spec.Replaces, func(name string) bool { return waiting[name] }) {
			earmarked[node] = true
		}
	}
	return earmarked
}
