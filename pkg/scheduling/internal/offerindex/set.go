package offerindex

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// Set is an immutable set of offerings. Within one Index, equal sets are the same pointer.
type Set struct {
	// ID numbers the sets of an Index.
	ID    int
	index *Index
	// subsets is sorted by template, and none of them is empty.
	subsets []*subset
}

// A subset is some offerings of one template. Equal subsets are the same pointer.
type subset struct {
	id        int
	template  *nodeTemplate
	offerings bitset.Set
}

type subsetKey struct {
	template  *nodeTemplate
	offerings string
}

// subset interns some offerings. It returns nil when there are none.
func (x *Index) subset(template *nodeTemplate, offerings bitset.Set) *subset {
	if offerings.Empty() {
		return nil
	}
	key := subsetKey{template, offerings.Key()}
	if x.subsets[key] == nil {
		x.subsets[key] = &subset{id: len(x.subsets), template: template, offerings: offerings}
	}
	return x.subsets[key]
}

// set interns some subsets, and ignores those that are nil.
func (x *Index) set(subsets []*subset) *Set {
	subsets = slices.DeleteFunc(subsets, func(sub *subset) bool { return sub == nil })
	var key []byte
	for _, sub := range subsets {
		key = binary.AppendUvarint(key, uint64(sub.id))
	}
	if x.sets[string(key)] == nil {
		x.sets[string(key)] = &Set{ID: len(x.sets), index: x, subsets: slices.Clone(subsets)}
	}
	return x.sets[string(key)]
}

// Empty reports whether the set has no offering.
func (s *Set) Empty() bool { return len(s.subsets) == 0 }

// First returns the cheapest offering of the set's first node source. The set must not be empty.
func (s *Set) First() *cluster.Offering {
	return s.subsets[0].template.offerings[s.subsets[0].offerings.First()]
}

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
func (s *Set) And(other *Set) *Set { return s.combine(other, and, bitset.Set.Intersect) }

// Or returns the offerings that either set has.
func (s *Set) Or(other *Set) *Set { return s.combine(other, or, bitset.Set.Union) }

// Without returns the offerings that the other set lacks.
func (s *Set) Without(other *Set) *Set { return s.combine(other, without, bitset.Set.Subtract) }

func (s *Set) combine(other *Set, op operation, apply func(a, b bitset.Set) bitset.Set) *Set {
	if s == other && op != without {
		return s
	}
	x := s.index
	key := combination{s, other, op}
	if set := x.combined[key]; set != nil {
		return set
	}
	var subsets []*subset
	for _, sub := range s.subsets {
		if peer := other.subsetOf(sub.template); peer != nil {
			subsets = append(subsets, x.subset(sub.template, apply(sub.offerings.Clone(), peer.offerings)))
		} else if op != and {
			subsets = append(subsets, sub)
		}
	}
	if op == or {
		for _, sub := range other.subsets {
			if s.subsetOf(sub.template) == nil {
				subsets = append(subsets, sub)
			}
		}
		slices.SortFunc(subsets, func(a, b *subset) int { return a.template.id - b.template.id })
	}
	x.combined[key] = x.set(subsets)
	return x.combined[key]
}

// filter returns the set's offerings that pass a test. The result is not cached.
func (s *Set) filter(test func(t *nodeTemplate, offering int) bool) *Set {
	var subsets []*subset
	for _, sub := range s.subsets {
		passing := sub.offerings.Clone().Filter(func(i int) bool { return test(sub.template, i) })
		subsets = append(subsets, s.index.subset(sub.template, passing))
	}
	return s.index.set(subsets)
}

// subsetOf returns the set's offerings of one template, or nil.
func (s *Set) subsetOf(t *nodeTemplate) *subset {
	if i, found := slices.BinarySearchFunc(s.subsets, t.id, func(sub *subset, id int) int { return sub.template.id - id }); found {
		return s.subsets[i]
	}
	return nil
}

func (s *Set) has(t *nodeTemplate, offering int) bool {
	sub := s.subsetOf(t)
	return sub != nil && sub.offerings.Has(offering)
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

// Split divides a set by a label. The group that lacks it comes first, and the others are sorted by value.
func (s *Set) Split(key string) []LabelGroup {
	x := s.index
	if groups, cached := x.splits[splitKey{s, key}]; cached {
		return groups
	}
	var lacking []*subset
	byValue := map[string][]*subset{}
	for _, sub := range s.subsets {
		label := sub.template.labelIndex(key)
		lacking = append(lacking, x.subset(sub.template, sub.offerings.Clone().Intersect(label.lacking)))
		for i, value := range label.values {
			byValue[value] = append(byValue[value], x.subset(sub.template, sub.offerings.Clone().Intersect(label.offerings[i])))
		}
	}
	groups := []LabelGroup{{Set: x.set(lacking)}}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		groups = append(groups, LabelGroup{x.set(byValue[value]), value, true})
	}
	groups = slices.DeleteFunc(groups, LabelGroup.Empty)
	x.splits[splitKey{s, key}] = groups
	return groups
}
