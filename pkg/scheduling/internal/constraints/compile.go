package constraints

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// origin is all that a shape's own terms depend on.
type origin struct {
	needs     *cluster.Needs
	namespace string
}

type compiled struct {
	holds []*Tally
	// required and preferred are made on demand, since most shapes are only ever counted.
	required, preferred []Term
	hasRequired         bool
	hasPreferred        bool
}

func (c *census) compile(shape *cluster.Shape) *compiled {
	from := origin{shape.Needs, shape.Namespace}
	done := c.compiled[from]
	if done == nil {
		done = &compiled{}
		c.compiled[from] = done
		for _, term := range requiredAntiAffinity(shape.Needs) {
			done.holds = append(done.holds, c.holders(c.matcher(filterOf(term, shape.Namespace)), c.world.key(term.TopologyKey)))
		}
		slices.SortFunc(done.holds, func(a, b *Tally) int { return a.ID - b.ID })
		done.holds = slices.Compact(done.holds)
	}
	return done
}

func filterOf(term corev1.PodAffinityTerm, namespace string) podFilter {
	f := podFilter{namespaces: term.Namespaces, labels: labelClause(term.LabelSelector)}
	if term.NamespaceSelector != nil {
		f.others, f.inNamespaces = true, labelClause(term.NamespaceSelector)
	} else if len(f.namespaces) == 0 {
		f.namespaces = []string{namespace}
	}
	return f
}

// Required returns a shape's required terms, and those of the shapes met so far that repel it.
func (w *World) Required(shape *cluster.Shape) []Term {
	subject := w.Subject(shape)
	var terms []Term
	if shape.Affinity != nil || len(shape.Spread) > 0 {
		done := w.census.compile(shape)
		if !done.hasRequired {
			done.required, done.hasRequired = w.census.charged(shape, func() []Term { return w.census.required(shape, done.holds) }), true
		}
		terms = subject.own(done.required)
	}
	own := len(terms)
	for _, m := range w.census.repellers(subject) {
		for _, holders := range m.holders {
			terms = append(terms, Term{Kind: Repelled, Tally: holders, Self: slices.Contains(subject.holds, holders)})
		}
	}
	slices.SortFunc(terms[own:], func(a, b Term) int { return a.Tally.ID - b.Tally.ID })
	return terms
}

// Preferred returns a shape's preferred terms and soft spreads, the weightiest first.
func (w *World) Preferred(shape *cluster.Shape) []Term {
	if shape.Affinity == nil && len(shape.Spread) == 0 {
		return nil
	}
	subject, done := w.Subject(shape), w.census.compile(shape)
	if !done.hasPreferred {
		done.preferred, done.hasPreferred = w.census.charged(shape, func() []Term { return w.census.preferred(shape) }), true
	}
	return subject.own(done.preferred)
}

func (s *Subject) own(terms []Term) []Term {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].Self = slices.Contains(s.matchers, terms[i].Tally.matcher)
	}
	return terms
}

func (c *census) required(shape *cluster.Shape, holds []*Tally) []Term {
	terms := c.spreads(shape, corev1.DoNotSchedule)
	if affinity := requiredAffinity(shape.Needs); len(affinity) > 0 {
		terms = append(terms, c.affinity(shape, affinity...)...)
	}
	for _, holders := range holds {
		terms = append(terms, Term{Kind: AntiAffinity, Tally: c.tally(holders.matcher, holders.Key, nil)})
	}
	return terms
}

// affinity compiles terms that one and the same pod must match, as kube-scheduler has it.
func (c *census) affinity(shape *cluster.Shape, affinity ...corev1.PodAffinityTerm) []Term {
	filters := make([]podFilter, len(affinity))
	for i, term := range affinity {
		filters[i] = filterOf(term, shape.Namespace)
	}
	m := c.matcher(filters...)
	var peers []*Tally
	for _, term := range affinity {
		if t := c.tally(m, c.world.key(term.TopologyKey), nil); !slices.Contains(peers, t) {
			peers = append(peers, t)
		}
	}
	terms := make([]Term, len(peers))
	for i, t := range peers {
		terms[i] = Term{Kind: Affinity, Tally: t, peers: peers}
	}
	return terms
}

// softSpreadWeight ranks a soft spread, which has no weight of its own, among preferences of 1 to 100.
const softSpreadWeight = 100

func (c *census) preferred(shape *cluster.Shape) []Term {
	terms := c.spreads(shape, corev1.ScheduleAnyway)
	for i := range terms {
		terms[i].Weight = softSpreadWeight
	}
	if shape.Affinity != nil && shape.Affinity.PodAffinity != nil {
		for _, wish := range shape.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			term := c.affinity(shape, wish.PodAffinityTerm)[0]
			term.Weight = max(wish.Weight, 1)
			terms = append(terms, term)
		}
	}
	if shape.Affinity != nil && shape.Affinity.PodAntiAffinity != nil {
		for _, wish := range shape.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			m := c.matcher(filterOf(wish.PodAffinityTerm, shape.Namespace))
			tally := c.tally(m, c.world.key(wish.PodAffinityTerm.TopologyKey), nil)
			terms = append(terms, Term{Kind: AntiAffinity, Tally: tally, Weight: max(wish.Weight, 1)})
		}
	}
	slices.SortStableFunc(terms, func(a, b Term) int { return cmp.Compare(b.Weight, a.Weight) })
	return terms
}

func (c *census) spreads(shape *cluster.Shape, action corev1.UnsatisfiableConstraintAction) []Term {
	var keys []*Key
	for _, spread := range shape.Spread {
		if spread.WhenUnsatisfiable == action {
			keys = append(keys, c.world.key(spread.TopologyKey))
		}
	}
	var terms []Term
	for _, spread := range shape.Spread {
		if spread.WhenUnsatisfiable != action {
			continue
		}
		clause := labelClause(spread.LabelSelector)
		if len(clause) == 0 {
			// For a spread, kube-scheduler counts no pod under an empty selector.
			clause = nothing
		}
		m := c.matcher(podFilter{namespaces: []string{shape.Namespace}, labels: clause})
		terms = append(terms, Term{
			Kind:       Spread,
			Tally:      c.tally(m, c.world.key(spread.TopologyKey), c.world.scopeOf(shape, spread, keys)),
			MaxSkew:    spread.MaxSkew,
			MinDomains: max(lo.FromPtrOr(spread.MinDomains, 1), 1),
		})
	}
	return terms
}
