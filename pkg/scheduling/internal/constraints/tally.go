package constraints

import (
	"math"

	"github.com/samber/lo"
)

// Tally counts some pods in each domain of a key.
type Tally struct {
	// ID numbers the tallies of a world.
	ID  int
	Key *Key
	// Scope is nil unless it is for a spread, which leaves out other nodes and terminating pods.
	Scope *Scope

	matcher *matcher
	space   *space
	// A rule over hostnames has few pods for its many domains, so its counts are sparse.
	dense    []int32
	sparse   map[Domain]int32
	occupied int
}

// tally returns the tally of a matcher's pods.
func (c *census) tally(m *matcher, key *Key, scope *Scope) *Tally {
	for _, t := range m.tallies {
		if t.Key == key && t.Scope == scope {
			return t
		}
	}
	t := c.newTally(m, key)
	if t.Scope = scope; scope != nil {
		t.space = c.world.space(scope, key)
	}
	if m.tallies = append(m.tallies, t); len(m.tallies) == 1 {
		c.findSubjects(m)
	}
	c.work += len(m.subjects)
	for _, subject := range m.subjects {
		for at := subject.latest; at != 0; at = c.spots[at].earlier {
			if h := c.world.Hosts[c.spots[at].host]; !h.Gone {
				t.countOn(h, c.spots[at].terminating, 1)
			}
		}
	}
	return t
}

// holders returns the tally of the pods that will not share a domain with a matcher's pods.
func (c *census) holders(m *matcher, key *Key) *Tally {
	for _, t := range m.holders {
		if t.Key == key {
			return t
		}
	}
	t := c.newTally(m, key)
	if m.holders = append(m.holders, t); len(m.holders) == 1 {
		c.repelling.add(m, m.filters[0].rarest(func(at anchor) int { return len(c.repelling.anchored[at]) }))
	}
	return t
}

func (c *census) newTally(m *matcher, key *Key) *Tally {
	c.tallies++
	return &Tally{ID: c.tallies, Key: key, matcher: m}
}

// domainOf returns the domain in which a host's pods are counted, if they are.
func (t *Tally) domainOf(h *Host) Domain {
	if t.Scope != nil && !t.Scope.Has(h) {
		return NoDomain
	}
	return t.Key.Of(h)
}

func (t *Tally) countOn(h *Host, terminating bool, delta int32) {
	if !terminating || t.Scope == nil {
		t.add(t.domainOf(h), delta)
	}
}

func (t *Tally) add(d Domain, delta int32) {
	if d == NoDomain || delta == 0 {
		return
	}
	before := t.Count(d)
	switch after := before + delta; {
	case !t.Key.PerHost:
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
func (t *Tally) Count(d Domain) int32 {
	if t.Key.PerHost {
		return t.sparse[d]
	}
	if d < 0 || int(d) >= len(t.dense) {
		return 0
	}
	return t.dense[d]
}

// Most returns the highest count of a key other than the hostname.
func (t *Tally) Most() int32 { return lo.Max(t.dense) }

// Counts returns the number of pods for each value of the key that has any, and for a spread each that has a node.
func (t *Tally) Counts() map[string]int {
	counts := map[string]int{}
	for i, value := range t.Key.values {
		if d := Domain(i); t.Count(d) > 0 || (t.space != nil && t.HasHosts(d)) {
			counts[value] = int(t.Count(d))
		}
	}
	return counts
}

// HasHosts reports whether a spread's domain has a node.
func (t *Tally) HasHosts(d Domain) bool { return int(d) < len(t.space.hosts) && t.space.hosts[d] > 0 }

// emptiest returns a spread's least count, among the domains with nodes and the extra ones, and their number.
func (t *Tally) emptiest(extra []Domain) (least int32, domains int) {
	least, domains = math.MaxInt32, t.space.size
	for _, d := range extra {
		if !t.HasHosts(d) {
			least, domains = min(least, t.Count(d)), domains+1
		}
	}
	if t.occupied < t.space.size {
		return 0, domains
	}
	for d, hosts := range t.space.hosts {
		if hosts > 0 {
			least = min(least, t.Count(Domain(d)))
		}
	}
	return least, domains
}

// Pods says in words which pods it is about.
func (t *Tally) Pods() string { return t.matcher.filters[0].labels.String() }
