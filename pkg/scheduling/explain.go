package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// explain says why a queue's remaining pods have no place.
func (p *problem) explain(q *podQueue, domains *domainAssigner, limitsLeft []int64) (reason string, refusals []Refusal) {
	if q.group.entitlement == freeRoomOnly {
		cutoff := p.snapshot.Policy.PriorityCutoff
		return fmt.Sprintf("its priority of %d is below the cutoff of %d for launching nodes", q.group.shape.Priority, cutoff), nil
	}
	options := domains.optionsOf(q)
	if len(p.snapshot.NodeSources) == 0 {
		return "there is no Provisioner", nil
	}
	sources := p.snapshot.NodeSources
	// Headroom is one Provisioner's, so the others' refusals would say nothing.
	if q.group.spare {
		if own := p.snapshot.NodeSource(q.group.shape.NodeSelector[v1alpha1.LabelProvisioner]); own != nil {
			sources = []*cluster.NodeSource{own}
		}
	}
	misses := lo.Map(sources, func(source *cluster.NodeSource, _ int) miss {
		e := explainer{
			problem: p, queue: q, group: q.group, options: options, limitsLeft: limitsLeft,
			source: source, left: p.index.FromSource(source),
		}
		return e.run()
	})
	slices.SortStableFunc(misses, compareMisses)
	refusals = lo.Map(misses, func(m miss, _ int) Refusal { return m.Refusal })
	// The one-line reason names only the NodeSources that came nearest.
	const maxNamed = 3
	lines := lo.Map(refusals[:min(len(refusals), maxNamed)], func(r Refusal, _ int) string { return r.Source + ": " + r.Message })
	if more := len(refusals) - maxNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more cannot run it either", more))
	}
	return strings.Join(lines, ". "), refusals
}

// An explainer applies a pod's rules to one NodeSource's offerings, one rule at a time, and blames the rule that removes
// the last offering. left holds the offerings that remain.
type explainer struct {
	problem *problem
	queue   *podQueue
	group   *group
	options *domainOptions
	// limitsLeft is what the plan leaves of each limit.
	limitsLeft []int64
	source     *cluster.NodeSource
	left       *offerindex.Set
	// lacking is the share of a request that the largest type has no room for.
	lacking float64
	// reached is set by a step whose refusal is a nearer miss than the stage at which it has to run.
	reached explainStage
}

func (e *explainer) run() miss {
	m := miss{unselected: e.problem.unselected(e.group, e.source)}
	notReady := *refuse(RuleNotReady, "%s", cmp.Or(e.source.NotReady, "it offers nothing"))
	if e.left.Empty() {
		m.Refusal = notReady
		m.stage = atNoOfferings
		m.mismatches = 1
	} else {
		e.findMismatches(&m)
	}
	switch {
	case m.mismatches == 0 && e.source.IsFixed():
		m.Refusal = *refuse(RuleFixed, "it has a fixed number of nodes (replicas: %d), and none can take the pod", e.source.Replicas())
		m.stage = atLaunch
	case m.mismatches == 0 && e.source.NotReady == "":
		m.Refusal = *e.whyNotLaunched()
		m.stage = atLaunch
	case m.mismatches == 0:
		m.Refusal = notReady
		m.stage = atReadiness
	case m.unselected == 0 && e.source.NotReady != "":
		m.Refusal = notReady // Its offerings may be out of date, so the mismatch may not be real.
	}
	m.Source = e.source.Name
	m.lacking = e.lacking
	return m
}

// findMismatches looks for reasons why the NodeSource could not run the pod even in an empty cluster, and keeps the first.
func (e *explainer) findMismatches(m *miss) {
	for _, step := range [...]struct {
		check func() *Refusal
		stage explainStage
	}{
		{e.filtersAt(atTaints), atTaints},
		{e.filtersAt(atLabels), atLabels},
		{e.accelerators, atTypes},
		{e.filtersAt(atTypes), atTypes},
		{e.onlyByName, atResources},
		{e.filtersAt(atResources), atResources},
		{e.minValues, atResources},
	} {
		refusal := step.check()
		if refusal == nil {
			continue
		}
		stage := max(step.stage, e.reached)
		if m.mismatches == 0 {
			m.Refusal = *refusal
			m.stage = stage
		}
		m.mismatches++
		m.stage = min(m.stage, stage)
		if step.stage != atTaints {
			return // This step leaves no offerings for the later ones to judge.
		}
	}
}

// whyNotLaunched explains a NodeSource that suits the pod. Unavailable offerings go through every step with the others, so
// that a rule or a limit is blamed only if it would refuse the pod even without a shortage.
func (e *explainer) whyNotLaunched() *Refusal {
	for _, step := range [...]func() *Refusal{
		e.filtersAt(atLaunch), e.backoff, e.availability, e.addresses, e.diskLimit, e.filtersAt(atTopology),
		e.availability, e.limits, e.minValues, e.shortage, e.devicesInPlan, e.limitInPlan,
	} {
		if refusal := step(); refusal != nil {
			return refusal
		}
	}
	return refuse(RuleSpread, "no order of arrival lets it keep its rules with the other pods of the plan")
}

// narrow replaces the remaining offerings with a subset, and reports whether it did. It does nothing if that is empty.
func (e *explainer) narrow(to *offerindex.Set) bool {
	if to.Empty() {
		return false
	}
	e.left = to
	return true
}

func (e *explainer) accelerators() *Refusal {
	if kept := e.narrow(e.left.And(e.problem.index.UsableBy(e.group.wants))); kept {
		return nil
	}
	name := e.left.First().OnlyForResources[0]
	return refuse(RuleAccelerator, "the types that match, such as %s, are kept for pods that request %s", e.left.First().Type.Name, name)
}

func (e *explainer) minValues() *Refusal {
	if e.problem.fitsSome(e.left, e.group.size) || len(e.source.MinValues) == 0 {
		return nil
	}
	values := func(r v1alpha1.Requirement) int {
		return lo.CountBy(e.left.Split(r.Key), func(part offerindex.LabelGroup) bool { return part.Present })
	}
	r := slices.MinFunc(e.source.MinValues, func(a, b v1alpha1.Requirement) int {
		return values(a) - int(a.MinValues) - values(b) + int(b.MinValues)
	})
	return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, and the offerings that fit have %d in all",
		r.MinValues, r.Key, values(r))
}

// availability refuses a pod if none of the remaining offerings can be launched.
func (e *explainer) availability() *Refusal {
	if !e.left.And(e.problem.index.Available()).Empty() {
		return nil
	}
	return e.unavailable("every offering that fits is unavailable", e.left)
}

// shortage blames a lack of capacity, once no rule or limit has ruled the offerings out.
func (e *explainer) shortage() *Refusal {
	short := e.left.Without(e.problem.index.Available())
	if kept := e.narrow(e.left.And(e.problem.index.Available())); !kept {
		return e.unavailable("every offering that fits and is within the limits is unavailable", short)
	}
	if e.minValues() != nil {
		return e.unavailable("too few of the offerings that fit can be launched to meet minValues", short)
	}
	return nil
}

func (e *explainer) unavailable(what string, short *offerindex.Set) *Refusal {
	o := short.First()
	cause := cmp.Or(o.Unavailable, "its subnets there have too few free IP addresses")
	if zone := e.problem.index.ClusterZone(e.source); o.Unavailable == "" && zone != "" && zone != o.Zone {
		cause = "its cluster placement group is in " + zone
	}
	return refuse(RuleUnavailable, "%s, such as %s %s in %s: %s", what, o.CapacityType, o.Type.Name, o.Zone, cause)
}

// addresses refuses a pod whose node the rest of the plan has left no IP addresses for.
func (e *explainer) addresses() *Refusal {
	if e.queue.noAddresses == nil {
		return nil
	}
	if full := e.left.And(e.queue.noAddresses); !full.Empty() {
		return refuse(RuleUnavailable, "its subnets have too few free IP addresses for more pods, as in %s", full.First().Zone)
	}
	return nil
}

// limits keeps the offerings of which the limits allow one more.
func (e *explainer) limits() *Refusal {
	within := e.problem.index.WithinRemaining(e.left, e.limitsLeft)
	if e.problem.fitsSome(within, e.group.size) {
		e.left = within
		return nil
	}
	return e.blockingLimit(e.left)
}

// limitInPlan blames a limit for pods that were given a domain, when the offerings within the limit are in other domains.
func (e *explainer) limitInPlan() *Refusal {
	if e.queue.unassigned > 0 || e.queue.dropped > 0 {
		return nil
	}
	return e.blockingLimit(e.problem.space.Fitting(e.problem.index.FromSource(e.source), e.group.size))
}

// blockingLimit names the limit that stops the cheapest of some offerings, or returns nil.
func (e *explainer) blockingLimit(offerings *offerindex.Set) *Refusal {
	switch limit, needs, found := e.problem.index.BlockingLimit(offerings, e.limitsLeft); {
	case !found:
		return nil
	case limit.Quota != nil:
		return refuseQuota(limit, needs)
	case limit.Reservation != "":
		refusal := refuse(RuleUnavailable, "the capacity reservation %s is full", limit.Reservation)
		refusal.Reservation = limit.Reservation
		return refusal
	case limit.SpreadGroup != "":
		return refuse(RuleLimit, "the spread placement group %s is full: EC2 allows it %d instances in each zone, such as %s",
			limit.SpreadGroup, limit.Max, limit.Zone)
	default:
		return refuseLimit(limit, needs)
	}
}

// onlyByName drops the types that are launched only when a requirement names them. It refuses a pod that fits no other.
func (e *explainer) onlyByName() *Refusal {
	unnamed := e.problem.unnamed(e.group.node)
	others := e.left.Without(unnamed)
	fitting := e.problem.space.Fitting(e.left, e.group.size)
	if fitting.Empty() || !fitting.Without(unnamed).Empty() {
		e.narrow(others)
		return nil
	}
	o := fitting.First()
	if o.Type.HasFractionalGPU() {
		return refuse(RuleFractionalGPU, "only types with a fraction of a GPU suit it, such as %s, and they are launched only when "+
			"a requirement names their family or type", o.Type.Name)
	}
	if o.Type.Retired() {
		return refuse(RuleRetired, "only retired types suit it, such as %s, and they are launched only when a requirement "+
			"names their family or type", o.Type.Name)
	}
	return refuse(RuleHighMemory, "needs %s memory; only high-memory types suit it, such as %s at $%.2f an hour, "+
		"and they are launched only when a requirement names their category, family or type",
		quantity(corev1.ResourceMemory, e.group.shape.Requests.Memory), o.Type.Name, o.Price)
}
