package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// taintUninitialized is the cloud controller manager's to remove.
const taintUninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// adopt gives a new Node all that its kubelet could not, and swaps the unregistered taint for our hold.
func adopt(object *corev1.Node, node *cluster.Node, hold bool, now time.Time) {
	if object.Labels[v1alpha1.LabelRegistered] == "true" {
		return
	}
	machine := node.Machine
	controllerutil.AddFinalizer(object, v1alpha1.Finalizer)
	object.Labels = labels.Merge(object.Labels, lo.OmitByKeys(node.Labels, node.LateLabels))
	object.Labels[v1alpha1.LabelRegistered] = "true"
	delete(object.Labels, v1alpha1.LabelInitialized)
	for key, value := range machine.Spec.Annotations {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, value)
	}
	if machine.Spec.Fingerprint != "" {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.AnnotationFingerprint, machine.Spec.Fingerprint)
	}

	// A pool's node lacks our taint. Once kube-scheduler has had the use of it, it may run pods that we have not seen yet.
	hold = hold && slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == v1alpha1.TaintUnregistered || taint.Key == taintUninitialized || taint.Key == corev1.TaintNodeNotReady
	})
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintUnregistered })
	// A custom image may not have set the taints. Startup taints are left, as their daemon may have been already.
	for _, taint := range v1alpha1.CoreTaints(machine.Spec.Taints) {
		if !slices.ContainsFunc(object.Spec.Taints, func(present corev1.Taint) bool { return present.MatchTaint(&taint) }) {
			object.Spec.Taints = append(object.Spec.Taints, taint)
		}
	}

	if hold && !object.Spec.Unschedulable {
		machines.Hold(object, now)
	}
}

// missingFrom says what a Node still lacks before it can run any of its pods, or "" when that is nothing.
func missingFrom(node *cluster.Node, awaited []*cluster.Pod) string {
	object, spec := node.Object, node.Machine.Spec
	if !node.Ready() {
		return "the Node is not Ready"
	}
	for _, taint := range object.Spec.Taints {
		if isTransientTaint(taint, spec.StartupTaints) {
			return fmt.Sprintf("the Node still has the taint %s", taint.Key)
		}
	}
	// A pool's roll goes on once its new node is initialized, whatever pods that has.
	if node.Missing == nil || (spec.Succeeds == "" && canServe(node, awaited)) {
		return ""
	}
	return node.Missing.String()
}

// canServe reports whether a node runs a pod, or could run one of the pending pods that it awaits.
func canServe(node *cluster.Node, awaited []*cluster.Pod) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.Moves() && node.MissingFor(pod) == nil }) ||
		slices.ContainsFunc(awaited, func(pod *cluster.Pod) bool { return node.MissingFor(pod) == nil })
}

// isTransientTaint reports whether a taint is one that a starting node loses by itself.
func isTransientTaint(taint corev1.Taint, startup []v1alpha1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, taintUninitialized:
		return true
	default:
		return slices.ContainsFunc(startup, func(s v1alpha1.Taint) bool { return s.Key == taint.Key && s.Effect == taint.Effect })
	}
}
