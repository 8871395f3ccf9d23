package pools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools/internal/plan"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// refreshNodes reads the pool's Machines again, with all that has been written so far.
func (r *reconciler) refreshNodes() *cluster.Snapshot {
	snapshot, name := r.Snapshot(), r.Pool.Ref().String()
	r.Nodes = lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool { return r.KeepsMachines && node.Source == name })
	return snapshot
}

// syncMachines gives every instance a Machine, and sets InstanceGone on the Machines whose instance has gone.
func (r *reconciler) syncMachines(ctx context.Context) error {
	if !r.KeepsMachines {
		return r.forget(ctx, r.atStart)
	}
	// A write whose reply was lost may have given an instance a Machine already.
	if err := r.Client.Sync(ctx); err != nil {
		return err
	}
	snapshot := r.refreshNodes()
	defer r.refreshNodes()
	step := plan.Match(r.View)
	return errors.Join(r.forget(ctx, step.Forget),
		loop.Do(ctx, step.Adopt, func(adoption plan.Adoption) error { return r.adopt(ctx, snapshot, adoption) }),
		loop.Do(ctx, step.Gone, func(node *cluster.Node) error {
			id := node.Machine.Status.InstanceID
			message := "Instance " + id + " no longer runs"
			return instances.SetGoneWithCause(ctx, r.Env, node.Machine, "InstanceGone", message, r.Instances[id].StateReason)
		}),
		loop.Do(ctx, step.Terminating, func(node *cluster.Node) error { return r.drainTerminating(ctx, node) }))
}

func (r *reconciler) adopt(ctx context.Context, snapshot *cluster.Snapshot, adoption plan.Adoption) (err error) {
	machine, instance := adoption.Placeholder, adoption.Instance
	if machine == nil {
		machine = machines.NewForPool(r.Pool)
		machine.Spec.Delivery = v1alpha1.DeliveryScheduler // Its node may have been in service for long.
		err = r.Client.Create(ctx, machine)
	} else { // The spec may have changed since it was created.
		machine, err = loop.Patch(ctx, r.Client, machine, func(m *v1alpha1.Machine) { machines.RefreshTemplate(m, r.Pool) })
	}
	if err != nil {
		return fmt.Errorf("giving instance %s a Machine: %w", instance.ID, err)
	}
	instance.CapacityType = plan.CapacityTypeOf(instance)
	instance.SecurityGroups = nil // They are recorded for drift, which pools detect from the template.
	_, err = loop.PatchStatus(ctx, r.Client, machine, func(m *v1alpha1.Machine) {
		machines.SetInstance(m, snapshot, instance, "Launched", r.Now)
	})
	return err
}

// forget removes Machines and leaves their nodes running, since the instances are not ours to end.
func (c *controller) forget(ctx context.Context, nodes []*cluster.Node) error {
	return loop.Do(ctx, nodes, func(node *cluster.Node) error {
		if node.Object != nil {
			if _, err := loop.Patch(ctx, c.Client, node.Object, machines.Unregister); err != nil {
				return err
			}
		}
		if err := loop.RemoveFinalizer(ctx, c.Client, node.Machine); err != nil {
			return err
		}
		return loop.Delete(ctx, c.Client, node.Machine)
	})
}

// scale adds and deletes Machines. It holds the provisioning lock, so that two loops do not both replace one lost node. The new
// size is saved first, because the Machines that it was derived from may be deleted.
func (r *reconciler) scale(ctx context.Context) error {
	done, err := r.LockProvisioning(ctx)
	if err != nil {
		return err
	}
	defer done()
	snapshot := r.refreshNodes()
	step := plan.Scale(r.View, plan.Rules{
		LaunchTimeout: r.Settings().LaunchTimeout,
		DrainBlocker:  disruption.RollGuard(snapshot),
		Workloads:     sync.OnceValue(func() cluster.Workloads { return cluster.NewWorkloads(snapshot) }),
	})
	defer r.refreshNodes()
	status := r.Pool.PoolStatus()
	status.DesiredReplicas = step.Desired
	r.roll = step.Progress
	if step.Failure != "" {
		status.Backoff = &v1alpha1.Backoff{Failures: 1, Until: metav1.NewTime(r.Now.Add(r.Settings().ShortageTTL)), Message: step.Failure}
		r.Events.Event(r.saved, corev1.EventTypeWarning, "LaunchFailed", step.Failure)
	}
	if before := r.saved.PoolStatus(); step.Failure != "" || step.Desired != before.DesiredReplicas {
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	deleted := lo.Map(step.Delete, func(deletion plan.Deletion, _ int) *cluster.Node { return deletion.Node })
	return errors.Join(r.releaseDeletedPlaceholders(ctx),
		loop.Do(ctx, lo.Without(step.Stall, deleted...), func(node *cluster.Node) error {
			_, err := loop.PatchStatus(ctx, r.Client, node.Machine, func(m *v1alpha1.Machine) {
				machines.SetCondition(m, v1alpha1.ConditionLaunched, metav1.ConditionFalse, "LaunchFailed", step.Failure, r.Now)
			})
			return err
		}),
		loop.Do(ctx, step.Delete, func(deletion plan.Deletion) error { return r.deleteMachine(ctx, deletion) }),
		loop.Do(ctx, step.Add, func(succeeds string) error {
			machine := machines.NewForPool(r.Pool)
			machines.SetPredecessor(machine, succeeds)
			return r.Client.Create(ctx, machine)
		}))
}

// deleteMachine first makes the successor name the old Machine. That keeps the pool's count, and tells the drain that this is a
// roll.
func (r *reconciler) deleteMachine(ctx context.Context, deletion plan.Deletion) error {
	old := deletion.Node.Machine
	if successor := deletion.Successor; successor != nil {
		if _, err := loop.Patch(ctx, r.Client, successor.Machine, func(m *v1alpha1.Machine) {
			machines.SetPredecessor(m, old.Name)
		}); err != nil {
			return err
		}
	}
	return instances.DeleteMachine(ctx, r.Env, old, deletion.Reason, deletion.Message)
}

// drainTerminating drains a node whose group has begun to terminate it. EKS waits a quarter of an hour for the drain, and
// a plain group not at all.
func (r *reconciler) drainTerminating(ctx context.Context, node *cluster.Node) error {
	left := 2 * time.Minute
	if r.Pool.Ref().Kind == v1alpha1.KindManagedMachinePool {
		left = 15 * time.Minute
	}
	return instances.Retire(ctx, r.Env, node.Machine, "GroupScaledIn", "Its group is terminating the instance", r.Now.Add(left))
}

// releaseDeletedPlaceholders lets termination remove the deleted Machines that never had an instance.
func (r *reconciler) releaseDeletedPlaceholders(ctx context.Context) error {
	return loop.Do(ctx, r.Nodes, func(node *cluster.Node) error {
		if machine := node.Machine; machine.DeletionTimestamp != nil && machine.Status.InstanceID == "" {
			return instances.SetGone(ctx, r.Env, machine, "Withdrawn", "It never had an instance")
		}
		return nil
	})
}
