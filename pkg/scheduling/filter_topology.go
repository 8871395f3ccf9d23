package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Spreads and affinities depend on where other pods go, so they cannot be reduced to a fixed set of offerings. For new
// nodes, the search asks the same constraints.Term about each topology domain as it places the pods.

// podTopologySpread enforces the topology spread constraints.
var podTopologySpread = filter{
	usedBy: func(pod *cluster.Pod) bool { return len(pod.Shape.Spread) > 0 },
	fits:   func(p *podInfo, node *constraints.NodeInfo) bool { return p.violated(isSpread, node) == nil },
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		return refuseTermOn(p.violated(isSpread, node), node)
	},
	stage:   atTopology,
	explain: (*explainer).topology, // It also covers the domains that affinities rule out.
}

// interPodAffinity enforces a pod's affinity and anti-affinity, and the anti-affinity that other pods have against it.
var interPodAffinity = filter{
	usedBy: func(pod *cluster.Pod) bool { return pod.Shape.Affinity != nil },
	fits:   func(p *podInfo, node *constraints.NodeInfo) bool { return p.violated(isAffinity, node) == nil },
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		return refuseTermOn(p.violated(isAffinity, node), node)
	},
	offerings: func(q newNodeQuery, set *offerindex.Set) *offerindex.Set {
		for _, daemon := range q.problem.avoidedDaemons(q.terms) {
			set = set.Without(q.problem.index.RunningDaemon(daemon))
		}
		return set
	},
	stage: atTypes,
	explain: func(e *explainer) *Refusal {
		for _, daemon := range e.problem.avoidedDaemons(e.group.terms) {
			if kept := e.narrow(e.left.Without(e.problem.index.RunningDaemon(daemon))); !kept {
				name := e.problem.snapshot.Daemons[daemon].Name
				return refuse(RuleAntiAffinity, "an anti-affinity keeps it away from the DaemonSet %s", name)
			}
		}
		return nil
	},
}

func isSpread(kind constraints.Kind) bool   { return kind == constraints.Spread }
func isAffinity(kind constraints.Kind) bool { return kind != constraints.Spread }

// violated returns the first term of some kinds that does not allow a node, or nil.
func (p *podInfo) violated(wanted func(constraints.Kind) bool, node *constraints.NodeInfo) *constraints.Term {
	for i := range p.terms {
		if term := &p.terms[i]; wanted(term.Kind) && !term.Allows(term.Counter.Key.Of(node)) {
			return term
		}
	}
	return nil
}

// termsAllow reports whether some rules between pods let one more pod go to a node.
func termsAllow(terms []constraints.Term, node *constraints.NodeInfo) bool {
	for i := range terms {
		if !terms[i].Allows(terms[i].Counter.Key.Of(node)) {
			return false
		}
	}
	return true
}

// avoidedDaemons returns the indexes of the daemons that an anti-affinity keeps a pod away from.
func (p *problem) avoidedDaemons(terms []constraints.Term) []int {
	var daemons []int
	for i := range terms {
		if terms[i].Kind == constraints.AntiAffinity || terms[i].Kind == constraints.ExistingAntiAffinity {
			daemons = append(daemons, p.daemonsIn[terms[i].Counter]...)
		}
	}
	return daemons
}

func refuseTermOn(term *constraints.Term, node *constraints.NodeInfo) *Refusal {
	return refuseTerm(term, term.Counter.Key.Of(node))
}

// ruleOfTerm maps each kind of term to the Rule that its refusals report.
var ruleOfTerm = [...]Rule{
	constraints.Spread:               RuleSpread,
	constraints.Affinity:             RuleAffinity,
	constraints.AntiAffinity:         RuleAntiAffinity,
	constraints.ExistingAntiAffinity: RuleAntiAffinity,
}

// refuseTerm says why a term does not allow a domain.
func refuseTerm(term *constraints.Term, d constraints.Domain) *Refusal {
	key := term.Counter.Key
	pods := term.Counter.Pods()
	rule := ruleOfTerm[term.Kind]
	if d == constraints.NoDomain {
		return refuse(rule, "needs a node with the topology label %s", key.Name)
	}
	where := key.Name + "=" + key.Value(d)
	count := term.Counter.Count(d)
	switch term.Kind {
	case constraints.Spread:
		refusal := refuse(rule, "would make a skew of %d in %s, which has %s with %s; maxSkew is %d",
			term.Skew(d), where, podCount(count), pods, term.MaxSkew)
		if term.MinDomains > 1 {
			refusal.Message += fmt.Sprintf(" and minDomains is %d", term.MinDomains)
		}
		return refusal
	case constraints.Affinity:
		return refuse(rule, "has affinity to pods with %s, and %s has none", pods, where)
	case constraints.AntiAffinity:
		return refuse(rule, "has anti-affinity to pods with %s, and %s has %d", pods, where, count)
	default:
		return refuse(rule, "is kept out of %s by %s with anti-affinity to %s", where, podCount(count), pods)
	}
}

func podCount(count int32) string {
	if count == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", count)
}

// topology explains the spreads and affinities, as they stand once the rest of the plan is in place.
func (e *explainer) topology() *Refusal {
	options := e.options
	if !withinCaps(options.counters) {
		return refuse(RuleSpread, "the DaemonSets' pods alone reach the maxSkew of its spread over %s", corev1.LabelHostname)
	}
	// If every pod was given a domain, a limit may be what left them out. The later stages report that.
	launchable := e.left.And(e.problem.index.WithinLimits()).And(e.problem.index.Available())
	if launchable.Empty() || (e.queue.unassigned == 0 && e.blockingLimit(launchable) != nil) {
		return nil
	}
	for _, term := range options.domainTerms {
		if refusal := e.domains(term); refusal != nil {
			return refusal
		}
	}
	for _, r := range e.source.MinValues {
		usesKey := func(term *constraints.Term) bool { return term.Counter.Key.Name == r.Key }
		if r.MinValues > 1 && slices.ContainsFunc(options.domainTerms, usesKey) {
			return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, "+
				"and its rules need a machine with a known one", r.MinValues, r.Key)
		}
	}
	if len(options.hostnameAffinities) > 0 {
		pods := options.hostnameAffinities[0].Counter.Pods()
		return refuse(RuleAffinity, "must share a node with a pod with %s, and no such node has room for it", pods)
	}
	return e.minValues()
}

// domains keeps the offerings in the domains that a term allows.
func (e *explainer) domains(term *constraints.Term) *Refusal {
	key := term.Counter.Key
	allowed := e.problem.index.None()
	refused := constraints.NoDomain
	for _, part := range e.left.Split(key.Name) {
		if d := domainOf(part, key); term.Allows(d) {
			allowed = allowed.Or(part.Set)
		} else if refused == constraints.NoDomain {
			refused = d
		}
	}
	if kept := e.narrow(allowed); kept {
		return nil
	}
	refusal := refuseTerm(term, refused)
	if refused != constraints.NoDomain {
		refusal.Message += "; for it, " + e.offered(key.Name) + " at present"
	}
	return refusal
}
