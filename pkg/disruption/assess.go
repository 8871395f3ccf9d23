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
	source *sourceState
	// evictions counts the pods that would move.
	evictions int
	// causes says what is wrong with the node, for each reason that it must go for whatever that costs.
	causes  map[v1alpha1.DisruptionReason]string
	urgency urgency
	// compared and outdated are copied to the Verdict.
	compared bool
	outdated *Outdated
	// estimate is set only for the candidates of consolidation.
	estimate

	// action is the action that takes the node, and refusals are the reasons that it has been given to stay.
	action   *Action
	refusals []refusal
}

func nodesOf(group []*candidate) []*cluster.Node {
	return lo.Map(group, func(c *candidate, _ int) *cluster.Node { return c.Node })
}

func evictionsOf(group []*candidate) int {
	return lo.SumBy(group, func(c *candidate) int { return c.evictions })
}

// bySource splits candidates by their NodeSource, and keeps their order.
func bySource(candidates []*candidate) [][]*candidate {
	return lo.PartitionBy(candidates, func(c *candidate) *sourceState { return c.source })
}

// assess makes the candidates, and lists each as eligible under every reason that it may go for.
func (d *decider) assess() {
	for i, node := range d.snapshot.Nodes {
		source := d.sources[node.Source]
		if source != nil {
			source.compareSettings(node)
			d.mustGo[node] = source.Deleted
			d.emptying[node] = !source.Deleted && source.emptiesSoon(node)
		}
		if _, ruledOut := d.phaseVerdict(node); ruledOut {
			continue
		}
		c := &candidate{Node: node, source: source, evictions: node.MovingPods()}
		d.candidates[i] = c
		switch {
		case source.Deleted:
			d.ofDeleted = append(d.ofDeleted, c)
			d.assessAge(c)
		case failureOf(node) != nil:
			d.assessHealth(c)
		default:
			d.assessAge(c)
			d.assessUse(c)
		}
	}
}

// emptiesSoon reports whether a node runs only Jobs and daemons, and so goes by itself unless pods are moved there.
func (s *sourceState) emptiesSoon(node *cluster.Node) bool {
	isService := func(pod *cluster.Pod) bool { return pod.Moves() && !pod.IsJob() }
	return !slices.ContainsFunc(node.Pods, isService) && GoesWhenEmpty(s.NodeSource, node)
}

// GoesWhenEmpty reports whether a source's settings and a node's annotations let the node be removed once it is empty.
func GoesWhenEmpty(source *cluster.NodeSource, node *cluster.Node) bool {
	s := sourceState{NodeSource: source}
	return !node.InCapacityBlock() && s.policyBlocker(v1alpha1.ReasonEmpty) == nil && annotationBlocker(node, v1alpha1.ReasonEmpty) == nil
}

func (d *decider) assessHealth(c *candidate) {
	failure := failureOf(c.Node)
	setting := c.source.Disruption.RepairAfter
	if delay, repairs := setting.Get(); !repairs || d.before(failure.since.Add(delay)) {
		c.keep(blocked(Unavailable, "%s, and repairAfter is %s", failure.cause, cmp.Or(setting, v1alpha1.Never)))
		return
	}
	d.requireRemoval(c, v1alpha1.ReasonUnhealthy, failure.cause)
}

func (d *decider) assessAge(c *candidate) {
	c.compared = true
	outdate := func(reason v1alpha1.DisruptionReason, cause string) {
		c.outdated = cmp.Or(c.outdated, &Outdated{Reason: reason, Cause: cause})
		d.requireRemoval(c, reason, cause)
	}
	if cause, drifted := c.source.driftOf(c.Node); drifted {
		outdate(v1alpha1.ReasonDrifted, cause)
	}
	if expiry := c.source.expiry(c.Node); !expiry.IsZero() && !d.before(expiry) {
		outdate(v1alpha1.ReasonExpired, fmt.Sprintf("it has reached expireAfter (%s)", c.source.Disruption.ExpireAfter))
	}
}

// requireRemoval handles a reason for which a node must go whatever that costs.
func (d *decider) requireRemoval(c *candidate, reason v1alpha1.DisruptionReason, cause string) {
	if c.causes == nil {
		c.causes = map[v1alpha1.DisruptionReason]string{}
	}
	c.causes[reason] = cause
	level, rises := c.source.urgencyOf(c.Node, reason, d.snapshot.Now)
	c.urgency = level
	d.recheckAt(rises)
	if why := d.nodeBlocker(c, reason); why != nil {
		d.refuse(c, reason, why)
		return
	}
	d.eligible[reason] = append(d.eligible[reason], c)
	d.mustGo[c.Node] = true
}

func (d *decider) assessUse(c *candidate) {
	reason := v1alpha1.ReasonEmpty
	if c.evictions > 0 {
		reason = v1alpha1.ReasonUnderutilized
	}
	if why := d.consolidationBlocker(c, reason); why != nil {
		c.keep(why)
	} else if why := d.settling(c); why != nil {
		guard := d.guards.check(c.Node, reason)
		c.keep(cmp.Or(guard, why)) // What would keep it anyway is the answer that lasts.
		if guard == nil && c.evictions == 0 && len(d.snapshot.Spare) > 0 {
			d.mayHoldSpare = append(d.mayHoldSpare, c)
		}
	} else if why := d.nodeBlocker(c, reason); why != nil {
		d.refuse(c, reason, why)
	} else {
		d.eligible[reason] = append(d.eligible[reason], c)
	}
}

// consolidationBlocker returns why a node is not considered for saving money at all.
func (d *decider) consolidationBlocker(c *candidate, reason v1alpha1.DisruptionReason) *blocker {
	policy := cmp.Or(shiftBlocker(c.Node), c.source.policyBlocker(reason), c.source.neededByPool(d.snapshot, c.Node), d.keptByBlock(c))
	switch {
	case policy != nil:
		return policy
	case c.evictions > 0 && c.Phase != cluster.Open:
		return blocked(Unavailable, "it is cordoned, so it goes only once it is empty")
	case c.evictions > 0 && c.Type == nil:
		return blocked(Policy, "its price is unknown, so it goes only once it is empty")
	}
	return nil
}

// settling returns a blocker while a node's pods have changed too recently.
func (d *decider) settling(c *candidate) *blocker {
	wait := d.quietPeriod(c)
	settled := lo.Latest(wait.from.Add(wait.length), d.snapshot.WatchedSince.Add(min(wait.length, longestRestartWait)))
	stopping := func(pod *cluster.Pod) bool {
		return pod.Terminating() && !pod.BelongsToNode() && d.before(pod.DeletedAt.Add(stopTimeout))
	}
	surplus := c.FillOrder() == cluster.Surplus
	switch moved := c.Machine.Status.Successors; {
	case d.before(settled) || slices.ContainsFunc(c.Pods, stopping):
		return &blocker{code: Settling, message: wait.why}
	case c.evictions > 0 && moved != nil && !surplus && d.before(moved.Arrived.Add(cooldownAfterMove)):
		return blocked(Settling, "pods were moved to it within the last %.0f minutes", cooldownAfterMove.Minutes())
	}
	return nil
}

// quietPeriod is how long a node waits before it is consolidated.
type quietPeriod struct {
	from   time.Time
	length time.Duration
	why    string
}

// quietPeriod follows consolidateAfter where that is set. Otherwise a surplus node waits only for its taint to have lasted, since
// its pods keep leaving. An empty node goes at once, unless pods have lately waited for a launch. Then more may come, and it is
// kept for as long as it took to start, which costs no more than to launch it again.
func (d *decider) quietPeriod(c *candidate) quietPeriod {
	setting := c.source.Disruption.ConsolidateAfter
	if length, isSet := setting.Get(); isSet {
		return quietPeriod{c.PodsChanged, length, fmt.Sprintf("its pods changed within consolidateAfter (%s)", setting)}
	}
	if c.evictions > 0 {
		since, surplus := c.TaintedAt(v1alpha1.TaintSurplus)
		if surplus && since.Add(surplusQuiet).Before(c.PodsChanged.Add(defaultQuiet)) {
			return quietPeriod{since, surplusQuiet, "it has only just become surplus"}
		}
		return quietPeriod{c.PodsChanged, defaultQuiet, "its pods have just changed"}
	}
	if d.isSmallRefill(c.Node) {
		return quietPeriod{c.OpenedAt(), refillQuiet, "it has lately refilled the headroom, so it is kept in case that runs short again"}
	}
	if d.before(c.source.lastLaunch.Add(recentLaunch)) {
		startup := min(c.OpenedAt().Sub(c.Machine.CreationTimestamp.Time), longestEmptyWait)
		return quietPeriod{c.PodsChanged, startup, "pods have lately waited for new nodes, so it is kept in case more come"}
	}
	return quietPeriod{why: "its last pods are stopping"}
}

// nodeBlocker returns what protects a node or its pods, or the backoff that it is under.
func (d *decider) nodeBlocker(c *candidate, reason v1alpha1.DisruptionReason) *blocker {
	if why := c.source.keptByShift(c.Node, reason, c.urgency); why != nil {
		return why
	}
	if c.urgency == ordinary || reason.SavesMoney() {
		why := d.guards.check(c.Node, reason)
		if why.is(ReplicasUnready) && reason.IsRoll() {
			return cmp.Or(c.source.unreadySuccessor(d.snapshot.Now), why) // The first names the cause.
		}
		if why != nil {
			return why
		}
	}
	record := d.backoffs.Record(c.Node, reason)
	cannotWait := c.urgency == urgent && !reason.SavesMoney()
	if cannotWait || record == nil || !record.Until.After(d.snapshot.Now) {
		return nil
	}
	return &blocker{code: BackingOff, message: backoff.Describe(*record, d.snapshot.Now), until: record.Until.Time}
}
