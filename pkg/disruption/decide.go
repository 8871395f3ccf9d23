package disruption

import (
	"sync"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Decide says which nodes to remove or replace now, beside the actions that are under way, and why each of the
// others stays. The same snapshot gives the same decision.
func Decide(snapshot *cluster.Snapshot) *Decision {
	d := &decider{
		snapshot:   snapshot,
		guards:     newGuards(snapshot),
		members:    sync.OnceValue(snapshot.Members),
		backoffs:   backoff.ForActions(snapshot),
		candidates: make([]*candidate, len(snapshot.Nodes)),
		eligible:   map[v1alpha1.DisruptionReason][]*candidate{},
		mustGo:     map[*cluster.Node]bool{},
		emptying:   map[*cluster.Node]bool{},
		needed:     map[*cluster.Node]bool{},
	}
	d.awaitedReservations = sync.OnceValue(func() []string { return awaitedReservations(snapshot) })
	d.sources, d.next = newSourceStates(snapshot)
	d.assess()
	d.chooseExcess()
	overdue := d.overdue()
	if len(d.eligible)+len(d.ofDeleted)+len(d.mayHoldSpare) > 0 {
		d.chooseActions()
	}
	return &Decision{Actions: d.actions, Verdicts: d.verdicts(), Overdue: overdue, Next: d.next}
}

// chooseActions goes through the reasons in the order in which they get room in a budget.
func (d *decider) chooseActions() {
	d.planner = scheduling.NewPlanner(d.snapshot)
	d.room = newFreeRoom(d.snapshot)
	d.moves = d.movesUnderWay()
	d.replacementLimits = backoff.ReplacementLimits(d.snapshot)
	d.reserveRoom()

	d.removeExcess()
	d.removeStranded()
	d.repair()
	d.runStrategy(deleteEmpty, d.eligible[v1alpha1.ReasonEmpty])
	d.roll(v1alpha1.ReasonDrifted)
	d.roll(v1alpha1.ReasonExpired)
	d.addSpareOnly()
	d.consolidate()
	d.explainSettling()
}

// decider holds the state of one call of Decide. Each action that it takes is seen as done by the later ones.
type decider struct {
	snapshot *cluster.Snapshot
	sources  sourceStates
	guards   guards
	backoffs *backoff.Actions
	planner  *scheduling.Planner
	room     *freeRoom
	moves    inFlightMoves
	members  func() map[*cluster.PodGroup]cluster.Members
	// awaitedReservations takes a plan, so it is called only for an empty node in a Capacity Block.
	awaitedReservations func() []string
	// replacementLimits caps what consolidation may still launch from a source whose launches have been failing.
	replacementLimits map[string]int

	// candidates is in the order of the snapshot's nodes. It has nil for a node whose phase rules out any action.
	candidates []*candidate
	// eligible holds the candidates that nothing protects, under each reason that they may go for.
	eligible map[v1alpha1.DisruptionReason][]*candidate
	// ofDeleted holds the candidates of deleted Provisioners, whatever protects them.
	ofDeleted []*candidate
	// mayHoldSpare holds the empty candidates that are settling, in a cluster that has spare room.
	mayHoldSpare []*candidate
	// mustGo nodes will be removed soon, so no pod is planned onto them.
	mustGo map[*cluster.Node]bool
	// emptying nodes go by themselves, so a consolidation that moved pods there would only seem to save.
	emptying map[*cluster.Node]bool
	// needed nodes are to receive pods, so they stay.
	needed map[*cluster.Node]bool
	// thoroughPlans counts the requests for the planner's full effort.
	thoroughPlans int

	actions []*Action
	next    time.Time
}

// before reports whether a deadline is still to come, and if so has the decision made again then. Comparing and recording are
// one call on purpose: a rule that depends on the time cannot forget to wake the loop.
func (d *decider) before(deadline time.Time) bool {
	d.recheckAt(deadline)
	return deadline.After(d.snapshot.Now)
}

func (d *decider) recheckAt(deadline time.Time) {
	if deadline.After(d.snapshot.Now) {
		d.next = schedule.Sooner(d.next, deadline)
	}
}

// withEffort asks for a thorough plan, until the decision has had maxThoroughPlans.
func (d *decider) withEffort(options scheduling.Options) scheduling.Options {
	d.thoroughPlans++
	options.Thorough = d.thoroughPlans <= maxThoroughPlans
	return options
}

// closed reports whether displaced pods must not be planned onto a node.
func (d *decider) closed(node *cluster.Node) bool {
	return node.Phase != cluster.Open || node.Missing != nil || d.mustGo[node]
}

// take adds an action to the decision.
func (d *decider) take(reason v1alpha1.DisruptionReason, group []*candidate, plan *scheduling.Result) {
	action := &Action{
		Reason:       reason,
		Nodes:        nodesOf(group),
		Replacements: plan.Machines,
		Existing:     plan.Existing,
		Evictions:    evictionsOf(group),
		RemoveFirst:  len(plan.Unschedulable) > 0,
	}
	action.Saving = d.sources.priceMove(d.planner.Ledger(action.Nodes...), action.Nodes, plan.Machines).saving().Bill
	action.Message = describe(action)
	for _, c := range group {
		c.action = action
		c.source.countChosen(reason)
	}
	for _, machine := range plan.Machines {
		if reason == v1alpha1.ReasonUnderutilized && d.replacementLimits[machine.Source.Name] > 0 {
			d.replacementLimits[machine.Source.Name]--
		}
	}
	d.commit(action.Nodes, plan)
	d.moves.add(action)
	d.actions = append(d.actions, action)
}

// commit makes later plans see the nodes as gone, and their pods where this plan puts them.
func (d *decider) commit(nodes []*cluster.Node, plan *scheduling.Result) {
	d.planner.Commit(nodes, plan)
	d.room.commit(nodes, plan)
	for _, assignment := range plan.Existing {
		d.needed[assignment.Node] = true
	}
}
