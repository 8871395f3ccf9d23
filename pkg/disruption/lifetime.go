package disruption

import (
	"hash/crc32"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// expiryJitter is the share of its lifetime by which a node may expire early.
const expiryJitter = 0.05

// born returns when a node was created, and zero for one from a file that does not say.
// An adopted instance is older than its Machine.
func born(node *cluster.Node) time.Time {
	return earliest(node.Machine.CreationTimestamp.Time, trueSince(node.Machine, v1alpha1.ConditionLaunched))
}

// expiry returns when a node expires, and zero when it does not. The jitter follows from the node's name, so
// it survives a restart.
func (f *fleet) expiry(node *cluster.Node) time.Time {
	lifetime, expires := f.settings.ExpireAfter.Get()
	if !expires || born(node).IsZero() {
		return time.Time{}
	}
	draw := float64(crc32.ChecksumIEEE([]byte(node.Name))) / math.MaxUint32
	return born(node).Add(lifetime - time.Duration(draw*expiryJitter*float64(lifetime)))
}

// outdatedSince returns when the controller first found a node drifted or expired, and zero if it has not.
func outdatedSince(node *cluster.Node) time.Time {
	return trueSince(node.Machine, v1alpha1.ConditionOutdated)
}

func trueSince(machine *v1alpha1.Machine, condition string) time.Time {
	if !machine.Is(condition) {
		return time.Time{}
	}
	return meta.FindStatusCondition(machine.Status.Conditions, condition).LastTransitionTime.Time
}

// healthConditions are True on a healthy node. All but the first come from EKS's node monitoring agent.
var healthConditions = []corev1.NodeConditionType{
	corev1.NodeReady, "AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady",
}

// symptomOf returns the condition that has shown a node to be unhealthy for longest, or nil.
func symptomOf(node *cluster.Node) *corev1.NodeCondition {
	if node.Object == nil {
		return nil
	}
	var oldest *corev1.NodeCondition
	for i := range node.Object.Status.Conditions {
		condition := &node.Object.Status.Conditions[i]
		failing := condition.Status == corev1.ConditionFalse || (condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown)
		if failing && slices.Contains(healthConditions, condition.Type) &&
			(oldest == nil || condition.LastTransitionTime.Before(&oldest.LastTransitionTime)) {
			oldest = condition
		}
	}
	return oldest
}
