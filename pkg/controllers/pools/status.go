package pools

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/internal/budgets"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

func (r *reconciler) set(name string, condition metav1.Condition) {
	owned.Set(&r.Pool.PoolStatus().Conditions, name, condition, r.Pool.GetGeneration(), r.Now)
}

func (r *reconciler) get(name string) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(r.Pool.PoolStatus().Conditions, name))
}

// setNotReady says why the pool as a whole is not in service.
func (r *reconciler) setNotReady(why metav1.Condition) {
	r.set(v1alpha1.ConditionGroupReady, why)
	r.set(v1alpha1.ConditionReady, why)
}

// endBackoff ends a pause when its time is up, or after an edit, which may be the remedy.
func (r *reconciler) endBackoff() {
	status := r.Pool.PoolStatus()
	edited := r.get(v1alpha1.ConditionReady).ObservedGeneration != r.Pool.GetGeneration()
	if status.Backoff != nil && (edited || !status.Backoff.Until.After(r.Now)) {
		status.Backoff = nil
	}
}

// countReplicas counts the instances, and those whose node is ready for pods.
func (r *reconciler) countReplicas() {
	status := r.Pool.PoolStatus()
	status.ProviderIDs = lo.Map(r.Serving(), func(instance cloud.Instance, _ int) string { return instance.ProviderID() })
	serving := lo.Keyify(status.ProviderIDs)
	status.Replicas = int32(len(serving))
	status.ReadyReplicas = int32(lo.CountBy(r.Snapshot().Nodes, func(node *cluster.Node) bool {
		return node.Ready() && lo.HasKey(serving, node.Object.Spec.ProviderID) &&
			(node.Machine == nil || node.Phase != cluster.Leaving && node.Machine.Is(v1alpha1.ConditionInitialized))
	}))
}

// report sets the conditions that converge has not. The error is that of changing the size or the tags.
func (r *reconciler) report(err error) {
	r.countReplicas()
	kept := owned.True("MachinesKept", "")
	if r.DrainsOnly {
		kept = owned.GateOff(settings.MachinePoolMachines,
			"the pool does not scale with demand, its nodes are not rolled, and they get only the labels that a kubelet may set")
	}
	r.set(v1alpha1.ConditionMachinesKept, kept)
	r.set(v1alpha1.ConditionHealthy, r.health(err))
	r.set(v1alpha1.ConditionReady, r.readiness())
	owned.SetPricesCondition(&r.Pool.PoolStatus().Conditions, r.Snapshot().Catalog, false, r.Pool.GetGeneration(), r.Now)
}

func (r *reconciler) health(err error) metav1.Condition {
	switch backoff := r.Pool.PoolStatus().Backoff; {
	case err != nil && owned.IfTransient(err) == nil:
		return owned.ErrorCondition(err)
	case r.kind.issues() != "":
		return owned.False("Degraded", r.kind.issues())
	case r.Failure != nil:
		return owned.False("LaunchFailed", r.Failure.Message)
	case backoff != nil && v1alpha1.Autoscales(r.Pool):
		return owned.False("LaunchFailed", backoff.Message)
	default:
		return owned.True("Healthy", "")
	}
}

func (r *reconciler) readiness() metav1.Condition {
	needed := []string{v1alpha1.ConditionGroupReady, v1alpha1.ConditionHealthy, v1alpha1.ConditionUpToDate}
	if v1alpha1.Autoscales(r.Pool) {
		needed = append(needed, v1alpha1.ConditionMachinesKept)
	}
	for _, name := range needed {
		if condition := r.get(name); condition.Status != metav1.ConditionTrue {
			return condition
		}
	}
	if status := r.Pool.PoolStatus(); status.ReadyReplicas != status.DesiredReplicas || status.Replicas != status.DesiredReplicas {
		return owned.False("Scaling",
			fmt.Sprintf("It has %d instance(s), %d of them ready, and wants %d",
				status.Replicas, status.ReadyReplicas, status.DesiredReplicas))
	}
	if err := budgets.OfPool(r.Pool).Validate(); err != nil {
		return owned.True("InvalidBudget", err.Error())
	}
	return owned.True("Ready", "")
}

func (r *reconciler) save(ctx context.Context) error {
	saved, err := loop.PatchStatus(ctx, r.Client, r.saved, func(pool v1alpha1.Pool) {
		if managed, isManaged := pool.(*v1alpha1.ManagedMachinePool); isManaged {
			r.Pool.(*v1alpha1.ManagedMachinePool).Status.DeepCopyInto(&managed.Status)
		} else {
			r.Pool.PoolStatus().DeepCopyInto(pool.PoolStatus())
		}
	})
	if saved != r.saved {
		r.saved = saved
		r.cached.polling.NoteChange(r.Now)
	}
	return err
}
