package constraints

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podFilter selects pods by namespace and labels.
type podFilter struct {
	namespaces []string
	// inNamespaces selects more namespaces by their labels.
	inNamespaces Clause
	// others is true when inNamespaces is to be used.
	others bool
	labels Clause
}

// matcher selects the pods that all of its filters do.
type matcher struct {
	filters []podFilter
	// subjects is filled in with its first tally.
	subjects []*Subject
	// tallies count the pods that it selects, and holders count the pods that will not have them near.
	tallies, holders []*Tally
}

func (c *census) selects(m *matcher, shape *cluster.Shape) bool {
	for i := range m.filters {
		if !c.covers(&m.filters[i], shape.Namespace) || !m.filters[i].labels.Matches("", shape.Labels) {
			return false
		}
	}
	return true
}

func (c *census) link(m *matcher, subject *Subject) {
	if c.selects(m, subject.Shape) {
		m.subjects, subject.matchers = append(m.subjects, subject), append(subject.matchers, m)
	}
}

func (c *census) covers(f *podFilter, namespace string) bool {
	return slices.Contains(f.namespaces, namespace) || f.others && f.inNamespaces.Matches("", c.world.namespaces[namespace])
}

func (c *census) matcher(filters ...podFilter) *matcher {
	var id Fingerprint
	for _, f := range filters {
		id = id.Text(f.namespaces...).clause(f.labels)
		if f.others {
			id = id.Number(0).clause(f.inNamespaces)
		}
	}
	m := c.matchers[string(id)]
	if m == nil {
		m = &matcher{filters: filters}
		c.matchers[string(id)] = m
	}
	return m
}

// findSubjects links a matcher with its shapes, those that are met later too.
func (c *census) findSubjects(m *matcher) {
	first := &m.filters[0]
	var tenants []*tenant
	if namespace := first.only(); namespace != "" {
		tenants = []*tenant{c.tenant(namespace)}
	} else {
		tenants = slices.DeleteFunc(slices.Clone(c.order), func(t *tenant) bool { return !c.covers(first, t.name) })
	}
	anchors := first.rarest(func(at anchor) int {
		return lo.SumBy(tenants, func(t *tenant) int { return len(t.with(at.key, at.value)) })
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
func (f *podFilter) only() string {
	if f.others || len(f.namespaces) != 1 {
		return ""
	}
	return f.namespaces[0]
}

// rarest returns anchors of which each pod that the filter selects has exactly one. They are of the label, among
// those that it insists on, that is the least common.
func (f *podFilter) rarest(commonness func(anchor) int) []anchor {
	rarest, fewest := []anchor{{namespace: f.only()}}, -1
	for _, r := range f.labels {
		if r.Operator != v1alpha1.OpIn {
			continue
		}
		anchors := lo.UniqMap(r.Values, func(value string, _ int) anchor { return anchor{f.only(), r.Key, value} })
		if count := lo.SumBy(anchors, commonness); fewest < 0 || count < fewest {
			rarest, fewest = anchors, count
		}
	}
	return rarest
}

// An anchor is a label that all of a matcher's pods have. An empty field stands for any.
type anchor struct{ namespace, key, value string }

// A matcherIndex finds the matchers that might select a shape, without looking at the others.
type matcherIndex struct {
	anchored map[anchor][]*matcher
	keys     map[string]bool
	size     int
}

func newMatcherIndex() matcherIndex {
	return matcherIndex{anchored: map[anchor][]*matcher{}, keys: map[string]bool{}}
}

func (x *matcherIndex) add(m *matcher, anchors []anchor) {
	for _, at := range anchors {
		x.anchored[at], x.keys[at.key] = append(x.anchored[at], m), true
	}
	x.size++
}

func (x *matcherIndex) each(shape *cluster.Shape, visit func(*matcher)) {
	if x.size == 0 {
		return
	}
	try := func(key, value string) {
		for _, namespace := range slices.Compact([]string{shape.Namespace, ""}) {
			for _, m := range x.anchored[anchor{namespace, key, value}] {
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

// repellers returns the matchers of the anti-affinities that select a subject.
func (c *census) repellers(s *Subject) []*matcher {
	if s.repellersSeen != c.repelling.size {
		s.repellers, s.repellersSeen = nil, c.repelling.size
		c.repelling.each(s.Shape, func(m *matcher) {
			if c.selects(m, s.Shape) {
				s.repellers = append(s.repellers, m)
			}
		})
	}
	return s.repellers
}
