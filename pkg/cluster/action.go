package cluster

import (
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
	return s.ActionsByID[node.Machine.Status.Disruption.Action]
}

// ActionFor returns the action that a node was bought for, or nil if there was none or it has ended.
func (s *Snapshot) ActionFor(node *Node) *Action {
	if node.Machine == nil || len(node.Machine.Spec.Replaces) == 0 {
		return nil
	}
	return s.ActionsByID[node.Machine.Spec.Action]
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
