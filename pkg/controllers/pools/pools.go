// Package pools reconciles MachinePools and ManagedMachinePools with their groups in AWS, and keeps a Machine for each instance.
// The decisions are made by the pure package internal/plan. Start with reconciler.reconcile.
//
// Only this loop changes a group's size. Other loops ask for an instance by creating a Machine of the pool, and give one up by
// deleting its Machine. Termination then drains the node, and this loop terminates the instance.
package pools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools/internal/plan"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machinepools;managedmachinepools,verbs=get;patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machinepools/status;managedmachinepools/status;machines/status,verbs=patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;patch

var gateOf = map[v1alpha1.PoolKind]featuregate.Feature{
	v1alpha1.KindMachinePool:        settings.MachinePools,
	v1alpha1.KindManagedMachinePool: settings.ManagedMachinePools,
}

type controller struct {
	loop.Env
	cloud  cloud.Pools
	gates  featuregate.FeatureGate
	caches map[types.UID]*poolCache
}

// poolCache is what the loop remembers about one pool. Losing it costs only some extra calls to AWS.
type poolCache struct {
	polling owned.Polling
	resolution
	deleteFailedAt time.Time
	invisible      plan.Invisible
	// contents never goes out of date, since a template's version cannot change.
	contents map[v1alpha1.TemplateVersion]string
}

// New returns the loop for both kinds of pool. It calls the provider only for a kind whose gate is on.
func New(env loop.Env, provider cloud.Pools, gates featuregate.FeatureGate) loop.Loop {
	c := &controller{Env: env, cloud: provider, gates: gates}
	return loop.Loop{Name: "pools", Wakes: state.NodeSources | state.Machines | state.Nodes, Pause: 300 * time.Millisecond, Pass: c.pass}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.Snapshot()
	sources := lo.Filter(snapshot.NodeSources, func(s *cluster.NodeSource, _ int) bool { return s.Pool != nil })
	c.caches = lo.Associate(sources, func(s *cluster.NodeSource) (types.UID, *poolCache) {
		return s.Pool.GetUID(), lo.CoalesceOrEmpty(c.caches[s.Pool.GetUID()], &poolCache{contents: map[v1alpha1.TemplateVersion]string{}})
	})
	nodes := map[string][]*cluster.Node{}
	var unmanaged []*cluster.Node
	for node := range snapshot.Machines() {
		switch ref := node.Machine.Spec.Pool; {
		case ref == nil:
		case snapshot.NodeSource(node.Source) == nil || !c.gates.Enabled(gateOf[ref.Kind]):
			unmanaged = append(unmanaged, node)
		default:
			nodes[node.Source] = append(nodes[node.Source], node)
		}
	}
	unmanagedErr := c.forget(ctx, unmanaged)
	due, err := loop.Each(ctx, sources, func(source *cluster.NodeSource) (loop.Result, error) {
		return c.reconcileIfDue(ctx, snapshot, source, nodes[source.Name])
	})
	return due, errors.Join(unmanagedErr, err)
}

// reconcileIfDue reconciles a pool if it or its Machines have changed, or a poll of AWS is due.
func (c *controller) reconcileIfDue(
	ctx context.Context, snapshot *cluster.Snapshot, source *cluster.NodeSource, nodes []*cluster.Node,
) (loop.Result, error) {
	cached := c.caches[source.Pool.GetUID()]
	if wait := cached.polling.Remaining(summary(snapshot, source.Pool, nodes), snapshot.Now); wait > 0 {
		return loop.RequeueAfter(wait), nil
	}
	err := c.newReconciler(source, nodes, snapshot.ZonalShifts, cached).run(ctx)
	wait := cached.polling.Next(c.Clock.Now())
	if err != nil {
		return loop.RequeueAfter(wait), fmt.Errorf("%s: %w", source.Name, err)
	}
	if !c.gates.Enabled(gateOf[source.Pool.Ref().Kind]) {
		return loop.Result{}, nil
	}
	return loop.RequeueAfter(wait), nil
}

func summary(snapshot *cluster.Snapshot, pool v1alpha1.Pool, nodes []*cluster.Node) string {
	lines := lo.Map(nodes, func(node *cluster.Node, _ int) string {
		return fmt.Sprint(node.Machine.Name, node.Phase, plan.Drained(node), node.Ready(), node.Machine.Status.Retirement != nil)
	})
	slices.Sort(lines)
	return fmt.Sprint(pool.GetGeneration(), v1alpha1.SizedElsewhere(pool), len(snapshot.Catalog.Types), snapshot.ZonalShifts,
		strings.Join(lines, ""))
}
