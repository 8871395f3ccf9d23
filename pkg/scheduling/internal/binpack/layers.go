package binpack

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// A few items that may go anywhere can tie many unrelated ones into one part, whose every round would then look
// at every class. Such a part is packed in layers: first its small neighbourhoods, each alone, and then the
// items that span them, which begin with the room that is left.

// layer divides a pool into neighbourhoods that share no class, and the items that would make one too large.
// A pool that is small, or that does not fall apart, is one neighbourhood.
func (s *solver) layer(p pool) (neighbourhoods []pool, spanning pool) {
	if len(s.reaches) <= mostRegions || len(s.classes) <= 2*mostRegions {
		return []pool{p}, nil
	}
	if neighbourhoods, spanning = s.gather(p, s.neighbours(p)); len(neighbourhoods) == 1 {
		return []pool{p}, nil
	}
	return neighbourhoods, spanning
}

// neighbours joins the pool's reaches that share a class, the narrowest first, while each list stays short.
func (s *solver) neighbours(p pool) [][]int {
	var present []int
	seen := make([]bool, len(s.reaches))
	for _, sh := range p {
		if r := s.items[sh.item].reach; !seen[r] {
			present, seen[r] = append(present, r), true
		}
	}
	slices.SortStableFunc(present, func(a, b int) int { return s.reaches[a].classes.Len() - s.reaches[b].classes.Len() })
	// members holds each neighbourhood's reaches, and owner each class's neighbourhood plus one.
	var members [][]int
	owner := make([]int, len(s.classes))
	for _, r := range present {
		joined, met := []int{r}, []int{0}
		for class := range s.reaches[r].classes.All() {
			if !slices.Contains(met, owner[class]) && len(joined) <= mostRegions {
				met, joined = append(met, owner[class]), append(joined, members[owner[class]-1]...)
			}
		}
		if len(joined) > mostRegions {
			continue
		}
		for _, n := range met[1:] {
			members[n-1] = nil
		}
		members = append(members, joined)
		for _, member := range joined {
			for class := range s.reaches[member].classes.All() {
				owner[class] = len(members)
			}
		}
	}
	return slices.DeleteFunc(members, func(reaches []int) bool { return reaches == nil })
}

// gather returns the items of each list of reaches, and the others.
func (s *solver) gather(p pool, lists [][]int) (gathered []pool, others pool) {
	pools, at := make([]pool, len(lists)+1), make([]int, len(s.reaches))
	for i, reaches := range lists {
		for _, r := range reaches {
			at[r] = i + 1
		}
	}
	for _, sh := range p {
		i := at[s.items[sh.item].reach]
		pools[i] = append(pools[i], sh)
	}
	return pools[1:], pools[0]
}

// within returns a solver for only some of the items.
func (s *solver) within(p pool) *solver {
	part := make(part, len(p))
	for i, sh := range p {
		part[i] = member{item: s.items[sh.item].id, count: sh.count, classes: s.items[sh.item].sources}
	}
	return newSolver(s.problem, part, false)
}

func (s *solver) inLayers(effort Effort, share float64) []*bin {
	place := make(map[int]int, len(s.items))
	for i, it := range s.items {
		place[it.id] = i
	}
	var bins []*bin
	for left := s.all; len(left) > 0; {
		neighbourhoods, spanning := s.layer(left)
		for _, p := range neighbourhoods {
			sub := s.within(p)
			for _, b := range sub.solve(effort, share/float64(len(neighbourhoods))) {
				shares := make(pool, len(b.shares))
				for i, sh := range b.shares {
					shares[i].item, shares[i].count = place[sub.items[sh.item].id], sh.count
				}
				shares.sort()
				own := s.binOf(shares)
				own.copies, bins = b.copies, append(bins, own)
			}
		}
		bins, left = s.topUp(bins, spanning, false)
	}
	return bins
}

// classesOf returns the classes that some item of a pool may go in.
func (s *solver) classesOf(p pool) bitset.Set {
	classes := bitset.New(len(s.classes))
	for _, sh := range p {
		classes.Union(s.reaches[s.items[sh.item].reach].classes)
	}
	return classes
}
