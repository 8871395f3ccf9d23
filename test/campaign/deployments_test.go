package campaign

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// bounds returns how many pods a rolling update may add, and how many it may do without.
func (s strategy) bounds() (surge, unavailable int32) {
	if s == surging {
		return 1, 0
	}
	return 0, 1
}

func (s strategy) spec() appsv1.DeploymentStrategy {
	if s == recreate {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	surge, unavailable := s.bounds()
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable)),
	}}
}

// runDeployment takes one step towards having all replicas in the ReplicaSet of the latest revision.
func (w *world) runDeployment(load *workload, pods []*corev1.Pod) {
	latest, wanted := w.latestReplicaSet(load), int32(load.replicas)
	older := slices.DeleteFunc(store.All[*appsv1.ReplicaSet](w.store), func(set *appsv1.ReplicaSet) bool {
		return set == latest || set.Spec.Template.Labels["app"] != load.name
	})
	podsOf := func(set *appsv1.ReplicaSet) []*corev1.Pod {
		return lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return metav1.IsControlledBy(pod, set) })
	}
	if load.strategy == recreate {
		for _, set := range older {
			w.resize(set, 0)
		}
		if lo.EveryBy(older, func(set *appsv1.ReplicaSet) bool { return len(podsOf(set)) == 0 }) {
			w.resize(latest, wanted)
		}
		return
	}
	surge, unavailable := load.strategy.bounds()
	old := lo.SumBy(older, func(set *appsv1.ReplicaSet) int32 { return *set.Spec.Replicas })
	spare := old + min(int32(lo.CountBy(podsOf(latest), isHealthy)), wanted) - (wanted - unavailable)
	w.resize(latest, min(wanted, max(*latest.Spec.Replicas, wanted+surge-old)))
	for _, set := range older {
		cut := lo.Clamp(spare, 0, *set.Spec.Replicas)
		spare -= cut
		w.resize(set, *set.Spec.Replicas-cut)
	}
}

// latestReplicaSet makes it if need be, with no replicas.
func (w *world) latestReplicaSet(load *workload) *appsv1.ReplicaSet {
	hash := fmt.Sprint("r", load.revision)
	name := load.name + "-" + hash
	if set := store.Named[*appsv1.ReplicaSet](w.store, name); set != nil {
		return set
	}
	spec := store.Named[*appsv1.Deployment](w.store, load.name).Spec.DeepCopy()
	spec.Selector.MatchLabels[hashLabel], spec.Template.Labels[hashLabel] = hash, hash
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name), Labels: spec.Template.Labels,
			OwnerReferences: controlledBy(deployment, load.name),
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: spec.Selector, Template: spec.Template},
	}
	w.store.Save(set)
	return set
}

func (w *world) resize(set *appsv1.ReplicaSet, replicas int32) {
	if *set.Spec.Replicas != replicas {
		store.Edit(w.store, set, func(s *appsv1.ReplicaSet) {
			s.Spec.Replicas = &replicas
			s.Generation++
		})
	}
}
