package kubelet

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// givenResources returns what each container runs with. The API server lets a pod be resized only if its status has that.
func givenResources(pod *corev1.Pod) map[string]*corev1.ResourceRequirements {
	return lo.SliceToMap(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) (string, *corev1.ResourceRequirements) {
		return status.Name, status.Resources
	})
}

func asksForResize(pod *corev1.Pod) bool {
	given := givenResources(pod)
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return given[container.Name] != nil && !equality.Semantic.DeepEqual(*given[container.Name], container.Resources)
	})
}

// resize gives pods the resources that they now ask for. One that does not fit waits until there is room.
func (w *PodWork) resize(admitted []*corev1.Pod, node *corev1.Node) {
	for _, pod := range admitted {
		updated := func(other *corev1.Pod) bool { return other.Namespace == pod.Namespace && other.Name == pod.Name }
		if !asksForResize(pod) || slices.ContainsFunc(w.Update, updated) {
			continue
		}
		if others := usageOf(lo.Without(admitted, pod)); others.admit(pod, node) != nil {
			continue
		}
		resized := pod.DeepCopy()
		asked := lo.KeyBy(resized.Spec.Containers, func(container corev1.Container) string { return container.Name })
		for i := range resized.Status.ContainerStatuses {
			status := &resized.Status.ContainerStatuses[i]
			status.Resources = new(asked[status.Name].Resources)
		}
		w.Update = append(w.Update, resized)
	}
}
