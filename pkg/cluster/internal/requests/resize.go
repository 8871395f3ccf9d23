package requests

import (
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// While a pod is resized in place, kube-scheduler counts the larger of what it asks for and what it has been given.

// IsResizing reports whether the resources that the kubelet has allocated differ from the pod's requests.
func IsResizing(pod *corev1.Pod) bool {
	if whole := pod.Spec.Resources; whole != nil && pod.Status.Resources != nil &&
		Differ(pod.Status.Resources.Requests, whole.Requests) {
		return true
	}
	return anyResizing(pod.Spec.Containers, pod.Status.ContainerStatuses) ||
		anyResizing(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
}

func anyResizing(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	if len(statuses) == 0 {
		return false
	}
	requests := map[string]corev1.ResourceList{}
	for i := range containers {
		requests[containers[i].Name] = containers[i].Resources.Requests
	}
	for i := range statuses {
		status := &statuses[i]
		asked, known := requests[status.Name]
		if known && (Differ(status.AllocatedResources, asked) || status.Resources != nil && Differ(status.Resources.Requests, asked)) {
			return true
		}
	}
	return false
}

// Differ reports whether the kubelet has stated resources, and they are not the requested ones.
func Differ(given, asked corev1.ResourceList) bool {
	return len(given) > 0 && !maps.EqualFunc(given, asked, func(a, b resource.Quantity) bool {
		return a.AsApproximateFloat64() == b.AsApproximateFloat64()
	})
}

// Given returns the parts of a status that say which resources the kubelet has allocated.
func Given(status *corev1.PodStatus) corev1.PodStatus {
	requests := func(given *corev1.ResourceRequirements) *corev1.ResourceRequirements {
		if given == nil {
			return nil
		}
		return &corev1.ResourceRequirements{Requests: bounded(given.Requests)}
	}
	given := func(s corev1.ContainerStatus, _ int) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: s.Name, Resources: requests(s.Resources), AllocatedResources: bounded(s.AllocatedResources)}
	}
	return corev1.PodStatus{
		Conditions: status.Conditions, Resources: requests(status.Resources), AllocatedResources: bounded(status.AllocatedResources),
		ContainerStatuses: lo.Map(status.ContainerStatuses, given), InitContainerStatuses: lo.Map(status.InitContainerStatuses, given),
	}
}
