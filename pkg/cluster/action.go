package cluster

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Action is a disruption action that is under way, as its Machines record it.
type Action struct {
	// MachineDisruption has only the id once no old node is left.
	v1alpha1.MachineDisruption
	Phase ActionPhase
	// Chosen are the old nodes that keep their pods so far, and Leaving those that are being drained.
	Chosen, Leaving []*Node
	// Replacements leaves out any that is being deleted. The recorded number is MachineDisruption.Replacements.
	Replacements []*Node
}

// ActionPhase says how far an action has come.
type ActionPhase string

// The phases of an action. It passes through the first four in order.
const (
	// ActionLaunching waits for its replacements to be initialized.
	ActionLaunching ActionPhase = "Launching"
	// ActionReady has all of its replacements, and has drained nothing.
	ActionReady ActionPhase = "Ready"
	// ActionDraining has begun to drain. Any Chosen nodes wait for their turn.
	ActionDraining ActionPhase = "Draining"
	// ActionDone has no old node left, and a replacement that has not opened.
	ActionDone ActionPhase = "Done"
	// ActionFailed has lost a replacement while it has Chosen nodes, and is to be undone.
	ActionFailed ActionPhase = "Failed"
	// ActionUndone has replacements for nodes that are staying after all.
	ActionUndone ActionPhase = "Undone"
)

// ActionOf returns the action that takes a node away, or nil.
func (s *Snapshot) ActionOf(node *Node) *Action {
	if node.Machine == nil || node.Machine.Status.Disruption == nil {
		return nil
	}
	return s.actionsByID[node.Machine.Status.Disruption.Action]
}

// ActionFor returns the action that a node was bought for, or nil if there was none or it has ended.
func (s *Snapshot) ActionFor(node *Node) *Action {
	if node.Machine == nil || len(node.Machine.Spec.Replaces) == 0 {
		return nil
	}
	return s.actionsByID[node.Machine.Spec.Action]
}

// NeedsRoom reports whether it falls to provisioning to find room for a node's pods: it is Leaving, and no action has
// done that, or the room that its action found has been taken.
func (n *Node) NeedsRoom() bool {
	if n.Phase != Leaving {
		return false
	}
	drained := meta.FindStatusCondition(n.Machine.Status.Conditions, v1alpha1.ConditionDrained)
	return n.Machine.Status.Disruption == nil || (drained != nil && drained.Reason == v1alpha1.DrainWaitingForRoom)
}

// actionTable is derived from the nodes whenever one of them has changed.
type actionTable struct {
	nodes  []*Node
	sorted []*Action
	byID   map[string]*Action
}

func (t *actionTable) refresh(nodes []*Node) {
	if len(nodes) == len(t.nodes) && (len(nodes) == 0 || &nodes[0] == &t.nodes[0]) {
		return
	}
	byID := gatherActions(nodes)
	var phases map[string]Phase
	if len(byID) > 0 {
		phases = phasesByMachine(nodes)
	}
	for _, action := range byID {
		action.Phase = action.phase(phases)
	}
	// Names, unlike ids, are the same in a rerun.
	sorted := slices.SortedFunc(maps.Values(byID), func(a, b *Action) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	*t = actionTable{nodes: nodes, sorted: sorted, byID: byID}
}

func gatherActions(nodes []*Node) map[string]*Action {
	byID := map[string]*Action{}
	for _, node := range nodes {
		if node.Machine == nil {
			continue
		}
		if record := node.Machine.Status.Disruption; record != nil {
			if byID[record.Action] == nil {
				byID[record.Action] = &Action{}
			}
			byID[record.Action].addOld(node)
		}
		spec := &node.Machine.Spec
		if isReplacement(node) && byID[spec.Action] == nil && !node.Machine.Is(v1alpha1.ConditionDelivered) {
			byID[spec.Action] = &Action{MachineDisruption: v1alpha1.MachineDisruption{Action: spec.Action}}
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

func isReplacement(node *Node) bool {
	return node.Machine != nil && len(node.Machine.Spec.Replaces) > 0 && node.Phase != Leaving
}

func (a *Action) addOld(node *Node) {
	record := *node.Machine.Status.Disruption
	if len(a.Chosen)+len(a.Leaving) == 0 || record.Replacements > a.MachineDisruption.Replacements {
		a.MachineDisruption = record
	}
	if node.Phase == Leaving {
		a.Leaving = append(a.Leaving, node)
	} else {
		a.Chosen = append(a.Chosen, node)
	}
}

func phasesByMachine(nodes []*Node) map[string]Phase {
	phases := make(map[string]Phase, len(nodes))
	for _, node := range nodes {
		if node.Machine != nil {
			phases[node.Machine.Name] = node.Phase
		}
	}
	return phases
}

func (a *Action) phase(phases map[string]Phase) ActionPhase {
	var someGone, someStay bool
	for _, node := range a.Replacements {
		for _, name := range node.Machine.Spec.Replaces {
			phase, exists := phases[name]
			someGone = someGone || !exists
			someStay = someStay || (exists && phase != Leaving)
		}
	}
	switch {
	case len(a.Chosen) == 0 && someStay:
		return ActionUndone
	case len(a.Chosen)+len(a.Leaving) == 0:
		return ActionDone
	case len(a.Chosen) == 0:
		return ActionDraining
	case len(a.Replacements) < int(a.MachineDisruption.Replacements) || slices.ContainsFunc(a.Replacements, hasFailed):
		return ActionFailed
	case slices.ContainsFunc(a.Replacements, (*Node).Initializing):
		return ActionLaunching
	case len(a.Leaving) > 0 || someGone:
		return ActionDraining
	default:
		return ActionReady
	}
}

// hasFailed leaves out a replacement that is only late.
func hasFailed(node *Node) bool {
	late := node.Machine.Is(v1alpha1.ConditionOverdue) && !node.Machine.Is(v1alpha1.ConditionInitialized)
	return (node.Phase == Closed && !late) || node.Machine.GaveUpInitialization()
}

func (a *Action) sortKey() string {
	for _, old := range [][]*Node{a.Chosen, a.Leaving} {
		if len(old) > 0 {
			return old[0].Name
		}
	}
	return a.Replacements[0].Name + "/replacement" // It may also be an old node of a later action.
}
