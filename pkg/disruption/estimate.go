package disruption

import (
	"math"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// estimate says what consolidating one node could gain and must pay for. Amounts are in dollars an hour.
type estimate struct {
	// excessCost is what the node costs beyond the least that its pods could cost on well-packed nodes.
	excessCost float64
	// coverable is how much of what it adds to the bill the unused commitments might cover, if its pods moved to other instances.
	coverable float64
	// evictionCost is the one-time cost of evicting its pods, spread over savingLasts.
	evictionCost float64
	savingLasts  time.Duration
}

// overpriced reports whether the node's excess cost alone could pay for its evictions.
func (e estimate) overpriced() bool { return e.excessCost > e.evictionCost }

// estimateAll sets the candidates' estimates.
func (d *decider) estimateAll(candidates []*candidate) {
	podValues := d.planner.DualValues(nodesOf(candidates))
	// The cost of a source's used room, divided by its pods' weight, is the cost of its average pod.
	cost, weight := map[string]float64{}, map[string]float64{}
	for node := range d.snapshot.Machines() {
		if sum := lo.SumBy(node.Pods, evictionWeight); sum > 0 {
			cost[node.Source] += node.Cost * max(usedShare(node), d.claimedShare(node))
			weight[node.Source] += sum
		}
	}
	markup, unused := d.evictionMarkup(), d.planner.UnusedCommitment()
	for i, c := range candidates {
		lasts := d.savingDuration(c)
		perEviction := markup * evictionTime.Hours() / lasts.Hours() * cost[c.Source] / max(weight[c.Source], minPodWeight)
		evictions := perEviction * lo.SumBy(c.Pods, evictionWeight) * d.lifeLeft(c)
		c.estimate = estimate{excessCost: c.Cost - podValues[i], evictionCost: max(evictions, negligible), savingLasts: lasts}
		if unused > 0 && c.Type != nil && c.CapacityType != v1alpha1.Reserved {
			paid := c.Price - d.planner.Ledger().CoveredAtMargin(c.Instance())
			c.coverable = paid * unused / max(c.Type.OnDemand, unused)
		}
	}
}

// usedShare is how much of its fullest resource a node's pods request.
func usedShare(node *cluster.Node) float64 {
	used, all := node.Requested, node.Allocatable
	most := max(share(used.MilliCPU, all.MilliCPU), share(used.Memory, all.Memory), share(used.Pods, all.Pods))
	for _, amount := range used.Extended {
		most = max(most, share(used.Get(amount.Name), all.Get(amount.Name)))
	}
	return min(most, 1)
}

// claimedShare is how much of its accelerators a node's pods claim.
func (d *decider) claimedShare(node *cluster.Node) float64 {
	claimed := d.snapshot.ResourceClaims.ClaimedAccelerators(node)
	if len(claimed) == 0 {
		return 0
	}
	total := lo.SumBy(node.Pods, func(pod *cluster.Pod) float64 { return claimed[pod] })
	return min(total/float64(max(node.Type.GPUs()+node.Type.NeuronCount, 1)), 1)
}

// evictionWeight is 1 for an ordinary pod. Priority and deletion cost add to it, or take some off if they are negative.
func evictionWeight(pod *cluster.Pod) float64 {
	if !pod.Moves() {
		return 0
	}
	return max(1+logScale(int64(pod.Shape.Priority))+logScale(usersDeletionCost(pod)), minPodWeight)
}

// usersDeletionCost is 0 for a pod with no deletion cost, or with one that we wrote.
func usersDeletionCost(pod *cluster.Pod) (cost int64) {
	_, ours := cluster.OurDeletionCost(pod.Annotations)
	if text, has := pod.Annotations[corev1.PodDeletionCost]; has && !ours {
		cost, _ = strconv.ParseInt(text, 10, 32) // The API server admits only such numbers.
	}
	return cost
}

func logScale(value int64) float64 {
	if value == 0 {
		return 0
	}
	return math.Copysign(math.Log10(1+math.Abs(float64(value)))/digitsPerWeight, float64(value))
}

// savingDuration returns how long a saving on a node is likely to last.
func (d *decider) savingDuration(c *candidate) time.Duration {
	return max(shortestSaving, d.reached(withoutLaunches, c.source.lastLaunch), d.reached(withoutChanges, c.PodsChanged))
}

// reached returns the duration of the last step that the time since an event has reached, and zero before the first.
func (d *decider) reached(steps []savingStep, event time.Time) (lasts time.Duration) {
	for _, step := range steps {
		if d.beforeStep(event.Add(step.after), step.after) {
			break
		}
		lasts = step.lasts
	}
	return lasts
}

// lifeLeft is the share of a node's life that is to come, rounded up to a step so that a decision holds for long.
func (d *decider) lifeLeft(c *candidate) float64 {
	expiry := c.source.expiry(c.Node)
	if expiry.IsZero() {
		return 1
	}
	step := expiry.Sub(createdAt(c.Node)) / ageSteps
	for left := ageSteps; left > 1; left-- {
		if d.beforeStep(expiry.Add(-step*time.Duration(left-1)), step) {
			return float64(left) / ageSteps
		}
	}
	return 1.0 / ageSteps
}

// A step in a node's estimates may come late by this share of its length, and by at most maxStepDelay.
const (
	stepDelayDivisor = 10
	maxStepDelay     = 6 * time.Minute
)

// beforeStep is before for the end of a step. Each node has its own steps, so their ends are rounded up to times that all share.
// Otherwise a large cluster at rest would be decided again every few seconds.
func (d *decider) beforeStep(end time.Time, length time.Duration) bool {
	period := min(length/stepDelayDivisor, maxStepDelay)
	return d.before(end.Add(period - 1).Truncate(period))
}

// disruptionCost is what replacing a group must save to pay back: its evictions, and the time for which its replacements
// run beside it.
func disruptionCost(group []*candidate, replacementCost float64) float64 {
	var evictions, cost, overlap float64
	for _, c := range group {
		evictions += c.evictionCost
		cost += c.Cost
		overlap += c.Cost * (overlapTime + v1alpha1.StartDelay(c.Labels)).Hours() / c.savingLasts.Hours()
	}
	return evictions + overlap/max(cost, negligible)*replacementCost
}
