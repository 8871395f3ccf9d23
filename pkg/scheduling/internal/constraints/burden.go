package constraints

import "github.com/fleetwright/fleetwright/pkg/cluster"

// A world takes on only so much from each namespace. So one tenant can neither stall a plan, nor use up another's
// share of it.
const (
	// maxWeight is for the rules that are elaborate in themselves.
	maxWeight = 1000
	// Many simple rules are as bad if each counts many shapes. Work is one shape counted by one rule, or a look at
	// some hosts. A namespace may cause mostWork, and workPerShape more for each of its shapes.
	maxWork, workPerShape = 1_000_000, 64
	nodesPerWork          = 32
)

// A ledger holds what has been taken on from one namespace.
type allowance struct {
	weight, work int
	taken        map[string]bool
}

// WithinAllowance reports whether a shape's rules are within its namespace's allowance. It must be asked just before
// Required. Bound pods with a required anti-affinity are weighed first, and that of one too many repels nothing.
func (w *ClusterState) WithinAllowance(shape *cluster.Shape) bool {
	c := w.index()
	if !c.admitComplexity(shape) {
		return false
	}
	if a := shape.Affinity; (a == nil || a.PodAffinity == nil && a.PodAntiAffinity == nil) && len(shape.Spread) == 0 {
		return true
	}
	t, done := c.namespace(shape.Namespace), c.compiled[termsKey{shape.Needs, shape.Namespace}]
	return done != nil && done.hasRequired || t.allowance.work < maxWork+workPerShape*len(t.shapes)
}

// charged makes a shape's terms, and has its namespace pay for the work.
func (c *podIndex) charged(shape *cluster.Shape, terms func() []Term) []Term {
	before := c.work
	defer func() { c.namespace(shape.Namespace).allowance.work += c.work - before }()
	return terms()
}

// admitComplexity takes on a shape's Burden, unless that is one too many.
func (c *podIndex) admitComplexity(shape *cluster.Shape) bool {
	l, burden := &c.namespace(shape.Namespace).allowance, shape.Complexity
	if burden.Weight == 0 || l.taken[burden.Rules] {
		return true
	}
	if l.weight >= maxWeight {
		return false
	}
	if l.taken == nil {
		l.taken = map[string]bool{}
	}
	l.weight, l.taken[burden.Rules] = l.weight+burden.Weight, true
	return true
}
