package disruption

import (
	"time"
)

// When a node may be consolidated.
const (
	// cooldownAfterMove is how long a pod that an action has moved is not moved again to save money, unless its node is surplus.
	cooldownAfterMove = 15 * time.Minute
	// defaultQuiet stands in for consolidateAfter on a node that has pods to move.
	defaultQuiet = 30 * time.Second
	// surplusQuiet is the same for a surplus node, and counts from its taint.
	surplusQuiet = 10 * time.Second
	// An empty node is kept for new pods while its source has launched a node within recentLaunch, for at most longestEmptyWait.
	recentLaunch     = 2 * time.Minute
	longestEmptyWait = 5 * time.Minute
	// longestRestartWait caps how much of consolidateAfter starts over with the controller, which may restart more often.
	longestRestartWait = time.Hour
	// stopTimeout is how long past its grace period a pod still counts as stopping. One that a finalizer keeps may never go.
	stopTimeout = 30 * time.Second

	// Consolidation pauses while a source's arriving pods number at least scaleUpPods, and scaleUpPercent of its running pods.
	scaleUpPods    = 100
	scaleUpPercent = 5
	// Consolidation also pauses while a source's demand grows, unless it has growthMargin times the room that this calls for.
	// Growth over more than slowGrowth does not pause it: room that takes hours to fill is worth giving back meanwhile.
	// Growth fades with time alone, so it is looked at again after growthRecheck.
	growthMargin  = 2
	slowGrowth    = 6 * time.Minute
	growthRecheck = time.Minute
	// arrivalTime is how long a pending pod counts as arriving. One that waits longer is held back by something else,
	// such as another scheduler's queue.
	arrivalTime = 15 * time.Minute
)

// What a consolidation must save. Raising any of these gives fewer evictions and a higher bill.
const (
	// evictionTime prices one ordinary eviction, as this much time at the cost of an average pod.
	evictionTime = 25 * time.Minute
	// That price doubles once recent evictions come to doublingEvictions for each pod, and rises with their square up to maxMarkup.
	// They fade by half in evictionHalfLife. A cluster counts as having at least minPodsForMarkup, or one action would be many.
	doublingEvictions = 0.45
	maxMarkup         = 10
	noticeableMarkup  = 1.05
	evictionHalfLife  = 8 * time.Hour
	minPodsForMarkup  = 100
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

// How long a saving is taken to last. What has lasted is likely to go on lasting. There are few steps, so that a decision holds for long.
const shortestSaving = 15 * time.Minute

type savingStep struct{ after, lasts time.Duration }

var (
	// Most savings give up free room, and end when that has to be launched again. So these count from the NodeSource's last launch.
	withoutLaunches = []savingStep{{10 * time.Minute, 30 * time.Minute}, {20 * time.Minute, time.Hour}, {40 * time.Minute, 2 * time.Hour}}
	// A node whose pods have not changed for hours has no room that others want. The last step sets the least that an eviction must save.
	withoutChanges = []savingStep{{4 * time.Hour, 4 * time.Hour}, {16 * time.Hour, 16 * time.Hour}}
)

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
