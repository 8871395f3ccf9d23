package disruption

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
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
	causes map[v1alpha1.DisruptionReason]string
	// waste is what it costs beyond its pods' worth, and toll is what moving them must save.
	waste, toll float64
}

func nodesOf(group []*candidate) []*cluster.Node {
	return lo.Map(group, func(c *candidate, _ int) *cluster.Node { return c.Node })
}

// keep records why a node stays. Reasons are looked at in order of urgency, so the first one stands.
func (c *candidate) keep(code Code, due v1alpha1.DisruptionReason, message string) {
	if c.verdict.Code != "" {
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
	going := map[string]bool{}
	for node := range d.snapshot.Machines() {
		if node.Phase == cluster.Chosen || node.Phase == cluster.Leaving {
			going[node.Machine.Name] = true
		}
	}
	for i, node := range d.snapshot.Nodes {
		f, verdict := d.fleets[node.Supplier], &d.decision.Verdicts[i]
		*verdict = standing(node, f, going)
		drift := f.compare(node)
		if verdict.Code != "" {
			continue
		}
		c := &candidate{Node: node, fleet: f, verdict: verdict, evictions: lo.CountBy(node.Pods, (*cluster.Pod).Moves)}
		if symptomOf(node) != nil {
			d.assessHealth(c)
			continue
		}
		d.assessAge(c, drift)
		d.assessUse(c)
	}
}

// standing returns the verdict that follows from a node's phase alone, if one does.
func standing(node *cluster.Node, f *fleet, going map[string]bool) Verdict {
	verdict := Verdict{Node: node}
	switch machine := node.Machine; {
	case machine == nil:
		verdict.Code, verdict.Message = Unmanaged, "Fleetwright did not launch it"
	case machine.Status.Disruption != nil:
		verdict.Code, verdict.Due, verdict.Message = Disrupting, machine.Status.Disruption.Reason, machine.Status.Disruption.Message
	case node.Phase == cluster.Leaving:
		verdict.Code, verdict.Message = Terminating, "it is being deleted"
	case f == nil:
		verdict.Code, verdict.Message = Unmanaged, fmt.Sprintf("%s, which it was launched for, does not exist", node.Supplier)
	case node.Object == nil && machine.Is(v1alpha1.ConditionRegistered):
		verdict.Code, verdict.Message = Unavailable, "its Node has gone"
	case !inService(node):
		verdict.Code, verdict.Message = Starting, "it has not opened yet"
	case slices.ContainsFunc(machine.Spec.Replaces, func(name string) bool { return going[name] }):
		verdict.Code, verdict.Message = Needed, "it is a replacement in action "+machine.Spec.Action
	}
	return verdict
}

// compare returns how a node has drifted, and notes what that says of the fleet's settings.
func (f *fleet) compare(node *cluster.Node) string {
	if f == nil || f.blueprint == nil || (!inService(node) && node.Phase != cluster.Held) {
		return ""
	}
	drift := f.blueprint.drift(node)
	f.outdated = f.outdated || drift != ""
	f.proven = f.proven || (drift == "" && symptomOf(node) == nil)
	return drift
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

func (d *decider) assessAge(c *candidate, drift string) {
	if drift == "" && c.fleet.blueprint != nil {
		drift = crowdedOut(c.Node)
	}
	if drift != "" {
		d.mustGo(c, v1alpha1.ReasonDrifted, drift)
	}
	if expiry := c.fleet.expiry(c.Node); !expiry.IsZero() && !d.awaits(expiry) {
		d.mustGo(c, v1alpha1.ReasonExpired, fmt.Sprintf("it has reached expireAfter (%s)", c.fleet.settings.ExpireAfter))
	}
}

func (d *decider) mustGo(c *candidate, reason v1alpha1.DisruptionReason, cause string) {
	if c.causes == nil {
		c.causes = map[v1alpha1.DisruptionReason]string{}
	}
	c.causes[reason] = cause
	if d.file(c, reason, backoffOf(c.Node)) {
		d.doomed[c.Node] = true
	}
}

func (d *decider) assessUse(c *candidate) {
	reason, backoff := v1alpha1.ReasonEmpty, (*v1alpha1.Backoff)(nil)
	if c.evictions > 0 {
		reason, backoff = v1alpha1.ReasonUnderutilized, d.setbacks.of(c.Node)
	}
	quiet, _ := c.fleet.settings.ConsolidateAfter.Get()
	switch objection := c.fleet.policyAgainst(reason); {
	case objection != "":
		c.keep(Policy, "", objection)
	case c.evictions > 0 && c.Phase != cluster.Open:
		c.keep(Unavailable, "", "it is cordoned, so it goes only once it is empty")
	case c.evictions > 0 && c.Type == nil:
		c.keep(Policy, "", "its price is unknown, so it goes only once it is empty")
	case d.awaits(c.PodsChanged.Add(quiet)):
		// What would keep it anyway is the better answer, and the one that lasts.
		if obstacle := guard(c.Node, reason, d.podBudgets, d.snapshot.Now); obstacle.code != "" {
			c.keep(obstacle.code, "", obstacle.message)
		}
		c.keep(Settling, "", fmt.Sprintf("its pods changed within consolidateAfter (%s)", c.fleet.settings.ConsolidateAfter))
	default:
		d.file(c, reason, backoff)
	}
}

// file lists a candidate under a reason, unless something keeps it.
func (d *decider) file(c *candidate, reason v1alpha1.DisruptionReason, backoff *v1alpha1.Backoff) bool {
	obstacle := guard(c.Node, reason, d.podBudgets, d.snapshot.Now)
	if obstacle.code == "" && backoff != nil && backoff.Until.After(d.snapshot.Now) {
		obstacle.code, obstacle.until = BackingOff, backoff.Until.Time
		obstacle.message = fmt.Sprintf("it is left alone until %s: %s", backoff.Until.UTC().Format("2006-01-02 15:04:05 MST"), backoff.Message)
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
