package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
)

// +kubebuilder:rbac:groups="",resources=pods;nodes;namespaces;persistentvolumes;persistentvolumeclaims;limitranges,verbs=list;watch
// +kubebuilder:rbac:groups=apps,resources=daemonsets;deployments;replicasets;statefulsets,verbs=list;watch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch
// +kubebuilder:rbac:groups=storage.k8s.io,resources=storageclasses;csinodes;volumeattachments,verbs=list;watch
// +kubebuilder:rbac:groups=storage.k8s.io,resources=csidrivers;csistoragecapacities,verbs=list;watch
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=list;watch
// +kubebuilder:rbac:groups=node.k8s.io,resources=runtimeclasses,verbs=list;watch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=provisioners;machines;machinepools;managedmachinepools;fargateprofiles,verbs=get;list;watch

// watchCluster keeps the state in step with the cluster, on every replica, so that a new leader can act at once.
func (r *runner) watchCluster(ctx context.Context, m manager.Manager) error {
	var optional []client.Object
	for _, kind := range state.Kinds() {
		if state.IsOptional(kind) {
			optional = append(optional, kind.(client.Object))
		} else if err := r.watch(ctx, m, kind.(client.Object), r.updateState); err != nil {
			return err
		}
	}
	r.optional = r.newOptionalKinds(m, optional)
	if err := m.Add(r.optional); err != nil {
		return err
	}
	return readyOnce(m, r.synced)
}

// readyOnce fails the readiness probe until the cluster has been read.
func readyOnce(m manager.Manager, synced func() bool) error {
	return m.AddReadyzCheck("caches", func(*http.Request) error {
		if !synced() {
			return errors.New("still reading the cluster")
		}
		return nil
	})
}

func (r *runner) updateState(before, after client.Object) {
	if after == nil {
		r.env.State.Delete(before)
		return
	}
	r.env.State.Update(after)
	if old, isPod := before.(*corev1.Pod); isPod {
		r.process.PodChanged(old, after.(*corev1.Pod))
	}
}

// watch subscribes to a kind, and makes the loops wait until it has been read.
func (r *runner) watch(ctx context.Context, m manager.Manager, kind client.Object, changed func(before, after client.Object)) error {
	registration, err := subscribe(ctx, m, kind, changed)
	if err != nil {
		return err
	}
	r.watches = append(r.watches, registration)
	return nil
}

// subscribe calls back with each change to a kind. Before is nil for a new object, and after for a deleted one.
func subscribe(
	ctx context.Context, m manager.Manager, kind client.Object, changed func(before, after client.Object),
) (toolscache.ResourceEventHandlerRegistration, error) {
	informer, err := m.GetCache().GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, fmt.Errorf("watching %T (are the CRDs installed?): %w", kind, err)
	}
	return informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(nil, object.(client.Object)) },
		UpdateFunc: func(before, after any) {
			old, current := before.(client.Object), after.(client.Object)
			if old.GetUID() != current.GetUID() { // It was deleted and made again while the watch was down.
				changed(old, nil)
				old = nil
			}
			changed(old, current)
		},
		DeleteFunc: func(object any) {
			if missed, isTombstone := object.(toolscache.DeletedFinalStateUnknown); isTombstone {
				object = missed.Obj
			}
			changed(object.(client.Object), nil)
		},
	})
}

func (r *runner) synced() bool {
	return (r.optional == nil || !r.optional.waiting.Load()) && lo.EveryBy(r.watches, toolscache.ResourceEventHandlerRegistration.HasSynced)
}
