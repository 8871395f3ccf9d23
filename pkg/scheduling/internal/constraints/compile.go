package constraints

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// termsKey is all that a shape's own terms depend on.
type termsKey struct {
	needs     *cluster.Needs
	namespace string
}

type compiled struct {
	antiAffinityCounters []*TopologyCounter
	// required and preferred are made on demand, since most shapes are only ever counted.
	required, preferred []Term
	hasRequired         bool
	hasPreferred        bool
}

func (c *podIndex) compile(shape *cluster.Shape) *compiled {
	from := termsKey{shape.Needs, shape.Namespace}
	done := c.compiled[from]
	if done == nil {
		done = &compiled{}
		c.compiled[from] = done
		for _, term := range requiredAntiAffinity(shape.Needs) {
			done.antiAffinityCounters = append(done.antiAffinityCounters, c.ownerCounter(c.matcher(podSelectorOf(term, shape.Namespace)), c.state.key(term.TopologyKey)))
		}
		slices.SortFunc(done.antiAffinityCounters, func(a, b *TopologyCounter) int { return a.ID - b.ID })
		done.antiAffinityCounters = slices.Compact(done.antiAffinityCounters)
	}
	return done
}

func podSelectorOf(term corev1.PodAffinityTerm, namespace string) podSelector {
	f := podSelector{namespaces: term.Namespaces, labels: labelClause(term.LabelSelector)}
	if term.NamespaceSelector != nil {
		f.hasNamespaceSelector, f.inNamespaces = true, labelClause(term.NamespaceSelector)
	} else if len(f.namespaces) == 0 {
		f.namespaces = []string{namespace}
	}
	return f
}

// Required returns a shape's required terms, and those of the shapes met so far that repel it.
func (w *ClusterState) Required(shape *cluster.Shape) []Term {
	subject := w.ShapeInfo(shape)
	var terms []Term
	if shape.Affinity != nil || len(shape.Spread) > 0 {
		done := w.pods.compile(shape)
		if !done.hasRequired {
			done.required, done.hasRequired = w.pods.charged(shape, func() []Term { return w.pods.required(shape, done.antiAffinityCounters) }), true
		}
		terms = subject.own(done.required)
	}
	own := len(terms)
	for _, m := range w.pods.antiAffinitiesAgainst(subject) {
		for _, holders := range m.ownerCounters {
			terms = append(terms, Term{Kind: ExistingAntiAffinity, Counter: holders, Self: slices.Contains(subject.antiAffinityCounters, holders)})
		}
	}
	slices.SortFunc(terms[own:], func(a, b Term) int { return a.Counter.ID - b.Counter.ID })
	return terms
}

// Preferred returns a shape's preferred terms and soft spreads, the weightiest first.
func (w *ClusterState) Preferred(shape *cluster.Shape) []Term {
	if shape.Affinity == nil && len(shape.Spread) == 0 {
		return nil
	}
	subject, done := w.ShapeInfo(shape), w.pods.compile(shape)
	if !done.hasPreferred {
		done.preferred, done.hasPreferred = w.pods.charged(shape, func() []Term { return w.pods.preferred(shape) }), true
	}
	return subject.own(done.preferred)
}

func (s *ShapeInfo) own(terms []Term) []Term {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].Self = slices.Contains(s.matchers, terms[i].Counter.matcher)
	}
	return terms
}

func (c *podIndex) required(shape *cluster.Shape, antiAffinityCounters []*TopologyCounter) []Term {
	terms := c.spreads(shape, corev1.DoNotSchedule)
	if affinity := requiredAffinity(shape.Needs); len(affinity) > 0 {
		terms = append(terms, c.affinity(shape, affinity...)...)
	}
	for _, holders := range antiAffinityCounters {
		terms = append(terms, Term{Kind: AntiAffinity, Counter: c.counter(holders.matcher, holders.Key, nil)})
	}
	return terms
}

// affinity compiles terms that one and the same pod must match, as kube-scheduler has it.
func (c *podIndex) affinity(shape *cluster.Shape, affinity ...corev1.PodAffinityTerm) []Term {
	filters := make([]podSelector, len(affinity))
	for i, term := range affinity {
		filters[i] = podSelectorOf(term, shape.Namespace)
	}
	m := c.matcher(filters...)
	var peers []*TopologyCounter
	for _, term := range affinity {
		if t := c.counter(m, c.state.key(term.TopologyKey), nil); !slices.Contains(peers, t) {
			peers = append(peers, t)
		}
	}
	terms := make([]Term, len(peers))
	for i, t := range peers {
		terms[i] = Term{Kind: Affinity, Counter: t, peers: peers}
	}
	return terms
}

// softSpreadWeight ranks a soft spread, which has no weight of its own, among preferences of 1 to 100.
const softSpreadWeight = 100

func (c *podIndex) preferred(shape *cluster.Shape) []Term {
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
			m := c.matcher(podSelectorOf(wish.PodAffinityTerm, shape.Namespace))
			tally := c.counter(m, c.state.key(wish.PodAffinityTerm.TopologyKey), nil)
			terms = append(terms, Term{Kind: AntiAffinity, Counter: tally, Weight: max(wish.Weight, 1)})
		}
	}
	slices.SortStableFunc(terms, func(a, b Term) int { return cmp.Compare(b.Weight, a.Weight) })
	return terms
}

func (c *podIndex) spreads(shape *cluster.Shape, action corev1.UnsatisfiableConstraintAction) []Term {
	var keys []*TopologyKey
	for _, spread := range shape.Spread {
		if spread.WhenUnsatisfiable == action {
			keys = append(keys, c.state.key(spread.TopologyKey))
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
		m := c.matcher(podSelector{namespaces: []string{shape.Namespace}, labels: clause})
		terms = append(terms, Term{
			Kind:       Spread,
			Counter:    c.counter(m, c.state.key(spread.TopologyKey), c.state.scopeOf(shape, spread, keys)),
			MaxSkew:    spread.MaxSkew,
			MinDomains: max(lo.FromPtrOr(spread.MinDomains, 1), 1),
		})
	}
	return terms
}
