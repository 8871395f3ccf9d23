package constraints

import "github.com/fleetwright/fleetwright/pkg/cluster"

// Each namespace has an allowance for expensive placement rules, so that one tenant can neither stall a plan nor use up
// the share of another.
const (
	// maxWeight limits the total Complexity of a namespace's distinct rules.
	maxWeight = 1000
	// Simple rules are expensive too if there are many and each counts many shapes. One unit of work is one shape counted
	// by one rule, or a scan of nodesPerWork nodes. A namespace may use maxWork, plus workPerShape for each of its shapes.
	maxWork      = 1_000_000
	workPerShape = 64
	nodesPerWork = 32
)

// allowance records how much one namespace has used.
type allowance struct {
	weight, work int
	// admitted holds the rules whose weight has been added.
	admitted map[string]bool
}

// WithinAllowance reports whether a shape's namespace can afford its rules. Call it just before Required. Bound pods with
// a required anti-affinity are charged first, and an anti-affinity that is past the allowance keeps no pod away.
func (s *ClusterState) WithinAllowance(shape *cluster.Shape) bool {
	x := s.index()
	if !x.admitComplexity(shape) {
		return false
	}
	hasPodAffinity := shape.Affinity != nil && (shape.Affinity.PodAffinity != nil || shape.Affinity.PodAntiAffinity != nil)
	if !hasPodAffinity && len(shape.Spread) == 0 {
		return true
	}
	ns := x.namespace(shape.Namespace)
	terms := x.compiled[termsKey{shape.Needs, shape.Namespace}]
	alreadyCharged := terms != nil && terms.hasRequired
	return alreadyCharged || ns.allowance.work < maxWork+workPerShape*len(ns.shapes)
}

// charged compiles a shape's terms, and charges the work to its namespace.
func (x *podIndex) charged(shape *cluster.Shape, compile func(*cluster.Shape) []Term) []Term {
	before := x.work
	terms := compile(shape)
	x.namespace(shape.Namespace).allowance.work += x.work - before
	return terms
}

// admitComplexity charges a shape's Complexity to its namespace, once for equal rules. It returns false if the
// allowance is used up.
func (x *podIndex) admitComplexity(shape *cluster.Shape) bool {
	used := &x.namespace(shape.Namespace).allowance
	if shape.Complexity.Weight == 0 || used.admitted[shape.Complexity.Rules] {
		return true
	}
	if used.weight >= maxWeight {
		return false
	}
	used.weight += shape.Complexity.Weight
	used.admitted[shape.Complexity.Rules] = true
	return true
}
