package cluster

import "github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"

// Action is a disruption action in progress. It is put together from the Machines that take part in it.
type Action struct {
	// MachineDisruption is the record on the old nodes' Machines. Once they have all gone, only its id is set.
	v1alpha1.MachineDisruption
	Phase ActionPhase
	// Chosen are the old nodes whose drain has not started. Leaving are those being drained.
	Chosen, Leaving []*Node
	// Replacements are the new nodes, without any that is being deleted. MachineDisruption.Replacements says how many
	// were launched.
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
	// ActionDone has no old node left, but one of its replacements has not opened yet.
	ActionDone ActionPhase = "Done"
	// ActionFailed lost a replacement before all its drains had started, and must be undone.
	ActionFailed ActionPhase = "Failed"
	// ActionUndone has been cancelled, and still has replacements for nodes that are staying.
	ActionUndone ActionPhase = "Undone"
)

// ActionOf returns the action that is removing a node, or nil.
func (s *Snapshot) ActionOf(node *Node) *Action {
	if node.Machine == nil || node.Machine.Status.Disruption == nil {
		return nil
	}
	return s.ActionsByID[node.Machine.Status.Disruption.Action]
}

// ActionFor returns the action that launched a node as a replacement, or nil if there was none or it has ended.
func (s *Snapshot) ActionFor(node *Node) *Action {
	if node.Machine == nil || len(node.Machine.Spec.Replaces) == 0 {
		return nil
	}
	return s.ActionsByID[node.Machine.Spec.Action]
}

// NeedsRoom reports whether provisioning must find room for the pods of a Leaving node. That is so when no action
// planned room for them, or when other pods have since taken that room.
func (n *Node) NeedsRoom() bool {
	if n.Phase != Leaving || n.Machine == nil {
		return n.Phase == Leaving
	}
	return n.Machine.Status.Disruption == nil || n.Machine.Condition(v1alpha1.ConditionDrained).Reason == v1alpha1.DrainWaitingForRoom
}
