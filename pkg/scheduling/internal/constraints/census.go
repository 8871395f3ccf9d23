package constraints

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// census knows where the pods of each shape are, and which selectors match them. Shapes and selectors are both
// indexed by label, so that adding one does not test it against all of the other.
type census struct {
	world    *World
	subjects map[*cluster.Shape]*Subject
	tenants  map[string]*tenant
	// order lists the tenants as they were met, so that nothing depends on a map's order.
	order    []*tenant
	matchers map[string]*matcher
	// counting has the matchers that have tallies, and repelling those that have holders.
	counting, repelling matcherIndex
	compiled            map[origin]*compiled
	tallies             int
	spots               []spot
	// work is as in a ledger, for all namespaces.
	work int
	// shapes is memory that enrol reuses.
	shapes []*cluster.Shape
}

// tenant holds the shapes of one namespace.
type tenant struct {
	name     string
	subjects []*Subject
	// byLabel has the keys that some selector has asked for.
	byLabel map[string]map[string][]*Subject
	ledger  ledger
}

// A spot is where one pod is. Those of a subject are a chain, so that a census needs only one list of them.
type spot struct {
	host int32
	// earlier is the place in the list of the subject's spot before it, and 0 for none.
	earlier     int32
	terminating bool
}

// Subject is a shape, with the rules that count its pods.
type Subject struct {
	Shape *cluster.Shape
	// latest is the place of its last spot, and 0 for none.
	latest   int32
	matchers []*matcher
	// holds count the pods that have each of its required anti-affinity terms.
	holds []*Tally
	// repellers is as of when the census had repellersSeen to choose from.
	repellers     []*matcher
	repellersSeen int
}

// Subject returns what is known of a shape.
func (w *World) Subject(shape *cluster.Shape) *Subject { return w.counted().subject(shape) }

// counted takes the census, the first time that it is needed.
func (w *World) counted() *census {
	if w.census == nil {
		pods := lo.SumBy(w.Hosts, func(h *Host) int { return len(h.Node.Pods) + len(h.placed) })
		w.census = &census{
			spots:     make([]spot, 1, 1+pods+pods/8),
			world:     w,
			subjects:  make(map[*cluster.Shape]*Subject, pods/8),
			tenants:   map[string]*tenant{},
			matchers:  map[string]*matcher{},
			counting:  newMatcherIndex(),
			repelling: newMatcherIndex(),
			compiled:  map[origin]*compiled{},
		}
		for _, h := range w.Hosts {
			w.census.enrol(h)
		}
	}
	return w.census
}

// enrol records where a host's pods are. No tally but those of holders exists yet, unless the host is gone.
func (c *census) enrol(h *Host) {
	// The pods of a large cluster are far apart in memory. Read in a loop of their own, they are fetched together.
	first := len(c.spots)
	c.shapes = c.shapes[:0]
	for _, pod := range h.Pods() {
		c.shapes, c.spots = append(c.shapes, pod.Shape), append(c.spots, spot{host: int32(h.ID), terminating: pod.Terminating()})
	}
	for i, shape := range c.shapes {
		subject := c.subject(shape)
		c.spots[first+i].earlier, subject.latest = subject.latest, int32(first+i)
		if !h.Gone {
			subject.countHolds(h, 1)
		}
	}
}

// addSpot records one more pod of a subject, and returns where.
func (c *census) addSpot(s *Subject, h *Host) int32 {
	c.spots = append(c.spots, spot{host: int32(h.ID), earlier: s.latest})
	s.latest = int32(len(c.spots) - 1)
	return s.latest
}

func (c *census) removeSpot(s *Subject, at int32) {
	link := &s.latest
	for *link != at {
		link = &c.spots[*link].earlier
	}
	if *link = c.spots[at].earlier; int(at) == len(c.spots)-1 {
		c.spots = c.spots[:at]
	}
}

func (c *census) subject(shape *cluster.Shape) *Subject {
	if subject := c.subjects[shape]; subject != nil {
		return subject
	}
	subject := &Subject{Shape: shape}
	c.subjects[shape] = subject
	t := c.tenant(shape.Namespace)
	t.subjects = append(t.subjects, subject)
	for key, byValue := range t.byLabel {
		if value, present := shape.Labels[key]; present {
			byValue[value] = append(byValue[value], subject)
		}
	}
	c.counting.each(shape, func(m *matcher) { c.link(m, subject) })
	if len(requiredAntiAffinity(shape.Needs)) > 0 && c.weighs(shape) {
		subject.holds = c.compile(shape).holds
	}
	return subject
}

func (c *census) tenant(name string) *tenant {
	t := c.tenants[name]
	if t == nil {
		t = &tenant{name: name, byLabel: map[string]map[string][]*Subject{}}
		c.tenants[name] = t
		c.order = append(c.order, t)
	}
	return t
}

// with returns the shapes that have a label, or all of them for an empty key.
func (t *tenant) with(key, value string) []*Subject {
	if key == "" {
		return t.subjects
	}
	byValue := t.byLabel[key]
	if byValue == nil {
		byValue = map[string][]*Subject{}
		t.byLabel[key] = byValue
		for _, subject := range t.subjects {
			if own, present := subject.Shape.Labels[key]; present {
				byValue[own] = append(byValue[own], subject)
			}
		}
	}
	return byValue[value]
}

func (s *Subject) count(h *Host, terminating bool, delta int32) {
	for _, m := range s.matchers {
		for _, t := range m.tallies {
			t.countOn(h, terminating, delta)
		}
	}
	s.countHolds(h, delta)
}

func (s *Subject) countHolds(h *Host, delta int32) {
	for _, t := range s.holds {
		t.countOn(h, false, delta)
	}
}

// Tallies returns all that count the subject's pods so far, in a fixed order.
func (s *Subject) Tallies() []*Tally {
	tallies := slices.Clone(s.holds)
	for _, m := range s.matchers {
		tallies = append(tallies, m.tallies...)
	}
	slices.SortFunc(tallies, func(a, b *Tally) int { return a.ID - b.ID })
	return tallies
}
