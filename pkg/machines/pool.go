package machines

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Reasons for which a Machine is given up.
const (
	RegistrationTimeout   = "RegistrationTimeout"
	InitializationTimeout = "InitializationTimeout"
)

// NewForPool returns a Machine for one more instance of a pool. Nothing launches it: the pool grows by one, and gives
// it the next instance that its group starts. Until then it stands for that room, across restarts too.
func NewForPool(pool v1alpha1.Pool) *v1alpha1.Machine {
	ref, template := pool.Ref(), pool.PoolSpec().NodeTemplate.DeepCopy()
	template.Labels = pool.NodeLabels()
	machine := &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name:       ref.Name + "-" + rand.String(6),
			Labels:     map[string]string{ref.Label(): ref.Name},
			Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.MachineSpec{Pool: &ref, NodeTemplate: *template, Delivery: v1alpha1.DeliveryScheduler},
	}
	if v1alpha1.Autoscales(pool) {
		machine.Spec.Delivery = v1alpha1.DeliveryBind
	}
	return machine
}
