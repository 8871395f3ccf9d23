package backoff

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// state is how far a launch has come in meeting one workload's demand.
type state int

const (
	undecided state = iota
	// serving runs the workload's pods, but has not done so for long.
	serving
	met
	// notCounted says nothing about the next launch, as when the demand has gone away.
	notCounted
	fruitless
)

// A finding is what has come of one demand.
type finding struct {
	v1alpha1.Demand
	state state
	// why completes a sentence about the Machine.
	why string
	// declined is true when another scheduler left the node unused.
	declined bool
}

func (f finding) works() bool { return f.state == serving || f.state == met }

func fruitlessAs(format string, args ...any) finding {
	return finding{state: fruitless, why: fmt.Sprintf(format, args...)}
}

func (j *judge) examine(node *cluster.Node) *launch {
	l := &launch{Node: node, table: j.tables.of(node.Source), bound: sets.New[string](), started: sets.New[string]()}
	for _, pod := range node.Pods {
		if pod.BelongsToNode() {
			continue
		}
		subject := j.demands.of(pod).subject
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
		f := j.find(l, d)
		if f.state == fruitless && l.isExcused() {
			f = finding{state: notCounted}
		}
		f.Demand = d
		l.findings = append(l.findings, f)
	}
	return l
}

// isExcused reports whether AWS is taking the instance back, or the next launch would be under other settings.
func (l *launch) isExcused() bool {
	if l.table == nil || l.Machine.Status.Retirement != nil || l.Machine.Spec.Purpose.Settings != l.table.settings {
		return true
	}
	if pool := l.table.supplier.Pool; pool != nil {
		return pool.GetDeletionTimestamp() != nil
	}
	return l.table.supplier.Provisioner.DeletionTimestamp != nil
}

func (j *judge) find(l *launch, d v1alpha1.Demand) finding {
	machine, initialized := l.Machine, l.Machine.Is(v1alpha1.ConditionInitialized)
	switch {
	case l.Phase == cluster.Leaving && !initialized:
		return fruitlessAs("went before its node was initialized%s", because(machine))
	case machine.Spec.Action != "" && initialized: // The rest is its action's to answer for.
		return finding{state: met}
	case machine.Spec.Action != "":
		return finding{state: undecided}
	case d.Job && l.Past.Completed:
		return finding{state: met}
	case l.Phase == cluster.Leaving && machine.Status.Disruption == nil:
		return j.findLost(l)
	case l.bound.Has(d.Subject):
		return j.findUsed(l, d)
	case j.isStoppingNormally(l, d): // Its successor may need another node, since this one's room is not free yet.
		return finding{state: undecided}
	}
	return j.findUnused(l, d)
}

func (j *judge) isStoppingNormally(l *launch, d v1alpha1.Demand) bool {
	return slices.ContainsFunc(l.Pods, func(pod *cluster.Pod) bool { return l.EndsNormally(pod) && j.demands.of(pod).subject == d.Subject })
}

// findLost is for a node that something other than an action has taken away.
func (j *judge) findLost(l *launch) finding {
	scaledIn := l.Machine.Spec.Pool != nil && !l.Machine.Is(v1alpha1.ConditionInstanceGone)
	if scaledIn || j.hasLasted(l) {
		return finding{state: notCounted}
	}
	return fruitlessAs("went within %.0f minutes of starting%s", lasting.Minutes(), because(l.Machine))
}

func (j *judge) findUsed(l *launch, d v1alpha1.Demand) finding {
	switch {
	case j.hasLasted(l):
		return finding{state: met}
	case l.Machine.Status.Disruption != nil && l.Machine.Status.Disruption.Reason != v1alpha1.ReasonEmpty:
		return finding{state: notCounted}
	case l.started.Has(d.Subject):
		return finding{state: serving}
	}
	return finding{state: undecided}
}

// comesBackAfter is how much later than its last pod left a workload's next one must come to be a new demand.
const comesBackAfter = 10 * time.Second

func (j *judge) findUnused(l *launch, d v1alpha1.Demand) finding {
	if d.Job && l.Past.Evicted {
		return fruitlessAs("had its pods rejected or evicted before one finished")
	}
	// Most launches are booting, with nothing bought again, and need no look at the pending pods.
	boughtAgain := j.boughtFor(d.Subject)
	if boughtAgain == nil && isStarting(l.Node) && l.Phase != cluster.Leaving {
		return finding{state: undecided}
	}
	pod := cmp.Or(j.waitingOf(d.Subject), boughtAgain)
	over := l.Phase == cluster.Leaving || j.hasLasted(l)
	switch {
	case pod == nil && !over:
		return finding{state: undecided}
	case pod == nil && l.ranPods(): // Its own may have gone to another node.
		return finding{state: met}
	case pod == nil, roomWasTaken(l.Node, pod):
		return finding{state: notCounted}
	case l.Past.Ran && l.Machine.Status.Disruption != nil && pod.Created.After(l.PodsChanged.Add(comesBackAfter)):
		return finding{state: met}
	}
	return j.findWaiting(l, d, pod)
}

// findWaiting is for a node that runs no pod of its workload, while one waits.
func (j *judge) findWaiting(l *launch, d v1alpha1.Demand, pod *cluster.Pod) finding {
	if j.claims == nil {
		j.claims = NewClaims(j.snapshot)
	}
	lapsed := j.reached(j.claims.LapsesAt(pod, l.Node))
	placed := slices.ContainsFunc(j.plan.Placed[l.Node], func(other *cluster.Pod) bool { return j.demands.of(other).subject == d.Subject })
	passedOver := j.boughtFor(d.Subject) != nil && !placed
	switch scheduler := pod.Shape.OtherScheduler; {
	case lapsed && scheduler != "":
		f := fruitlessAs("was open, but the scheduler %s did not put pod %s on it", scheduler, pod.Key())
		f.declined = true
		return f
	case lapsed, passedOver, l.Phase == cluster.Leaving:
		return fruitlessAs("did not get pod %s running%s", pod.Key(), because(l.Machine))
	}
	return finding{state: undecided}
}

// roomWasTaken reports whether a pod would fit, but for others that had waited for the node too or that outrank it.
// A pod that some controller makes for each new node is neither.
func roomWasTaken(node *cluster.Node, pod *cluster.Pod) bool {
	free := node.Allocatable.Sub(node.Requested)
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

func (j *judge) hasLasted(l *launch) bool {
	initialized := trueSince(l.Machine, v1alpha1.ConditionInitialized)
	return !initialized.IsZero() && j.reached(initialized.Add(lasting))
}

// reached reports whether a time has come, and if not has the judgement made again then.
func (j *judge) reached(deadline time.Time) bool {
	if deadline.After(j.snapshot.Now) {
		j.next = earliest(j.next, deadline)
		return false
	}
	return true
}

// waitingOf returns a workload's oldest pending pod, or nil.
func (j *judge) waitingOf(subject string) *cluster.Pod {
	if j.waiting == nil {
		j.waiting = j.oldest(j.snapshot.Pending)
	}
	return j.waiting[subject]
}

// boughtFor returns a pod of a workload that the plan buys a Machine for, or nil.
func (j *judge) boughtFor(subject string) *cluster.Pod {
	if j.bought == nil {
		j.bought = j.oldest(j.plan.Bought)
	}
	return j.bought[subject]
}

func (j *judge) oldest(pods []*cluster.Pod) map[string]*cluster.Pod {
	oldest := map[string]*cluster.Pod{}
	for _, pod := range pods {
		subject := j.demands.of(pod).subject
		if known := oldest[subject]; !pod.Gated && (known == nil || pod.Created.Before(known.Created)) {
			oldest[subject] = pod
		}
	}
	return oldest
}

// because returns what a Machine's conditions say went wrong, as the end of a sentence. It is for people alone.
func because(machine *v1alpha1.Machine) string {
	for _, name := range []string{
		v1alpha1.ConditionInstanceGone, v1alpha1.ConditionRegistered, v1alpha1.ConditionInitialized, v1alpha1.ConditionFullyInitialized,
		v1alpha1.ConditionOverdue,
	} {
		condition := meta.FindStatusCondition(machine.Status.Conditions, name)
		if condition != nil && condition.Message != "" {
			return ": " + condition.Message
		}
	}
	return ""
}

func trueSince(machine *v1alpha1.Machine, name string) time.Time {
	if condition := meta.FindStatusCondition(machine.Status.Conditions, name); condition != nil && condition.Status == metav1.ConditionTrue {
		return condition.LastTransitionTime.Time
	}
	return time.Time{}
}
