package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ExtraResources are resources that the nodes of some instance types have.
type ExtraResources struct {
	// Selector picks instance types by their labels. An empty one picks all.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="self.all(r, !has(r.minValues))",message="minValues has no meaning in a selector"
	// +kubebuilder:validation:XValidation:rule="self.all(r, r.key.startsWith('karpenter.k8s.aws/instance-') || r.key in ['node.kubernetes.io/instance-type', 'kubernetes.io/arch'])",message="a key must describe the instance type: node.kubernetes.io/instance-type, kubernetes.io/arch or karpenter.k8s.aws/instance-*"
	Selector []Requirement `json:"selector,omitempty"`
	// Capacity is what each node has. Huge pages are taken out of its allocatable memory. An amount replaces the
	// catalog's count of an accelerator, as time-slicing does.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=12
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^(hugepages-[0-9]+[KMG]i|[a-z0-9.-]+/[A-Za-z0-9_.-]+)$'))",message="must be huge pages such as hugepages-2Mi, or an extended resource such as example.com/fuse"
	// +kubebuilder:validation:XValidation:rule="self.all(k, type(self[k]) == int ? self[k] >= 0 : !self[k].startsWith('-'))",message="must not be negative"
	Capacity map[corev1.ResourceName]Amount `json:"capacity"`
}

// Limits reject exponents with a CEL rule. Inside a list, that rule would exceed the cost that the API server allows. A
// pattern costs nothing, but needs a type of its own.

// Amount is a whole quantity with no exponent, such as 20 or 8Gi.
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Pattern=`^[0-9]{1,18}([KMGTPE]i|[kMGTPE])?$`
type Amount struct {
	resource.Quantity `json:",inline"`
}

// LearnedCapacity is what was observed on the running nodes of one instance type.
type LearnedCapacity struct {
	// InstanceType is the nodes' type.
	InstanceType string `json:"instanceType"`
	// ImageID is the image that they ran.
	ImageID string `json:"imageID,omitempty"`
	// Fingerprint is a hash of the settings that they were built from.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Memory is their memory capacity, and 0 when that is not known.
	Memory resource.Quantity `json:"memory"`
	// Allocatable is what they left for pods, with huge pages and extended resources.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// VolumeLimits holds the attachment limit of each CSI driver.
	VolumeLimits map[string]int32 `json:"volumeLimits,omitempty"`
	// Labels are the labels that other controllers added to them.
	Labels map[string]string `json:"labels,omitempty"`
	// Daemons are the per-node pods that DaemonSet templates do not predict: static pods, other controllers' daemons, and
	// DaemonSet pods that requested more than their template.
	Daemons []LearnedDaemon `json:"daemons,omitempty"`
	// Disputed names the labels, resources and daemons that the nodes disagreed on. These are not learned from a single node.
	Disputed []string `json:"disputed,omitempty"`
	// Settled is true once a node has run for ten minutes. Anything that is not listed is then assumed to be absent.
	Settled bool `json:"settled,omitempty"`
	// UnseenSince is when the last such node was removed, or when nodes with less room appeared. A day later, only the memory,
	// labels and extra resources are kept.
	UnseenSince *metav1.Time `json:"unseenSince,omitempty"`
}

// LearnedDaemon is a pod that runs on each node of a type.
type LearnedDaemon struct {
	// Name is namespace/kind/name of its controller. For a static pod, the kind is Node and the name is the pod's own.
	Name string `json:"name"`
	// Template is a hash of a DaemonSet's pod template. The size is forgotten when that changes.
	Template string `json:"template,omitempty"`
	// Requests is what the pod requested.
	Requests corev1.ResourceList `json:"requests,omitempty"`
}
