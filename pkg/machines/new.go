package machines

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// New returns the Machine for a planned node. The name is chosen here and not by the API server, so that a create whose reply
// was lost can be looked up.
func New(planned *scheduling.Machine, purpose *v1alpha1.Purpose) *v1alpha1.Machine {
	if planned.Source.Pool != nil {
		machine := NewForPool(planned.Source.Pool)
		machine.Spec.Purpose = purpose
		Assign(machine, planned.Pods)
		return machine
	}
	provisioner := planned.Source.Provisioner
	ownership := labels.Set{v1alpha1.LabelProvisioner: provisioner.Name}
	template := provisioner.Spec.NodeTemplate.DeepCopy()
	template.Labels = labels.Merge(labels.Merge(template.Labels, planned.CustomLabels), ownership)

	machine := &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name:       provisioner.Name + "-" + rand.String(6),
			Labels:     ownership,
			Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.MachineSpec{
			Provisioner:         provisioner.Name,
			CapacityType:        planned.Offering.CapacityType,
			CapacityReservation: planned.Offering.Reservation,
			Candidates:          planned.Candidates,
			Subnet:              planned.Subnet,
			DiskSize:            planned.Offering.Disk.GiB,
			NodeTemplate:        *template,
			Delivery:            provisioner.Spec.Delivery,
			Purpose:             purpose,
			Fingerprint:         disruption.Fingerprint(provisioner),
		},
	}
	Assign(machine, planned.Pods)
	return machine.DeepCopy() // A create decodes its reply into the object, which must not reach the plan's slices.
}

// Assign records the pods that a Machine is to run, in place of any earlier ones.
func Assign(machine *v1alpha1.Machine, pods []*cluster.Pod) {
	machine.Spec.Shapes, machine.Spec.Requests, machine.Spec.VolumeDrivers = nil, nil, nil
	AssignMore(machine, pods)
}

// AssignMore records pods that a Machine is to run beside the earlier ones.
func AssignMore(machine *v1alpha1.Machine, pods []*cluster.Pod) {
	shapes := lo.KeyBy(machine.Spec.Shapes, func(shape v1alpha1.ShapeCount) string { return shape.ID })
	drivers := sets.New(machine.Spec.VolumeDrivers...)
	requests := catalog.ResourcesOf(machine.Spec.Requests)
	for _, pod := range pods {
		shape := shapes[pod.Shape.ID]
		if shape.Example == "" {
			shape.ID, shape.Example = pod.Shape.ID, pod.Key()
			if pod.Owner.Kind == cluster.KindReplicaSet {
				shape.ReplicaSet = pod.Owner.Name
			}
		}
		shape.Count++
		shapes[pod.Shape.ID] = shape
		requests = requests.Add(pod.Shape.Requests)
		if pod.Volumes != nil {
			for _, attachment := range pod.Volumes.Attachments {
				drivers.Insert(attachment.Driver)
			}
		}
	}
	machine.Spec.Shapes = slices.SortedFunc(maps.Values(shapes), func(a, b v1alpha1.ShapeCount) int { return cmp.Compare(a.ID, b.ID) })
	machine.Spec.Requests = requests.List()
	machine.Spec.VolumeDrivers = sets.List(drivers)
}
