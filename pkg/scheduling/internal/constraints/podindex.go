package constraints

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podIndex knows where the pods of each shape are, and which label selectors match them. Shapes and selectors are both
// indexed by label, so a new shape is not tested against every selector, nor a new selector against every shape.
type podIndex struct {
	state      *ClusterState
	byShape    map[*cluster.Shape]*ShapeInfo
	namespaces map[string]*namespaceIndex
	// order lists the namespaces as they were first seen, so that no result depends on a map's order.
	order    []*namespaceIndex
	matchers map[string]*matcher
	// counting indexes the matchers that have counters, and antiAffinities those that have ownerCounters.
	counting, antiAffinities matcherIndex
	compiled                 map[termsKey]*compiled
	lastCounterID            int
	// locations starts with an unused entry, so that index 0 can mean none.
	locations []podLocation
	// work is the total for all namespaces, in the units of maxWork.
	work    int
	scratch []*cluster.Shape
}

// namespaceIndex holds the shapes of one namespace.
type namespaceIndex struct {
	name   string
	shapes []*ShapeInfo
	// byLabel indexes shapes by label key and value. It has only the keys that some selector uses.
	byLabel   map[string]map[string][]*ShapeInfo
	allowance allowance
}

// podLocation says where one pod is. The locations of a shape form a linked list, so all shapes share one slice.
type podLocation struct {
	node int32
	// previous is the index of the shape's previous location, or 0.
	previous    int32
	terminating bool
}

// ShapeInfo links a shape to the locations of its pods, and to the counters that count them.
type ShapeInfo struct {
	Shape *cluster.Shape
	// latest is the index of its last location, or 0.
	latest   int32
	matchers []*matcher
	// antiAffinityCounters count the pods that have each of this shape's required anti-affinity terms.
	antiAffinityCounters []*TopologyCounter
	// avoidedBy caches antiAffinitiesAgainst, as of when the index had avoidedByAsOf anti-affinities.
	avoidedBy     []*matcher
	avoidedByAsOf int
}

// ShapeInfo returns a shape's entry in the index, and adds it if it is new.
func (s *ClusterState) ShapeInfo(shape *cluster.Shape) *ShapeInfo { return s.index().shapeInfo(shape) }

// index returns the index of pods, which it builds on first use.
func (s *ClusterState) index() *podIndex {
	if s.pods == nil {
		pods := lo.SumBy(s.Nodes, func(n *NodeInfo) int { return len(n.Node.Pods) + len(n.placed) })
		s.pods = &podIndex{
			locations:      make([]podLocation, 1, 1+pods+pods/8),
			state:          s,
			byShape:        make(map[*cluster.Shape]*ShapeInfo, pods/8),
			namespaces:     map[string]*namespaceIndex{},
			matchers:       map[string]*matcher{},
			counting:       newMatcherIndex(),
			antiAffinities: newMatcherIndex(),
			compiled:       map[termsKey]*compiled{},
		}
		for _, n := range s.Nodes {
			s.pods.addNode(n)
		}
	}
	return s.pods
}

// addNode records where a node's pods are. It updates only the anti-affinity counters: either the index is being built
// and has no others yet, or the node is being added and setRemoved will count its pods.
func (x *podIndex) addNode(n *NodeInfo) {
	// The pods of a large cluster are far apart in memory. A tight first loop lets the CPU fetch them in parallel.
	first := len(x.locations)
	x.scratch = x.scratch[:0]
	for _, pod := range n.Pods() {
		x.scratch = append(x.scratch, pod.Shape)
		x.locations = append(x.locations, podLocation{node: int32(n.ID), terminating: pod.Terminating()})
	}
	for i, shape := range x.scratch {
		info := x.shapeInfo(shape)
		x.locations[first+i].previous = info.latest
		info.latest = int32(first + i)
		if !n.Removed {
			info.countAntiAffinity(n, 1)
		}
	}
}

// addLocation records one more pod of a shape.
func (x *podIndex) addLocation(info *ShapeInfo, n *NodeInfo) {
	x.locations = append(x.locations, podLocation{node: int32(n.ID), previous: info.latest})
	info.latest = int32(len(x.locations) - 1)
}

func (x *podIndex) removeLocation(info *ShapeInfo, at int32) {
	link := &info.latest
	for *link != at {
		link = &x.locations[*link].previous
	}
	*link = x.locations[at].previous
	if int(at) == len(x.locations)-1 {
		x.locations = x.locations[:at]
	}
}

func (x *podIndex) shapeInfo(shape *cluster.Shape) *ShapeInfo {
	if info := x.byShape[shape]; info != nil {
		return info
	}
	info := &ShapeInfo{Shape: shape}
	x.byShape[shape] = info
	ns := x.namespace(shape.Namespace)
	ns.shapes = append(ns.shapes, info)
	for key, byValue := range ns.byLabel {
		if value, present := shape.Labels[key]; present {
			byValue[value] = append(byValue[value], info)
		}
	}
	x.counting.each(shape, func(m *matcher) { x.link(m, info) })
	if len(requiredAntiAffinity(shape.Needs)) == 0 {
		return info
	}
	if admitted := x.admitComplexity(shape); admitted {
		info.antiAffinityCounters = x.compile(shape).antiAffinityCounters
	}
	return info
}

func (x *podIndex) namespace(name string) *namespaceIndex {
	ns := x.namespaces[name]
	if ns == nil {
		ns = &namespaceIndex{name: name, byLabel: map[string]map[string][]*ShapeInfo{}}
		ns.allowance.admitted = map[string]bool{}
		x.namespaces[name] = ns
		x.order = append(x.order, ns)
	}
	return ns
}

// with returns the shapes that have a label, or all shapes for an empty key.
func (ns *namespaceIndex) with(key, value string) []*ShapeInfo {
	if key == "" {
		return ns.shapes
	}
	byValue := ns.byLabel[key]
	if byValue == nil {
		byValue = map[string][]*ShapeInfo{}
		ns.byLabel[key] = byValue
		for _, info := range ns.shapes {
			if own, present := info.Shape.Labels[key]; present {
				byValue[own] = append(byValue[own], info)
			}
		}
	}
	return byValue[value]
}

func (s *ShapeInfo) count(n *NodeInfo, terminating bool, delta int32) {
	for _, m := range s.matchers {
		for _, counter := range m.counters {
			counter.countOn(n, terminating, delta)
		}
	}
	s.countAntiAffinity(n, delta)
}

func (s *ShapeInfo) countAntiAffinity(n *NodeInfo, delta int32) {
	for _, counter := range s.antiAffinityCounters {
		counter.countOn(n, false, delta)
	}
}

// Counters returns the counters that count this shape's pods so far, ordered by ID.
func (s *ShapeInfo) Counters() []*TopologyCounter {
	counters := slices.Clone(s.antiAffinityCounters)
	for _, m := range s.matchers {
		counters = append(counters, m.counters...)
	}
	slices.SortFunc(counters, compareCounters)
	return counters
}
