package offerindex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Partition divides the offerings of some sets into classes, so that each set is a union of whole classes. If one pod may go
// anywhere and another only in zone a, the classes are zone a and the rest.
type Partition struct {
	Classes []*Class
	// ClassesOf holds the indexes of each set's classes.
	ClassesOf map[*Set][]int
}

// Problem returns a packing problem with the partition's classes, and no items yet.
func (p *Partition) Problem() *binpack.Problem {
	return &binpack.Problem{Classes: lo.Map(p.Classes, func(class *Class, _ int) binpack.Class { return class.Class })}
}

// Partition returns the partition for some sets.
func (s *ResourceSpace) Partition(sets []*Set, objective Objective) *Partition {
	sets = slices.Compact(slices.SortedFunc(slices.Values(sets), func(a, b *Set) int { return a.ID - b.ID }))
	key := constraints.CacheKey(nil).Number(int(objective))
	for _, set := range sets {
		key = key.Number(set.ID)
	}
	if partition := s.partitions[string(key)]; partition != nil {
		return partition
	}
	subsets := lo.Uniq(lo.FlatMap(sets, func(set *Set, _ int) []*subset { return set.subsets }))
	byTemplate := lo.GroupBy(subsets, func(sub *subset) int { return sub.template.id })
	partition := &Partition{ClassesOf: map[*Set][]int{}}
	classesOf := map[*subset][]int{}
	for _, id := range slices.Sorted(maps.Keys(byTemplate)) {
		for _, part := range s.index.refine(byTemplate[id], objective) {
			for _, class := range s.classesOf(part, objective) {
				for _, sub := range byTemplate[id] {
					if part.offerings.SubsetOf(sub.offerings) {
						classesOf[sub] = append(classesOf[sub], len(partition.Classes))
					}
				}
				partition.Classes = append(partition.Classes, class)
			}
		}
	}
	for _, set := range sets {
		for _, sub := range set.subsets {
			partition.ClassesOf[set] = append(partition.ClassesOf[set], classesOf[sub]...)
		}
	}
	s.partitions[string(key)] = partition
	return partition
}

// refine divides some subsets of one template into parts of which each subset has all or nothing, the cheapest first.
func (x *Index) refine(subsets []*subset, objective Objective) []*subset {
	t := subsets[0].template
	var parts []bitset.Set
	for _, sub := range subsets {
		unseen := sub.offerings.Clone()
		for _, part := range parts {
			unseen.Subtract(part)
			if part.SubsetOf(sub.offerings) {
				continue
			}
			if shared := part.Clone().Intersect(sub.offerings); !shared.Empty() {
				part.Subtract(shared)
				parts = append(parts, shared)
			}
		}
		if !unseen.Empty() {
			parts = append(parts, unseen)
		}
	}
	if t.needsMinValues(objective) {
		parts = widen(parts, subsets)
	}
	refined := lo.Map(parts, func(part bitset.Set, _ int) *subset { return x.subset(t, part) })
	slices.SortFunc(refined, func(a, b *subset) int {
		return cmp.Or(a.offerings.First()-b.offerings.First(), slices.Compare(a.offerings, b.offerings))
	})
	return slices.Compact(refined)
}

// widen grows each part to all the offerings that its pods have in common, and adds the subsets themselves, since a part alone
// may have too few values for minValues. The results overlap.
func widen(parts []bitset.Set, subsets []*subset) (wide []bitset.Set) {
	for _, part := range parts {
		common := subsets[0].template.all()
		for _, sub := range subsets {
			if part.SubsetOf(sub.offerings) {
				common.Intersect(sub.offerings)
			}
		}
		wide = append(wide, common)
	}
	for _, sub := range subsets {
		wide = append(wide, sub.offerings)
	}
	return wide
}
