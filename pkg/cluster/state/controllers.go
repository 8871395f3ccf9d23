package state

import (
	"maps"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// controllerTable holds the Controllers in a map that snapshots share until it changes.
type controllerTable struct {
	byKey  map[cluster.WorkloadKey]cluster.Controller
	shared bool
}

func (t *controllerTable) list() map[cluster.WorkloadKey]cluster.Controller {
	t.shared = true
	return t.byKey
}

func (s *Cache) applyController(object metav1.Object, gone bool) Change {
	key, controller, template := readController(object)
	change := s.controllers.apply(key, controller, gone)
	if change != 0 {
		change |= s.workloadChanged(key)
	}
	// The template may have been trimmed away.
	return change | s.applyTemplate(key, unlessGone(template, gone || len(template.Spec.Containers) == 0))
}

func (t *controllerTable) apply(key cluster.WorkloadKey, next cluster.Controller, gone bool) Change {
	// Of a Deployment's many ReplicaSets, nearly all have no replicas and no pods.
	gone = gone || (key.Kind == cluster.KindReplicaSet && next.Replicas == 0)
	stored, present := t.byKey[key]
	next.Rescaled = present && (stored.Rescaled || stored.Replicas != next.Replicas)
	if (gone && !present) || (!gone && present && stored == next) {
		return 0
	}
	if t.shared {
		t.byKey, t.shared = maps.Clone(t.byKey), false
	}
	if gone {
		delete(t.byKey, key)
	} else {
		t.byKey[key] = next
	}
	return Other
}

func readController(object metav1.Object) (cluster.WorkloadKey, cluster.Controller, *podTemplate) {
	key := cluster.WorkloadKey{Namespace: object.GetNamespace(), Name: object.GetName()}
	controller, template := cluster.Controller{UID: object.GetUID()}, &podTemplate{}
	var replicas *int32
	switch object := object.(type) {
	case *appsv1.Deployment:
		key.Kind, replicas, template.PodTemplateSpec = cluster.KindDeployment, object.Spec.Replicas, object.Spec.Template
		controller.Surges = surges(object.Spec.Strategy)
	case *appsv1.StatefulSet:
		key.Kind, replicas, template.PodTemplateSpec = cluster.KindStatefulSet, object.Spec.Replicas, object.Spec.Template
		partition := lo.FromPtr(lo.FromPtr(object.Spec.UpdateStrategy.RollingUpdate).Partition)
		template.revision, template.partition = object.Status.UpdateRevision, int(lo.FromPtr(object.Spec.Ordinals).Start+partition)
	case *appsv1.ReplicaSet:
		key.Kind, replicas, template.PodTemplateSpec = cluster.KindReplicaSet, object.Spec.Replicas, object.Spec.Template
	}
	controller.Replicas = int(lo.FromPtrOr(replicas, 1))
	return key, controller, template
}

func surges(strategy appsv1.DeploymentStrategy) bool {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	if strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxSurge == nil {
		return true
	}
	extra, err := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
	return err == nil && extra > 0
}

// trimController keeps only what readController reads, because pod templates take most of these objects' memory.
func trimController(object any) any {
	identity := func(m metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion}
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &appsv1.Deployment{
			ObjectMeta: identity(o.ObjectMeta),
			Spec: appsv1.DeploymentSpec{
				Replicas: o.Spec.Replicas, Strategy: o.Spec.Strategy, Template: trimTemplate(&o.Spec.Template),
			},
		}
	case *appsv1.StatefulSet:
		return &appsv1.StatefulSet{
			ObjectMeta: identity(o.ObjectMeta),
			Spec: appsv1.StatefulSetSpec{
				Replicas: o.Spec.Replicas, Ordinals: o.Spec.Ordinals, UpdateStrategy: o.Spec.UpdateStrategy,
				Template: trimTemplate(&o.Spec.Template),
			},
			Status: appsv1.StatefulSetStatus{UpdateRevision: o.Status.UpdateRevision},
		}
	case *appsv1.ReplicaSet:
		trimmed := &appsv1.ReplicaSet{ObjectMeta: identity(o.ObjectMeta), Spec: appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas}}
		// A buffer may name one that has no pods.
		if lo.FromPtrOr(o.Spec.Replicas, 1) > 0 || len(o.OwnerReferences) == 0 {
			trimmed.Spec.Template = trimTemplate(&o.Spec.Template)
		}
		return trimmed
	}
	return object
}
