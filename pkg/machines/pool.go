package machines

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// NewForPool returns a placeholder Machine for one more instance of a pool. The launch loop ignores it. Instead the pool grows by
// one, and gives it the next instance that its group starts. Until then it reserves that room, across restarts too.
func NewForPool(pool v1alpha1.Pool) *v1alpha1.Machine {
	ref := pool.Ref()
	machine := &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name:       ref.Name + "-" + rand.String(6),
			Labels:     map[string]string{ref.Label(): ref.Name},
			Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.MachineSpec{Pool: &ref, Delivery: v1alpha1.DeliveryScheduler},
	}
	RefreshTemplate(machine, pool)
	if v1alpha1.Autoscales(pool) {
		machine.Spec.Delivery = v1alpha1.DeliveryBind
	}
	return machine
}

// RefreshTemplate gives a pool's Machine the pool's current labels, taints and kubelet settings.
func RefreshTemplate(machine *v1alpha1.Machine, pool v1alpha1.Pool) {
	machine.Spec.NodeTemplate = *pool.PoolSpec().NodeTemplate.DeepCopy()
	machine.Spec.Labels = pool.NodeLabels()
}

// SetPredecessor names the Machine that a pool's Machine replaces in a roll.
func SetPredecessor(machine *v1alpha1.Machine, predecessor string) {
	machine.Spec.Succeeds = predecessor
}
