package state

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster/internal/requests"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// systemPriorities are the classes that every cluster has, and so no file lists.
var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// admission applies to a pod template the defaults that the API server would apply to its pods.
type admission struct {
	// limitRanges is by namespace.
	limitRanges     map[string]collections.Store[*corev1.LimitRange]
	runtimeClasses  collections.Store[*nodev1.RuntimeClass]
	priorityClasses collections.Store[*schedulingv1.PriorityClass]
}

func (a *admission) apply(object runtime.Object, gone bool) {
	switch object := object.(type) {
	case *corev1.LimitRange:
		ranges := a.limitRanges[object.Namespace]
		ranges.Apply(object, gone)
		a.limitRanges = collections.WithEntry(a.limitRanges, object.Namespace, ranges)
		if len(ranges) == 0 {
			delete(a.limitRanges, object.Namespace)
		}
	case *nodev1.RuntimeClass:
		a.runtimeClasses.Apply(object, gone)
	case *schedulingv1.PriorityClass:
		a.priorityClasses.Apply(object, gone)
	}
}

// admit returns the pod as the API server would store it. It does not modify its argument.
func (a *admission) admit(pod *corev1.Pod) *corev1.Pod {
	return withWindowsAddress(a.withDefaults(pod))
}

func (a *admission) withDefaults(pod *corev1.Pod) *corev1.Pod {
	defaults := a.defaultRequests(pod.Namespace)
	priority := a.priority(&pod.Spec)
	runtimeClass := a.runtimeClasses.Named(lo.FromPtr(pod.Spec.RuntimeClassName))
	if len(defaults) == 0 && runtimeClass == nil && priority == lo.FromPtr(pod.Spec.Priority) {
		return pod
	}
	admitted := *pod
	spec := &admitted.Spec
	spec.Priority = new(priority)
	if spec.Resources != nil { // The API server defaults these before it applies a LimitRange.
		spec.Resources = requests.PodLevel(pod)
	}
	withDefaults := func(container corev1.Container, _ int) corev1.Container {
		container.Resources.Requests = lo.Assign(defaults, requests.Stated(container.Resources))
		return container
	}
	spec.Containers, spec.InitContainers = lo.Map(spec.Containers, withDefaults), lo.Map(spec.InitContainers, withDefaults)
	if runtimeClass != nil && runtimeClass.Overhead != nil {
		spec.Overhead = runtimeClass.Overhead.PodFixed
	}
	if runtimeClass != nil && runtimeClass.Scheduling != nil {
		spec.NodeSelector = lo.Assign(runtimeClass.Scheduling.NodeSelector, spec.NodeSelector)
		spec.Tolerations = slices.Concat(spec.Tolerations, runtimeClass.Scheduling.Tolerations)
	}
	return &admitted
}

// defaultRequests follows a LimitRange's own defaults: the default request, else the default limit, else
// the maximum, else the minimum.
func (a *admission) defaultRequests(namespace string) corev1.ResourceList {
	ranges := a.limitRanges[namespace]
	if len(ranges) == 0 {
		return nil
	}
	var defaults corev1.ResourceList
	for _, limitRange := range ranges.Sorted() {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				defaults = lo.Assign(item.Min, item.Max, item.Default, item.DefaultRequest, defaults)
			}
		}
	}
	return defaults
}

func (a *admission) priority(spec *corev1.PodSpec) int32 {
	switch class := a.priorityClasses.Named(spec.PriorityClassName); {
	case spec.Priority != nil:
		return *spec.Priority
	case class != nil:
		return class.Value
	case spec.PriorityClassName != "":
		return systemPriorities[spec.PriorityClassName]
	}
	var defaults []int32
	for _, class := range a.priorityClasses {
		if class.GlobalDefault {
			defaults = append(defaults, class.Value)
		}
	}
	return lo.Min(defaults)
}

// withWindowsAddress does what EKS's webhook does: a pod that selects Windows in its nodeSelector, and is not on the host's network,
// gets a request for an address in its first container. It does not modify its argument.
func withWindowsAddress(pod *corev1.Pod) *corev1.Pod {
	spec := &pod.Spec
	selects := v1alpha1.IsWindows(spec.NodeSelector) || spec.NodeSelector["beta.kubernetes.io/os"] == string(corev1.Windows)
	if !selects || spec.HostNetwork || len(spec.Containers) == 0 {
		return pod
	}
	admitted := *pod
	admitted.Spec.Containers = slices.Clone(spec.Containers)
	first := &admitted.Spec.Containers[0].Resources
	first.Requests = lo.Assign(first.Requests,
		corev1.ResourceList{catalog.ResourceWindowsAddress: *resource.NewQuantity(1, resource.DecimalSI)})
	return &admitted
}
