package disruption

import (
	"time"
)

// When a node may be consolidated.
const (
	// cooldownAfterMove is how long a pod that an action has moved is not moved again to save money.
	cooldownAfterMove = 15 * time.Minute
	// longestRestartWait caps how much of consolidateAfter starts over with the controller, which may restart more often.
	longestRestartWait = time.Hour
	// stopTimeout is how long past its grace period a pod still counts as stopping. One that a finalizer keeps may never go.
	stopTimeout = 30 * time.Second

	// Consolidation pauses while a source's arriving pods number at least scaleUpPods, and scaleUpPercent of its running pods.
	scaleUpPods    = 100
	scaleUpPercent = 5
	// arrivalTime is how long a pending pod counts as arriving. One that waits longer is held back by something else,
	// such as another scheduler's queue.
	arrivalTime = 15 * time.Minute
)

// What a consolidation must save. Raising any of these gives fewer evictions and a higher bill.
const (
	// evictionTime prices one ordinary eviction, as this much time at the cost of an average pod.
	evictionTime = 5 * time.Minute
	// minEvictionShare is the least share of an average pod's cost that an eviction must save, however long the saving lasts.
	minEvictionShare = 0.03
	// maxEvictionShare is the share of a node's cost that is always worth saving, however many pods move.
	maxEvictionShare = 0.25
	// overlapTime is how long old nodes and their replacements are both paid for: a boot and a drain.
	overlapTime = 2 * time.Minute

	// digitsPerWeight is how many decimal digits of priority, or of deletion cost, add one to a pod's weight. The scale is
	// logarithmic because people use both 10 and a billion to mean "high". A billion adds 2.
	digitsPerWeight = 4.5
	// minPodWeight is the least that negative values can make a pod weigh, where an ordinary pod weighs 1.
	minPodWeight = 0.25
	// ageSteps is how often in a node's life its evictions get cheaper, since expiry will evict its pods anyway.
	ageSteps = 4
)

// savingDurations says how long a saving is taken to last, by how long a node's pods have been unchanged. What has lasted is
// likely to go on lasting. There are few steps, so that a decision holds for long.
var savingDurations = []struct{ unchanged, lasts time.Duration }{
	{0, 15 * time.Minute},
	{5 * time.Minute, 30 * time.Minute},
	{15 * time.Minute, time.Hour},
	{time.Hour, 4 * time.Hour},
}

// How far the strategies search. Raising any of these costs time in each decision.
const (
	// maxActionNodes and maxActionPods cap one action. Larger ones pack hardly better, and have more to undo.
	maxActionNodes = 300
	maxActionPods  = 3000
	// maxRepackPods caps the pods that one round of repacking looks at.
	maxRepackPods = 5 * maxActionPods
	// maxUnplacedRetries is how often a group is planned again without the nodes whose pods had no place.
	maxUnplacedRetries = 2
	// maxMixedGroups is how many groups repackMixed tries.
	maxMixedGroups = 12
	// maxMergeNodes is how many nodes one action may merge under a budget that lets fewer drain at once.
	maxMergeNodes = 4
	// maxThoroughPlans is how many of a decision's plans get the planner's full effort.
	maxThoroughPlans = 6
)
