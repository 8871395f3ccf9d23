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
)

// Plan is what provisioning is about to do. Buying again for the pods that a Machine was bought for is the
// earliest sign that it was fruitless.
type Plan struct {
	// OnNewNodes are the pods that get new Machines, and Placed those that each existing node is to receive.
	OnNewNodes      []*cluster.Pod
	OnExistingNodes map[*cluster.Node][]*cluster.Pod
}

// AwaitsEvaluation reports whether a Machine has had an instance, and has yet to be judged. It must not go before then.
func AwaitsEvaluation(machine *v1alpha1.Machine) bool {
	return machine.Status.InstanceID != "" && machine.AwaitsOutcome()
}

// Evaluate says what has come of the launches in a snapshot. The plan may be empty.
func Evaluate(snapshot *cluster.Snapshot, plan Plan) *Evaluation {
	e := &evaluator{snapshot: snapshot, plan: plan, recordSets: newRecordSets(snapshot), demands: demands{}}
	for _, t := range e.recordSets {
		e.next = earliest(e.next, t.expire())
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
	evaluation.Outcomes, evaluation.Next = outcomes, e.next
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
	deadlines           *PlacementDeadlines
}

// A launch is a Machine that awaits judgement, with what has come of each workload that it was bought for.
type launch struct {
	*cluster.Node
	// recordSet is nil when its Supplier has gone.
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
	return slices.ContainsFunc(l.results, func(f demandResult) bool { return f.Subject == subject && f.works() })
}

func (l *launch) works() bool { return slices.ContainsFunc(l.results, demandResult.works) }

func (l *launch) condition() (condition metav1.Condition, final bool) {
	states := lo.CountValuesBy(l.results, func(f demandResult) state { return f.state })
	condition = metav1.Condition{Type: v1alpha1.ConditionFruitful}
	failed, _ := lo.Find(l.results, func(f demandResult) bool { return f.state == fruitless })
	switch {
	case states[undecided]+states[serving] > 0:
		return condition, false
	case states[met] > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, "PodsRan"
	case states[fruitless] > 0:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "Fruitless", l.describe(failed)
	default:
		condition.Status, condition.Reason = metav1.ConditionUnknown, "NotCounted"
		condition.Message = "Its pods no longer need it, or it goes for a reason that says nothing about the next launch"
	}
	return condition, true
}

func (l *launch) describe(f demandResult) string {
	return fmt.Sprintf("Machine %s %s", l.Machine.Name, f.why)
}

// countSuccesses lets the other pods follow as soon as a probe works, and drops the record once that has lasted.
func (e *evaluator) countSuccesses(l *launch) {
	t := l.recordSet
	// The scheduler may give a probe's room to another workload. That still shows that new nodes run pods.
	runsPods := l.Phase == cluster.Open && len(l.started) > 0
	if len(t.records) == 0 || (!l.works() && !runsPods) {
		return
	}
	for _, f := range l.results {
		switch record := t.find(v1alpha1.FruitlessLaunch, f.Subject); {
		case record == nil || record.Last != f.After:
		case f.state == met:
			t.remove(record)
		case f.state == serving:
			record.Probing = false
		}
	}
	all := t.find(v1alpha1.FruitlessLaunch, v1alpha1.AllWorkloads)
	if all == nil || all.Last != l.forAll().After {
		return
	}
	t.remove(all)
	for _, record := range t.records {
		if record.Shared {
			record.Shared, record.Probing = false, record.Probing && e.failuresOf(record.Subject) >= failuresToAlwaysProbe
		}
	}
}

// failuresOf adds up a workload's failures under all Suppliers.
func (e *evaluator) failuresOf(subject string) int32 {
	return lo.SumBy(e.recordSets, func(t *recordSet) int32 { return lo.FromPtr(t.find(v1alpha1.FruitlessLaunch, subject)).Failures })
}

// failuresToAlwaysProbe is the number of failures from which each attempt is a probe. That parts workloads which keep
// failing together, so that one cannot take the others' node down with it.
const failuresToAlwaysProbe = 3

func (e *evaluator) countFailures(l *launch) {
	failed := lo.Filter(l.results, func(f demandResult, _ int) bool { return f.state == fruitless })
	if len(failed) == 0 {
		return
	}
	t, siblings := l.recordSet, e.siblings(l)
	shared := !l.ranPods() && !l.works() && !failed[0].declined && !slices.ContainsFunc(siblings, (*launch).works)
	countsForAll, firstTry := false, false
	for _, f := range failed {
		firstTry = firstTry || f.After == ""
		record := t.find(v1alpha1.FruitlessLaunch, f.Subject)
		isShared := shared && (record == nil || record.Shared)
		countsForAll = countsForAll || isShared
		if record == nil || record.Last == f.After {
			record = t.findOrAdd(v1alpha1.FruitlessLaunch, f.Subject)
			record.Shared = isShared
			e.countWorkload(l, f, record, siblings)
		} else if l.isSecondFailureOfAttempt(record, f.After) && !l.ranPods() && !e.worksAnywhere(f.Subject) {
			record.Probing = true
		}
	}
	if countsForAll {
		l.countForAll(failed[0])
	}
	if (firstTry || countsForAll) && l.neverStarted() {
		l.avoid(v1alpha1.FruitlessZone, l.Machine.Status.Zone, failed[0])
		if l.Type != nil {
			l.avoid(v1alpha1.FruitlessFamily, l.Type.Family(), failed[0])
		}
	}
}

// isSecondFailureOfAttempt reports whether another Machine of the same first attempt has failed before it. One may be chance.
func (l *launch) isSecondFailureOfAttempt(record *v1alpha1.Fruitless, after string) bool {
	return after == "" && record.Failures == 1 && record.Last != l.Machine.Name
}

func (e *evaluator) worksAnywhere(subject string) bool {
	return slices.ContainsFunc(e.launches, func(l *launch) bool { return l.worksFor(subject) })
}

func (l *launch) countForAll(f demandResult) {
	all, after := l.recordSet.findOrAdd(v1alpha1.FruitlessLaunch, v1alpha1.AllWorkloads), l.forAll().After
	if all.Failures > 0 && all.Last != after {
		all.Probing = all.Probing || l.isSecondFailureOfAttempt(all, after)
		return
	}
	count := all.Failures + 1
	l.recordSet.fail(all, failure{by: l.Machine.Name, message: l.describe(f), count: count, until: l.pauseEnd(count)})
	all.Probing = count > 1
}

// siblings returns the other launches of the same Supplier that were bought about as late, or later.
func (e *evaluator) siblings(l *launch) []*launch {
	from := l.Machine.CreationTimestamp.Add(-time.Minute)
	return lo.Filter(e.launches, func(other *launch, _ int) bool {
		return other != l && other.recordSet == l.recordSet && other.Machine.CreationTimestamp.After(from) &&
			other.forAll().After == l.forAll().After
	})
}

func (e *evaluator) countWorkload(l *launch, f demandResult, record *v1alpha1.Fruitless, siblings []*launch) {
	ran := l.started.Has(f.Subject) || (l.Past.Ran && len(l.started) == 0)
	partlyWorks := slices.ContainsFunc(siblings, func(sibling *launch) bool {
		return sibling.worksFor(f.Subject) && sibling.demand(f.Subject).After == f.After
	})
	count, elsewhere := record.Failures+1, e.failingElsewhere(l.recordSet, f.Subject)
	if partlyWorks && !ran {
		count, elsewhere = 1, nil // One bad instance must not hold up a workload that has just recovered.
	}
	total := count + lo.SumBy(elsewhere, func(other *v1alpha1.Fruitless) int32 { return other.Failures })
	until := l.pauseEnd(total, elsewhere...)
	for _, other := range elsewhere {
		other.Until = metav1.NewTime(lo.Latest(other.Until.Time, until.Truncate(time.Second)))
	}
	// A Supplier's first failure may be chance, so it is retried at once, if that is not one launch too many.
	if count == 1 && total != firstHourLaunches {
		until = l.pauseEnd(count)
	}
	if f.declined { // There was room, so buying the same again at once would change nothing.
		until = lo.Latest(until, l.recordSet.now.Add(nth(longPauses, count)))
	}
	l.recordSet.fail(record, failure{by: l.Machine.Name, variant: f.Template, message: l.describe(f), count: count, until: until})
	record.Probing = total >= failuresToAlwaysProbe || (!ran && total > 1)
	if f.declined {
		e.declineElsewhere(l.recordSet, record, f.Template)
	}
}

// failingElsewhere returns a workload's records under the other Suppliers, but for those whose new nodes run it now.
func (e *evaluator) failingElsewhere(own *recordSet, subject string) []*v1alpha1.Fruitless {
	return lo.FilterMap(e.recordSets, func(t *recordSet, _ int) (*v1alpha1.Fruitless, bool) {
		record := t.find(v1alpha1.FruitlessLaunch, subject)
		works := func(l *launch) bool { return l.recordSet == t && l.worksFor(subject) }
		return record, t != own && record != nil && !slices.ContainsFunc(e.launches, works)
	})
}

// declineElsewhere copies a failure to the other Suppliers that buy for pods. A scheduler that left one open node
// unused is no more likely to use theirs.
func (e *evaluator) declineElsewhere(own *recordSet, record *v1alpha1.Fruitless, template string) {
	for _, t := range e.recordSets {
		if pool := t.source.Pool; t == own || (pool != nil && pool.PoolSpec().Autoscaling == nil) {
			continue
		}
		other := t.findOrAdd(v1alpha1.FruitlessLaunch, record.Subject)
		t.fail(other, failure{by: record.Last, variant: template, message: record.Message, count: record.Failures, until: record.Until.Time})
		other.Probing = record.Probing
	}
}

// pauseEnd counts from the launch. One of the first hour that was made during other Suppliers' pauses counts from their
// end, so that the pauses still add up to an hour.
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

// avoid is for a node that never started. Its zone has the fewest nodes and its family the lowest price, so they would
// otherwise get every launch.
func (l *launch) avoid(kind v1alpha1.FruitlessKind, subject string, f demandResult) {
	t := l.recordSet
	if subject == "" || l.Machine.Spec.Pool != nil {
		return
	}
	if record := t.findOrAdd(kind, subject); !record.Until.After(t.now) {
		count := record.Failures + 1
		until := t.now.Add(pause(kind, count))
		t.fail(record, failure{by: l.Machine.Name, message: l.describe(f), count: count, until: until})
	}
}
