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

// Review checks actions that are under way against the cluster as it has become.
type Review struct {
	snapshot   *cluster.Snapshot
	fleets     fleets
	podBudgets *PodBudgets
	planner    *scheduling.Planner
}

// NewReview starts a review. It is not safe for concurrent use.
func NewReview(snapshot *cluster.Snapshot) *Review {
	fleets, _ := survey(snapshot)
	return &Review{snapshot: snapshot, fleets: fleets, podBudgets: NewPodBudgets(snapshot.DisruptionBudgets)}
}

// Objection returns what now speaks against taking an action's Chosen nodes away, or nil. It is quick. Those
// with the codes Budget and PodDisruptionBudget may pass, so any other comes first.
func (r *Review) Objection(reason v1alpha1.DisruptionReason, nodes []*cluster.Node) *Verdict {
	var passing *Verdict
	bySupplier := lo.CountValuesBy(nodes, func(node *cluster.Node) string { return node.Supplier })
	for _, node := range nodes {
		obstacle := r.obstacle(reason, node, bySupplier[node.Supplier])
		verdict := &Verdict{Node: node, Code: obstacle.code, Message: obstacle.message, Due: reason}
		switch obstacle.code {
		case "":
		case Budget, PodDisruptionBudget:
			passing = verdict
		default:
			return verdict
		}
	}
	return passing
}

// obstacle checks one node, which goes as one of so many fellows from its fleet.
func (r *Review) obstacle(reason v1alpha1.DisruptionReason, node *cluster.Node, fellows int) obstacle {
	f := r.fleets[node.Supplier]
	if f == nil {
		return obstacle{code: Unmanaged, message: node.Supplier + " has gone"}
	}
	if lapse := f.lapse(reason, node, r.snapshot.Now); lapse != "" {
		return obstacle{code: Policy, message: lapse}
	}
	if obstacle := guard(node, reason, r.podBudgets, r.snapshot.Now); obstacle.code != "" {
		return obstacle
	}
	if f.leaving+f.unhealthyAgainst(reason)+fellows > f.limits.strictest(reason).nodes {
		return obstacle{code: Budget, message: f.exhausted(reason)}
	}
	return obstacle{}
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
		if f.blueprint != nil && f.blueprint.drift(node) == "" && crowdedOut(node) == "" {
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

// Room checks, for an action with no Objection whose replacements are ready, that its pods still have somewhere
// to go, and sets that room aside for the rest of the review. Where other pods have taken some of it, Room
// returns the further replacements to buy, or an objection when the action would no longer pay.
func (r *Review) Room(reason v1alpha1.DisruptionReason, nodes, replacements []*cluster.Node) ([]*scheduling.Machine, *Verdict) {
	if reason == v1alpha1.ReasonEmpty || (reason == v1alpha1.ReasonUnhealthy && lo.EveryBy(nodes, dead)) {
		r.release(nodes)
		return nil, nil
	}
	if r.planner == nil {
		r.planner = scheduling.NewPlanner(r.snapshot)
		leaving := inPhase(r.snapshot, cluster.Leaving)
		r.planner.Commit(leaving, r.planner.Replan(leaving, scheduling.Options{Pending: true, Queued: true}))
	}
	plan := r.planner.Replan(nodes, scheduling.Options{Closed: func(node *cluster.Node) bool {
		return node.Phase != cluster.Open && !slices.Contains(replacements, node)
	}})
	if len(plan.Unschedulable) > 0 {
		return nil, &Verdict{Node: nodes[0], Code: NoPlace, Message: stranded(plan), Due: reason}
	}
	if reason == v1alpha1.ReasonUnderutilized && len(plan.Machines) > 0 {
		saving := r.fleets.outlayOf(nodes).minus(r.fleets.outlayOf(replacements))
		if !stayWithin(plan.Machines, saving.minus(outlay{max(r.fleets.minimumSaving(nodes), negligible), negligible})) {
			return nil, &Verdict{Node: nodes[0], Code: NothingCheaper, Message: "other pods have taken the room that it counted on", Due: reason}
		}
	}
	r.planner.Commit(nodes, plan)
	r.release(nodes)
	return plan.Machines, nil
}

// release counts nodes as leaving for the rest of the review.
func (r *Review) release(nodes []*cluster.Node) {
	for _, node := range nodes {
		r.fleets[node.Supplier].leaving++
	}
}
