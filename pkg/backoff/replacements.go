package backoff

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// failuresToStopConsolidation is how many fruitless attempts under one source stop consolidation from launching there.
	failuresToStopConsolidation = 2
	// slowStart is longer than most nodes take to be initialized.
	slowStart = 3 * time.Minute
)

// ReplacementLimits returns how many more nodes consolidation may launch from each source. A saving can wait, so it risks no launch
// that is in doubt:
//
//   - No source launches while it is not known whether any launch works.
//   - A source launches nothing while its own launches keep failing, or one of them seems about to.
//   - A source with a lesser record of wasted launches has one replacement starting at a time.
//
// The other sources have no limit, and no entry.
func ReplacementLimits(snapshot *cluster.Snapshot) map[string]int {
	failing, replacing := sets.New[string](), sets.New[string]()
	for node := range snapshot.Machines() {
		if isFailingToStart(node, snapshot.Now) {
			failing.Insert(node.Source)
		}
		if isStartingForConsolidation(node) {
			replacing.Insert(node.Source)
		}
	}
	allInDoubt := awaitsFirstStart(snapshot) || slices.ContainsFunc(snapshot.NodeSources, hasBegunToRunNoPod)
	limits := map[string]int{}
	for _, source := range snapshot.NodeSources {
		switch wasted := hasWastedLaunches(source); {
		case allInDoubt, failedTooOften(source), failing.Has(source.Name), wasted && replacing.Has(source.Name):
			limits[source.Name] = 0
		case wasted:
			limits[source.Name] = 1
		}
	}
	return limits
}

// awaitsFirstStart reports whether a node is starting for pending pods, and none has been initialized of late to show that launches
// work. A replacement would fail if that node does.
func awaitsFirstStart(snapshot *cluster.Snapshot) (awaits bool) {
	for node := range snapshot.Machines() {
		machine := node.Machine
		if snapshot.Now.Sub(machine.TrueSince(v1alpha1.ConditionInitialized)) < slowStart {
			return false
		}
		awaits = awaits || (node.Phase == cluster.Booting && machine.AwaitsOutcome() && len(machine.Spec.Replaces) == 0)
	}
	return awaits
}

// hasBegunToRunNoPod reports whether a source is in its first hour of nodes that run no pod. The cause may then be common to all
// sources. One that lasts is taken to be the source's own.
func hasBegunToRunNoPod(source *cluster.NodeSource) bool {
	return slices.ContainsFunc(source.Fruitless(), func(record v1alpha1.Fruitless) bool {
		return record.Subject == v1alpha1.AllWorkloads && record.Failures <= firstHourLaunches
	})
}

// RunsNoPod reports whether a source's last new nodes have, more than once, run no pod at all.
func RunsNoPod(source *cluster.NodeSource) bool {
	return slices.ContainsFunc(source.Fruitless(), func(record v1alpha1.Fruitless) bool {
		return record.Subject == v1alpha1.AllWorkloads && record.Failures >= failuresToStopConsolidation
	})
}

// failedTooOften adds up the failures of launches for pods and of replacements, since one cause may defeat both. A workload
// counts only during its first hour of failures, or one bad pod would stop consolidation for good.
func failedTooOften(source *cluster.NodeSource) bool {
	var launches, actions int32
	for _, record := range source.Fruitless() {
		switch {
		case record.Subject == v1alpha1.AllWorkloads:
			return true
		case record.Kind == v1alpha1.FruitlessLaunch && record.Failures <= firstHourLaunches:
			launches = max(launches, record.Failures)
		case record.Kind == v1alpha1.FruitlessDisruption && record.Subject == reasonSubject(source.Name, v1alpha1.ReasonUnderutilized):
			actions = record.Failures
		}
	}
	return launches+actions >= failuresToStopConsolidation
}

// hasWastedLaunches reports whether a source has any record of a fruitless launch, or of a consolidation that launched in vain.
func hasWastedLaunches(source *cluster.NodeSource) bool {
	return slices.ContainsFunc(source.Fruitless(), func(record v1alpha1.Fruitless) bool {
		return record.Kind == v1alpha1.FruitlessLaunch || record.Subject == reasonSubject(source.Name, v1alpha1.ReasonUnderutilized)
	})
}

// isFailingToStart reports whether a launch that has no record yet is late, or has been given up.
func isFailingToStart(node *cluster.Node, now time.Time) bool {
	machine := node.Machine
	return AwaitsEvaluation(machine) && !machine.Is(v1alpha1.ConditionInitialized) &&
		(node.Phase == cluster.Leaving || now.Sub(machine.CreationTimestamp.Time) > slowStart+v1alpha1.StartDelay(node.Labels))
}

// isStartingForConsolidation reports whether a node is a consolidation's replacement that has not been given its pods yet.
func isStartingForConsolidation(node *cluster.Node) bool {
	return lo.FromPtr(node.Machine.Spec.Purpose).Reason == v1alpha1.ReasonUnderutilized && node.Machine.Spec.Action != "" && node.Unopened()
}
