package offerindex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Partition is the classes that some sets cut the market into.
type Partition struct {
	Classes []*Class
	// ClassesOf holds the classes that each set has.
	ClassesOf map[*Set][]int
}

// Partition returns the classes for some sets.
func (s *ResourceSpace) Partition(sets []*Set, measure Objective) *Partition {
	sets = slices.Compact(slices.SortedFunc(slices.Values(sets), func(a, b *Set) int { return a.ID - b.ID }))
	id := constraints.CacheKey(nil).Number(int(measure))
	for _, set := range sets {
		id = id.Number(set.ID)
	}
	if layout := s.layouts[string(id)]; layout != nil {
		return layout
	}
	byShelf, within := map[int][]*rack{}, map[*rack][]int{}
	for _, set := range sets {
		for _, r := range set.racks {
			if _, seen := within[r]; !seen {
				byShelf[r.shelf.id], within[r] = append(byShelf[r.shelf.id], r), nil
			}
		}
	}
	layout := &Partition{ClassesOf: map[*Set][]int{}}
	for _, shelf := range slices.Sorted(maps.Keys(byShelf)) {
		for _, piece := range s.market.cut(byShelf[shelf], measure) {
			for _, class := range s.classesOf(piece, measure) {
				for _, r := range byShelf[shelf] {
					if piece.offerings.SubsetOf(r.offerings) {
						within[r] = append(within[r], len(layout.Classes))
					}
				}
				layout.Classes = append(layout.Classes, class)
			}
		}
	}
	for _, set := range sets {
		for _, r := range set.racks {
			layout.ClassesOf[set] = append(layout.ClassesOf[set], within[r]...)
		}
	}
	s.layouts[string(id)] = layout
	return layout
}

// cut divides the racks of one shelf into pieces that each rack has either all or none of, cheapest first.
func (m *Index) cut(racks []*rack, measure Objective) []*rack {
	shelf := racks[0].shelf
	var pieces []bitset.Set
	for _, r := range racks {
		fresh := r.offerings.Clone()
		for _, piece := range pieces {
			fresh.Subtract(piece)
			if !piece.SubsetOf(r.offerings) {
				if shared := piece.Clone().Intersect(r.offerings); !shared.Empty() {
					piece.Subtract(shared)
					pieces = append(pieces, shared)
				}
			}
		}
		if !fresh.Empty() {
			pieces = append(pieces, fresh)
		}
	}
	var cut []*rack
	for _, piece := range pieces {
		if measure == ByCost && len(shelf.MinValues) > 0 {
			// A piece alone may have too few values, so it widens to all that its pods have in common.
			common := shelf.all()
			for _, r := range racks {
				if piece.SubsetOf(r.offerings) {
					common.Intersect(r.offerings)
				}
			}
			piece = common
		}
		cut = append(cut, m.rack(shelf, piece))
	}
	if measure == ByCost && len(shelf.MinValues) > 0 {
		cut = append(cut, racks...)
	}
	slices.SortFunc(cut, func(a, b *rack) int {
		return cmp.Or(a.offerings.First()-b.offerings.First(), slices.Compare(a.offerings, b.offerings))
	})
	return slices.Compact(cut)
}

// Problem returns a problem with the layout's classes, and no items yet.
func (l *Partition) Problem() *binpack.Problem {
	problem := &binpack.Problem{Classes: make([]binpack.Class, len(l.Classes))}
	for i, class := range l.Classes {
		problem.Classes[i] = class.Class
	}
	return problem
}
