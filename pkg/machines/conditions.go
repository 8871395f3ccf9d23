// Package machines holds the changes that loops make to Machines and their Nodes. Its functions only edit objects in memory, and
// the caller saves them with loop.Patch or loop.PatchStatus. Start with New for how a Machine is made, and with node.go for
// every label, taint and cordon that we put on a Node.
package machines

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// SetCondition sets one condition, and derives Ready from them all. Setting Ready itself is for what no other
// condition shows, such as a timeout.
func SetCondition(machine *v1alpha1.Machine, conditionType string, status metav1.ConditionStatus, reason, message string, now time.Time) {
	set := func(condition metav1.Condition) {
		condition.LastTransitionTime = metav1.NewTime(now)
		meta.SetStatusCondition(&machine.Status.Conditions, condition)
	}
	set(metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message})
	if conditionType != v1alpha1.ConditionReady {
		set(readiness(machine))
	}
}

func readiness(machine *v1alpha1.Machine) metav1.Condition {
	notReady := func(reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	switch {
	case machine.Is(v1alpha1.ConditionInstanceGone):
		return notReady("InstanceGone", machine.Condition(v1alpha1.ConditionInstanceGone).Message)
	case machine.DeletionTimestamp != nil:
		return notReady("Terminating", "The Machine is being deleted")
	}
	for _, step := range []struct{ condition, waiting string }{
		{v1alpha1.ConditionLaunched, "Launching"},
		{v1alpha1.ConditionRegistered, "Booting"},
		{v1alpha1.ConditionInitialized, "Initializing"},
	} {
		switch condition := meta.FindStatusCondition(machine.Status.Conditions, step.condition); {
		case condition == nil:
			return notReady(step.waiting, "")
		case condition.Status != metav1.ConditionTrue:
			return notReady(condition.Reason, condition.Message)
		}
	}
	node := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionNodeReady)
	if node != nil && node.Status != metav1.ConditionTrue {
		return notReady(node.Reason, node.Message)
	}
	return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Ready"}
}

// NodeReadyIsCurrent reports whether an initialized Machine's conditions agree with its Node.
func NodeReadyIsCurrent(node *cluster.Node) bool {
	recorded := meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionNodeReady)
	return (recorded == nil && node.Ready()) || (recorded != nil && recorded.Reason == nodeReadiness(node).Reason)
}

// SetNodeReady copies a Node's readiness to its Machine. A Node that has always been Ready gets no condition, which saves a
// write.
func SetNodeReady(machine *v1alpha1.Machine, node *cluster.Node, now time.Time) {
	if node.Ready() && meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionNodeReady) == nil {
		return
	}
	condition := nodeReadiness(node)
	SetCondition(machine, v1alpha1.ConditionNodeReady, condition.Status, condition.Reason, condition.Message, now)
}

func nodeReadiness(node *cluster.Node) metav1.Condition {
	switch {
	case node.Object == nil:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "NodeGone", Message: "Its Node no longer exists"}
	case !node.Ready():
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "NodeNotReady", Message: "Node " + node.Name + " is not Ready"}
	default:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "NodeReady"}
	}
}

// SetOutcome sets the condition Fruitful, which has no bearing on Ready.
func SetOutcome(machine *v1alpha1.Machine, condition metav1.Condition, now time.Time) {
	condition.Type = v1alpha1.ConditionFruitful
	condition.LastTransitionTime = metav1.NewTime(now)
	meta.SetStatusCondition(&machine.Status.Conditions, condition)
}

// SetEnding records a call to terminate a pool's instance. The condition's time is always that of the latest call.
func SetEnding(machine *v1alpha1.Machine, reason string, now time.Time) {
	meta.RemoveStatusCondition(&machine.Status.Conditions, v1alpha1.ConditionEnding)
	SetCondition(machine, v1alpha1.ConditionEnding, metav1.ConditionTrue, reason, "", now)
}

// DrainWaitsFor returns the reason for which a Machine's drain has not ended, and "" when it gives none.
func DrainWaitsFor(machine *v1alpha1.Machine) string {
	if drained := machine.Condition(v1alpha1.ConditionDrained); drained.Status == metav1.ConditionFalse {
		return drained.Reason
	}
	return ""
}
