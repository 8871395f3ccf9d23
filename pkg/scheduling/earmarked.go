package scheduling

import (
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Earmarked returns the unopened replacements of consolidations whose drain has not begun. They take no other pod:
// one that did would leave its action short of room, and could not be deleted when that action is undone.
func Earmarked(snapshot *cluster.Snapshot) map[*cluster.Node]bool {
	waiting, draining := map[string]bool{}, map[string]bool{}
	var replacements []*cluster.Node
	for node := range snapshot.Machines() {
		switch record := node.Machine.Status.Disruption; {
		case record != nil && isLeaving(node):
			draining[record.Action] = true
		case record != nil && record.Reason == v1alpha1.ReasonUnderutilized:
			waiting[record.Action] = true
		case len(node.Machine.Spec.Replaces) > 0 && (node.Phase == cluster.Booting || node.Phase == cluster.Held):
			replacements = append(replacements, node)
		}
	}
	earmarked := map[*cluster.Node]bool{}
	for _, node := range replacements {
		if action := node.Machine.Spec.Action; waiting[action] && !draining[action] {
			earmarked[node] = true
		}
	}
	return earmarked
}
