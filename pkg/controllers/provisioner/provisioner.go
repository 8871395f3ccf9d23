// Package provisioner keeps each Provisioner's status true, and cleans up after one that is deleted.
package provisioner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/pace"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=provisioners,verbs=get;patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=provisioners/status,verbs=patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;list;delete

type keeper struct {
	loop.Env
	cloud    cloud.Provider
	retries  *pace.Pacer[types.UID]
	lookups  *pace.Pacer[types.UID]
	memories map[types.UID]*memory
}

// memory is what is known of one Provisioner beyond its status. Losing it costs one more look-up.
type memory struct {
	resolution
	// totalled is when the totals were last written.
	totalled time.Time
}

// New returns the loop that looks after Provisioners.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	k := &keeper{
		Env:     env,
		cloud:   provider,
		retries: pace.New[types.UID](250*time.Millisecond, refreshInterval),
		lookups: pace.New[types.UID](time.Second, refreshInterval),
	}
	return loop.Loop{Name: "provisioner", Wakes: state.NodeSources | state.Machines | state.Nodes, Pause: 200 * time.Millisecond, Pass: k.pass}
}

// pass keeps each Provisioner's errors to itself, so that a broken one slows no other.
func (k *keeper) pass(ctx context.Context) (time.Duration, error) {
	snapshot := k.Snapshot()
	suppliers := lo.Filter(snapshot.NodeSources, func(s *cluster.NodeSource, _ int) bool { return s.Provisioner != nil })
	k.memories = lo.Associate(suppliers, func(s *cluster.NodeSource) (types.UID, *memory) {
		return s.Provisioner.UID, lo.CoalesceOrEmpty(k.memories[s.Provisioner.UID], &memory{})
	})
	nodes := lo.GroupBy(slices.Collect(snapshot.Machines()), func(node *cluster.Node) string { return node.Machine.Spec.Provisioner })
	return loop.Each(ctx, k.Env, suppliers, func(ctx context.Context, supplier *cluster.NodeSource) (due time.Duration, err error) {
		provisioner := supplier.Provisioner
		if wait := k.retries.Wait(provisioner.UID, snapshot.Now); wait > 0 {
			return wait, nil
		}
		if provisioner.DeletionTimestamp == nil {
			due, err = k.refresh(ctx, snapshot, supplier, nodes[provisioner.Name])
		} else {
			due, err = k.finalize(ctx, provisioner, nodes[provisioner.Name])
		}
		if err == nil {
			return due, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			k.Log.Error(err, "Could not update a Provisioner", "provisioner", provisioner.Name)
		}
		return k.retries.Note(provisioner.UID, k.Clock.Now()), nil
	})
}

// finalize deletes a Provisioner's Machines that run nothing. Disruption replaces the others. Once all have gone, it
// removes what was made for the Provisioner in AWS.
func (k *keeper) finalize(ctx context.Context, provisioner *v1alpha1.Provisioner, nodes []*cluster.Node) (time.Duration, error) {
	if len(nodes) > 0 {
		provisioner, err := loop.PatchStatus(ctx, k.Client, provisioner, func(p *v1alpha1.Provisioner) {
			k.setReady(p, owned.False("Deleting", awaitedOf(nodes)))
		})
		if err != nil {
			return 0, err
		}
		return 0, loop.Do(ctx, k.Env, lo.Filter(nodes, unused), func(node *cluster.Node) error {
			return instances.Retire(ctx, k.Env, node.Machine, "ProvisionerDeleted", "Provisioner "+provisioner.Name+" was deleted")
		})
	}
	if !controllerutil.ContainsFinalizer(provisioner, v1alpha1.Finalizer) {
		return 0, nil
	}
	all, err := instances.ReadMachines(ctx, k.Env)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(all, func(m *v1alpha1.Machine) bool { return m.Spec.Provisioner == provisioner.Name }) {
		return time.Second, nil // The cache is behind.
	}
	call, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err = owned.Released(k.Events, provisioner, provisioner.Spec.Provider.Role != "", k.cloud.Release(call, provisioner.Name))
	if err != nil {
		k.Events.Event(provisioner, corev1.EventTypeWarning, "ReleaseFailed", err.Error())
		return 0, fmt.Errorf("removing its AWS resources: %w", err)
	}
	_, err = loop.Patch(ctx, k.Client, provisioner, func(p *v1alpha1.Provisioner) { controllerutil.RemoveFinalizer(p, v1alpha1.Finalizer) })
	return 0, err
}

// unused includes a node that never came into service, which disruption does not look at.
func unused(node *cluster.Node, _ int) bool {
	return !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) || !node.Machine.Is(v1alpha1.ConditionInitialized)
}

// awaitedOf says what a deleted Provisioner waits for.
func awaitedOf(nodes []*cluster.Node) string {
	for _, node := range nodes {
		verdict := lo.FromPtr(node.Machine.Status.Verdict)
		if node.Phase != cluster.Leaving && node.Machine.Is(v1alpha1.ConditionOutdated) && disruption.Code(verdict.Reason).Blocks() {
			return fmt.Sprintf("Waiting for Machine %s (%s): %s", node.Machine.Name, verdict.Reason, verdict.Message)
		}
	}
	return "Waiting for its Machines to be replaced and drained"
}
