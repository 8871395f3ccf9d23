package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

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
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, machines.TaintUninitialized:
		return true
	default:
		return slices.ContainsFunc(startup, func(s v1alpha1.Taint) bool { return s.Key == taint.Key && s.Effect == taint.Effect })
	}
}
