package binpack

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// A few items that may go anywhere can link many unrelated ones into one component, as when each team has a Provisioner of its
// own. Every round would then look at every class. So such a component is decomposed: each subproblem is packed alone, and the
// linking items then start with the capacity that is left.

func (s *solver) solveDecomposed(effort Effort, share float64) []*bin {
	indexOf := make(map[int]int, len(s.items))
	for i, it := range s.items {
		indexOf[it.id] = i
	}
	var bins []*bin
	for left := s.all; len(left) > 0; {
		subproblems, linking := s.decompose(left)
		for _, items := range subproblems {
			sub := s.subsolver(items)
			for _, b := range sub.solve(effort, share/float64(len(subproblems))) {
				contents := lo.Map(b.contents, func(e entry, _ int) entry { return entry{indexOf[sub.items[e.item].id], e.count} })
				slices.SortFunc(contents, func(a, b entry) int { return a.item - b.item })
				own := s.binOf(contents)
				own.copies = b.copies
				bins = append(bins, own)
			}
		}
		bins, left = s.topUp(bins, linking, false)
	}
	return bins
}

// decompose divides items into subproblems that share no class, and the linking items that would make one too large. Items
// that are few, or that do not fall apart, are one subproblem.
func (s *solver) decompose(items multiset) (subproblems []multiset, linking multiset) {
	if len(s.classSets) <= tuning.maxRowGroups || len(s.classes) <= 2*tuning.maxRowGroups {
		return []multiset{items}, nil
	}
	groups := s.groupClassSets(items)
	if len(groups) == 1 {
		return []multiset{items}, nil
	}
	// Position 0 is for the class sets that are in no group.
	positionOf := make([]int, len(s.classSets))
	for i, sets := range groups {
		for _, set := range sets {
			positionOf[set] = i + 1
		}
	}
	divided := make([]multiset, len(groups)+1)
	for _, e := range items {
		at := positionOf[s.items[e.item].classSet]
		divided[at] = append(divided[at], e)
	}
	return divided[1:], divided[0]
}

// groupClassSets joins the items' class sets that share a class, from the smallest. It skips a set that would give a group more
// sets than the LP relaxation has row groups.
func (s *solver) groupClassSets(items multiset) [][]int {
	sets := lo.Uniq(lo.Map(items, func(e entry, _ int) int { return s.items[e.item].classSet }))
	slices.SortStableFunc(sets, func(a, b int) int { return s.classSets[a].classes.Len() - s.classSets[b].classes.Len() })
	// Group 0 stays empty, and stands for the classes that are in no group yet.
	groups := [][]int{nil}
	groupOf := make([]int, len(s.classes))
	for _, set := range sets {
		joined := []int{set}
		var merged []int
		for class := range s.classSets[set].classes.All() {
			if group := groupOf[class]; !slices.Contains(merged, group) && len(joined) <= tuning.maxRowGroups {
				merged = append(merged, group)
				joined = append(joined, groups[group]...)
			}
		}
		if len(joined) > tuning.maxRowGroups {
			continue
		}
		for _, group := range merged {
			groups[group] = nil
		}
		for _, member := range joined {
			for class := range s.classSets[member].classes.All() {
				groupOf[class] = len(groups)
			}
		}
		groups = append(groups, joined)
	}
	return slices.DeleteFunc(groups, func(group []int) bool { return group == nil })
}

// subsolver returns a solver for only some of the items.
func (s *solver) subsolver(items multiset) *solver {
	members := lo.Map(items, func(e entry, _ int) member {
		return member{item: s.items[e.item].id, count: e.count, classes: s.items[e.item].problemClasses}
	})
	return newSolver(s.problem, members, ignoringLimits)
}

// classesForAny returns the classes that accept at least one of some items.
func (s *solver) classesForAny(items multiset) bitset.Set {
	classes := bitset.New(len(s.classes))
	for _, e := range items {
		classes.Union(s.classesFor(&s.items[e.item]))
	}
	return classes
}
