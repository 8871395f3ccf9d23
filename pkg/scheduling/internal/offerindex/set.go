package offerindex

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Set is some offerings. Within a market, equal sets are one pointer.
type Set struct {
	// ID numbers the sets of a market.
	ID     int
	market *Index
	// racks is sorted by shelf, and has no empty rack.
	racks []*rack
}

// A rack is some offerings of one shelf. Equal racks are one pointer.
type rack struct {
	id        int
	shelf     *nodeTemplate
	offerings bitset.Set
}

type rackKey struct {
	shelf     *nodeTemplate
	offerings string
}

// rack returns nil when there are no offerings.
func (m *Index) rack(shelf *nodeTemplate, offerings bitset.Set) *rack {
	if offerings.Empty() {
		return nil
	}
	key := rackKey{shelf, offerings.Key()}
	if m.racks[key] == nil {
		m.racks[key] = &rack{id: len(m.racks), shelf: shelf, offerings: offerings}
	}
	return m.racks[key]
}

func (m *Index) set(racks []*rack) *Set {
	racks = slices.DeleteFunc(racks, func(r *rack) bool { return r == nil })
	var key []byte
	for _, r := range racks {
		key = binary.AppendUvarint(key, uint64(r.id))
	}
	if m.sets[string(key)] == nil {
		m.sets[string(key)] = &Set{ID: len(m.sets), market: m, racks: slices.Clone(racks)}
	}
	return m.sets[string(key)]
}

func (m *Index) across(name string, offerings func(*nodeTemplate) bitset.Set) *Set {
	set := m.named[name]
	if set == nil {
		racks := make([]*rack, len(m.shelves))
		for i, shelf := range m.shelves {
			racks[i] = m.rack(shelf, offerings(shelf))
		}
		set = m.set(racks)
		m.named[name] = set
	}
	return set
}

// None returns the empty set.
func (m *Index) None() *Set { return m.set(nil) }

// Admitting returns the offerings whose nodes would have the labels and taints that some rules ask for.
func (m *Index) Admitting(asked constraints.NodeRules) *Set {
	return m.across("rules "+string(asked.CacheKey()), func(s *nodeTemplate) bitset.Set { return s.admitting(asked) })
}

// Matching returns the offerings whose nodes would match some selectors, whatever their taints.
func (m *Index) Matching(selectors ...constraints.Selector) *Set {
	return m.Admitting(constraints.NodeRules{Selectors: selectors, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
}

// RunningDaemon returns the offerings that one of the snapshot's daemons runs on.
func (m *Index) RunningDaemon(daemon int) *Set {
	return m.across("daemon "+strconv.Itoa(daemon), func(s *nodeTemplate) bitset.Set { return s.runs[daemon] })
}

// UsableBy returns the offerings that are not kept for pods with other requests.
func (m *Index) UsableBy(requests catalog.Resources) *Set {
	name := "serving"
	for _, amount := range requests.Extended {
		if m.extended[amount.Name] {
			name += " " + string(amount.Name)
		}
	}
	return m.across(name, func(s *nodeTemplate) bitset.Set {
		return s.where(func(o *cluster.Offering) bool {
			return len(o.OnlyForResources) == 0 || slices.ContainsFunc(o.OnlyForResources, func(name corev1.ResourceName) bool { return requests.Get(name) > 0 })
		})
	})
}

// Available returns the offerings that can be launched at present.
func (m *Index) Available() *Set {
	return m.across("available", func(s *nodeTemplate) bitset.Set {
		return s.where(func(o *cluster.Offering) bool { return s.NotReady == "" && o.Unavailable == "" })
	}).Without(m.InFullSubnets())
}

// Empty reports whether the set has no offering.
func (s *Set) Empty() bool { return len(s.racks) == 0 }

type operation int8

const (
	and operation = iota
	or
	without
)

type combination struct {
	a, b *Set
	op   operation
}

// And returns the offerings that both sets have.
func (s *Set) And(other *Set) *Set { return s.combine(other, and) }

// Or returns the offerings that either set has.
func (s *Set) Or(other *Set) *Set { return s.combine(other, or) }

// Without returns the offerings that the other set lacks.
func (s *Set) Without(other *Set) *Set { return s.combine(other, without) }

func (s *Set) combine(other *Set, op operation) *Set {
	if s == other && op != without {
		return s
	}
	m, key := s.market, combination{s, other, op}
	if set := m.combined[key]; set != nil {
		return set
	}
	var racks []*rack
	for _, r := range s.racks {
		switch peer := other.on(r.shelf); {
		case peer == nil && op != and:
			racks = append(racks, r)
		case peer != nil:
			apply := [...]func(bitset.Set, bitset.Set) bitset.Set{and: bitset.Set.Intersect, or: bitset.Set.Union, without: bitset.Set.Subtract}[op]
			racks = append(racks, m.rack(r.shelf, apply(r.offerings.Clone(), peer.offerings)))
		}
	}
	if op == or {
		racks = append(racks, slices.DeleteFunc(slices.Clone(other.racks), func(r *rack) bool { return s.on(r.shelf) != nil })...)
		slices.SortFunc(racks, func(a, b *rack) int { return a.shelf.id - b.shelf.id })
	}
	m.combined[key] = m.set(racks)
	return m.combined[key]
}

// on returns the set's rack on a shelf, or nil.
func (s *Set) on(shelf *nodeTemplate) *rack {
	if i, found := slices.BinarySearchFunc(s.racks, shelf.id, func(r *rack, id int) int { return r.shelf.id - id }); found {
		return s.racks[i]
	}
	return nil
}

func (s *Set) has(shelf *nodeTemplate, offering int) bool {
	r := s.on(shelf)
	return r != nil && r.offerings.Has(offering)
}

// LabelGroup is the offerings of a set that have one value of a label, or that lack the label.
type LabelGroup struct {
	*Set
	Value   string
	Present bool
}

type splitKey struct {
	set *Set
	key string
}

// Split divides a set by a label. The pieces are sorted by value, after the one that lacks it.
func (s *Set) Split(key string) []LabelGroup {
	m := s.market
	if pieces, done := m.splits[splitKey{s, key}]; done {
		return pieces
	}
	var lacking []*rack
	byValue := map[string][]*rack{}
	for _, r := range s.racks {
		c := r.shelf.column(key)
		lacking = append(lacking, m.rack(r.shelf, r.offerings.Clone().Intersect(c.lacking)))
		for i, value := range c.values {
			byValue[value] = append(byValue[value], m.rack(r.shelf, r.offerings.Clone().Intersect(c.offerings[i])))
		}
	}
	pieces := []LabelGroup{{Set: m.set(lacking)}}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		pieces = append(pieces, LabelGroup{m.set(byValue[value]), value, true})
	}
	pieces = slices.DeleteFunc(pieces, func(p LabelGroup) bool { return p.Empty() })
	m.splits[splitKey{s, key}] = pieces
	return pieces
}

// FromSource returns all of a Supplier's offerings.
func (m *Index) FromSource(supplier *cluster.NodeSource) *Set {
	return m.across("supplier "+supplier.Name, func(s *nodeTemplate) bitset.Set {
		if s.NodeSource != supplier {
			return nil
		}
		return s.all()
	})
}

// First returns the cheapest offering on the first shelf of a set that is not empty.
func (s *Set) First() *cluster.Offering {
	return s.racks[0].shelf.offerings[s.racks[0].offerings.First()]
}
