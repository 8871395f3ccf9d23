package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// NodeSource is somewhere that nodes can be bought.
type NodeSource struct {
	Name string
	// One of Provisioner and Pool is set. A pool is named Kind/name, and has one offering: what all of its
	// instances have. Its zone and capacity type are empty where they may differ.
	Provisioner *v1alpha1.Provisioner
	Pool        v1alpha1.Pool
	Weight      int32
	Limits      corev1.ResourceList
	Used        Usage
	// NotReady says why nothing can be bought from it at present.
	NotReady string
	// WhyEmpty says why its Menu has no offerings, even while NotReady has another reason.
	WhyEmpty string
	// Learned is what its status should record of what its nodes have shown.
	Learned []v1alpha1.LearnedCapacity
	// Menu stays the same pointer for as long as its content does, so what is derived from it can be kept.
	*OfferingSet
}

// Fruitless returns the records of its launches and actions that did not achieve what they were for.
func (s *NodeSource) Fruitless() []v1alpha1.Fruitless {
	if s.Pool != nil {
		return s.Pool.PoolStatus().Fruitless
	}
	return s.Provisioner.Status.Fruitless
}
