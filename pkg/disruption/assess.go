package disruption

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// candidate is one of our nodes that is in service and not going yet.
type candidate struct {
	*cluster.Node
	fleet   *fleet
	verdict *Verdict
	// evictions counts the pods that would move.
	evictions int
	// causes says, for each reason that it must go for whatever that costs, what the matter is.
	causes  map[v1alpha1.DisruptionReason]string
	urgency urgency
	// lasts is how long a saving on it is likely to last.
	lasts time.Duration
	// waste is what it costs beyond its pods' worth, and toll is what moving them must save.
	waste, toll float64
}

func nodesOf(group []*candidate) []*cluster.Node {
	return lo.Map(group, func(c *candidate, _ int) *cluster.Node { return c.Node })
}

// keep records why a node stays. The first answer stands, unless it is about saving money and the node must go anyway.
func (c *candidate) keep(code Code, due v1alpha1.DisruptionReason, message string) {
	if c.verdict.Code != "" && (c.causes[c.verdict.Due] != "" || c.causes[due] == "") {
		return
	}
	if cause := c.causes[due]; cause != "" {
		message = cause + ", but " + message
	}
	c.verdict.Code, c.verdict.Due, c.verdict.Message = code, due, message
}

// assess gives its verdict to each node that no action could take, and files the others under each reason
// that they may go for.
func (d *decider) assess() {
	for i, node := range d.snapshot.Nodes {
		f, verdict := d.fleets[node.Source], &d.decision.Verdicts[i]
		*verdict = standing(d.snapshot, node, f)
		f.compare(node)
		switch {
		case f == nil:
		case f.deleted():
			d.doomed[node] = true
		case f.emptiesSoon(node):
			d.emptying[node] = true
		}
		if verdict.Code != "" {
			continue
		}
		c := &candidate{Node: node, fleet: f, verdict: verdict, evictions: lo.CountBy(node.Pods, (*cluster.Pod).Moves)}
		switch {
		case f.deleted():
			d.ofDeleted = append(d.ofDeleted, c)
			d.assessAge(c)
		case symptomOf(node) != nil:
			d.assessHealth(c)
		default:
			d.assessAge(c)
			d.assessUse(c)
		}
	}
}

// emptiesSoon reports whether a node runs no service, and so goes by itself unless pods are moved there.
func (f *fleet) emptiesSoon(node *cluster.Node) bool {
	isService := func(pod *cluster.Pod) bool { return pod.Moves() && !pod.IsJob() }
	return !slices.ContainsFunc(node.Pods, isService) && f.policyAgainst(v1alpha1.ReasonEmpty) == "" &&
		keepingAnnotation(node, v1alpha1.ReasonEmpty) == ""
}

// standing returns the verdict that follows from a node's phase alone, if one does.
func standing(snapshot *cluster.Snapshot, node *cluster.Node, f *fleet) Verdict {
	verdict := Verdict{Node: node}
	switch machine := node.Machine; {
	case machine == nil:
		verdict.Code, verdict.Message = Unmanaged, "Fleetwright did not launch it"
	case machine.Status.Disruption != nil:
		verdict.Code, verdict.Due, verdict.Message = Disrupting, machine.Status.Disruption.Reason, machine.Status.Disruption.Message
	case node.Phase == cluster.Leaving:
		verdict.Code, verdict.Message = Terminating, "it is being deleted"
	case f == nil:
		verdict.Code, verdict.Message = Unmanaged, fmt.Sprintf("%s, which it was launched for, does not exist", node.Source)
	case node.Object == nil && machine.Is(v1alpha1.ConditionRegistered):
		verdict.Code, verdict.Message = Unavailable, "its Node has gone"
	case !inService(node):
		verdict.Code, verdict.Message = Starting, "it has not opened yet"
	case node.Missing != nil && node.Phase == cluster.Open:
		verdict.Code, verdict.Message = Starting, "it is kept for pods that wait while "+node.Missing.String()
	case awaitsPods(snapshot, node):
		verdict.Code, verdict.Message = Needed, "it is a replacement in action "+machine.Spec.Action
	}
	return verdict
}

// awaitsPods reports whether a node is a replacement whose action may still send it pods.
func awaitsPods(snapshot *cluster.Snapshot, node *cluster.Node) bool {
	action := snapshot.ActionFor(node)
	if action == nil {
		return false
	}
	advancing := func(old *cluster.Node) bool { return !StallOf(old).Begun(snapshot.Now) }
	return len(action.Chosen) > 0 || slices.ContainsFunc(action.Leaving, advancing)
}

// compare notes what a node says of the fleet's settings. They are proven once they have run a Ready pod.
func (f *fleet) compare(node *cluster.Node) {
	if f == nil || f.blueprint == nil || (!inService(node) && node.Phase != cluster.Held) {
		return
	}
	if f.blueprint.drift(node) != "" {
		f.outdated = true
		return
	}
	serves := func(pod *cluster.Pod) bool { return pod.Ready && !pod.BelongsToNode() }
	f.proven = f.proven || (symptomOf(node) == nil && slices.ContainsFunc(node.Pods, serves))
}

func (d *decider) assessHealth(c *candidate) {
	symptom := symptomOf(c.Node)
	sickness := fmt.Sprintf("its condition %s is %s", symptom.Type, symptom.Status)
	patience, repairs := c.fleet.settings.RepairAfter.Get()
	if !repairs || d.awaits(symptom.LastTransitionTime.Add(patience)) {
		c.keep(Unavailable, "", fmt.Sprintf("%s, and repairAfter is %s", sickness, lo.CoalesceOrEmpty(c.fleet.settings.RepairAfter, v1alpha1.Never)))
		return
	}
	d.mustGo(c, v1alpha1.ReasonUnhealthy, sickness)
}

func (d *decider) assessAge(c *candidate) {
	c.verdict.Outdated = &Outdated{}
	outdate := func(reason v1alpha1.DisruptionReason, cause string) {
		if c.verdict.Outdated.Reason == "" {
			c.verdict.Outdated = &Outdated{Reason: reason, Cause: cause}
		}
		d.mustGo(c, reason, cause)
	}
	if drift := c.fleet.driftOf(c.Node); drift != "" {
		outdate(v1alpha1.ReasonDrifted, drift)
	}
	if expiry := c.fleet.expiry(c.Node); !expiry.IsZero() && !d.awaits(expiry) {
		outdate(v1alpha1.ReasonExpired, fmt.Sprintf("it has reached expireAfter (%s)", c.fleet.settings.ExpireAfter))
	}
}

func (d *decider) mustGo(c *candidate, reason v1alpha1.DisruptionReason, cause string) {
	if c.causes == nil {
		c.causes = map[v1alpha1.DisruptionReason]string{}
	}
	c.causes[reason] = cause
	level, rises := c.fleet.urgencyOf(c.Node, reason, d.snapshot.Now)
	c.urgency = level
	d.awaits(rises)
	if d.file(c, reason) {
		d.doomed[c.Node] = true
	}
}

// longestRestartWait caps how much of consolidateAfter starts over with the controller, which may restart more often.
const longestRestartWait = time.Hour

func (d *decider) assessUse(c *candidate) {
	reason := v1alpha1.ReasonEmpty
	if c.evictions > 0 {
		reason = v1alpha1.ReasonUnderutilized
	}
	quiet, _ := c.fleet.settings.ConsolidateAfter.Get()
	switch objection := cmp.Or(c.fleet.policyAgainst(reason), c.fleet.neededByPool(d.snapshot, c.Node)); {
	case objection != "":
		c.keep(Policy, "", objection)
	case c.evictions > 0 && c.Phase != cluster.Open:
		c.keep(Unavailable, "", "it is cordoned, so it goes only once it is empty")
	case c.evictions > 0 && c.Type == nil:
		c.keep(Policy, "", "its price is unknown, so it goes only once it is empty")
	case d.awaits(lo.Latest(c.PodsChanged.Add(quiet), d.snapshot.WatchedSince.Add(min(quiet, longestRestartWait)))) || slices.ContainsFunc(c.Pods, d.stopping):
		d.settle(c, reason, fmt.Sprintf("its pods changed within consolidateAfter (%s)", c.fleet.settings.ConsolidateAfter))
	case c.evictions > 0 && d.awaits(restsUntil(c.Node)):
		d.settle(c, reason, fmt.Sprintf("pods were moved to it within the last %.0f minutes", restAfterMove.Minutes()))
	default:
		d.file(c, reason)
	}
}

// stopPatience is how long past its grace period a pod still counts as stopping. One that a finalizer keeps may never go.
const stopPatience = 30 * time.Second

func (d *decider) stopping(pod *cluster.Pod) bool {
	return pod.Terminating() && !pod.BelongsToNode() && d.awaits(pod.DeletedAt.Add(stopPatience))
}

// settle prefers what would keep a node anyway, since that is the answer that lasts.
func (d *decider) settle(c *candidate, reason v1alpha1.DisruptionReason, message string) {
	if obstacle := d.guards.check(c.Node, reason); obstacle.code != "" {
		c.keep(obstacle.code, "", obstacle.message)
	}
	c.keep(Settling, "", message)
}

// file lists a candidate under a reason, unless something keeps it.
func (d *decider) file(c *candidate, reason v1alpha1.DisruptionReason) bool {
	var obstacle obstacle
	if c.urgency == ordinary || reason.SavesMoney() {
		obstacle = d.guards.check(c.Node, reason)
	}
	if unready := c.fleet.unreadySuccessor(d.snapshot.Now); obstacle.code == ReplicasUnready && reason.IsRoll() && unready.code != "" {
		obstacle = unready // It names the cause.
	}
	record, cannotWait := d.backoffs.Record(c.Node, reason), c.urgency == urgent && !reason.SavesMoney()
	if obstacle.code == "" && !cannotWait && record != nil && record.Until.After(d.snapshot.Now) {
		obstacle.code, obstacle.until, obstacle.message = BackingOff, record.Until.Time, backoff.Describe(*record, d.snapshot.Now)
	}
	if obstacle.code == "" {
		d.filed[reason] = append(d.filed[reason], c)
		return true
	}
	d.awaits(obstacle.until)
	if reason == v1alpha1.ReasonUnderutilized {
		reason = "" // Whether anything cheaper exists has not been asked.
	}
	c.keep(obstacle.code, reason, obstacle.message)
	return false
}
