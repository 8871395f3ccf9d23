package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// actionTable is derived from the nodes whenever one of them has changed.
type actionTable struct {
	nodes  []*cluster.Node
	sorted []*cluster.Action
	byID   map[string]*cluster.Action
}

func (t *actionTable) refresh(nodes []*cluster.Node) {
	if len(nodes) == len(t.nodes) && (len(nodes) == 0 || &nodes[0] == &t.nodes[0]) {
		return
	}
	byID := gatherActions(nodes)
	var phases map[string]cluster.Phase
	if len(byID) > 0 {
		phases = phasesByMachine(nodes)
	}
	for _, action := range byID {
		action.Phase = actionPhase(action, phases)
	}
	// Sort by node name, because ids are random and the order must be the same in a rerun.
	sorted := slices.SortedFunc(maps.Values(byID), func(a, b *cluster.Action) int {
		return strings.Compare(actionSortKey(a), actionSortKey(b))
	})
	*t = actionTable{nodes: nodes, sorted: sorted, byID: byID}
}

func gatherActions(nodes []*cluster.Node) map[string]*cluster.Action {
	byID := map[string]*cluster.Action{}
	for _, node := range nodes {
		if node.Machine == nil {
			continue
		}
		if record := node.Machine.Status.Disruption; record != nil {
			if byID[record.Action] == nil {
				byID[record.Action] = &cluster.Action{}
			}
			addOldNode(byID[record.Action], node)
		}
		spec := &node.Machine.Spec
		if isReplacement(node) && byID[spec.Action] == nil && !node.Machine.Is(v1alpha1.ConditionDelivered) {
			byID[spec.Action] = &cluster.Action{MachineDisruption: v1alpha1.MachineDisruption{Action: spec.Action}}
		}
	}
	if len(byID) == 0 {
		return nil
	}
	for _, node := range nodes {
		if isReplacement(node) && byID[node.Machine.Spec.Action] != nil {
			action := byID[node.Machine.Spec.Action]
			action.Replacements = append(action.Replacements, node)
		}
	}
	return byID
}

func isReplacement(node *cluster.Node) bool {
	return node.Machine != nil && len(node.Machine.Spec.Replaces) > 0 && node.Phase != cluster.Leaving
}

func addOldNode(a *cluster.Action, node *cluster.Node) {
	record := *node.Machine.Status.Disruption
	if len(a.Chosen)+len(a.Leaving) == 0 || record.Replacements > a.MachineDisruption.Replacements {
		a.MachineDisruption = record
	}
	if node.Phase == cluster.Leaving {
		a.Leaving = append(a.Leaving, node)
	} else {
		a.Chosen = append(a.Chosen, node)
	}
}

func phasesByMachine(nodes []*cluster.Node) map[string]cluster.Phase {
	phases := make(map[string]cluster.Phase, len(nodes))
	for _, node := range nodes {
		if node.Machine != nil {
			phases[node.Machine.Name] = node.Phase
		}
	}
	return phases
}

func actionPhase(a *cluster.Action, phases map[string]cluster.Phase) cluster.ActionPhase {
	var someGone, someStay bool
	for _, node := range a.Replacements {
		for _, name := range node.Machine.Spec.Replaces {
			phase, exists := phases[name]
			someGone = someGone || !exists
			someStay = someStay || (exists && phase != cluster.Leaving)
		}
	}
	switch {
	case len(a.Chosen) == 0 && someStay:
		return cluster.ActionUndone
	case len(a.Chosen)+len(a.Leaving) == 0:
		return cluster.ActionDone
	case len(a.Chosen) == 0:
		return cluster.ActionDraining
	case len(a.Replacements) < int(a.MachineDisruption.Replacements) || slices.ContainsFunc(a.Replacements, hasFailed):
		return cluster.ActionFailed
	case slices.ContainsFunc(a.Replacements, (*cluster.Node).Initializing):
		return cluster.ActionLaunching
	case len(a.Leaving) > 0 || someGone:
		return cluster.ActionDraining
	default:
		return cluster.ActionReady
	}
}

// hasFailed reports whether a replacement is lost. One that is only late is not.
func hasFailed(node *cluster.Node) bool {
	late := node.Machine.Is(v1alpha1.ConditionOverdue) && !node.Machine.Is(v1alpha1.ConditionInitialized)
	return (node.Phase == cluster.Closed && !late) || node.Machine.GaveUpInitialization()
}

func actionSortKey(a *cluster.Action) string {
	if old := cmp.Or(lo.FirstOrEmpty(a.Chosen), lo.FirstOrEmpty(a.Leaving)); old != nil {
		return old.Name
	}
	return a.Replacements[0].Name + "/replacement" // It may also be an old node of a later action.
}
