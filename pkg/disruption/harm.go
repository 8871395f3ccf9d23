package disruption

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// evictionShare is the least share of a fleet's cost that evicting all of its pods must save, however long the
	// saving lasts. Each pod bears a part of that, by its harm.
	evictionShare = 0.03
	// highestToll is the share of a node's cost that is always worth saving, however many pods move.
	highestToll = 0.25
	// ageSteps is how often in a node's life its toll falls, since it will be replaced in the end anyway.
	ageSteps = 4
)

// weigh works out each candidate's waste and toll.
func (d *decider) weigh(candidates []*candidate) {
	worth := d.planner.DualValues(nodesOf(candidates))
	cost, harms := map[string]float64{}, map[string]float64{}
	for node := range d.snapshot.Machines() {
		if sum := lo.SumBy(node.Pods, harm); sum > 0 {
			cost[node.Source] += node.Cost
			harms[node.Source] += sum
		}
	}
	for i, c := range candidates {
		c.lasts = d.outlook(c.Node)
		perEviction := max(evictionShare, evictionTime.Hours()/c.lasts.Hours()) * cost[c.Source] / harms[c.Source]
		c.waste = c.Cost - worth[i]
		c.toll = max(min(perEviction*lo.SumBy(c.Pods, harm), highestToll*c.Cost)*d.lifeLeft(c), negligible)
	}
}

// harm is 1 for the eviction of an ordinary pod. Priority and deletion cost each add up to about 2, on a
// logarithmic scale since people use both 10 and a billion to mean "high". Negative ones take some off.
func harm(pod *cluster.Pod) float64 {
	if !pod.Moves() {
		return 0
	}
	weight := 1 + magnitude(int64(pod.Shape.Priority))
	if text, has := pod.Annotations[corev1.PodDeletionCost]; has {
		deletionCost, _ := strconv.ParseInt(text, 10, 32) // The API server admits only such numbers.
		weight += magnitude(deletionCost)
	}
	return max(weight, 0.25)
}

func magnitude(value int64) float64 {
	if value == 0 {
		return 0
	}
	return math.Copysign(math.Log10(1+math.Abs(float64(value)))/4.5, float64(value))
}

// lifeLeft is the share of a node's life that is to come, rounded up to a step so that a decision holds for long.
func (d *decider) lifeLeft(c *candidate) float64 {
	expiry := c.fleet.expiry(c.Node)
	if expiry.IsZero() {
		return 1
	}
	step := expiry.Sub(born(c.Node)) / ageSteps
	for left := ageSteps; left > 1; left-- {
		if d.awaits(expiry.Add(-step * time.Duration(left-1))) {
			return float64(left) / ageSteps
		}
	}
	return 1.0 / ageSteps
}

func byFalling[T any](key func(T) float64) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(key(b), key(a)) }
}
