package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// reasonOrphaned is for a node whose settings were lost with its Machine. It also stands in for a Provisioner's name.
const reasonOrphaned = "Orphaned"

// instanceIDOf returns the id of the instance that a Machine has, or had before it lost its status.
func instanceIDOf(machine *v1alpha1.Machine) string {
	return cmp.Or(machine.Status.InstanceID, machine.Annotations[v1alpha1.AnnotationInstanceID])
}

// adopt gives an orphan a Machine. A crash between the two writes leaves one that has lost its status, like a restore.
func (c *controller) adopt(ctx context.Context, snapshot *cluster.Snapshot, orphan listedInstance) error {
	machine := machineFor(snapshot, orphan)
	if err := c.Client.Create(ctx, machine); err != nil {
		return fmt.Errorf("giving instance %s a Machine: %w", orphan.ID, err)
	}
	return c.restoreStatus(ctx, snapshot, machine, orphan)
}

// machineFor has the Provisioner's settings only if the Node shows that it was built from them. A node that was on its
// way out is given none either, so that it still goes.
func machineFor(snapshot *cluster.Snapshot, orphan listedInstance) *v1alpha1.Machine {
	node := orphan.node.Object
	provisioner := cmp.Or(orphan.Provisioner, node.Labels[v1alpha1.LabelProvisioner], strings.ToLower(reasonOrphaned))
	ownership := labels.Set{v1alpha1.LabelProvisioner: provisioner}
	machine := &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name:        provisioner + "-" + strings.TrimPrefix(orphan.ID, "i-"),
			Labels:      ownership,
			Annotations: map[string]string{v1alpha1.AnnotationInstanceID: orphan.ID},
			Finalizers:  []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.MachineSpec{
			Provisioner:         provisioner,
			CapacityType:        orphan.CapacityType,
			CapacityReservation: node.Labels[v1alpha1.LabelCapacityReservation],
			Candidates:          []v1alpha1.Candidate{{InstanceType: orphan.Type, Zones: []string{orphan.Zone}}},
			Delivery:            v1alpha1.DeliveryScheduler,
		},
	}
	if orphan.CapacityType == v1alpha1.Reserved && machine.Spec.CapacityReservation == "" {
		machine.Spec.CapacityType = v1alpha1.OnDemand // An open reservation absorbed it.
	}
	current := instances.Provisioner(snapshot, machine)
	going := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintDisrupted })
	if recorded := node.Annotations[v1alpha1.AnnotationFingerprint]; current != nil && !going && recorded == disruption.Fingerprint(current) {
		machine.Spec.NodeTemplate, machine.Spec.Fingerprint = *current.Spec.NodeTemplate.DeepCopy(), recorded
	}
	machine.Spec.Labels = labels.Merge(machine.Spec.Labels, ownership)
	return machine
}

// reconcileOwnership gives back its instance to each Machine that has lost its status. It removes those whose instance has
// ended, and all but one of the Machines that claim the same instance.
func (c *controller) reconcileOwnership(ctx context.Context, snapshot *cluster.Snapshot, listed []listedInstance) error {
	byID := lo.KeyBy(listed, func(i listedInstance) string { return i.ID })
	owners := lo.Filter(machinesIn(snapshot), func(m *v1alpha1.Machine, _ int) bool { return m.Spec.Pool == nil && instanceIDOf(m) != "" })
	var lost, redundant []*v1alpha1.Machine
	for _, duplicates := range lo.PartitionBy(owners, instanceIDOf) {
		owner := ownerAmong(duplicates)
		redundant = append(redundant, lo.Without(duplicates, owner)...)
		switch instance, found := byID[instanceIDOf(owner)]; {
		case !owner.LostStatus():
		case found && !instance.State.Ended():
			lost = append(lost, owner)
		default:
			redundant = append(redundant, owner) // Should EC2 only be late to show the instance, it will be an orphan.
		}
	}
	return errors.Join(
		loop.Do(ctx, lost, func(m *v1alpha1.Machine) error { return c.restoreStatus(ctx, snapshot, m, byID[instanceIDOf(m)]) }),
		loop.Do(ctx, redundant, func(m *v1alpha1.Machine) error { return c.forget(ctx, m) }))
}

// ownerAmong picks the Machine that the snapshot pairs with the Node.
func ownerAmong(duplicates []*v1alpha1.Machine) *v1alpha1.Machine {
	return lo.MinBy(duplicates, func(a, b *v1alpha1.Machine) bool {
		if a.LostStatus() != b.LostStatus() {
			return b.LostStatus()
		}
		return a.Name < b.Name
	})
}

// forget removes a Machine without its finalizer, so that no instance ends with it.
func (c *controller) forget(ctx context.Context, machine *v1alpha1.Machine) error {
	machine, err := loop.Patch(ctx, c.Client, machine, func(m *v1alpha1.Machine) { controllerutil.RemoveFinalizer(m, v1alpha1.Finalizer) })
	if err != nil {
		return err
	}
	c.Log.Info("Removing a Machine whose instance has ended or has another", "machine", machine.Name, "instance", instanceIDOf(machine))
	return loop.Delete(ctx, c.Client, machine)
}

func (c *controller) restoreStatus(ctx context.Context, snapshot *cluster.Snapshot, machine *v1alpha1.Machine, from listedInstance) error {
	machine, err := loop.PatchStatus(ctx, c.Client, machine, func(m *v1alpha1.Machine) {
		m.Status = v1alpha1.MachineStatus{
			Batch:      &v1alpha1.Batch{ID: from.BatchID},
			InstanceID: from.ID, ProviderID: from.ProviderID(), InstanceType: from.Type, Zone: from.Zone, SubnetID: from.SubnetID,
			ImageID: from.ImageID, SecurityGroups: from.SecurityGroups, CapacityType: cmp.Or(m.Spec.CapacityType, from.CapacityType),
		}
		m.Status.PricePerHour = instances.Price(snapshot, m)
		if m.Spec.Fingerprint == "" {
			m.Status.Retirement = &v1alpha1.Retirement{Reason: reasonOrphaned, Message: "its Machine was lost, and its settings with it"}
		}
		restoreConditions(m, from, snapshot.Now)
	})
	if err != nil {
		return fmt.Errorf("recording instance %s on Machine %s: %w", from.ID, machine.Name, err)
	}
	c.adopted.WithLabelValues().Inc()
	c.Events.Event(machine, corev1.EventTypeNormal, "Adopted", "It was given the running instance "+from.ID)
	c.Log.Info("Adopted an instance", "machine", machine.Name, "instance", from.ID)
	return nil
}

// restoreConditions sets those that the Node's labels show. The lifecycle loop goes on from there.
func restoreConditions(machine *v1alpha1.Machine, from listedInstance, now time.Time) {
	set := func(condition string, since time.Time) {
		machines.SetCondition(machine, condition, metav1.ConditionTrue, "Adopted", "", since)
	}
	set(v1alpha1.ConditionLaunched, from.LaunchedAt)
	if !from.hasLabel(v1alpha1.LabelRegistered) {
		return
	}
	machine.Status.NodeName = from.node.Name
	set(v1alpha1.ConditionRegistered, now)
	if !from.hasLabel(v1alpha1.LabelInitialized) {
		return
	}
	machines.SetNodeReady(machine, from.node, now)
	set(v1alpha1.ConditionInitialized, now)
	if !machines.IsHeld(from.node.Object) {
		set(v1alpha1.ConditionDelivered, now)
	}
}
