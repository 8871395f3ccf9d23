package disruption

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// poolSettings lets only a pool that scales with demand lose nodes, and only to save money. Replacing them is the
// pool's own business.
func poolSettings(pool v1alpha1.Pool) v1alpha1.Disruption {
	if !v1alpha1.Autoscales(pool) {
		return v1alpha1.Disruption{Consolidation: v1alpha1.ConsolidateNever}
	}
	scaling := pool.PoolSpec().Autoscaling
	return v1alpha1.Disruption{Consolidation: scaling.Consolidation, ConsolidateAfter: scaling.ConsolidateAfter, Budgets: scaling.Budgets}
}

// aboveMinimum is how many more nodes may go before a pool is at its minimum.
func (f *fleet) aboveMinimum() int {
	if f.Pool == nil {
		return math.MaxInt32
	}
	return f.size - f.chosen - f.leaving - int(f.Pool.PoolSpec().MinSize)
}

// poolObjection says why a pool keeps its nodes whatever they cost, and is empty when it does not.
func (f *fleet) poolObjection() string {
	switch managed, isManaged := f.Pool.(*v1alpha1.ManagedMachinePool); {
	case f.Pool == nil:
		return ""
	case !v1alpha1.Autoscales(f.Pool):
		return f.Name + " does not scale with demand"
	case isManaged && managed.Status.State == v1alpha1.StateUpdating:
		// The nodes that an upgrade adds are empty until EKS drains the old ones onto them.
		return "EKS is updating " + f.Name
	case f.size-f.leaving <= int(f.Pool.PoolSpec().MinSize):
		return f.atMinimum()
	}
	return ""
}

func (f *fleet) atMinimum() string {
	return fmt.Sprintf("%s is at its minSize (%d)", f.Name, f.Pool.PoolSpec().MinSize)
}

// inPool corrects the path of the budgets in a text about them.
func inPool(text, path string) string {
	return strings.ReplaceAll(text, "spec.disruption.budgets", path)
}

// InvalidPoolBudgets is CheckBudgets for a pool. It is empty when all are valid.
func InvalidPoolBudgets(pool v1alpha1.Pool) string {
	budgets, path := v1alpha1.PoolBudgets(pool)
	if err := CheckBudgets(budgets); err != nil {
		return inPool(err.Error(), path)
	}
	return ""
}

// RollBudget returns how many of a pool's nodes a roll may drain at once, and what to say when that is none.
func RollBudget(pool v1alpha1.Pool, nodes int, now time.Time) (allowed int, exhausted string) {
	budgets, path := v1alpha1.PoolBudgets(pool)
	active, _ := activeLimits(budgets, max(nodes, 1), now)
	strictest := active.strictest(v1alpha1.ReasonDrifted)
	return strictest.nodes, fmt.Sprintf("%s lets no node go for the reason %s", inPool(strictest.name, path), v1alpha1.ReasonDrifted)
}

// RollGuard returns a function that says what keeps a pool's node from being drained, or "". It is not safe for
// concurrent use.
func RollGuard(snapshot *cluster.Snapshot) func(*cluster.Node) string {
	guards := newGuards(snapshot)
	return func(node *cluster.Node) string {
		reason := v1alpha1.ReasonDrifted
		if !node.Ready() {
			reason = v1alpha1.ReasonUnhealthy
		}
		return guards.check(node, reason).message
	}
}

// neededByPool says why a pool needs this very node whatever it costs, and is empty when it does not.
func (f *fleet) neededByPool(snapshot *cluster.Snapshot, node *cluster.Node) string {
	if f.Pool == nil {
		return ""
	}
	others := slices.DeleteFunc(slices.Collect(snapshot.Machines()), func(other *cluster.Node) bool {
		return other.Source != f.Name || other == node
	})
	for _, other := range others {
		rolling := other.Phase == cluster.Leaving || f.Pool.PoolStatus().OutdatedReplicas > 0
		if rolling && other.Machine.Name == node.Machine.Spec.Succeeds {
			return "it replaces node " + other.Name
		}
	}
	if base := int(v1alpha1.OnDemandBase(f.Pool)); inBase(node, others, base) {
		return fmt.Sprintf("it is part of the onDemandBase (%d) of %s", base, f.Name)
	}
	return ""
}

// inBase takes the oldest on-demand nodes for the base. They may go once no spot node is left.
func inBase(node *cluster.Node, others []*cluster.Node, base int) bool {
	var hasSpot bool
	var older int
	for _, other := range others {
		switch {
		case other.Phase == cluster.Leaving:
		case other.Machine.Status.CapacityType == v1alpha1.Spot:
			hasSpot = true
		case other.Machine.Status.CapacityType == v1alpha1.OnDemand && other.Phase != cluster.Chosen &&
			cmp.Or(born(other).Compare(born(node)), cmp.Compare(other.Name, node.Name)) < 0:
			older++
		}
	}
	return node.Machine.Status.CapacityType == v1alpha1.OnDemand && hasSpot && older < base
}
