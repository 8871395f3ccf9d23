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
	// A node sends at most one eviction that is expected to be refused every refusedEvictionGap, and one for each pod every
	// refusedEvictionRepeat.
	refusedEvictionGap    = 5 * time.Second
	refusedEvictionRepeat = 30 * time.Second
)

// spentOn sets one eviction aside for each released pod. A PodDisruptionBudget counts such a pod as healthy beside
// its successor, and would let another pod go in its place.
func (p *planner) spentOn(released []*cluster.Pod) map[*policyv1.PodDisruptionBudget]int32 {
	spent := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range released {
		if pdb := p.chargedFor(pod); pdb != nil {
			spent[pdb]++
		}
	}
	return spent
}

// chargedFor returns the PodDisruptionBudget that evicting a pod draws on, or nil.
func (p *planner) chargedFor(pod *cluster.Pod) *policyv1.PodDisruptionBudget {
	if !pod.Ready {
		return nil
	}
	return lo.FirstOrEmpty(p.pdbs.Matching(pod.Shape))
}

func (p *planner) spend(pod *cluster.Pod) {
	if pdb := p.chargedFor(pod); pdb != nil && !pod.Released {
		p.spent[pdb]++
	}
}

func (p *planner) pdbAllows(pod *cluster.Pod) bool {
	pdb := p.chargedFor(pod)
	return p.pdbs.Check(pod) == nil && (pdb == nil || pod.Released || p.spent[pdb] < pdb.Status.DisruptionsAllowed)
}

func (d *nodePlanner) waitForPDB(pod *cluster.Pod) {
	refusal := d.pdbs.Check(pod)
	if refusal != nil {
		d.overBudget = append(d.overBudget, pod)
	}
	d.reportPDB(pod, refusal)
}

// reportPDB sets the wait for a pod's PodDisruptionBudget. The refusal is nil if only evictions in these plans have used it up.
func (d *nodePlanner) reportPDB(pod *cluster.Pod, refusal error) {
	if refusal != nil && d.pdbBlocks(pod) {
		d.wait(v1alpha1.DrainBlocked, refusal.Error())
		return
	}
	pdb := d.pdbs.Matching(pod.Shape)[0]
	d.wait(v1alpha1.DrainWaitingForSuccessors,
		fmt.Sprintf("Waiting for pods under PodDisruptionBudget %s/%s to be Ready", pdb.Namespace, pdb.Name))
}

// pdbBlocks reports whether a pod's eviction will still be refused once the successors of moved pods are Ready.
func (d *nodePlanner) pdbBlocks(pod *cluster.Pod) bool {
	pdbs := d.pdbs.Matching(pod.Shape)
	return len(pdbs) != 1 || (pdbs[0].Status.DisruptionsAllowed == 0 && !d.successorsWillHelp(pod, pdbs[0]))
}

// successorsWillHelp reports whether a PodDisruptionBudget will allow an eviction once the successors are Ready. It will not
// if it needs every pod, or if a pod was unready long before this drain began.
func (d *nodePlanner) successorsWillHelp(pod *cluster.Pod, pdb *policyv1.PodDisruptionBudget) bool {
	desired, expected := int(pdb.Status.DesiredHealthy), int(pdb.Status.ExpectedPods)
	if pod.BelongsToNode() || expected == 0 {
		return desired < expected
	}
	r := d.replicasOf(pod)
	wasDegraded := !r.oldestUnready.IsZero() && r.oldestUnready.Before(d.started.Add(-warnAfter))
	if pdb.Spec.MinAvailable != nil && pdb.Status.CurrentHealthy == int32(r.workload.Ready) {
		expected = max(expected, r.size) // It only expects the pods that exist, and a successor may not yet.
	}
	return desired < expected && !wasDegraded
}

// evictExpectingRefusal sends an eviction that a PodDisruptionBudget will refuse. Some operators take the attempt as the sign to
// move the pod themselves.
func (d *nodePlanner) evictExpectingRefusal() {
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
	due := lo.Latest(asked(next).Add(refusedEvictionRepeat), asked(lo.LatestBy(pods, asked)).Add(refusedEvictionGap))
	if d.now.Before(due) {
		d.recheckAt(due)
		return
	}
	d.add(Step{Verb: Evict, Pod: next, ExpectRefusal: true})
}
