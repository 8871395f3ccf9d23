package disruption

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// fleet is the nodes of one Supplier, which share their settings and budgets.
type fleet struct {
	*cluster.NodeSource
	settings v1alpha1.Disruption
	// blueprint is nil when the Supplier is not a Provisioner.
	blueprint *blueprint
	limits    limits
	daemons   waitingDaemons

	// size counts the nodes in service. Each of them is in at most one of the next three counts.
	size, chosen, leaving, unhealthy int
	// draining counts those of the leaving nodes whose drain has not stalled.
	draining int
	// sick counts the nodes that are unhealthy or under repair, and repairing those whose repair advances.
	sick, repairing int
	// pods counts those on its nodes, and arriving the pending ones that have a place there.
	pods, arriving int
	// starting counts the Machines that have not opened yet.
	starting int
	// inTurn is how many nodes a merge may choose beyond the budget, to drain them one after another.
	inTurn int
	// rolling is true while one of its nodes is being replaced for drift or age.
	rolling bool
	// proven is true when a node with today's settings works, and outdated when a node has other settings.
	proven, outdated bool
	// unready is the oldest of the pods that its roll has moved to an up-to-date node, and that have yet to be Ready.
	unready *cluster.Pod
}

// settingsOf is the one place where a Supplier's disruption settings are read.
func settingsOf(supplier *cluster.NodeSource) v1alpha1.Disruption {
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
	daemons := waitingDaemonsIn(snapshot)
	for _, supplier := range snapshot.NodeSources {
		all[supplier.Name] = &fleet{NodeSource: supplier, settings: settingsOf(supplier), daemons: daemons}
	}
	for node := range snapshot.Machines() {
		if all[node.Source] == nil && node.Machine.Spec.Pool == nil && node.Machine.Status.Retirement != nil {
			all[node.Source] = ownerless(node.Source)
		}
	}
	for node := range snapshot.Machines() {
		if f := all[node.Source]; f != nil {
			f.count(node, snapshot.Now)
		}
		if stall := StallOf(node); stall.From.After(snapshot.Now) {
			next = earliest(next, stall.From)
		}
	}
	for _, f := range all {
		var changes time.Time
		f.limits, changes = activeLimits(f.settings.Budgets, f.size, snapshot.Now)
		if f.size == 0 {
			continue
		}
		next = earliest(earliest(next, changes), snapshot.NextExpiry)
		if f.Provisioner != nil && f.OfferingSet != nil && !f.deleted() {
			f.blueprint = newBlueprint(f.NodeSource)
		}
	}
	for node := range snapshot.Machines() {
		all.noteSuccessors(node)
	}
	return all, next
}

// ownerless returns the fleet for retired nodes whose Provisioner does not exist. It has the default budget, and
// replaces only those nodes.
func ownerless(name string) *fleet {
	return &fleet{
		NodeSource: &cluster.NodeSource{Name: name, Provisioner: &v1alpha1.Provisioner{}},
		settings:   v1alpha1.Disruption{Consolidation: v1alpha1.ConsolidateNever, Budgets: []v1alpha1.Budget{{Nodes: "10%"}}},
	}
}

// noteSuccessors leaves out a node that has drifted since, so that a corrected image lets the roll go on.
func (all fleets) noteSuccessors(node *cluster.Node) {
	unready := UnreadySuccessors(node)
	if len(unready) == 0 || node.Phase == cluster.Leaving {
		return
	}
	if own := all[node.Source]; own != nil && own.driftOf(node) != "" {
		return
	}
	f := all[node.Machine.Status.Successors.From]
	for _, pod := range unready {
		if f != nil && (f.unready == nil || pod.Created.Before(f.unready.Created)) {
			f.unready = pod
		}
	}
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

func (f *fleet) count(node *cluster.Node, now time.Time) {
	if node.Phase == cluster.Booting || node.Phase == cluster.Held {
		f.starting++
	}
	if !inService(node) {
		return
	}
	f.size++
	f.pods += len(node.Pods)
	reason, stalled := lo.FromPtr(node.Machine.Status.Disruption).Reason, StallOf(node).Begun(now)
	switch {
	case node.Phase == cluster.Leaving:
		f.leaving++
	case node.Phase == cluster.Chosen:
		f.chosen++
	case symptomOf(node) != nil:
		f.unhealthy++
		f.sick++
	}
	if reason == v1alpha1.ReasonUnhealthy {
		f.sick++
	}
	if stalled {
		return
	}
	if node.Phase == cluster.Leaving {
		f.draining++
	}
	if reason == v1alpha1.ReasonUnhealthy {
		f.repairing++
	}
	f.rolling = f.rolling || reason.IsRoll()
}

// driftOf says why a node is replaced as a drifted one, and is empty when it is not.
func (f *fleet) driftOf(node *cluster.Node) string {
	switch retirement := node.Machine.Status.Retirement; {
	case f.Pool != nil:
		return ""
	case f.deleted():
		return "its Provisioner was deleted"
	case retirement != nil:
		return cmp.Or(retirement.Message, retirement.Reason)
	case f.blueprint == nil:
		return ""
	}
	return cmp.Or(f.blueprint.drift(node), crowdingOf(f.daemons.crowdedOut(node)))
}

// growing reports whether so many pods are arriving that kube-scheduler would give them the room that a consolidation
// counts on, and evicted pods would queue behind them.
func (f *fleet) growing() bool { return f.arriving >= max(100, f.pods/20) }

// room is how many more nodes may be chosen for a reason.
func (f *fleet) room(reason v1alpha1.DisruptionReason) int {
	return min(f.mayDrain(reason)-f.chosen+f.inTurn, f.aboveMinimum())
}

// mayDrain is how many more nodes may begin to drain for a reason.
func (f *fleet) mayDrain(reason v1alpha1.DisruptionReason) int {
	return f.limits.strictest(reason).nodes - f.draining - f.unhealthyAgainst(reason)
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
	case f.NotReady != "" && !f.deleted():
		return fmt.Sprintf("%s cannot launch nodes: %s", f.Name, f.NotReady)
	case f.untried() && f.rolling:
		return fmt.Sprintf("no node with the new settings of %s has run a Ready pod yet", f.Name)
	}
	return ""
}

// unreadySuccessor keeps a roll from going on before the pods that it has moved are Ready.
func (f *fleet) unreadySuccessor(now time.Time) obstacle {
	if f.unready == nil {
		return obstacle{}
	}
	pod := fmt.Sprintf("pod %s, which it moved to %s,", f.unready.Key(), f.unready.NodeName)
	if until := f.unready.Created.Add(startupPatience); until.After(now) {
		return obstacle{code: Waiting, message: "the roll waits until " + pod + " is Ready", until: until}
	}
	return obstacle{code: Halted, message: "the roll has halted: " + pod + " has not become Ready"}
}

// untried reports whether the settings have changed, and no node has shown that they work.
func (f *fleet) untried() bool { return f.outdated && !f.proven }

// nodeFee is what each of a Supplier's nodes costs on top of its instance.
func nodeFee(supplier *cluster.NodeSource) float64 {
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
