package testobjects

import (
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// NodeBuilder builds a Node.
type NodeBuilder struct{ *corev1.Node }

// Node starts a ready on-demand node that is not ours, with the labels and the estimated size of its type.
func Node(name, instanceType, zone string) NodeBuilder {
	t := Catalog().Type(instanceType)
	capacity, allocatable := catalog.Size(t, catalog.Setup{})
	node := &corev1.Node{
		ObjectMeta: named("", name),
		Spec:       corev1.NodeSpec{ProviderID: "aws:///" + zone + "/i-" + name},
		Status: corev1.NodeStatus{
			Capacity:    capacity.List(),
			Allocatable: allocatable.List(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	node.Labels = labels.Merge(t.Labels(), labels.Set{
		corev1.LabelHostname:       name,
		corev1.LabelTopologyRegion: Catalog().Region,
		corev1.LabelTopologyZone:   zone,
		v1alpha1.LabelCapacityType: string(v1alpha1.OnDemand),
	})
	return NodeBuilder{node}
}

// With makes any other change.
func (b NodeBuilder) With(change func(*corev1.Node)) NodeBuilder {
	change(b.Node)
	return b
}

// Label sets a label.
func (b NodeBuilder) Label(key, value string) NodeBuilder {
	b.Labels[key] = value
	return b
}

// Taint adds a NoSchedule taint.
func (b NodeBuilder) Taint(key, value string) NodeBuilder {
	b.Spec.Taints = append(b.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
	return b
}

// Allocatable replaces amounts, by names and quantities in turn.
func (b NodeBuilder) Allocatable(pairs ...string) NodeBuilder {
	b.Status.Allocatable = lo.Assign(b.Status.Allocatable, Resources(pairs...))
	return b
}

// Cordon makes it unschedulable.
func (b NodeBuilder) Cordon() NodeBuilder {
	b.Spec.Unschedulable = true
	return b.Taint(corev1.TaintNodeUnschedulable, "")
}

// NotReady makes it so, from so long before Now.
func (b NodeBuilder) NotReady(since time.Duration) NodeBuilder {
	b.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(Now.Add(-since))},
	}
	return b.Taint(corev1.TaintNodeNotReady, "")
}

// MachineBuilder builds a Machine and its Node, which has the same name. Snapshot takes both from it.
type MachineBuilder struct {
	*v1alpha1.Machine
	// Node holds nil until the Machine has registered.
	Node NodeBuilder
}

var machineSteps = []string{
	v1alpha1.ConditionLaunched, v1alpha1.ConditionRegistered, v1alpha1.ConditionInitialized, v1alpha1.ConditionDelivered,
}

// Machine starts an open on-demand Machine of the Provisioner "default".
func Machine(name, instanceType, zone string) MachineBuilder {
	node := Node(name, instanceType, zone)
	machine := &v1alpha1.Machine{
		ObjectMeta: named("", name),
		Spec: v1alpha1.MachineSpec{
			Candidates: []v1alpha1.Candidate{{InstanceType: instanceType, Zones: []string{zone}}},
			Delivery:   v1alpha1.DeliveryBind,
		},
		Status: v1alpha1.MachineStatus{
			InstanceID: "i-" + name, ProviderID: node.Spec.ProviderID, NodeName: name,
			InstanceType: instanceType, Zone: zone, ImageID: Image(Catalog().Type(instanceType)),
			PricePerHour: v1alpha1.PriceOf(Catalog().Type(instanceType).OnDemand),
		},
	}
	machine.Finalizers = []string{v1alpha1.Finalizer}
	return MachineBuilder{machine, node}.Of("default").PaidAs(v1alpha1.OnDemand).reached(len(machineSteps))
}

// With makes any other change.
func (b MachineBuilder) With(change func(*v1alpha1.Machine)) MachineBuilder {
	change(b.Machine)
	return b
}

// WithNode changes its Node, if it has one.
func (b MachineBuilder) WithNode(change func(NodeBuilder)) MachineBuilder {
	if b.Node.Node != nil {
		change(b.Node)
	}
	return b
}

// Of sets the Provisioner.
func (b MachineBuilder) Of(provisioner string) MachineBuilder {
	b.Spec.Provisioner = provisioner
	metav1.SetMetaDataLabel(&b.ObjectMeta, v1alpha1.LabelProvisioner, provisioner)
	return b.WithNode(func(node NodeBuilder) { node.Label(v1alpha1.LabelProvisioner, provisioner) })
}

// PaidAs sets the capacity type.
func (b MachineBuilder) PaidAs(capacityType v1alpha1.CapacityType) MachineBuilder {
	b.Spec.CapacityType, b.Status.CapacityType = capacityType, capacityType
	return b.WithNode(func(node NodeBuilder) { node.Label(v1alpha1.LabelCapacityType, string(capacityType)) })
}

// Awaiting records that it was bought for so many pods like this one.
func (b MachineBuilder) Awaiting(pod PodBuilder, count int32) MachineBuilder {
	b.Spec.Shapes = append(b.Spec.Shapes, v1alpha1.ShapeCount{ID: Snapshot(pod).Pending[0].Shape.ID, Count: count})
	return b
}

// Unlaunched takes it back to before it had an instance.
func (b MachineBuilder) Unlaunched() MachineBuilder {
	b.Status, b.Node = v1alpha1.MachineStatus{}, NodeBuilder{}
	return b
}

// Launched takes it back to before it had a Node.
func (b MachineBuilder) Launched() MachineBuilder {
	b.Status.NodeName, b.Node = "", NodeBuilder{}
	return b.reached(1)
}

// Registered takes it back to before it was initialized, on hold.
func (b MachineBuilder) Registered() MachineBuilder { return b.Held().reached(2) }

// Held takes it back to before its pods were delivered, on hold.
func (b MachineBuilder) Held() MachineBuilder {
	b.Node.Taint(v1alpha1.TaintHeld, "")
	return b.reached(3)
}

// Deleted deletes it at Now.
func (b MachineBuilder) Deleted() MachineBuilder {
	b.DeletionTimestamp = new(metav1.NewTime(Now))
	return b
}

// Condition sets a condition, as of the Machine's creation.
func (b MachineBuilder) Condition(kind string, status metav1.ConditionStatus) MachineBuilder {
	meta.SetStatusCondition(&b.Status.Conditions,
		metav1.Condition{Type: kind, Status: status, Reason: kind, LastTransitionTime: b.CreationTimestamp})
	return b
}

func (b MachineBuilder) reached(steps int) MachineBuilder {
	b.Status.Conditions = nil
	for _, step := range machineSteps[:steps] {
		b.Condition(step, metav1.ConditionTrue)
	}
	return b.Condition(v1alpha1.ConditionReady, lo.Ternary(b.Is(v1alpha1.ConditionInitialized), metav1.ConditionTrue, metav1.ConditionFalse))
}
