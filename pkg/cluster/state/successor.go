package state

import (
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/internal/requests"
)

// A pod's successor is the pod that its controller creates once it is evicted. It lacks any resize or relabelling that
// the running pod has had. But it is not the bare template either, because admission adds to that. So we take the
// running pod and undo the later changes: exactly if we saw the pod before it had a node, and otherwise as far as the
// template shows them.

// The Vertical Pod Autoscaler puts these annotations on the pods that it has sized. It gives their successors the same
// size.
const (
	vpaSetAtAdmission = "vpaUpdates"
	vpaSetInPlace     = "vpaInPlaceUpdated"
)

func sizedByVPA(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, vpaSetAtAdmission) || metav1.HasAnnotation(pod.ObjectMeta, vpaSetInPlace)
}

func (s *Cache) refreshSuccessors(owner cluster.WorkloadKey) Change {
	var change Change
	for entry := range s.templates.pods[owner] {
		next := *entry.pod
		s.setSuccessor(entry, &next)
		change |= s.publishPod(entry, &next)
	}
	return change
}

// setSuccessor fills in the Successor of a pod that is about to be published.
func (s *Cache) setSuccessor(entry *podEntry, pod *cluster.Pod) {
	next := s.successorOf(entry, pod)
	if next != nil && next.ID == pod.Shape.ID {
		s.shapes.release(next)
		next = nil
	}
	s.shapes.release(entry.successor)
	entry.successor, pod.Successor = next, nil
	if next != nil {
		pod.Successor = next.Shape
	}
}

// successorOf returns the successor's shape, or nil if it is clearly the pod's own. The caller must release it.
func (s *Cache) successorOf(entry *podEntry, pod *cluster.Pod) *internedShape {
	if entry.object == nil || pod.NodeName == "" || pod.Assumed || pod.Owner.Kind == "" || pod.BelongsToNode() || pod.Released {
		return nil
	}
	template, newer := s.templateFor(pod)
	created := entry.created
	switch {
	case newer:
	case created != nil && created.ID == pod.Shape.ID:
		return nil
	case created == nil && (template == nil || !template.mayDifferFrom(entry.object)):
		return nil
	}
	next := *entry.object
	next.Status = corev1.PodStatus{}
	if created != nil {
		next.Labels = created.Labels
	}
	if created == nil || newer {
		s.restore(&next, template, newer)
	}
	needs := cluster.NeedsOf(&next)
	if created != nil && !newer && !sizedByVPA(&next) {
		needs.Requests = created.Requests
	}
	return s.shapes.acquire(pod.Namespace, next.Labels, &needs)
}

// neverEdited reports whether a pod's spec is unchanged since admission. Deleting a pod also raises its generation.
func neverEdited(pod *corev1.Pod) bool {
	return pod.Generation == 1 || (pod.Generation == 2 && pod.DeletionTimestamp != nil)
}

// mayDifferFrom is a quick test that rules out most pods.
func (t *podTemplate) mayDifferFrom(pod *corev1.Pod) bool {
	for key, value := range t.Labels {
		if own, present := pod.Labels[key]; !present || own != value {
			return true
		}
	}
	if neverEdited(pod) {
		return false
	}
	sameRequests := func(a, b corev1.Container) bool {
		stated := requests.Stated(a.Resources)
		return len(stated) == len(b.Resources.Requests) && !requests.Differ(stated, b.Resources.Requests)
	}
	return requests.IsResizing(pod) || t.Spec.Resources != nil || !slices.EqualFunc(t.Spec.Containers, pod.Spec.Containers, sameRequests) ||
		!slices.EqualFunc(t.Spec.InitContainers, pod.Spec.InitContainers, sameRequests)
}

// restore resets a shallow copy of a pod to its template's values. It keeps labels and containers that the template
// lacks, because admission may have added them.
func (s *Cache) restore(pod *corev1.Pod, template *podTemplate, newer bool) {
	stated := &s.admission.admit(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}, Spec: template.Spec}).Spec
	pod.Labels = labels.Merge(pod.Labels, template.Labels)
	if newer {
		pod.Labels[appsv1.StatefulSetRevisionLabel] = template.revision
		applyNewerTemplate(&pod.Spec, stated)
	}
	if sizedByVPA(pod) || (neverEdited(pod) && !newer) {
		return
	}
	// Without a generation, a larger request could come from a webhook as well as from a resize.
	onlyRaise := pod.Generation == 0 && !newer
	pod.Spec.Containers = restoreContainers(pod.Spec.Containers, stated.Containers, onlyRaise)
	pod.Spec.InitContainers = restoreContainers(pod.Spec.InitContainers, stated.InitContainers, onlyRaise)
	if stated.Resources != nil {
		pod.Spec.Resources = new(restoreRequests(lo.FromPtr(pod.Spec.Resources), *stated.Resources, onlyRaise))
	}
}

// applyNewerTemplate gives a pod the placement rules and the further containers of a newer template.
func applyNewerTemplate(spec, stated *corev1.PodSpec) {
	cluster.CopyPlacementRules(spec, stated)
	added := lo.Reject(spec.Tolerations, func(own corev1.Toleration, _ int) bool {
		return slices.ContainsFunc(stated.Tolerations, func(other corev1.Toleration) bool { return other.MatchToleration(&own) })
	})
	spec.Tolerations = slices.Concat(stated.Tolerations, added)
	name := func(container corev1.Container) string { return container.Name }
	spec.Containers = lo.UniqBy(slices.Concat(spec.Containers, stated.Containers), name)
	spec.InitContainers = lo.UniqBy(slices.Concat(spec.InitContainers, stated.InitContainers), name)
}

func restoreContainers(containers, stated []corev1.Container, onlyRaise bool) []corev1.Container {
	return lo.Map(containers, func(container corev1.Container, _ int) corev1.Container {
		if namesake, found := lo.Find(stated, func(other corev1.Container) bool { return other.Name == container.Name }); found {
			container.Resources = restoreRequests(container.Resources, namesake.Resources, onlyRaise)
		}
		return container
	})
}

func restoreRequests(own, stated corev1.ResourceRequirements, onlyRaise bool) corev1.ResourceRequirements {
	restored := lo.Assign(requests.Stated(own))
	for name, quantity := range requests.Stated(stated) {
		if present := restored[name]; !onlyRaise || quantity.AsApproximateFloat64() > present.AsApproximateFloat64() {
			restored[name] = quantity
		}
	}
	return corev1.ResourceRequirements{Requests: restored}
}
