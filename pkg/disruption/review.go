package disruption

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	// TaintDelay lets kube-scheduler see a taint and finish the bindings that it had begun. The taint's time is
	// rounded down to a second.
	TaintDelay = 3 * time.Second
	// patience is how long a ready action waits for a budget or a workload to allow it again.
	patience = 2 * time.Minute
)

// Step is what to do next about an action that is under way.
type Step struct {
	Kind StepKind
	// Until is when a Wait ends by itself, and zero if only a change ends it.
	Until time.Time
	// Why explains a Cancel.
	Why string
	// Drains are the nodes whose turn has come.
	Drains []Drain
	// Machines are the further replacements of a BuyMore.
	Machines []*scheduling.Machine
}

// StepKind names a Step.
type StepKind string

// The kinds of step.
const (
	Wait StepKind = "Wait"
	// BuyMore makes up for room that other pods have taken.
	BuyMore StepKind = "BuyMore"
	// BeginDrains deletes Machines.
	BeginDrains StepKind = "BeginDrains"
	// Cancel undoes the action, and its nodes back off.
	Cancel StepKind = "Cancel"
	// Dismiss gives up the replacements of an action that has been undone.
	Dismiss StepKind = "Dismiss"
)

// Drain is a node that is to be drained now.
type Drain struct {
	Node *cluster.Node
	// Overrides is true when what protects its pods no longer keeps the node.
	Overrides bool
	// Deadline is for MachineDisruption, and zero when there is none.
	Deadline time.Time
}

// Review checks actions that are under way against the cluster as it has become.
type Review struct {
	snapshot *cluster.Snapshot
	fleets   fleets
	guards   guards
	planner  *scheduling.Planner
}

// NewReview starts a review. It is not safe for concurrent use.
func NewReview(snapshot *cluster.Snapshot) *Review {
	fleets, _ := survey(snapshot)
	return &Review{snapshot: snapshot, fleets: fleets, guards: newGuards(snapshot)}
}

// Next returns an action's next step. The rest of the review takes that step as done.
func (r *Review) Next(action *cluster.Action) Step {
	switch {
	case action.Phase == cluster.ActionUndone:
		return Step{Kind: Dismiss}
	case action.Phase == cluster.ActionFailed:
		return Step{Kind: Cancel, Why: "a replacement did not become ready"}
	case len(action.Chosen) == 0:
		return Step{Kind: Wait}
	}
	lasting, passing := r.objections(action)
	if lasting != "" {
		return Step{Kind: Cancel, Why: lasting}
	}
	readyAt, known := readyAt(action)
	if !known || r.snapshot.Now.Before(readyAt) {
		return Step{Kind: Wait, Until: readyAt}
	}
	if passing == "" {
		var drains []Drain
		if drains, passing = r.turn(action); len(drains) > 0 {
			return r.makeRoom(action, drains)
		}
	}
	return r.waitOrGiveUp(action, readyAt, passing)
}

// objections says what speaks against taking an action's Chosen nodes away: for good, or perhaps only for a moment.
func (r *Review) objections(action *cluster.Action) (lasting, passing string) {
	for _, node := range action.Chosen {
		switch found := r.obstacle(action, node); found.code {
		case "":
		case PodDisruptionBudget, ReplicasUnready:
			passing = found.message
		default:
			return found.message, ""
		}
	}
	return "", passing
}

func (r *Review) obstacle(action *cluster.Action, node *cluster.Node) obstacle {
	f := r.fleets[node.Source]
	if f == nil {
		return obstacle{code: Unmanaged, message: node.Source + " has gone"}
	}
	if lapse := f.lapse(action.Reason, node, r.snapshot.Now); lapse != "" {
		return obstacle{code: Policy, message: lapse}
	}
	level := r.urgencyOf(action, node)
	if halt := f.unreadySuccessor(r.snapshot.Now); level < urgent && action.Reason.IsRoll() && halt.code == Halted {
		return halt
	}
	if level > ordinary {
		return obstacle{}
	}
	return r.guards.check(node, action.Reason)
}

func (r *Review) urgencyOf(action *cluster.Action, node *cluster.Node) urgency {
	f := r.fleets[node.Source]
	if action.RemoveFirst && f.deleted() {
		return urgent
	}
	level, _ := f.urgencyOf(node, action.Reason, r.snapshot.Now)
	return level
}

// lapse says why the reason for which a node was chosen no longer holds.
func (f *fleet) lapse(reason v1alpha1.DisruptionReason, node *cluster.Node, now time.Time) string {
	switch reason {
	case v1alpha1.ReasonUnhealthy:
		if symptomOf(node) == nil {
			return fmt.Sprintf("node %s has recovered", node.Name)
		}
		if _, repairs := f.settings.RepairAfter.Get(); !repairs {
			return f.Name + " has repairAfter: Never"
		}
	case v1alpha1.ReasonExpired:
		if expiry := f.expiry(node); expiry.IsZero() || expiry.After(now) {
			return fmt.Sprintf("node %s is within expireAfter again", node.Name)
		}
	case v1alpha1.ReasonDrifted:
		if f.driftOf(node) == "" {
			return fmt.Sprintf("node %s matches its Provisioner again", node.Name)
		}
	case v1alpha1.ReasonEmpty:
		if pod, arrived := lo.Find(node.Pods, (*cluster.Pod).Moves); arrived {
			return fmt.Sprintf("pod %s has arrived", pod.Key())
		}
		return f.policyAgainst(reason)
	case v1alpha1.ReasonUnderutilized:
		return f.policyAgainst(reason)
	}
	return ""
}

// readyAt returns when evictions may start. That is not known until every node is tainted and every replacement
// is initialized.
func readyAt(action *cluster.Action) (at time.Time, known bool) {
	if action.Phase == cluster.ActionLaunching {
		return time.Time{}, false
	}
	for _, node := range action.Chosen {
		added, tainted := node.TaintedAt(v1alpha1.TaintDisrupted)
		if !tainted && node.Object != nil {
			return time.Time{}, false
		}
		at = lo.Latest(at, lo.CoalesceOrEmpty(added, action.Since.Time).Add(TaintDelay))
	}
	for _, node := range action.Replacements {
		at = lo.Latest(at, trueSince(node.Machine, v1alpha1.ConditionInitialized))
	}
	return at, true
}

// turn returns as many of an action's Chosen nodes as the budgets let drain now, or else the budget that lets none.
func (r *Review) turn(action *cluster.Action) (drains []Drain, exhausted string) {
	taken := map[*fleet]int{}
	for _, node := range action.Chosen {
		f, level := r.fleets[node.Source], r.urgencyOf(action, node)
		if level < urgent && taken[f] >= f.mayDrain(action.Reason) {
			exhausted = f.exhausted(action.Reason)
			continue
		}
		taken[f]++
		drain := Drain{Node: node, Overrides: level > ordinary}
		if action.Reason.IsRoll() {
			drain.Deadline = f.forcedAt(node)
		}
		drains = append(drains, drain)
	}
	return drains, exhausted
}

// waitOrGiveUp waits for as long as the action's own drains advance, and for a while after that.
func (r *Review) waitOrGiveUp(action *cluster.Action, readyAt time.Time, why string) Step {
	lastProgress := readyAt
	for _, node := range action.Leaving {
		if stall := StallOf(node); !stall.Begun(r.snapshot.Now) {
			return Step{Kind: Wait, Until: stall.From}
		}
	}
	if action.Phase == cluster.ActionDraining {
		for _, node := range action.Replacements {
			lastProgress = lo.Latest(lastProgress, node.PodsChanged)
		}
	}
	if end := lastProgress.Add(patience); r.snapshot.Now.Before(end) {
		return Step{Kind: Wait, Until: end}
	}
	return Step{Kind: Cancel, Why: why}
}

// makeRoom checks that the pods of all the Chosen nodes still have somewhere to go, and sets that room aside for the
// rest of the review. Where other pods have taken some of it, more is bought while the action still pays.
func (r *Review) makeRoom(action *cluster.Action, drains []Drain) Step {
	if action.Reason != v1alpha1.ReasonEmpty && !action.RemoveFirst {
		plan := r.replan(action)
		if why := r.unsound(action, plan); why != "" {
			return Step{Kind: Cancel, Why: why}
		}
		r.planner.Commit(action.Chosen, plan)
		if len(plan.Machines) > 0 {
			return Step{Kind: BuyMore, Machines: plan.Machines}
		}
	}
	for _, drain := range drains {
		r.fleets[drain.Node.Source].draining++
	}
	return Step{Kind: BeginDrains, Drains: drains}
}

func (r *Review) replan(action *cluster.Action) *scheduling.Result {
	if r.planner == nil {
		r.planner = scheduling.NewPlanner(r.snapshot)
		leaving := inPhase(r.snapshot, cluster.Leaving)
		r.planner.Commit(leaving, r.planner.Replan(leaving, scheduling.Options{Pending: true, Queued: true}))
	}
	closed := func(node *cluster.Node) bool {
		return (node.Phase != cluster.Open || node.Missing != nil) && !slices.Contains(action.Replacements, node)
	}
	return r.planner.Replan(action.Chosen, scheduling.Options{Closed: closed, KeepDomains: action.Reason == v1alpha1.ReasonUnderutilized})
}

// unsound says why an action cannot go on with a plan for its pods.
func (r *Review) unsound(action *cluster.Action, plan *scheduling.Result) string {
	switch {
	case len(plan.Unschedulable) > 0 && (action.Reason != v1alpha1.ReasonUnhealthy || !lo.EveryBy(action.Chosen, dead)):
		return stranded(plan)
	case action.Reason != v1alpha1.ReasonUnderutilized:
		return ""
	case len(plan.Unspread) > 0:
		return unspread(plan)
	case len(plan.Machines) == 0:
		return ""
	}
	saving := r.fleets.outlayOf(action.Chosen).minus(r.fleets.outlayOf(action.Replacements))
	if !stayWithin(plan.Machines, saving.minus(outlay{max(r.fleets.minimumSaving(action.Chosen), negligible), negligible})) {
		return "other pods have taken the room that it counted on"
	}
	return ""
}
