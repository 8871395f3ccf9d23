package workloads

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

var replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")

func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func selects(set *appsv1.ReplicaSet, pod *corev1.Pod) bool {
	return set.Labels[hashLabel] == pod.Labels[hashLabel] && set.Namespace == pod.Namespace &&
		selectorOf(set.Spec.Selector).Matches(labels.Set(pod.Labels))
}

func (m *Manager) syncReplicaSet(name string, now time.Time) {
	set := store.Named[*appsv1.ReplicaSet](m.store, name)
	if set == nil {
		return
	}
	d := m.deployments[controllerOf(set).Name]
	m.deploymentQueue.Add(d.Name)
	active := m.claimPods(set)
	for range int(*set.Spec.Replicas) - len(active) {
		apiserver.CreatePod(m.store, m.newPod(set, replicaSetKind, &set.Spec.Template))
	}
	if excess := len(active) - int(*set.Spec.Replicas); excess > 0 {
		sortForDeletion(active, m.podsByNode(d), now)
		for _, pod := range active[:excess] {
			apiserver.DeletePod(m.store, pod, nil)
		}
	}
}

// claimPods adopts the orphans that a ReplicaSet selects, releases the pods that it does not, and returns its active pods.
func (m *Manager) claimPods(set *appsv1.ReplicaSet) []*corev1.Pod {
	for _, pod := range m.podsOf("") {
		if apiserver.IsActive(pod) && selects(set, pod) {
			store.Edit(m.store, pod, func(p *corev1.Pod) {
				p.OwnerReferences = append(p.OwnerReferences, *metav1.NewControllerRef(set, replicaSetKind))
			})
		}
	}
	selector := selectorOf(set.Spec.Selector)
	var active []*corev1.Pod
	for _, pod := range m.podsOf(set.UID) {
		switch {
		case !apiserver.IsActive(pod):
		case selector.Matches(labels.Set(pod.Labels)):
			active = append(active, pod)
		default:
			store.Edit(m.store, pod, func(p *corev1.Pod) {
				p.OwnerReferences = slices.DeleteFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == set.UID })
			})
		}
	}
	return active
}

// podsByNode counts the active pods of all of a Deployment's ReplicaSets.
func (m *Manager) podsByNode(d *deployment) map[string]int {
	counts := map[string]int{}
	for _, set := range d.sets {
		for _, pod := range m.owned[set.UID] {
			if apiserver.IsActive(pod) {
				counts[pod.Spec.NodeName]++
			}
		}
	}
	return counts
}

// sortForDeletion puts first the pods that a ReplicaSet gives up first. The counts are taken once, so a scale-in can take
// all of the pods on one node.
func sortForDeletion(pods []*corev1.Pod, relatedOnNode map[string]int, now time.Time) {
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		byAge := func(first, second time.Time) int {
			if first.Equal(second) {
				return 0
			}
			return cmp.Or(cmp.Compare(ageBucket(first, now), ageBucket(second, now)), cmp.Compare(a.UID, b.UID))
		}
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(relatedOnNode[b.Spec.NodeName], relatedOnNode[a.Spec.NodeName]),
			byAge(readySince(a), readySince(b)),
			byAge(a.CreationTimestamp.Time, b.CreationTimestamp.Time))
	})
}

// progress orders pods that are unassigned, pending, running and Ready.
func progress(pod *corev1.Pod) int {
	switch {
	case pod.Spec.NodeName == "":
		return 0
	case pod.Status.Phase == corev1.PodPending:
		return 1
	case !apiserver.IsHealthy(pod):
		return 2
	}
	return 3
}

func deletionCost(pod *corev1.Pod) int {
	cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // A pod without one costs 0.
	return cost
}

func readySince(pod *corev1.Pod) time.Time {
	return lo.FromPtr(apiserver.TrueCondition(pod, corev1.PodReady)).LastTransitionTime.Time
}

// ageBucket is the same for ages with the same binary logarithm, in nanoseconds.
func ageBucket(since, now time.Time) int { return bits.Len64(uint64(max(now.Sub(since), 0))) }
