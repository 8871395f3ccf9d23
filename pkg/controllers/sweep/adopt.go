package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// instanceIDOf returns the id of the instance that a Machine has, or had before it lost its status.
func instanceIDOf(machine *v1alpha1.Machine) string {
	return cmp.Or(machine.Status.InstanceID, machine.Annotations[v1alpha1.AnnotationInstanceID])
}

// adopt gives an orphan a Machine. A crash between the two writes leaves a Machine with no status, which is handled like one
// that was restored from a backup.
func (c *controller) adopt(ctx context.Context, snapshot *cluster.Snapshot, orphan listedInstance) error {
	machine := machines.NewForOrphan(snapshot, orphan.Instance, orphan.node.Object)
	if err := c.Client.Create(ctx, machine); err != nil {
		return fmt.Errorf("giving instance %s a Machine: %w", orphan.ID, err)
	}
	return c.restoreStatus(ctx, snapshot, machine, orphan)
}

// reconcileOwnership restores the status of each Machine that has lost it, or removes the Machine if its instance has ended.
// When several Machines name the same instance, it removes all but one.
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
	if err := loop.RemoveFinalizer(ctx, c.Client, machine); err != nil {
		return err
	}
	c.Log.Info("Removing a Machine whose instance has ended or has another", "machine", machine.Name, "instance", instanceIDOf(machine))
	return loop.Delete(ctx, c.Client, machine)
}

func (c *controller) restoreStatus(ctx context.Context, snapshot *cluster.Snapshot, machine *v1alpha1.Machine, from listedInstance) error {
	machine, err := loop.PatchStatus(ctx, c.Client, machine, func(m *v1alpha1.Machine) {
		machines.RestoreStatus(m, snapshot, from.Instance, from.node)
	})
	if err != nil {
		return fmt.Errorf("recording instance %s on Machine %s: %w", from.ID, machine.Name, err)
	}
	c.adopted.WithLabelValues().Inc()
	c.Events.Event(machine, corev1.EventTypeNormal, "Adopted", "It was given the running instance "+from.ID)
	c.Log.Info("Adopted an instance", "machine", machine.Name, "instance", from.ID)
	return nil
}
