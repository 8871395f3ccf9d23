package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster/internal/prefix"
)

// readinessPrefixes are the key prefixes of taints that keep pods off a node until an agent has started there.
var readinessPrefixes = []string{
	"readiness.k8s.io/",
	"startup-taint.cluster-autoscaler.kubernetes.io/",
	"ignore-taint.cluster-autoscaler.kubernetes.io/",
	"cni.istio.io/not-ready",
}

// readinessSuffix matches the readiness taints of Cilium, and of the CSI drivers for EBS, EFS, FSx and S3.
const readinessSuffix = "/agent-not-ready"

// statePrefixes are the key prefixes of taints that say that a node is unhealthy or being removed.
var statePrefixes = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", v1alpha1.Group + "/",
	"ToBeDeletedBy", "DeletionCandidateOf", "status-taint.cluster-autoscaler.kubernetes.io/", "aws-node-termination-handler/",
}

// IsReadinessTaint reports whether a taint is known to be removed once an agent has started on its node.
func IsReadinessTaint(taint corev1.Taint) bool {
	return IsHardTaint(taint) && (strings.HasSuffix(taint.Key, readinessSuffix) || prefix.HasAny(taint.Key, readinessPrefixes))
}

// IsStateTaint reports whether a taint says that its node is unhealthy or being removed.
func IsStateTaint(taint corev1.Taint) bool { return prefix.HasAny(taint.Key, statePrefixes) }

// PermanentTaints returns a Node's taints without its state and readiness taints.
func PermanentTaints(node *corev1.Node) []v1alpha1.Taint {
	var lasting []v1alpha1.Taint
	for _, taint := range node.Spec.Taints {
		if !IsStateTaint(taint) && !IsReadinessTaint(taint) {
			lasting = append(lasting, v1alpha1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return lasting
}

// IsHardTaint reports whether a taint keeps pods off, and is more than a preference.
func IsHardTaint(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
