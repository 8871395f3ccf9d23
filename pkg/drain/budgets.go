package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// A node sends an eviction that is expected to fail at most every futileGap, and for one pod every futileRepeat.
	futileGap    = 5 * time.Second
	futileRepeat = 30 * time.Second
)

// spentOn sets one eviction aside for each released pod. A PodDisruptionBudget counts such a pod as healthy beside
// its successor, and would let another pod go in its place.
func (p *planner) spentOn(released []*cluster.Pod) map[*policyv1.PodDisruptionBudget]int32 {
	spent := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range released {
		if budget := p.chargedFor(pod); budget != nil {
			spent[budget]++
		}
	}
	return spent
}

// chargedFor returns the PodDisruptionBudget that evicting a pod draws on, or nil.
func (p *planner) chargedFor(pod *cluster.Pod) *policyv1.PodDisruptionBudget {
	if !pod.Ready {
		return nil
	}
	return lo.FirstOrEmpty(p.budgets.Matching(pod.Shape))
}

func (p *planner) spend(pod *cluster.Pod) {
	if budget := p.chargedFor(pod); budget != nil && !pod.Released {
		p.spent[budget]++
	}
}

func (p *planner) budgetAllows(pod *cluster.Pod) bool {
	budget := p.chargedFor(pod)
	return p.budgets.Refusal(pod) == "" && (budget == nil || pod.Released || p.spent[budget] < budget.Status.DisruptionsAllowed)
}

func (d *drain) waitForBudget(pod *cluster.Pod) {
	refusal := d.budgets.Refusal(pod)
	if refusal != "" {
		d.overBudget = append(d.overBudget, pod)
	}
	d.wait(d.budgetWait(pod, refusal))
}

// budgetWait tells a PodDisruptionBudget that only waits for the successors of moved pods from one that blocks.
func (d *drain) budgetWait(pod *cluster.Pod, refusal string) (reason, message string) {
	budgets := d.budgets.Matching(pod.Shape)
	if len(budgets) != 1 {
		return v1alpha1.DrainBlocked, refusal
	}
	budget := budgets[0]
	if budget.Status.DisruptionsAllowed == 0 && !d.successorsWillHelp(pod, budget) {
		return v1alpha1.DrainBlocked, refusal
	}
	return v1alpha1.DrainWaitingForSuccessors,
		fmt.Sprintf("Waiting for pods under PodDisruptionBudget %s/%s to be Ready", budget.Namespace, budget.Name)
}

// successorsWillHelp reports whether a PodDisruptionBudget allows an eviction when all of its pods are ready, and
// lacks none that is too old to be the successor of a moved one.
func (d *drain) successorsWillHelp(pod *cluster.Pod, budget *policyv1.PodDisruptionBudget) bool {
	desired, expected := int(budget.Status.DesiredHealthy), int(budget.Status.ExpectedPods)
	if pod.BelongsToNode() || expected == 0 {
		return desired < expected
	}
	r := d.replicasOf(pod)
	wasDegraded := !r.oldestUnready.IsZero() && r.oldestUnready.Before(d.started.Add(-warnAfter))
	if budget.Spec.MinAvailable != nil && budget.Status.CurrentHealthy == int32(r.workload.Ready) {
		expected = max(expected, r.size) // It only expects the pods that exist, and a successor may not yet.
	}
	return desired < expected && !wasDegraded
}

// askInVain sends an eviction that a PodDisruptionBudget will refuse. Some operators take the attempt as the sign to
// move the pod themselves.
func (d *drain) askInVain() {
	// The PodDisruptionBudget may have changed, so the pod must be one that could go.
	pods := slices.DeleteFunc(d.overBudget, func(pod *cluster.Pod) bool {
		return !pod.BelongsToNode() && d.serves(pod) && !pod.Released && d.keepsLast(pod, d.replicasOf(pod).including(pod))
	})
	d.overBudget = nil
	if len(pods) == 0 {
		return
	}
	asked := func(pod *cluster.Pod) time.Time { return d.history.Attempts[pod.UID].At }
	next := lo.EarliestBy(pods, asked)
	due := lo.Latest(asked(next).Add(futileRepeat), asked(lo.LatestBy(pods, asked)).Add(futileGap))
	if d.now.Before(due) {
		d.lookAgain(due)
		return
	}
	d.add(Step{Verb: Evict, Pod: next, Futile: true})
}
