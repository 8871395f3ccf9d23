package constraints

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podSelector selects pods by namespace and labels.
type podSelector struct {
	namespaces []string
	// inNamespaces selects more namespaces by their labels.
	inNamespaces Clause
	// hasNamespaceSelector is true when inNamespaces is to be used.
	hasNamespaceSelector bool
	labels               Clause
}

// matcher selects the pods that all of its filters do.
type matcher struct {
	selectors []podSelector
	// shapes is filled in with its first tally.
	shapes []*ShapeInfo
	// counters count the pods that it selects, and holders count the pods that will not have them near.
	counters, ownerCounters []*TopologyCounter
}

func (c *podIndex) selects(m *matcher, shape *cluster.Shape) bool {
	for i := range m.selectors {
		if !c.covers(&m.selectors[i], shape.Namespace) || !m.selectors[i].labels.Matches("", shape.Labels) {
			return false
		}
	}
	return true
}

func (c *podIndex) link(m *matcher, subject *ShapeInfo) {
	if c.selects(m, subject.Shape) {
		m.shapes, subject.matchers = append(m.shapes, subject), append(subject.matchers, m)
	}
}

func (c *podIndex) covers(f *podSelector, namespace string) bool {
	return slices.Contains(f.namespaces, namespace) || f.hasNamespaceSelector && f.inNamespaces.Matches("", c.state.namespaces[namespace])
}

func (c *podIndex) matcher(filters ...podSelector) *matcher {
	var id CacheKey
	for _, f := range filters {
		id = id.Text(f.namespaces...).clause(f.labels)
		if f.hasNamespaceSelector {
			id = id.Number(0).clause(f.inNamespaces)
		}
	}
	m := c.matchers[string(id)]
	if m == nil {
		m = &matcher{selectors: filters}
		c.matchers[string(id)] = m
	}
	return m
}

// findShapes links a matcher with its shapes, those that are met later too.
func (c *podIndex) findShapes(m *matcher) {
	first := &m.selectors[0]
	var tenants []*namespaceIndex
	if namespace := first.only(); namespace != "" {
		tenants = []*namespaceIndex{c.namespace(namespace)}
	} else {
		tenants = slices.DeleteFunc(slices.Clone(c.order), func(t *namespaceIndex) bool { return !c.covers(first, t.name) })
	}
	anchors := first.rarest(func(at indexLabel) int {
		return lo.SumBy(tenants, func(t *namespaceIndex) int { return len(t.with(at.key, at.value)) })
	})
	c.counting.add(m, anchors)
	for _, at := range anchors {
		for _, t := range tenants {
			for _, subject := range t.with(at.key, at.value) {
				c.link(m, subject)
			}
		}
	}
}

// only returns the filter's namespace, if it has just one.
func (f *podSelector) only() string {
	if f.hasNamespaceSelector || len(f.namespaces) != 1 {
		return ""
	}
	return f.namespaces[0]
}

// rarest returns anchors of which each pod that the filter selects has exactly one. They are of the label, among
// those that it insists on, that is the least common.
func (f *podSelector) rarest(commonness func(indexLabel) int) []indexLabel {
	rarest, fewest := []indexLabel{{namespace: f.only()}}, -1
	for _, r := range f.labels {
		if r.Operator != v1alpha1.OpIn {
			continue
		}
		anchors := lo.UniqMap(r.Values, func(value string, _ int) indexLabel { return indexLabel{f.only(), r.Key, value} })
		if count := lo.SumBy(anchors, commonness); fewest < 0 || count < fewest {
			rarest, fewest = anchors, count
		}
	}
	return rarest
}

// An anchor is a label that all of a matcher's pods have. An empty field stands for any.
type indexLabel struct{ namespace, key, value string }

// A matcherIndex finds the matchers that might select a shape, without looking at the others.
type matcherIndex struct {
	byLabel map[indexLabel][]*matcher
	keys    map[string]bool
	size    int
}

func newMatcherIndex() matcherIndex {
	return matcherIndex{byLabel: map[indexLabel][]*matcher{}, keys: map[string]bool{}}
}

func (x *matcherIndex) add(m *matcher, anchors []indexLabel) {
	for _, at := range anchors {
		x.byLabel[at], x.keys[at.key] = append(x.byLabel[at], m), true
	}
	x.size++
}

func (x *matcherIndex) each(shape *cluster.Shape, visit func(*matcher)) {
	if x.size == 0 {
		return
	}
	try := func(key, value string) {
		for _, namespace := range slices.Compact([]string{shape.Namespace, ""}) {
			for _, m := range x.byLabel[indexLabel{namespace, key, value}] {
				visit(m)
			}
		}
	}
	if x.keys[""] {
		try("", "")
	}
	if len(shape.Labels) <= len(x.keys) {
		for key, value := range shape.Labels {
			try(key, value)
		}
		return
	}
	for key := range x.keys {
		if value, present := shape.Labels[key]; present {
			try(key, value)
		}
	}
}

// antiAffinitiesAgainst returns the matchers of the anti-affinities that select a subject.
func (c *podIndex) antiAffinitiesAgainst(s *ShapeInfo) []*matcher {
	if s.avoidedByAsOf != c.antiAffinities.size {
		s.avoidedBy, s.avoidedByAsOf = nil, c.antiAffinities.size
		c.antiAffinities.each(s.Shape, func(m *matcher) {
			if c.selects(m, s.Shape) {
				s.avoidedBy = append(s.avoidedBy, m)
			}
		})
	}
	return s.avoidedBy
}
