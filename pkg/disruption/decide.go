package disruption

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Decide says which nodes to remove or replace now, beside the actions that are under way, and why each of the
// others stays. The same snapshot gives the same decision.
func Decide(snapshot *cluster.Snapshot) *Decision {
	d := &decider{
		snapshot: snapshot,
		decision: &Decision{Verdicts: make([]Verdict, len(snapshot.Nodes))},
		guards:   newGuards(snapshot),
		backoffs: backoff.ForActions(snapshot),
		filed:    map[v1alpha1.DisruptionReason][]*candidate{},
		doomed:   map[*cluster.Node]bool{},
		emptying: map[*cluster.Node]bool{},
		needed:   map[*cluster.Node]bool{},
	}
	d.failingSources = backoff.StopsConsolidation(d.snapshot)
	d.fleets, d.decision.Next = survey(snapshot)
	d.assess()
	d.collectOverdue()
	if len(d.filed)+len(d.ofDeleted) == 0 {
		return d.decision
	}
	d.planner, d.hosts, d.traffic = scheduling.NewPlanner(snapshot), newHosts(snapshot), d.trafficUnderWay()
	d.reserve()
	d.removeStranded()
	d.repair()
	d.removeEmpty()
	d.roll(v1alpha1.ReasonDrifted)
	d.roll(v1alpha1.ReasonExpired)
	d.consolidate()
	return d.decision
}

// decider is one decision in the making. Each action that it takes is seen as done by the later ones.
type decider struct {
	snapshot *cluster.Snapshot
	decision *Decision
	fleets   fleets
	guards   guards
	backoffs *backoff.Actions
	planner  *scheduling.Planner
	hosts    *hosts
	traffic  traffic

	// filed holds the nodes that nothing keeps, under each reason that they may go for.
	filed map[v1alpha1.DisruptionReason][]*candidate
	// ofDeleted holds the nodes of deleted Provisioners, whatever keeps them.
	ofDeleted []*candidate
	// doomed nodes go soon, so no pod is planned onto them. Needed ones are to receive pods.
	doomed, needed map[*cluster.Node]bool
	// emptying nodes go by themselves, so a consolidation that moved pods there would only seem to save.
	emptying map[*cluster.Node]bool
	// thorough counts the plans that have had the planner's full effort.
	thorough int
	// failingSources are those from which consolidation may not launch.
	failingSources sets.Set[string]
}

// thoroughPlans is how many of a decision's plans may have the planner's full effort.
const thoroughPlans = 6

// withEffort asks for a thorough plan, while the decision can afford one.
func (d *decider) withEffort(options scheduling.Options) scheduling.Options {
	d.thorough++
	options.Thorough = d.thorough <= thoroughPlans
	return options
}

// awaits reports whether a time is still to come, and if so has the decision made again then.
func (d *decider) awaits(deadline time.Time) bool {
	if !deadline.After(d.snapshot.Now) {
		return false
	}
	d.decision.Next = earliest(d.decision.Next, deadline)
	return true
}

// reserve sets room aside for the pods that are on their way: the pending ones, and those of nodes that go.
func (d *decider) reserve() {
	going := inPhase(d.snapshot, cluster.Chosen, cluster.Leaving)
	plan := d.planner.Replan(going, scheduling.Options{Pending: true, Queued: true})
	plan.Existing = d.withoutLapsedClaims(plan.Existing)
	d.commit(going, plan)
	for _, machine := range plan.Machines {
		d.expect(machine.Source.Name, machine.Pods)
	}
	for _, placement := range plan.Existing {
		d.expect(placement.Node.Source, placement.Pods)
	}
	for _, pod := range d.snapshot.Pending {
		if node := d.snapshot.Node(pod.NominatedNode); node != nil {
			d.needed[node] = true
		}
	}
}

// withoutLapsedClaims leaves out the pending pods that their scheduler has had time enough to put there.
func (d *decider) withoutLapsedClaims(placements []scheduling.Placement) []scheduling.Placement {
	if d.snapshot.Offline || len(placements) == 0 { // No scheduler has seen the pods of a file.
		return placements
	}
	claims := backoff.NewPlacementDeadlines(d.snapshot)
	return lo.FilterMap(placements, func(placement scheduling.Placement, _ int) (scheduling.Placement, bool) {
		placement.Pods = lo.Filter(placement.Pods, func(pod *cluster.Pod, _ int) bool {
			return pod.NodeName != "" || d.awaits(claims.For(pod, placement.Node))
		})
		return placement, len(placement.Pods) > 0
	})
}

// arrivalTime is how long a pending pod counts as arriving. One that waits longer is held back by something else,
// such as another scheduler's queue.
const arrivalTime = 15 * time.Minute

func (d *decider) expect(supplier string, pods []*cluster.Pod) {
	if f := d.fleets[supplier]; f != nil {
		f.arriving += lo.CountBy(pods, func(pod *cluster.Pod) bool { return pod.NodeName == "" && d.awaits(pod.Created.Add(arrivalTime)) })
	}
}

func inPhase(snapshot *cluster.Snapshot, phases ...cluster.Phase) []*cluster.Node {
	return lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool { return slices.Contains(phases, node.Phase) })
}

func (d *decider) commit(nodes []*cluster.Node, plan *scheduling.Result) {
	d.planner.Commit(nodes, plan)
	d.hosts.commit(nodes, plan)
	for _, placement := range plan.Existing {
		d.needed[placement.Node] = true
	}
}

// available reports whether a candidate can still be taken for a reason, and otherwise gives it its verdict.
func (d *decider) available(c *candidate, reason v1alpha1.DisruptionReason) bool {
	if c.verdict.Action != nil {
		return false
	}
	found := d.hindrance(c, reason)
	if found.code == "" {
		return true
	}
	d.awaits(found.until)
	if reason == v1alpha1.ReasonUnderutilized {
		reason = ""
	}
	c.keep(found.code, reason, found.message)
	return false
}

// hindrance returns what in the rest of the cluster keeps a candidate that nothing of its own does.
func (d *decider) hindrance(c *candidate, reason v1alpha1.DisruptionReason) obstacle {
	halt, unready := c.fleet.halt(), c.fleet.unreadySuccessor(d.snapshot.Now)
	shared := d.backoffs.Shared(c.Source, reason)
	switch {
	case c.urgency == urgent && reason.IsRoll():
		return obstacle{}
	case d.needed[c.Node]:
		return obstacle{code: Needed, message: "its room is counted on for pods that are pending or being moved"}
	case !reason.IsRoll() && reason != v1alpha1.ReasonUnderutilized:
		return obstacle{}
	case unready.code != "" && (reason.IsRoll() || c.fleet.outdated):
		return unready
	case halt != "":
		return obstacle{code: Halted, message: halt}
	case shared != nil && c.fleet.chosen > 0:
		return obstacle{code: BackingOff, message: "one node is tried first, as " + backoff.Describe(*shared, d.snapshot.Now)}
	case reason == v1alpha1.ReasonUnderutilized && c.fleet.growing():
		return obstacle{code: Waiting, message: fmt.Sprintf("many pending pods are on their way to nodes of %s", c.Source)}
	case d.traffic.spoiledBy(c.Node):
		return obstacle{code: Waiting, message: entangled}
	}
	return obstacle{}
}

// affordable is like available, and asks the budgets too.
func (d *decider) affordable(c *candidate, reason v1alpha1.DisruptionReason) bool {
	if !d.available(c, reason) {
		return false
	}
	if c.fleet.room(reason) <= 0 && (c.urgency != urgent || reason.SavesMoney()) {
		c.keep(Budget, reason, c.fleet.exhausted(reason))
		return false
	}
	return true
}

// take adds an action to the decision.
func (d *decider) take(reason v1alpha1.DisruptionReason, group []*candidate, plan *scheduling.Result) {
	action := &Action{Reason: reason, Nodes: nodesOf(group), Replacements: plan.Machines, Existing: plan.Existing}
	action.RemoveFirst = len(plan.Unschedulable) > 0
	action.Saving = d.fleets.outlayOf(action.Nodes).bill - outlayFor(plan.Machines).bill
	action.Evictions = lo.SumBy(group, func(c *candidate) int { return c.evictions })
	action.Message = describe(action)
	action.causes = lo.SliceToMap(group, func(c *candidate) (*cluster.Node, string) { return c.Node, c.causes[reason] })
	for _, c := range group {
		c.verdict.Code, c.verdict.Due, c.verdict.Message, c.verdict.Action = Disrupting, reason, action.MessageFor(c.Node), action
		c.fleet.chosen++
		c.fleet.rolling = c.fleet.rolling || reason.IsRoll()
		if reason == v1alpha1.ReasonUnhealthy {
			c.fleet.repairing++
		}
	}
	d.commit(action.Nodes, plan)
	d.traffic.add(action)
	d.decision.Actions = append(d.decision.Actions, action)
}

func describe(action *Action) string {
	what := "remove " + counted(len(action.Nodes), "node")
	if len(action.Replacements) > 0 {
		what = fmt.Sprintf("replace %s with %d", counted(len(action.Nodes), "node"), len(action.Replacements))
	}
	if action.RemoveFirst {
		return fmt.Sprintf("%s, which evicts %s before all have a place", what, counted(action.Evictions, "pod"))
	}
	money := "costs the same"
	if action.Saving > negligible {
		money = fmt.Sprintf("saves $%.4f an hour", action.Saving)
	} else if action.Saving < -negligible {
		money = fmt.Sprintf("costs $%.4f an hour more", -action.Saving)
	}
	return fmt.Sprintf("%s, which evicts %s and %s", what, counted(action.Evictions, "pod"), money)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// removeEmpty takes each empty node in an action of its own, the dearest first, so that a pod which arrives at
// the last moment cancels no more than it must.
func (d *decider) removeEmpty() {
	empty := d.filed[v1alpha1.ReasonEmpty]
	slices.SortStableFunc(empty, byFalling(func(c *candidate) float64 { return c.Cost }))
	for _, c := range empty {
		if d.affordable(c, v1alpha1.ReasonEmpty) {
			d.take(v1alpha1.ReasonEmpty, []*candidate{c}, &scheduling.Result{})
		}
	}
}

// stranded names a pod that a plan has no place for.
func stranded(plan *scheduling.Result) string {
	first := plan.Unschedulable[0]
	return fmt.Sprintf("pod %s could run nowhere else: %s", first.Pod.Key(), first.Reason)
}
