package disruption

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// fleet is the nodes of one Supplier, which share their settings and budgets.
type fleet struct {
	*cluster.Supplier
	settings v1alpha1.Disruption
	// blueprint is nil when the Supplier is not a Provisioner.
	blueprint *blueprint
	limits    limits

	// size counts the nodes in service. Each of them is in at most one of the other counts.
	size, chosen, leaving, unhealthy int
	// pods counts those on its nodes, and arriving the pending ones that have a place there.
	pods, arriving int
	// repairing counts those of the chosen and leaving nodes that go for being unhealthy.
	repairing int
	// rolling is true while one of its nodes is being replaced for drift or age.
	rolling bool
	// proven is true when a node with today's settings works, and outdated when a node has other settings.
	proven, outdated bool
}

// settingsOf is the one place where a Supplier's disruption settings are read.
func settingsOf(supplier *cluster.Supplier) v1alpha1.Disruption {
	if supplier.Pool != nil {
		return poolSettings(supplier.Pool)
	}
	return supplier.Provisioner.Spec.Disruption
}

// fleets holds each Supplier's fleet by name.
type fleets map[string]*fleet

// survey counts each Supplier's nodes and works out its budgets. It returns when a schedule next changes
// them, or more can be launched.
func survey(snapshot *cluster.Snapshot) (all fleets, next time.Time) {
	all = fleets{}
	for _, supplier := range snapshot.Suppliers {
		all[supplier.Name] = &fleet{Supplier: supplier, settings: settingsOf(supplier)}
	}
	for _, node := range snapshot.Nodes {
		if f := all[node.Supplier]; f != nil && inService(node) {
			f.count(node)
		}
	}
	for _, f := range all {
		var changes time.Time
		f.limits, changes = activeLimits(f.settings.Budgets, f.size, snapshot.Now)
		if f.size == 0 {
			continue
		}
		next = earliest(earliest(next, changes), snapshot.NextExpiry)
		if f.Provisioner != nil {
			f.blueprint = newBlueprint(f.Supplier)
		}
	}
	return all, next
}

// inService leaves out new nodes, so that replacements do not widen a percentage budget, and failed launches
// do not use one up.
func inService(node *cluster.Node) bool {
	switch node.Phase {
	case cluster.Booting, cluster.Held:
		return false
	case cluster.Leaving, cluster.Closed:
		return node.Object != nil && node.Machine.Is(v1alpha1.ConditionInitialized)
	default:
		return true
	}
}

func (f *fleet) count(node *cluster.Node) {
	f.size++
	f.pods += len(node.Pods)
	if record := node.Machine.Status.Disruption; record != nil && record.Reason == v1alpha1.ReasonUnhealthy {
		f.repairing++
	}
	switch {
	case node.Phase == cluster.Leaving:
		f.leaving++
	case node.Phase == cluster.Chosen:
		f.chosen++
		f.rolling = f.rolling || isRoll(node.Machine.Status.Disruption.Reason)
	case symptomOf(node) != nil:
		f.unhealthy++
	}
}

// growing reports whether so many pods are arriving that kube-scheduler would give them the room that a consolidation
// counts on, and evicted pods would queue behind them.
func (f *fleet) growing() bool { return f.arriving >= max(100, f.pods/20) }

func isRoll(reason v1alpha1.DisruptionReason) bool {
	return reason == v1alpha1.ReasonDrifted || reason == v1alpha1.ReasonExpired
}

// room is how many more nodes may go for a reason.
func (f *fleet) room(reason v1alpha1.DisruptionReason) int {
	return min(f.limits.strictest(reason).nodes-f.chosen-f.leaving-f.unhealthyAgainst(reason), f.aboveMinimum())
}

// unhealthyAgainst counts unhealthy nodes against an action that evicts pods from healthy ones.
func (f *fleet) unhealthyAgainst(reason v1alpha1.DisruptionReason) int {
	if reason == v1alpha1.ReasonEmpty || reason == v1alpha1.ReasonUnhealthy {
		return 0
	}
	return f.unhealthy
}

// exhausted names the budget that has no room.
func (f *fleet) exhausted(reason v1alpha1.DisruptionReason) string {
	if f.aboveMinimum() <= 0 {
		return f.atMinimum()
	}
	return fmt.Sprintf("%s of %s lets no more nodes go for the reason %s", f.limits.strictest(reason).name, f.Name, reason)
}

// halt says why no node that runs pods should be given up at present: a new one may not be had.
func (f *fleet) halt() string {
	switch {
	case f.NotReady != "":
		return fmt.Sprintf("%s cannot launch nodes: %s", f.Name, f.NotReady)
	case f.untried() && f.rolling:
		return fmt.Sprintf("no node with the new settings of %s has become ready yet", f.Name)
	}
	return ""
}

// untried reports whether the settings have changed, and no node has shown that they work.
func (f *fleet) untried() bool { return f.outdated && !f.proven }

// nodeFee is what each of a Supplier's nodes costs on top of its instance.
func nodeFee(supplier *cluster.Supplier) float64 {
	if supplier.Pool != nil {
		return supplier.Pool.PoolSpec().Pricing.NodeFee.Dollars()
	}
	return supplier.Provisioner.Spec.Pricing.NodeFee.Dollars()
}

// policyAgainst says why the settings keep a node from going for a reason, and is empty when they do not.
func (f *fleet) policyAgainst(reason v1alpha1.DisruptionReason) string {
	policy := cmp.Or(f.settings.Consolidation, v1alpha1.ConsolidateWhenCheaper)
	switch {
	case f.poolObjection() != "":
		return f.poolObjection()
	case policy == v1alpha1.ConsolidateNever, policy == v1alpha1.ConsolidateWhenEmpty && reason != v1alpha1.ReasonEmpty:
		return fmt.Sprintf("%s has consolidation: %s", f.Name, policy)
	case f.settings.ConsolidateAfter == v1alpha1.Never:
		return fmt.Sprintf("%s has consolidateAfter: Never", f.Name)
	}
	return ""
}
