package state

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// templateTable holds what controllers make their pods from, and the running pods that each would replace.
type templateTable struct {
	byOwner map[cluster.WorkloadKey]*podTemplate
	pods    collections.Index[cluster.WorkloadKey, *podEntry]
}

type podTemplate struct {
	corev1.PodTemplateSpec
	// revision is a StatefulSet's latest revision. Only pods with an ordinal of at least partition get it.
	revision  string
	partition int
}

func trimTemplate(template *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	spec := trimPod(&corev1.Pod{Spec: template.Spec}).Spec
	spec.Volumes = nil
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: spec}
}

// applyTemplate records a controller's pod template, or with nil that it has none.
func (s *Cache) applyTemplate(owner cluster.WorkloadKey, next *podTemplate) Change {
	old := s.templates.byOwner[owner]
	if next == nil {
		delete(s.templates.byOwner, owner)
	} else {
		s.templates.byOwner[owner] = next
	}
	if reflect.DeepEqual(old, next) {
		return 0
	}
	return s.refreshSuccessors(owner) | s.workloadChanged(owner) | s.preferences.followTemplate(old, next)
}

// ownersOf returns the controllers whose template may describe a running pod, the nearest first. Files often have a
// Deployment without its ReplicaSets.
func (s *Cache) ownersOf(pod *cluster.Pod) (owners [2]cluster.WorkloadKey) {
	if pod == nil || pod.NodeName == "" || pod.Assumed {
		return owners
	}
	if pod.Owner.Kind != cluster.KindReplicaSet && pod.Owner.Kind != cluster.KindStatefulSet {
		return owners
	}
	owners[0] = cluster.WorkloadKey{Namespace: pod.Namespace, Kind: pod.Owner.Kind, Name: pod.Owner.Name}
	if s.options.Offline {
		owners[1] = pod.Workload()
	}
	return owners
}

// followOwner updates the index of pods by owner when an entry's pod changes. Either pod may be nil.
func (s *Cache) followOwner(entry *podEntry, old, next *cluster.Pod) {
	before, after := s.ownersOf(old), s.ownersOf(next)
	if before == after {
		return
	}
	for _, owner := range before {
		s.templates.pods.Remove(owner, entry)
	}
	for _, owner := range after {
		if owner.Name != "" {
			s.templates.pods.Add(owner, entry)
		}
	}
}

// templateFor returns the template of a running pod's successor, or nil if it is unknown. newer is true when a
// StatefulSet has yet to update the pod to that template.
func (s *Cache) templateFor(pod *cluster.Pod) (template *podTemplate, newer bool) {
	owners := s.ownersOf(pod)
	template = cmp.Or(s.templates.byOwner[owners[0]], s.templates.byOwner[owners[1]])
	if template == nil || template.revision == "" {
		return template, false
	}
	if revision := pod.Shape.Labels[appsv1.StatefulSetRevisionLabel]; revision == "" || revision == template.revision {
		return template, false
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, pod.Owner.Name+"-"))
	if err != nil || ordinal < template.partition {
		return nil, false
	}
	return template, true
}
