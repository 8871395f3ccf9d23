package machines

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// The functions in this file are the only writers of our cordon, taints and load balancer label on a Node.

// Hold keeps kube-scheduler off a new Node with our taint, in place of any cordon of ours.
func Hold(node *corev1.Node, now time.Time) {
	addTaint(node, v1alpha1.TaintHeld, now)
	uncordon(node)
}

// HoldByCordon swaps that taint for a cordon, which lets DaemonSets in. One that is there already stays someone else's.
func HoldByCordon(node *corev1.Node, machine string) {
	cordon(node, machine)
	removeTaint(node, v1alpha1.TaintHeld)
}

// Open ends a hold.
func Open(node *corev1.Node) {
	removeTaint(node, v1alpha1.TaintHeld)
	uncordon(node)
}

// IsHeld reports whether Open would change a Node.
func IsHeld(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationHold) || hasTaint(node, v1alpha1.TaintHeld)
}

// TaintDisrupted keeps new pods off a Node that is about to go.
func TaintDisrupted(node *corev1.Node, now time.Time) { addTaint(node, v1alpha1.TaintDisrupted, now) }

// ExcludeFromBalancers takes a Node out of load balancers. A label that is there already stays someone else's.
func ExcludeFromBalancers(node *corev1.Node) {
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, cluster.ExcludeBalancersValue)
	}
}

// ReturnToService undoes Choose and ExcludeFromBalancers.
func ReturnToService(node *corev1.Node) {
	removeTaint(node, v1alpha1.TaintDisrupted)
	if node.Labels[corev1.LabelNodeExcludeBalancers] == cluster.ExcludeBalancersValue {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
}

// PrepareForDrain does both for a Node that is being drained. It adds a cordon, which database operators take as the sign to
// move their primary.
func PrepareForDrain(node *corev1.Node, machine string, now time.Time) {
	TaintDisrupted(node, now)
	ExcludeFromBalancers(node)
	cordon(node, machine)
}

// TaintSteering keeps an evicted pod's successor off a Node, until Unsteer.
func TaintSteering(node *corev1.Node, now time.Time) { addTaint(node, v1alpha1.TaintSteering, now) }

// UntaintSteering undoes Steer.
func UntaintSteering(node *corev1.Node) { removeTaint(node, v1alpha1.TaintSteering) }

// TaintOutOfService lets Kubernetes detach a Node's volumes without its kubelet. The instance must have halted.
func TaintOutOfService(node *corev1.Node, now time.Time) {
	removeTaint(node, corev1.TaintNodeOutOfService)
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
		Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(now)),
	})
}

func cordon(node *corev1.Node, machine string) {
	if !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationHold, machine)
	}
}

func uncordon(node *corev1.Node) {
	if metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationHold) {
		delete(node.Annotations, v1alpha1.AnnotationHold)
		node.Spec.Unschedulable = false
	}
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func addTaint(node *corev1.Node, key string, now time.Time) {
	if !hasTaint(node, key) {
		taint := corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(now))}
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func removeTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}
