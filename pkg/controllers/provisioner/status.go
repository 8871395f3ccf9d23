package provisioner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/internal/budgets"
	"github.com/fleetwright/fleetwright/pkg/internal/headroom"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// totalsInterval is the least time between writes that change only the totals. No decision reads them.
const totalsInterval = 5 * time.Second

func (c *controller) refresh(
	ctx context.Context, snapshot *cluster.Snapshot, source *cluster.NodeSource, nodes []*cluster.Node,
) (loop.Result, error) {
	// The finalizer comes first, since resolving may make an instance profile.
	provisioner, err := loop.AddFinalizer(ctx, c.Client, source.Provisioner)
	if err != nil {
		return loop.Result{}, err
	}
	cached := c.caches[provisioner.UID]
	c.resolve(ctx, provisioner, &cached.resolution)

	now := c.Clock.Now()
	// What has been learned changes with time too.
	due := loop.Soonest(loop.RequeueAt(cached.next, now), loop.RequeueAt(snapshot.NextExpiry, now))
	totalsWritten := cached.totalsWritten
	saved, err := loop.PatchStatus(ctx, c.Client, provisioner, func(p *v1alpha1.Provisioner) {
		if last := readyOf(p); last.ObservedGeneration != 0 && last.ObservedGeneration != p.Generation {
			p.Status.Backoff = nil // The edit may be the remedy.
		}
		if cached.result != nil {
			p.Status.Resolved = cached.result.found
			p.Status.FreeAddresses = lo.MapValues(c.cloud.FreeAddresses(p.Status.Subnets), roundedDown)
		}
		c.setReady(p, readiness(snapshot, source, cached.resolution))
		c.setEFAReady(p, nodes)
		owned.SetPricesCondition(&p.Status.Conditions, snapshot.Catalog, source.IsWindows(), p.Generation, now)
		p.Status.Replicas, p.Status.ReadyReplicas = replicas(snapshot, source)
		p.Status.Learned = source.Learned
		p.Status.SpotInterruptions = source.SpotInterruptions
		p.Status.ZonalShifts = slices.Clone(snapshot.ZonalShifts)

		resources, price := totals(source, nodes)
		switch wait := totalsWritten.Add(totalsInterval).Sub(now); {
		case price == p.Status.PricePerHour && equality.Semantic.DeepEqual(resources, p.Status.Resources):
		case wait > 0:
			due = loop.Soonest(due, loop.RequeueAfter(wait))
		default:
			p.Status.Resources = resources
			p.Status.PricePerHour = price
			totalsWritten = now
		}
	})
	if err != nil {
		return loop.Result{}, err
	}
	cached.totalsWritten = totalsWritten
	c.warnOfBlockedEFA(provisioner, saved)
	if ready := readyOf(saved); ready.Message != "" && ready.Message != readyOf(provisioner).Message {
		c.Events.Event(saved, corev1.EventTypeWarning, ready.Reason, ready.Message)
	}
	return due, nil
}

// roundedDown keeps two digits of a count of addresses, so that a large subnet's seldom changes the status.
func roundedDown(free int, _ string) int32 {
	unit := 1
	for free/unit >= 100 {
		unit *= 10
	}
	return int32(free / unit * unit)
}

func readiness(snapshot *cluster.Snapshot, source *cluster.NodeSource, r resolution) metav1.Condition {
	provisioner := source.Provisioner
	budgetErr, headroomErr := budgets.OfSource(source).Validate(), headroom.Validate(&provisioner.Spec)
	switch last := readyOf(provisioner); {
	case r.result == nil && last.Type != "" && last.ObservedGeneration == provisioner.Generation:
		return last // A transient error changes nothing.
	case r.result == nil:
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "AWSError", Message: r.err.Error()}
	case r.result.problem != "":
		return owned.False("Unresolved", r.result.problem)
	case offersNothing(snapshot, source, r.result.found):
		return owned.False("NoInstanceType", "It can launch nothing: "+source.WhyEmpty)
	case budgetErr != nil: // It stops disruption, which is safe. Stopping launches too would leave pods pending.
		return owned.True("InvalidBudget", errors.Join(budgetErr, headroomErr).Error())
	case headroomErr != nil:
		return owned.True("InvalidHeadroom", headroomErr.Error())
	case source.AdmitsLinuxPods():
		return owned.True("UntaintedWindows", "It works, but "+cluster.UntaintedWindows)
	}
	return owned.True("Ready", "")
}

// offersNothing reports whether a Provisioner has no offerings. It waits until they have been computed from the latest look-up.
func offersNothing(snapshot *cluster.Snapshot, source *cluster.NodeSource, found v1alpha1.Resolved) bool {
	return len(snapshot.Catalog.Types) > 0 && len(source.Offerings) == 0 &&
		equality.Semantic.DeepEqual(source.Provisioner.Status.Resolved, found)
}

func readyOf(provisioner *v1alpha1.Provisioner) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(provisioner.Status.Conditions, v1alpha1.ConditionReady))
}

func (c *controller) setReady(provisioner *v1alpha1.Provisioner, ready metav1.Condition) {
	owned.Set(&provisioner.Status.Conditions, v1alpha1.ConditionReady, ready, provisioner.Generation, c.Clock.Now())
}

func totals(source *cluster.NodeSource, nodes []*cluster.Node) (corev1.ResourceList, v1alpha1.Price) {
	resources := lo.Assign(
		corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}},
		source.Used.Capacity.List(),
		corev1.ResourceList{v1alpha1.ResourceNodes: *resource.NewQuantity(source.Used.Nodes, resource.DecimalSI)},
	)
	if lo.HasKey(source.Limits, v1alpha1.ResourceDollarsPerHour) {
		resources[v1alpha1.ResourceDollarsPerHour] = source.Used.Of(v1alpha1.ResourceDollarsPerHour)
	}
	return resources, v1alpha1.PriceOf(lo.SumBy(nodes, func(node *cluster.Node) float64 {
		return node.Machine.Status.PricePerHour.Dollars()
	}))
}

// replicas returns nil for a Provisioner whose number of nodes follows demand.
func replicas(snapshot *cluster.Snapshot, source *cluster.NodeSource) (all, ready *int32) {
	if !source.IsFixed() {
		return nil, nil
	}
	nodes := snapshot.CountedNodes(source)
	return new(int32(len(nodes))), new(int32(lo.CountBy(nodes, (*cluster.Node).Serves)))
}
