package constraints

import (
	"math"

	"github.com/samber/lo"
)

// TopologyCounter counts some pods in each domain of a key.
type TopologyCounter struct {
	// ID numbers the tallies of a world.
	ID  int
	Key *TopologyKey
	// Scope is nil unless it is for a spread, which leaves out other nodes and terminating pods.
	Scope *Scope

	matcher *matcher
	domains *domainSet
	// A rule over hostnames has few pods for its many domains, so its counts are sparse.
	dense    []int32
	sparse   map[Domain]int32
	occupied int
}

// counter returns the tally of a matcher's pods.
func (c *podIndex) counter(m *matcher, key *TopologyKey, scope *Scope) *TopologyCounter {
	for _, t := range m.counters {
		if t.Key == key && t.Scope == scope {
			return t
		}
	}
	t := c.newCounter(m, key)
	if t.Scope = scope; scope != nil {
		t.domains = c.state.domainSet(scope, key)
	}
	if m.counters = append(m.counters, t); len(m.counters) == 1 {
		c.findShapes(m)
	}
	c.work += len(m.shapes)
	for _, subject := range m.shapes {
		for at := subject.latest; at != 0; at = c.locations[at].earlier {
			if h := c.state.Nodes[c.locations[at].node]; !h.Removed {
				t.countOn(h, c.locations[at].terminating, 1)
			}
		}
	}
	return t
}

// ownerCounter returns the tally of the pods that will not share a domain with a matcher's pods.
func (c *podIndex) ownerCounter(m *matcher, key *TopologyKey) *TopologyCounter {
	for _, t := range m.ownerCounters {
		if t.Key == key {
			return t
		}
	}
	t := c.newCounter(m, key)
	if m.ownerCounters = append(m.ownerCounters, t); len(m.ownerCounters) == 1 {
		c.antiAffinities.add(m, m.selectors[0].rarest(func(at indexLabel) int { return len(c.antiAffinities.byLabel[at]) }))
	}
	return t
}

func (c *podIndex) newCounter(m *matcher, key *TopologyKey) *TopologyCounter {
	c.lastCounterID++
	return &TopologyCounter{ID: c.lastCounterID, Key: key, matcher: m}
}

// domainOf returns the domain in which a host's pods are counted, if they are.
func (t *TopologyCounter) domainOf(h *NodeInfo) Domain {
	if t.Scope != nil && !t.Scope.Has(h) {
		return NoDomain
	}
	return t.Key.Of(h)
}

func (t *TopologyCounter) countOn(h *NodeInfo, terminating bool, delta int32) {
	if !terminating || t.Scope == nil {
		t.add(t.domainOf(h), delta)
	}
}

func (t *TopologyCounter) add(d Domain, delta int32) {
	if d == NoDomain || delta == 0 {
		return
	}
	before := t.Count(d)
	switch after := before + delta; {
	case !t.Key.IsHostname:
		*at(&t.dense, int(d)) = after
	case after == 0:
		delete(t.sparse, d)
	case t.sparse == nil:
		t.sparse = map[Domain]int32{d: after}
	default:
		t.sparse[d] = after
	}
	if before == 0 {
		t.occupied++
	} else if before+delta == 0 {
		t.occupied--
	}
}

// Count returns the number of pods in a domain.
func (t *TopologyCounter) Count(d Domain) int32 {
	if t.Key.IsHostname {
		return t.sparse[d]
	}
	if d < 0 || int(d) >= len(t.dense) {
		return 0
	}
	return t.dense[d]
}

// Most returns the highest count of a key other than the hostname.
func (t *TopologyCounter) Most() int32 { return lo.Max(t.dense) }

// Counts returns the number of pods for each value of the key that has any, and for a spread each that has a node.
func (t *TopologyCounter) Counts() map[string]int {
	counts := map[string]int{}
	for i, value := range t.Key.values {
		if d := Domain(i); t.Count(d) > 0 || (t.domains != nil && t.HasNodes(d)) {
			counts[value] = int(t.Count(d))
		}
	}
	return counts
}

// HasNodes reports whether a spread's domain has a node.
func (t *TopologyCounter) HasNodes(d Domain) bool {
	return int(d) < len(t.domains.nodes) && t.domains.nodes[d] > 0
}

// emptiest returns a spread's least count, among the domains with nodes and the extra ones, and their number.
func (t *TopologyCounter) emptiest(extra []Domain) (least int32, domains int) {
	least, domains = math.MaxInt32, t.domains.size
	for _, d := range extra {
		if !t.HasNodes(d) {
			least, domains = min(least, t.Count(d)), domains+1
		}
	}
	if t.occupied < t.domains.size {
		return 0, domains
	}
	for d, nodes := range t.domains.nodes {
		if nodes > 0 {
			least = min(least, t.Count(Domain(d)))
		}
	}
	return least, domains
}

// Pods says in words which pods it is about.
func (t *TopologyCounter) Pods() string { return t.matcher.selectors[0].labels.String() }
