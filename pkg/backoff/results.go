package backoff

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// state is how far a launch has come in meeting one workload's demand.
type state int

const (
	undecided state = iota
	// serving means that the node runs the workload's pods, and the proving period has not ended.
	serving
	met
	// notCounted says nothing about the next launch, as when the demand has gone away.
	notCounted
	fruitless
)

// A demandResult is the outcome of a launch for one workload.
type demandResult struct {
	v1alpha1.Demand
	state state
	// why completes a sentence about the Machine.
	why string
	// declined is true when another scheduler left the node unused.
	declined bool
	// rolledBack is true when the node went only because the rest of its atomic launch failed.
	rolledBack bool
}

func (result demandResult) works() bool { return result.state == serving || result.state == met }

func fruitlessAs(format string, args ...any) demandResult {
	return demandResult{state: fruitless, why: fmt.Sprintf(format, args...)}
}

func (e *evaluator) evaluateLaunch(node *cluster.Node) *launch {
	l := &launch{Node: node, recordSet: e.recordSets.of(node.Source)}
	l.bound, l.started = make(sets.Set[string], len(node.Pods)), make(sets.Set[string], len(node.Pods))
	for _, pod := range node.Pods {
		if pod.BelongsToNode() {
			continue
		}
		subject := e.demands.subjectOf(pod)
		if !pod.Terminating() {
			l.bound.Insert(subject)
		}
		if !pod.Starting {
			l.started.Insert(subject)
		}
	}
	for _, d := range node.Machine.Spec.Purpose.Demands {
		if d.Subject == v1alpha1.AllWorkloads {
			continue
		}
		result := e.evaluateDemand(l, d)
		if result.state == fruitless && (l.isExempt() || l.gaveWay()) {
			result = demandResult{state: notCounted}
		}
		result.Demand = d
		l.results = append(l.results, result)
	}
	return l
}

// isExempt reports whether a failure says nothing about the next launch: AWS is ending the instance, or the source has changed,
// is being deleted or was scaled down.
func (l *launch) isExempt() bool {
	if l.recordSet == nil || l.Machine.Status.Retirement != nil || l.Machine.Spec.Purpose.Settings != l.recordSet.settings() {
		return true
	}
	if pool := l.recordSet.source.Pool; pool != nil {
		return pool.GetDeletionTimestamp() != nil
	}
	action := l.Machine.Status.Disruption
	return l.recordSet.source.Deleted || (action != nil && action.Reason == v1alpha1.ReasonScaledDown)
}

func (e *evaluator) evaluateDemand(l *launch, d v1alpha1.Demand) demandResult {
	machine := l.Machine
	initialized := l.Machine.Is(v1alpha1.ConditionInitialized)
	switch {
	case l.AwaitsAtomicLaunch():
		return l.evaluateAtomic()
	case machine.IsForRequest():
		return demandResult{state: met}
	case l.Phase == cluster.Leaving && !initialized:
		return fruitlessAs("went before its node was initialized%s", causeSuffix(machine))
	case machine.Spec.Action != "" && initialized: // The rest is its action's to answer for.
		return demandResult{state: met}
	case machine.Spec.Action != "":
		return demandResult{state: undecided}
	case d.Subject == v1alpha1.SpareRoomSubject:
		return e.evaluateSpare(l, d)
	case d.Job && l.Past.Completed:
		return demandResult{state: met}
	case l.Phase == cluster.Leaving && machine.Status.Disruption == nil:
		return e.evaluateLost(l)
	case d.Subject == v1alpha1.ReplicasOf(l.Source):
		return e.evaluateFixed(l)
	case l.bound.Has(d.Subject):
		return e.evaluateUsed(l, d)
	case e.isStoppingNormally(l, d): // Its successor may need another node, since this one's room is not free yet.
		return demandResult{state: undecided}
	}
	return e.evaluateUnused(l, d)
}

func (e *evaluator) isStoppingNormally(l *launch, d v1alpha1.Demand) bool {
	return slices.ContainsFunc(l.Pods, func(pod *cluster.Pod) bool { return l.EndsNormally(pod) && e.demands.subjectOf(pod) == d.Subject })
}

// evaluateLost handles a node that was removed by something other than a disruption action.
func (e *evaluator) evaluateLost(l *launch) demandResult {
	scaledIn := !l.OwnsInstance() && !l.Machine.Is(v1alpha1.ConditionInstanceGone)
	if scaledIn || e.passedProvingPeriod(l) {
		return demandResult{state: notCounted}
	}
	return fruitlessAs("went within %.0f minutes of starting%s", provingPeriod.Minutes(), causeSuffix(l.Machine))
}

func (e *evaluator) evaluateUsed(l *launch, d v1alpha1.Demand) demandResult {
	switch {
	case e.passedProvingPeriod(l):
		return demandResult{state: met}
	case l.Machine.Status.Disruption != nil && l.Machine.Status.Disruption.Reason != v1alpha1.ReasonEmpty:
		return demandResult{state: notCounted}
	case l.started.Has(d.Subject):
		return demandResult{state: serving}
	}
	return demandResult{state: undecided}
}

// A pod that is created this long after its workload's last pod left the node counts as a new demand.
const newDemandAfter = 10 * time.Second

func (e *evaluator) evaluateUnused(l *launch, d v1alpha1.Demand) demandResult {
	if d.Job && l.Past.Evicted {
		return fruitlessAs("had its pods rejected or evicted before one finished")
	}
	// Most launches are still booting and have not been repeated, so the pending pods need no scan.
	launchesAgain := e.podOnNewNode(d.Subject)
	if launchesAgain == nil && isStarting(l.Node) && l.Phase != cluster.Leaving {
		return demandResult{state: undecided}
	}
	pod := cmp.Or(e.oldestPending(d.Subject), launchesAgain)
	over := l.Phase == cluster.Leaving || e.passedProvingPeriod(l)
	switch {
	case pod == nil && !over:
		return demandResult{state: undecided}
	case pod == nil && l.ranPods(): // Its own may have gone to another node.
		return demandResult{state: met}
	case pod == nil, roomWasTaken(l.Node, pod):
		return demandResult{state: notCounted}
	case l.Past.Ran && l.Machine.Status.Disruption != nil && pod.Created.After(l.PodsChanged.Add(newDemandAfter)):
		return demandResult{state: met}
	}
	return e.evaluateWaiting(l, d, pod)
}

// evaluateWaiting handles a node that runs no pod of its workload while one is pending.
func (e *evaluator) evaluateWaiting(l *launch, d v1alpha1.Demand, pod *cluster.Pod) demandResult {
	if e.deadlines == nil {
		e.deadlines = NewBindDeadlines(e.snapshot)
	}
	timedOut := e.reached(e.deadlines.For(pod, l.Node))
	placed := slices.ContainsFunc(e.plan.OnExistingNodes[l.Node], func(other *cluster.Pod) bool {
		return e.demands.subjectOf(other) == d.Subject
	})
	passedOver := e.podOnNewNode(d.Subject) != nil && !placed
	switch scheduler := pod.Shape.OtherScheduler; {
	case timedOut && scheduler != "":
		result := fruitlessAs("was open, but the scheduler %s did not put pod %s on it", scheduler, pod.Key())
		result.declined = true
		return result
	case timedOut, passedOver, l.Phase == cluster.Leaving:
		return fruitlessAs("did not get pod %s running%s", pod.Key(), causeSuffix(l.Machine))
	}
	return demandResult{state: undecided}
}

// roomWasTaken reports whether a pod would fit if it were not for pods that also waited for the node or have a higher priority.
// A pod that some controller creates for each new node is neither.
func roomWasTaken(node *cluster.Node, pod *cluster.Pod) bool {
	free := node.Free()
	if node.Object == nil || pod.Shape.Requests.Fits(free) {
		return false
	}
	for _, other := range node.Pods {
		outranks := other.Shape.Priority > pod.Shape.Priority && (isService(other) || other.IsJob())
		if other.Moves() && (outranks || other.Created.Before(node.Object.CreationTimestamp.Time)) {
			free = free.Add(other.Shape.Requests)
		}
	}
	return pod.Shape.Requests.Fits(free)
}

func (e *evaluator) passedProvingPeriod(l *launch) bool {
	initialized := l.Machine.TrueSince(v1alpha1.ConditionInitialized)
	return !initialized.IsZero() && e.reached(initialized.Add(provingPeriod))
}

// reached reports whether a deadline has passed. If it has not, it schedules another evaluation for then.
func (e *evaluator) reached(deadline time.Time) bool {
	if deadline.After(e.snapshot.Now) {
		e.next = schedule.Sooner(e.next, deadline)
		return false
	}
	return true
}

// oldestPending returns a workload's oldest pending pod, or nil.
func (e *evaluator) oldestPending(subject string) *cluster.Pod {
	if e.waiting == nil {
		e.waiting = e.oldest(e.snapshot.Pending)
	}
	return e.waiting[subject]
}

// podOnNewNode returns a pod of the workload for which the plan launches a new node, or nil.
func (e *evaluator) podOnNewNode(subject string) *cluster.Pod {
	if e.onNewNodes == nil {
		e.onNewNodes = e.oldest(e.plan.OnNewNodes)
	}
	return e.onNewNodes[subject]
}

func (e *evaluator) oldest(pods []*cluster.Pod) map[string]*cluster.Pod {
	oldest := map[string]*cluster.Pod{}
	for _, pod := range pods {
		subject := e.demands.subjectOf(pod)
		if known := oldest[subject]; !pod.Gated && (known == nil || pod.Created.Before(known.Created)) {
			oldest[subject] = pod
		}
	}
	return oldest
}

// causeSuffix returns what a Machine's conditions say went wrong, as the end of a message. No decision depends on it.
func causeSuffix(machine *v1alpha1.Machine) string {
	for _, name := range []string{
		v1alpha1.ConditionInstanceGone, v1alpha1.ConditionRegistered, v1alpha1.ConditionInitialized, v1alpha1.ConditionFullyInitialized,
		v1alpha1.ConditionOverdue,
	} {
		if message := machine.Condition(name).Message; message != "" {
			return ": " + message
		}
	}
	return ""
}
