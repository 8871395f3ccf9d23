package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A preference is honoured by planning as if it were a rule. Pods that then find no place give up their
// preferences one at a time, the lightest first.

// A wish is one preference: a term, a selector, to avoid PreferNoSchedule taints, or else aThirdPerNode.
type wish struct {
	// number tells it from the pod's other preferences, from 1.
	number   int
	goal     goals
	weight   int32
	term     *constraints.Term
	selector constraints.Selector
}

// zoneKeys are the labels that name a node's zone.
var zoneKeys = []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, v1alpha1.LabelZoneID}

// wishesOf returns a shape's preferences, those that are given up last first.
func wishesOf(world *constraints.ClusterState, shape *cluster.Shape, softTaints bool) []wish {
	var wishes []wish
	if softTaints {
		wishes = append(wishes, wish{goal: nodePreferences, weight: 100})
	}
	if shape.Affinity != nil && shape.Affinity.NodeAffinity != nil {
		for _, preferred := range shape.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			// kube-scheduler passes over an empty term.
			if selector := constraints.NodeSelector(preferred.Preference); len(selector) > 0 {
				wishes = append(wishes, wish{goal: nodePreferences, weight: preferred.Weight, selector: selector})
			}
		}
	}
	terms := world.Preferred(shape)
	for i := range terms {
		wishes = append(wishes, wish{goal: goalOf(&terms[i]), weight: terms[i].Weight, term: &terms[i]})
	}
	slices.SortStableFunc(wishes, func(a, b wish) int {
		return cmp.Or(cmp.Compare(b.goal&zoneSpreads, a.goal&zoneSpreads), cmp.Compare(b.weight, a.weight))
	})
	for i := range wishes {
		wishes[i].number = i + 1
	}
	return wishes
}

func goalOf(term *constraints.Term) goals {
	switch {
	case term.Counter.Key.IsHostname:
		return hostPreferences
	case keepsApart(term) && slices.Contains(zoneKeys, term.Counter.Key.Name):
		return zoneSpreads
	default:
		return domainPreferences
	}
}

// keepsApart reports whether a term keeps a pod away from its like.
func keepsApart(term *constraints.Term) bool { return term.Self && term.Kind != constraints.Affinity }

// wishesSeparateHosts reports whether pods would rather not share a host with their like.
func wishesSeparateHosts(wishes []wish) bool {
	return slices.ContainsFunc(wishes, func(w wish) bool { return w.goal.has(hostPreferences) && keepsApart(w.term) })
}

func (j *problem) hasSoftTaints() bool {
	soft := func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule }
	return slices.ContainsFunc(j.snapshot.NodeSources, func(s *cluster.NodeSource) bool {
		return s.OfferingSet != nil && slices.ContainsFunc(s.Taints, soft)
	})
}

// withWishes returns the terms and those among the wishes. Without such wishes it is the same slice.
func withWishes(terms []constraints.Term, wishes []wish) []constraints.Term {
	terms = slices.Clip(terms)
	for _, w := range wishes {
		if w.term != nil {
			terms = append(terms, *w.term)
		}
	}
	return terms
}

func (w wish) applyTo(node constraints.NodeRules) constraints.NodeRules {
	switch {
	case w.selector != nil:
		return node.With(w.selector)
	case w.goal.has(nodePreferences):
		node.AvoidSoftTaints = true
	}
	return node
}

// heeded returns a group's wishes among some goals, less those about nodes that nothing on sale could meet.
func (j *problem) heeded(g *group, granted goals) []wish {
	var heeded []wish
	node := g.node
	for _, w := range g.wishes {
		if !granted.has(w.goal) {
			continue
		}
		if w.goal.has(nodePreferences) {
			if _, found := j.space.Cheapest(j.offers(g, w.applyTo(node), g.terms, false), g.size); !found {
				continue
			}
			node = w.applyTo(node)
		}
		heeded = append(heeded, w)
	}
	return heeded
}

// relax gives up a wish. A zone spread gives way by degrees, so that the pods stay even over the zones that are left.
func (t *podQueue) relax() {
	at := slices.IndexFunc(t.heeded, t.closesACell)
	if at < 0 || slices.ContainsFunc(t.heeded, func(w wish) bool { return w.goal.has(nodePreferences) }) {
		at = len(t.heeded) - 1
	}
	if w := &t.heeded[at]; w.goal.has(zoneSpreads) && w.term.Slack < w.term.Counter.Most() {
		// The steps grow, or a large workload would take a round for every few pods.
		const growth = 8
		looser := *w.term
		looser.Slack += 1 + looser.Slack/growth
		w.term = &looser
	} else {
		t.heeded = slices.Delete(t.heeded, at, at+1)
	}
	t.heedWishes()
}

// closesACell reports whether a wish is a zone spread that keeps the next pod from a machine which could be bought.
func (t *podQueue) closesACell(w wish) bool {
	if t.options == nil || !w.goal.has(zoneSpreads) {
		return false
	}
	return slices.ContainsFunc(t.options.domains, func(c *domainOfferings) bool {
		at := t.options.refusing(c)
		return at >= 0 && t.options.domainTerms[at].Counter == w.term.Counter && t.options.domainTerms[at].Weight > 0
	})
}
