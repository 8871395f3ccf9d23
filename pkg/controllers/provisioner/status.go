package provisioner

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// totalsInterval is the least time between writes that change only the totals. No decision reads them.
const totalsInterval = 5 * time.Second

func (k *keeper) refresh(ctx context.Context, snapshot *cluster.Snapshot, supplier *cluster.NodeSource, nodes []*cluster.Node) (time.Duration, error) {
	// The finalizer comes first, since resolving may make an instance profile.
	provisioner, err := loop.Patch(ctx, k.Client, supplier.Provisioner, func(p *v1alpha1.Provisioner) { controllerutil.AddFinalizer(p, v1alpha1.Finalizer) })
	if err != nil {
		return 0, err
	}
	known := k.memories[provisioner.UID]
	k.resolve(ctx, provisioner, &known.resolution)

	now := k.Clock.Now()
	due, totalled := loop.Until(known.next, now), known.totalled
	if !snapshot.NextExpiry.IsZero() { // What has been learned changes with time too.
		due = loop.Soonest(due, loop.Until(snapshot.NextExpiry, now))
	}
	saved, err := loop.PatchStatus(ctx, k.Client, provisioner, func(p *v1alpha1.Provisioner) {
		if last := readyOf(p); last.ObservedGeneration != 0 && last.ObservedGeneration != p.Generation {
			p.Status.Backoff = nil // The edit may be the remedy.
		}
		if known.answer != nil {
			p.Status.Resolved = known.answer.found
			p.Status.FreeAddresses = lo.MapValues(k.cloud.FreeAddresses(p.Status.Subnets), roundedDown)
		}
		k.setReady(p, readiness(snapshot, supplier, known.resolution))
		owned.MarkPrices(&p.Status.Conditions, snapshot.Catalog, p.Generation, now)
		p.Status.Learned = supplier.Learned

		resources, price := totals(supplier, nodes)
		switch wait := totalled.Add(totalsInterval).Sub(now); {
		case price == p.Status.PricePerHour && equality.Semantic.DeepEqual(resources, p.Status.Resources):
		case wait > 0:
			due = loop.Soonest(due, wait)
		default:
			p.Status.Resources, p.Status.PricePerHour, totalled = resources, price, now
		}
	})
	if err != nil {
		return 0, err
	}
	known.totalled = totalled
	if ready := readyOf(saved); ready.Message != "" && ready.Message != readyOf(provisioner).Message {
		k.Events.Event(saved, corev1.EventTypeWarning, ready.Reason, ready.Message)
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

func readiness(snapshot *cluster.Snapshot, supplier *cluster.NodeSource, r resolution) metav1.Condition {
	provisioner := supplier.Provisioner
	budgetErr := disruption.CheckBudgets(provisioner.Spec.Disruption.Budgets)
	switch last := readyOf(provisioner); {
	case r.answer == nil && last.Type != "" && last.ObservedGeneration == provisioner.Generation:
		return last // A passing error changes nothing.
	case r.answer == nil:
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "AWSError", Message: r.err.Error()}
	case r.answer.problem != "":
		return owned.False("Unresolved", r.answer.problem)
	case sellsNothing(snapshot, supplier, r.answer.found):
		return owned.False("NoInstanceType", "It can launch nothing: "+supplier.WhyEmpty)
	case budgetErr != nil: // It stops disruption, which is safe. Stopping launches too would leave pods pending.
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "InvalidBudget", Message: budgetErr.Error()}
	}
	return owned.True("Ready")
}

// sellsNothing trusts the menu only once it has been made from what was found.
func sellsNothing(snapshot *cluster.Snapshot, supplier *cluster.NodeSource, found v1alpha1.Resolved) bool {
	return len(snapshot.Catalog.Types) > 0 && len(supplier.Offerings) == 0 &&
		equality.Semantic.DeepEqual(supplier.Provisioner.Status.Resolved, found)
}

func readyOf(provisioner *v1alpha1.Provisioner) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(provisioner.Status.Conditions, v1alpha1.ConditionReady))
}

func (k *keeper) setReady(provisioner *v1alpha1.Provisioner, ready metav1.Condition) {
	owned.Set(&provisioner.Status.Conditions, v1alpha1.ConditionReady, ready, provisioner.Generation, k.Clock.Now())
}

func totals(supplier *cluster.NodeSource, nodes []*cluster.Node) (corev1.ResourceList, v1alpha1.Price) {
	resources := lo.Assign(
		corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}},
		supplier.Used.Capacity.List(),
		corev1.ResourceList{v1alpha1.ResourceNodes: *resource.NewQuantity(supplier.Used.Nodes, resource.DecimalSI)},
	)
	return resources, v1alpha1.PriceOf(lo.SumBy(nodes, func(node *cluster.Node) float64 { return node.Machine.Status.PricePerHour.Dollars() }))
}
