package binpack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
)

// A part is some items that share no class with the others, so that they can be packed alone.
type part []member

// A member is an item, with the classes that it is to be packed in.
type member struct {
	item, count int
	classes     []int
}

// split divides a problem into parts. With firstTier, each item keeps only its earliest tier.
func split(p *Problem, firstTier bool) []part {
	// Classes that share an item are joined under one leader.
	leader := lo.Range(len(p.Classes))
	find := func(i int) int {
		for leader[i] != i {
			leader[i] = leader[leader[i]]
			i = leader[i]
		}
		return i
	}
	members := make(part, 0, len(p.Items))
	for i := range p.Items {
		classes := p.classesFor(&p.Items[i], firstTier)
		for _, c := range classes {
			leader[find(c)] = find(classes[0])
		}
		if len(classes) > 0 && p.Items[i].Count > 0 {
			members = append(members, member{i, p.Items[i].Count, classes})
		}
	}
	byLeader := lo.GroupBy(members, func(m member) int { return find(m.classes[0]) })
	return slices.SortedFunc(maps.Values(byLeader), func(a, b part) int { return a[0].item - b[0].item })
}

// classesFor returns the item's classes that have a type which is large enough.
func (p *Problem) classesFor(item *Item, firstTier bool) []int {
	classes := make([]int, 0, len(item.Classes))
	for _, c := range item.Classes {
		class := &p.Classes[c]
		if firstTier && len(classes) > 0 && class.Tier > p.Classes[classes[0]].Tier {
			continue
		}
		if !slices.ContainsFunc(class.Types, func(t BinType) bool { return Fits(item.Size, t.Capacity) }) {
			continue
		}
		if firstTier && len(classes) > 0 && class.Tier < p.Classes[classes[0]].Tier {
			classes = classes[:0]
		}
		classes = append(classes, c)
	}
	return classes
}

// alike groups a part's classes, so that those which take the same items are searched as one.
func (part part) alike(merge bool) (groups [][]int, groupOf map[int]int) {
	// Each item splits every group into the classes that it has and those that it lacks.
	colour, colours := map[int]int{}, 0
	recolour := map[int]int{}
	var last []int
	for _, m := range part {
		if slices.Equal(m.classes, last) {
			continue
		}
		last = m.classes
		clear(recolour)
		for _, c := range m.classes {
			if _, done := recolour[colour[c]]; !done || !merge {
				colours++
				recolour[colour[c]] = colours
			}
			colour[c] = recolour[colour[c]]
		}
	}
	groupOf = make(map[int]int, len(colour))
	clear(recolour)
	for _, c := range slices.Sorted(maps.Keys(colour)) {
		group, known := recolour[colour[c]]
		if !known {
			group = len(groups)
			recolour[colour[c]], groups = group, append(groups, nil)
		}
		groups[group], groupOf[c] = append(groups[group], c), group
	}
	return groups, groupOf
}

// frontier returns the kinds, by cost, that no other beats on both cost and room.
func frontier(kinds []*kind) []*kind {
	slices.SortStableFunc(kinds, func(a, b *kind) int { return cmp.Compare(a.cost, b.cost) })
	var kept []*kind
next:
	for _, k := range kinds {
		for _, other := range slices.Backward(kept) {
			if Fits(k.room, other.room) {
				continue next
			}
		}
		kept = append(kept, k)
	}
	return kept
}
