// Package provisioner resolves each Provisioner's selectors in AWS and keeps its status current. When a Provisioner is deleted,
// it waits for its Machines to go and then removes its AWS resources. Start with pass.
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

type controller struct {
	loop.Env
	cloud   cloud.Provider
	retries *pace.Pacer[types.UID]
	lookups *pace.Pacer[types.UID]
	caches  map[types.UID]*provisionerCache
}

// provisionerCache is what the loop remembers about one Provisioner. Losing it costs one more look-up.
type provisionerCache struct {
	resolution
	// totalsWritten is when the totals were last written.
	totalsWritten time.Time
}

// New returns the loop that looks after Provisioners.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	c := &controller{
		Env:     env,
		cloud:   provider,
		retries: pace.New[types.UID](env.Clock, 250*time.Millisecond, refreshInterval),
		lookups: pace.New[types.UID](env.Clock, time.Second, refreshInterval),
	}
	return loop.Loop{
		Name: "provisioner", Wakes: state.NodeSources | state.Machines | state.Nodes, Pause: 200 * time.Millisecond, Pass: c.pass,
	}
}

// pass keeps each Provisioner's errors to itself, so that a broken one slows no other.
func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.Snapshot()
	sources := lo.Filter(snapshot.NodeSources, func(s *cluster.NodeSource, _ int) bool { return s.Provisioner != nil })
	c.caches = lo.Associate(sources, func(s *cluster.NodeSource) (types.UID, *provisionerCache) {
		return s.Provisioner.UID, lo.CoalesceOrEmpty(c.caches[s.Provisioner.UID], &provisionerCache{})
	})
	nodes := lo.GroupBy(slices.Collect(snapshot.Machines()), func(node *cluster.Node) string { return node.Machine.Spec.Provisioner })
	return loop.Each(ctx, sources, func(source *cluster.NodeSource) (due loop.Result, err error) {
		provisioner := source.Provisioner
		if wait := c.retries.Remaining(provisioner.UID); wait > 0 {
			return loop.RequeueAfter(wait), nil
		}
		if provisioner.DeletionTimestamp == nil {
			due, err = c.refresh(ctx, snapshot, source, nodes[provisioner.Name])
		} else {
			due, err = c.finalize(ctx, provisioner, nodes[provisioner.Name])
		}
		if err == nil {
			return due, nil
		}
		if !apierrors.IsConflict(err) && loop.IgnoreGone(err) != nil && ctx.Err() == nil {
			c.Log.Error(err, "Could not update a Provisioner", "provisioner", provisioner.Name)
		}
		return loop.RequeueAfter(c.retries.Next(provisioner.UID)), nil
	})
}

// finalize deletes a Provisioner's Machines that run nothing. Disruption replaces the others. Once all have gone, it
// removes what was made for the Provisioner in AWS.
func (c *controller) finalize(ctx context.Context, provisioner *v1alpha1.Provisioner, nodes []*cluster.Node) (loop.Result, error) {
	if len(nodes) > 0 {
		provisioner, err := loop.PatchStatus(ctx, c.Client, provisioner, func(p *v1alpha1.Provisioner) {
			c.setReady(p, owned.False("Deleting", deletionWaitMessage(nodes)))
		})
		if err != nil {
			return loop.Result{}, err
		}
		return loop.Result{}, loop.Do(ctx, lo.Filter(nodes, unused), func(node *cluster.Node) error {
			return instances.DeleteMachine(ctx, c.Env, node.Machine, "ProvisionerDeleted", "Provisioner "+provisioner.Name+" was deleted")
		})
	}
	if !controllerutil.ContainsFinalizer(provisioner, v1alpha1.Finalizer) {
		return loop.Result{}, nil
	}
	all, err := instances.ReadMachines(ctx, c.Env)
	if err != nil {
		return loop.Result{}, err
	}
	if slices.ContainsFunc(all, func(m *v1alpha1.Machine) bool { return m.Spec.Provisioner == provisioner.Name }) {
		return loop.RequeueAfter(time.Second), nil // The cache is behind.
	}
	call, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err = owned.IgnoreUnlisted(c.Events, provisioner, provisioner.Spec.Provider.Role != "", c.cloud.Release(call, provisioner.Name))
	if err != nil {
		c.Events.Event(provisioner, corev1.EventTypeWarning, "ReleaseFailed", err.Error())
		return loop.Result{}, fmt.Errorf("removing its AWS resources: %w", err)
	}
	return loop.Result{}, loop.RemoveFinalizer(ctx, c.Client, provisioner)
}

// unused includes a node that never came into service, which disruption does not look at.
func unused(node *cluster.Node, _ int) bool {
	return !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) || !node.Machine.Is(v1alpha1.ConditionInitialized)
}

// deletionWaitMessage says what a deleted Provisioner waits for.
func deletionWaitMessage(nodes []*cluster.Node) string {
	for _, node := range nodes {
		verdict := lo.FromPtr(node.Machine.Status.Verdict)
		if node.Phase != cluster.Leaving && node.Machine.Is(v1alpha1.ConditionOutdated) && disruption.Code(verdict.Reason).Blocks() {
			return fmt.Sprintf("Waiting for Machine %s (%s): %s", node.Machine.Name, verdict.Reason, verdict.Message)
		}
	}
	return "Waiting for its Machines to be replaced and drained"
}
