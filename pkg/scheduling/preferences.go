package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/rules"
)

// A preference is honoured by planning as if it were a rule. Pods that then find no place give up their
// preferences one at a time, the lightest first.

// A wish is one preference: a term, a selector, or else to avoid PreferNoSchedule taints.
type wish struct {
	weight   int32
	term     *rules.Term
	selector rules.Selector
}

// mostWishes bounds the preferences of one pod that are looked at.
const mostWishes = 16

// wishesOf returns a shape's preferences, the weightiest first.
func wishesOf(world *rules.World, shape *cluster.Shape, softTaints bool) []wish {
	var wishes []wish
	if softTaints {
		wishes = append(wishes, wish{weight: 100})
	}
	if shape.Affinity != nil && shape.Affinity.NodeAffinity != nil {
		for _, preferred := range shape.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			wishes = append(wishes, wish{weight: preferred.Weight, selector: rules.NodeSelector(preferred.Preference)})
		}
	}
	terms := world.Preferred(shape)
	for i := range terms {
		wishes = append(wishes, wish{weight: terms[i].Weight, term: &terms[i]})
	}
	slices.SortStableFunc(wishes, func(a, b wish) int { return cmp.Compare(b.weight, a.weight) })
	return wishes[:min(len(wishes), mostWishes)]
}

func (j *job) hasSoftTaints() bool {
	soft := func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule }
	return slices.ContainsFunc(j.snapshot.Suppliers, func(s *cluster.Supplier) bool {
		return s.Menu != nil && slices.ContainsFunc(s.Taints, soft)
	})
}

// withWishes returns the terms and those among the wishes. Without such wishes it is the same slice.
func withWishes(terms []rules.Term, wishes []wish) []rules.Term {
	terms = slices.Clip(terms)
	for _, w := range wishes {
		if w.term != nil {
			terms = append(terms, *w.term)
		}
	}
	return terms
}

func (w wish) applyTo(node rules.NodeRules) rules.NodeRules {
	switch {
	case w.selector != nil:
		return node.With(w.selector)
	case w.term == nil:
		node.Fussy = true
	}
	return node
}

// heed says which preferences an attempt treats as rules. Each level includes the ones before it, and is more
// likely to cost money.
type heed int

const (
	ignored heed = iota
	heedZones
	heedNodes
	heedHosts
)

func (w wish) level() heed {
	switch {
	case w.term == nil:
		return heedNodes
	case w.term.Tally.Key.PerHost:
		return heedHosts
	default:
		return heedZones
	}
}

func (g *group) wishesAt(level heed) bool {
	return slices.ContainsFunc(g.wishes, func(w wish) bool { return w.level() == level })
}

// levels returns those at which some pod has a preference, the highest first.
func (j *job) levels() []heed {
	return lo.Filter([]heed{heedHosts, heedNodes, heedZones}, func(level heed, _ int) bool {
		return slices.ContainsFunc(j.groups, func(g *group) bool { return g.wishesAt(level) })
	})
}

// heeded returns a group's wishes at a level, less those about nodes that nothing on sale could meet.
func (j *job) heeded(g *group, level heed) []wish {
	var heeded []wish
	node := g.node
	for _, w := range g.wishes {
		if w.level() > level {
			continue
		}
		if w.term == nil {
			if _, found := j.space.Quote(j.offers(g, w.applyTo(node), g.terms, false), g.size); !found {
				continue
			}
			node = w.applyTo(node)
		}
		heeded = append(heeded, w)
	}
	return heeded
}
