package backoff

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// Plan is what provisioning is about to do. The earliest sign of a fruitless launch is a second launch for the same pods.
type Plan struct {
	// OnNewNodes are the pods that get new Machines, and OnExistingNodes the pods that each existing node is to receive.
	OnNewNodes      []*cluster.Pod
	OnExistingNodes map[*cluster.Node][]*cluster.Pod
}

// AwaitsEvaluation reports whether a Machine has had an instance and has no outcome yet. It must not be removed before it has
// one.
func AwaitsEvaluation(machine *v1alpha1.Machine) bool {
	return machine.Status.InstanceID != "" && machine.AwaitsOutcome()
}

// Evaluate works out the outcome of each launch in a snapshot, and the records that follow from them. The plan may be empty.
func Evaluate(snapshot *cluster.Snapshot, plan Plan) *Evaluation {
	e := &evaluator{snapshot: snapshot, plan: plan, recordSets: newRecordSets(snapshot), demands: demands{}}
	for _, set := range e.recordSets {
		e.next = schedule.Sooner(e.next, set.expire())
	}
	for node := range snapshot.Machines() {
		if AwaitsEvaluation(node.Machine) {
			e.launches = append(e.launches, e.evaluateLaunch(node))
		}
	}
	var outcomes []Outcome
	for _, l := range e.launches {
		if l.recordSet != nil {
			e.countSuccesses(l)
			e.countFailures(l)
		}
		if condition, final := l.condition(); final {
			outcomes = append(outcomes, Outcome{Machine: l.Machine, Condition: condition})
		}
	}
	evaluation := e.recordSets.evaluation()
	evaluation.Outcomes = outcomes
	evaluation.Next = e.next
	return evaluation
}

type evaluator struct {
	snapshot   *cluster.Snapshot
	plan       Plan
	recordSets recordSets
	demands    demands
	launches   []*launch
	next       time.Time

	// These are nil until they are needed. The maps hold a pod for each workload.
	waiting, onNewNodes map[string]*cluster.Pod
	deadlines           *BindDeadlines
}

// A launch is a Machine that has no outcome yet, with a result for each workload that it was launched for.
type launch struct {
	*cluster.Node
	// recordSet is nil when the Provisioner or pool has been deleted.
	recordSet *recordSet
	results   []demandResult
	// bound holds the workloads that have a pod on it, and started those whose pod has started.
	bound, started sets.Set[string]
}

// ranPods reports whether any pod but a daemon has started on it.
func (l *launch) ranPods() bool { return l.Past.Ran || len(l.started) > 0 }

func (l *launch) demand(subject string) v1alpha1.Demand {
	d, _ := lo.Find(l.Machine.Spec.Purpose.Demands, func(d v1alpha1.Demand) bool { return d.Subject == subject })
	return d
}

func (l *launch) forAll() v1alpha1.Demand { return l.demand(v1alpha1.AllWorkloads) }

func (l *launch) worksFor(subject string) bool {
	return slices.ContainsFunc(l.results, func(result demandResult) bool { return result.Subject == subject && result.works() })
}

func (l *launch) works() bool { return slices.ContainsFunc(l.results, demandResult.works) }

// condition returns the condition Fruitful, or false while a result is open.
func (l *launch) condition() (metav1.Condition, bool) {
	final := func(status metav1.ConditionStatus, reason, message string) (metav1.Condition, bool) {
		return metav1.Condition{Type: v1alpha1.ConditionFruitful, Status: status, Reason: reason, Message: message}, true
	}
	states := lo.GroupBy(l.results, func(result demandResult) state { return result.state })
	switch {
	case len(states[undecided])+len(states[serving]) > 0:
		return metav1.Condition{}, false
	case len(states[met]) > 0 && (l.isForSpare() || l.Machine.IsForRequest()):
		return final(metav1.ConditionTrue, "RoomWasReady", "")
	case len(states[met]) > 0:
		return final(metav1.ConditionTrue, "PodsRan", "")
	case len(states[fruitless]) > 0:
		return final(metav1.ConditionFalse, "Fruitless", l.describe(states[fruitless][0]))
	}
	return final(metav1.ConditionUnknown, "NotCounted",
		"Its pods no longer need it, or it goes for a reason that says nothing about the next launch")
}

func (l *launch) describe(result demandResult) string {
	return fmt.Sprintf("Machine %s %s", l.Machine.Name, result.why)
}

// countSuccesses ends probing as soon as a probe runs its pod, and drops the record after the proving period.
func (e *evaluator) countSuccesses(l *launch) {
	set := l.recordSet
	// The scheduler may give a probe's room to another workload. That still shows that new nodes run pods.
	runsPods := l.Phase == cluster.Open && len(l.started) > 0
	if len(set.records) == 0 || (!l.works() && !runsPods) {
		return
	}
	for _, result := range l.results {
		switch record := set.find(v1alpha1.FruitlessLaunch, result.Subject); {
		case record == nil || record.Last != result.After:
		case result.state == met:
			set.remove(record)
		case result.state == serving:
			record.Probing = false
		}
	}
	all := set.find(v1alpha1.FruitlessLaunch, v1alpha1.AllWorkloads)
	if all == nil || all.Last != l.forAll().After || (l.isForSpare() && !runsPods) {
		return
	}
	set.remove(all)
	for _, record := range set.records {
		if record.Shared {
			record.Shared = false
			record.Probing = record.Probing && e.failuresOf(record.Subject) >= failuresToAlwaysProbe
		}
	}
}

// failuresOf adds up a workload's failures under all sources.
func (e *evaluator) failuresOf(subject string) int32 {
	return lo.SumBy(e.recordSets, func(set *recordSet) int32 { return lo.FromPtr(set.find(v1alpha1.FruitlessLaunch, subject)).Failures })
}

// failuresToAlwaysProbe is the number of failures after which every attempt is a probe. That separates workloads which keep
// failing together, so that one of them cannot keep taking down the others' node.
const failuresToAlwaysProbe = 3

func (e *evaluator) countFailures(l *launch) {
	failed := lo.Filter(l.results, func(result demandResult, _ int) bool { return result.state == fruitless })
	if len(failed) == 0 {
		return
	}
	set, siblings := l.recordSet, e.siblings(l)
	runsPods := func(other *launch) bool { return other.works() && !other.isForSpare() }
	shared := !l.isForSpare() && !l.ranPods() && !l.works() && !failed[0].declined && !slices.ContainsFunc(siblings, runsPods)
	shared = shared && !failed[0].rolledBack
	countsForAll, firstTry := false, false
	for _, result := range failed {
		firstTry = firstTry || result.After == ""
		record := set.find(v1alpha1.FruitlessLaunch, result.Subject)
		isShared := shared && (record == nil || record.Shared)
		countsForAll = countsForAll || isShared
		if record == nil || record.Last == result.After {
			record = set.findOrAdd(v1alpha1.FruitlessLaunch, result.Subject)
			record.Shared = isShared
			e.countWorkload(l, result, record, siblings)
		} else if l.isSecondFailureOfAttempt(record, result.After) && !l.ranPods() && !e.worksAnywhere(result.Subject) {
			record.Probing = true
		}
	}
	if countsForAll {
		l.countForAll(failed[0])
	}
	if (firstTry || countsForAll) && l.neverStarted() && !failed[0].rolledBack {
		l.avoid(v1alpha1.FruitlessZone, l.Machine.Status.Zone, failed[0])
		if l.Type != nil {
			l.avoid(v1alpha1.FruitlessFamily, l.Type.Family(), failed[0])
		}
	}
}

// isSecondFailureOfAttempt reports whether another Machine of the same first attempt has already failed. A single failure may be
// chance.
func (l *launch) isSecondFailureOfAttempt(record *v1alpha1.Fruitless, after string) bool {
	return after == "" && record.Failures == 1 && record.Last != l.Machine.Name
}

func (e *evaluator) worksAnywhere(subject string) bool {
	return slices.ContainsFunc(e.launches, func(l *launch) bool { return l.worksFor(subject) })
}

func (l *launch) countForAll(result demandResult) {
	all := l.recordSet.findOrAdd(v1alpha1.FruitlessLaunch, v1alpha1.AllWorkloads)
	after := l.forAll().After
	if all.Failures > 0 && all.Last != after {
		all.Probing = all.Probing || l.isSecondFailureOfAttempt(all, after)
		return
	}
	count := all.Failures + 1
	l.recordSet.fail(all, failure{by: l.Machine.Name, message: l.describe(result), count: count, until: l.pauseEnd(count)})
	all.Probing = count > 1
}

// siblings returns the same source's other launches of this attempt, from a minute before this one onwards.
func (e *evaluator) siblings(l *launch) []*launch {
	from := l.Machine.CreationTimestamp.Add(-time.Minute)
	return lo.Filter(e.launches, func(other *launch, _ int) bool {
		return other != l && other.recordSet == l.recordSet && other.Machine.CreationTimestamp.After(from) &&
			other.forAll().After == l.forAll().After
	})
}

func (e *evaluator) countWorkload(l *launch, result demandResult, record *v1alpha1.Fruitless, siblings []*launch) {
	ran := l.started.Has(result.Subject) || (l.Past.Ran && len(l.started) == 0)
	partlyWorks := slices.ContainsFunc(siblings, func(sibling *launch) bool {
		return sibling.worksFor(result.Subject) && sibling.demand(result.Subject).After == result.After
	})
	count := record.Failures + 1
	elsewhere := e.failingElsewhere(l.recordSet, result.Subject)
	if partlyWorks && !ran {
		count, elsewhere = 1, nil // One bad instance must not hold up a workload that has just recovered.
	}
	total := count + lo.SumBy(elsewhere, func(other *v1alpha1.Fruitless) int32 { return other.Failures })
	until := l.pauseEnd(total, elsewhere...)
	for _, other := range elsewhere {
		other.Until = metav1.NewTime(lo.Latest(other.Until.Time, until.Truncate(time.Second)))
	}
	// A source's first failure may be chance, so it is retried at once, if that is not one launch too many.
	if count == 1 && total != firstHourLaunches {
		until = l.pauseEnd(count)
	}
	if result.declined { // There was room, so launching the same again at once would change nothing.
		until = lo.Latest(until, l.recordSet.now.Add(nth(longPauses, count)))
	}
	l.recordSet.fail(record, failure{by: l.Machine.Name, variant: result.Template, message: l.describe(result), count: count, until: until})
	record.Probing = total >= failuresToAlwaysProbe || (!ran && total > 1)
	if result.declined {
		e.declineElsewhere(l.recordSet, record, result.Template)
	}
}

// failingElsewhere returns a workload's records under the other sources, except those whose new nodes now run it.
func (e *evaluator) failingElsewhere(own *recordSet, subject string) []*v1alpha1.Fruitless {
	return lo.FilterMap(e.recordSets, func(set *recordSet, _ int) (*v1alpha1.Fruitless, bool) {
		record := set.find(v1alpha1.FruitlessLaunch, subject)
		works := func(l *launch) bool { return l.recordSet == set && l.worksFor(subject) }
		return record, set != own && record != nil && !slices.ContainsFunc(e.launches, works)
	})
}

// declineElsewhere copies a failure to the other sources that launch nodes for pods. A scheduler that left one open node unused
// is no more likely to use theirs.
func (e *evaluator) declineElsewhere(own *recordSet, record *v1alpha1.Fruitless, template string) {
	for _, set := range e.recordSets {
		if pool := set.source.Pool; set == own || (pool != nil && pool.PoolSpec().Autoscaling == nil) {
			continue
		}
		other := set.findOrAdd(v1alpha1.FruitlessLaunch, record.Subject)
		set.fail(other, failure{
			by: record.Last, variant: template, message: record.Message, count: record.Failures, until: record.Until.Time,
		})
		other.Probing = record.Probing
	}
}

// pauseEnd returns when the pause after this launch ends. A pause counts from the launch. In the first hour it counts from the
// end of any pause under another source instead, so that the pauses still add up to an hour.
func (l *launch) pauseEnd(failures int32, elsewhere ...*v1alpha1.Fruitless) time.Time {
	from := lo.Latest(l.Machine.CreationTimestamp.Time, l.Machine.TrueSince(v1alpha1.ConditionLaunched))
	if failures <= firstHourLaunches {
		for _, other := range elsewhere {
			from = lo.Latest(from, other.Until.Time)
		}
	}
	return from.Add(pause(v1alpha1.FruitlessLaunch, failures))
}

func (l *launch) neverStarted() bool {
	return !l.Machine.Is(v1alpha1.ConditionInitialized) && l.Phase != cluster.Booting
}

// avoid records a zone or family in which a node never started. That zone has the fewest nodes and that family the lowest price,
// so they would otherwise get every launch.
func (l *launch) avoid(kind v1alpha1.FruitlessKind, subject string, result demandResult) {
	set := l.recordSet
	if subject == "" || !l.OwnsInstance() {
		return
	}
	if record := set.findOrAdd(kind, subject); !record.Until.After(set.now) {
		count := record.Failures + 1
		until := set.now.Add(pause(kind, count))
		set.fail(record, failure{by: l.Machine.Name, message: l.describe(result), count: count, until: until})
	}
}
