package constraints

import "github.com/fleetwright/fleetwright/pkg/cluster"

// A world takes on only so much from each namespace. So one tenant can neither stall a plan, nor use up another's
// share of it.
const (
	// mostWeight is for the rules that are elaborate in themselves.
	mostWeight = 1000
	// Many simple rules are as bad if each counts many shapes. Work is one shape counted by one rule, or a look at
	// some hosts. A namespace may cause mostWork, and workPerShape more for each of its shapes.
	mostWork, workPerShape = 1_000_000, 64
	hostsPerWork           = 32
)

// A ledger holds what has been taken on from one namespace.
type ledger struct {
	weight, work int
	taken        map[string]bool
}

// Carries reports whether a shape's rules are within its namespace's allowance. It must be asked just before
// Required. Bound pods with a required anti-affinity are weighed first, and that of one too many repels nothing.
func (w *World) Carries(shape *cluster.Shape) bool {
	c := w.counted()
	if !c.weighs(shape) {
		return false
	}
	if a := shape.Affinity; (a == nil || a.PodAffinity == nil && a.PodAntiAffinity == nil) && len(shape.Spread) == 0 {
		return true
	}
	t, done := c.tenant(shape.Namespace), c.compiled[origin{shape.Needs, shape.Namespace}]
	return done != nil && done.hasRequired || t.ledger.work < mostWork+workPerShape*len(t.subjects)
}

// charged makes a shape's terms, and has its namespace pay for the work.
func (c *census) charged(shape *cluster.Shape, terms func() []Term) []Term {
	before := c.work
	defer func() { c.tenant(shape.Namespace).ledger.work += c.work - before }()
	return terms()
}

// weighs takes on a shape's Burden, unless that is one too many.
func (c *census) weighs(shape *cluster.Shape) bool {
	l, burden := &c.tenant(shape.Namespace).ledger, shape.Complexity
	if burden.Weight == 0 || l.taken[burden.Rules] {
		return true
	}
	if l.weight >= mostWeight {
		return false
	}
	if l.taken == nil {
		l.taken = map[string]bool{}
	}
	l.weight, l.taken[burden.Rules] = l.weight+burden.Weight, true
	return true
}
