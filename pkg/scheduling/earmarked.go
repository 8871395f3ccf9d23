package scheduling

import (
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// ReservedForAction returns the replacements that are or will be held for a consolidation, until one of the nodes that they
// replace goes. They take no other pod: one that did would leave its action short of room, and could not be deleted
// when that action is undone.
func ReservedForAction(snapshot *cluster.Snapshot) map[*cluster.Node]bool {
	earmarked := map[*cluster.Node]bool{}
	for _, action := range snapshot.Actions {
		if snapshot.Policy.NoBinding || action.Reason != v1alpha1.ReasonUnderutilized || len(action.Leaving) > 0 {
			continue
		}
		for _, node := range action.Replacements {
			spec := &node.Machine.Spec
			unopened := node.Phase == cluster.Booting || node.Phase == cluster.Held
			if unopened && spec.Delivery == v1alpha1.DeliveryBind && len(action.Chosen) >= len(spec.Replaces) {
				earmarked[node] = true
			}
		}
	}
	return earmarked
}
