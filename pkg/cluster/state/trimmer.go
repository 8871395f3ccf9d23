package state

import (
	"maps"
	"reflect"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Trimmer trims objects that will be cached for long. It also lets the pods of one owner share their equal parts, which
// take most of a pod's memory. The zero value is ready, and is safe for concurrent use.
type Trimmer struct {
	mu sync.Mutex
	// latest is weak, so that no pod outlives its deletion.
	latest map[ownerKey]weak.Pointer[corev1.Pod]
}

// ownerKey groups pods that are likely to be identical. It includes the zone, because binding adds that as a label.
type ownerKey struct {
	owner types.UID
	zone  string
}

// maxOwnerKeys is how many are remembered before all are forgotten.
const maxOwnerKeys = 1 << 14

// Trim is the package's Trim, and also drops most of workloads' pod templates. What it returns must never be modified.
func (t *Trimmer) Trim(object any) (any, error) {
	trimmed, err := Trim(trimController(object))
	if pod, isPod := trimmed.(*corev1.Pod); isPod {
		t.share(pod)
	}
	return trimmed, err
}

func (t *Trimmer) share(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest == nil || len(t.latest) >= maxOwnerKeys {
		t.latest = map[ownerKey]weak.Pointer[corev1.Pod]{}
	}
	key := ownerKey{owner.UID, pod.Labels[corev1.LabelTopologyZone]}
	if sibling := t.latest[key].Value(); sibling != nil {
		shareParts(pod, sibling)
	}
	t.latest[key] = weak.Make(pod)
}

func shareParts(pod, sibling *corev1.Pod) {
	if maps.Equal(pod.Labels, sibling.Labels) {
		pod.Labels = sibling.Labels
	}
	shareEqual(&pod.OwnerReferences, &sibling.OwnerReferences)
	shareEqual(&pod.Spec.Containers, &sibling.Spec.Containers)
	shareEqual(&pod.Spec.InitContainers, &sibling.Spec.InitContainers)
	shareEqual(&pod.Spec.NodeSelector, &sibling.Spec.NodeSelector)
	shareEqual(&pod.Spec.Affinity, &sibling.Spec.Affinity)
	shareEqual(&pod.Spec.Tolerations, &sibling.Spec.Tolerations)
	shareEqual(&pod.Spec.TopologySpreadConstraints, &sibling.Spec.TopologySpreadConstraints)
	shareEqual(&pod.Status.Conditions, &sibling.Status.Conditions)
}

func shareEqual[T any](own, other *T) {
	if reflect.DeepEqual(own, other) {
		*own = *other
	}
}
