package constraints

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podIndex knows where the pods of each shape are, and which selectors match them. Shapes and selectors are both
// indexed by label, so that adding one does not test it against all of the other.
type podIndex struct {
	state      *ClusterState
	byShape    map[*cluster.Shape]*ShapeInfo
	namespaces map[string]*namespaceIndex
	// order lists the tenants as they were met, so that nothing depends on a map's order.
	order    []*namespaceIndex
	matchers map[string]*matcher
	// counting has the matchers that have tallies, and repelling those that have holders.
	counting, antiAffinities matcherIndex
	compiled                 map[termsKey]*compiled
	lastCounterID            int
	locations                []podLocation
	// work is as in a ledger, for all namespaces.
	work int
	// scratch is memory that enrol reuses.
	scratch []*cluster.Shape
}

// namespaceIndex holds the shapes of one namespace.
type namespaceIndex struct {
	name   string
	shapes []*ShapeInfo
	// byLabel has the keys that some selector has asked for.
	byLabel   map[string]map[string][]*ShapeInfo
	allowance allowance
}

// A spot is where one pod is. Those of a subject are a chain, so that a census needs only one list of them.
type podLocation struct {
	node int32
	// earlier is the place in the list of the subject's spot before it, and 0 for none.
	earlier     int32
	terminating bool
}

// ShapeInfo is a shape, with the rules that count its pods.
type ShapeInfo struct {
	Shape *cluster.Shape
	// latest is the place of its last spot, and 0 for none.
	latest   int32
	matchers []*matcher
	// antiAffinityCounters count the pods that have each of its required anti-affinity terms.
	antiAffinityCounters []*TopologyCounter
	// avoidedBy is as of when the census had repellersSeen to choose from.
	avoidedBy     []*matcher
	avoidedByAsOf int
}

// ShapeInfo returns what is known of a shape.
func (w *ClusterState) ShapeInfo(shape *cluster.Shape) *ShapeInfo { return w.index().shapeInfo(shape) }

// index takes the census, the first time that it is needed.
func (w *ClusterState) index() *podIndex {
	if w.pods == nil {
		pods := lo.SumBy(w.Nodes, func(h *NodeInfo) int { return len(h.Node.Pods) + len(h.placed) })
		w.pods = &podIndex{
			locations:      make([]podLocation, 1, 1+pods+pods/8),
			state:          w,
			byShape:        make(map[*cluster.Shape]*ShapeInfo, pods/8),
			namespaces:     map[string]*namespaceIndex{},
			matchers:       map[string]*matcher{},
			counting:       newMatcherIndex(),
			antiAffinities: newMatcherIndex(),
			compiled:       map[termsKey]*compiled{},
		}
		for _, h := range w.Nodes {
			w.pods.addNode(h)
		}
	}
	return w.pods
}

// addNode records where a host's pods are. No tally but those of holders exists yet, unless the host is gone.
func (c *podIndex) addNode(h *NodeInfo) {
	// The pods of a large cluster are far apart in memory. Read in a loop of their own, they are fetched together.
	first := len(c.locations)
	c.scratch = c.scratch[:0]
	for _, pod := range h.Pods() {
		c.scratch, c.locations = append(c.scratch, pod.Shape), append(c.locations, podLocation{node: int32(h.ID), terminating: pod.Terminating()})
	}
	for i, shape := range c.scratch {
		subject := c.shapeInfo(shape)
		c.locations[first+i].earlier, subject.latest = subject.latest, int32(first+i)
		if !h.Removed {
			subject.countAntiAffinity(h, 1)
		}
	}
}

// addLocation records one more pod of a subject, and returns where.
func (c *podIndex) addLocation(s *ShapeInfo, h *NodeInfo) int32 {
	c.locations = append(c.locations, podLocation{node: int32(h.ID), earlier: s.latest})
	s.latest = int32(len(c.locations) - 1)
	return s.latest
}

func (c *podIndex) removeLocation(s *ShapeInfo, at int32) {
	link := &s.latest
	for *link != at {
		link = &c.locations[*link].earlier
	}
	if *link = c.locations[at].earlier; int(at) == len(c.locations)-1 {
		c.locations = c.locations[:at]
	}
}

func (c *podIndex) shapeInfo(shape *cluster.Shape) *ShapeInfo {
	if subject := c.byShape[shape]; subject != nil {
		return subject
	}
	subject := &ShapeInfo{Shape: shape}
	c.byShape[shape] = subject
	t := c.namespace(shape.Namespace)
	t.shapes = append(t.shapes, subject)
	for key, byValue := range t.byLabel {
		if value, present := shape.Labels[key]; present {
			byValue[value] = append(byValue[value], subject)
		}
	}
	c.counting.each(shape, func(m *matcher) { c.link(m, subject) })
	if len(requiredAntiAffinity(shape.Needs)) > 0 && c.admitComplexity(shape) {
		subject.antiAffinityCounters = c.compile(shape).antiAffinityCounters
	}
	return subject
}

func (c *podIndex) namespace(name string) *namespaceIndex {
	t := c.namespaces[name]
	if t == nil {
		t = &namespaceIndex{name: name, byLabel: map[string]map[string][]*ShapeInfo{}}
		c.namespaces[name] = t
		c.order = append(c.order, t)
	}
	return t
}

// with returns the shapes that have a label, or all of them for an empty key.
func (t *namespaceIndex) with(key, value string) []*ShapeInfo {
	if key == "" {
		return t.shapes
	}
	byValue := t.byLabel[key]
	if byValue == nil {
		byValue = map[string][]*ShapeInfo{}
		t.byLabel[key] = byValue
		for _, subject := range t.shapes {
			if own, present := subject.Shape.Labels[key]; present {
				byValue[own] = append(byValue[own], subject)
			}
		}
	}
	return byValue[value]
}

func (s *ShapeInfo) count(h *NodeInfo, terminating bool, delta int32) {
	for _, m := range s.matchers {
		for _, t := range m.counters {
			t.countOn(h, terminating, delta)
		}
	}
	s.countAntiAffinity(h, delta)
}

func (s *ShapeInfo) countAntiAffinity(h *NodeInfo, delta int32) {
	for _, t := range s.antiAffinityCounters {
		t.countOn(h, false, delta)
	}
}

// Counters returns all that count the subject's pods so far, in a fixed order.
func (s *ShapeInfo) Counters() []*TopologyCounter {
	tallies := slices.Clone(s.antiAffinityCounters)
	for _, m := range s.matchers {
		tallies = append(tallies, m.counters...)
	}
	slices.SortFunc(tallies, func(a, b *TopologyCounter) int { return a.ID - b.ID })
	return tallies
}
