package binpack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
)

// A component is some items that share no class with the others, so that they can be packed alone.
type component []member

// A member is an item of the problem, with the classes that it is to be packed in.
type member struct {
	item, count int
	classes     []int
}

// tierMode says which of its tiers an item may be packed in.
type tierMode bool

const (
	allTiers      tierMode = false
	firstTierOnly tierMode = true
)

// splitComponents finds the connected components of a problem, by union-find on the classes that share an item.
func splitComponents(p *Problem, tiers tierMode) []component {
	parent := lo.Range(len(p.Classes))
	find := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	members := make(component, 0, len(p.Items))
	for i := range p.Items {
		classes := p.usableClasses(&p.Items[i], tiers)
		for _, c := range classes {
			parent[find(c)] = find(classes[0])
		}
		if len(classes) > 0 && p.Items[i].Count > 0 {
			members = append(members, member{i, p.Items[i].Count, classes})
		}
	}
	byRoot := lo.GroupBy(members, func(m member) int { return find(m.classes[0]) })
	return slices.SortedFunc(maps.Values(byRoot), func(a, b component) int { return a[0].item - b[0].item })
}

// usableClasses returns those of an item's classes that have a type large enough for it.
func (p *Problem) usableClasses(item *Item, tiers tierMode) []int {
	classes := make([]int, 0, len(item.Classes))
	for _, c := range item.Classes {
		class := &p.Classes[c]
		tiersLater := 0
		if tiers == firstTierOnly && len(classes) > 0 {
			tiersLater = class.Tier - p.Classes[classes[0]].Tier
		}
		if tiersLater > 0 || !slices.ContainsFunc(class.Types, func(t BinType) bool { return Fits(item.Size, t.Capacity) }) {
			continue
		}
		if tiersLater < 0 {
			classes = classes[:0]
		}
		classes = append(classes, c)
	}
	return classes
}

// groupClasses groups the classes that accept the same items, so that they are searched as one. Without merge, each class
// is a group of its own.
func (c component) groupClasses(merge bool) (groups [][]int, groupOf map[int]int) {
	// This is partition refinement: each item gives a new colour to those classes of each colour that accept it.
	colour, recoloured := map[int]int{}, map[int]int{}
	colours := 0
	for i, m := range c {
		if i > 0 && slices.Equal(m.classes, c[i-1].classes) {
			continue
		}
		clear(recoloured)
		for _, class := range m.classes {
			if _, done := recoloured[colour[class]]; !done || !merge {
				colours++
				recoloured[colour[class]] = colours
			}
			colour[class] = recoloured[colour[class]]
		}
	}
	groups = lo.PartitionBy(slices.Sorted(maps.Keys(colour)), func(class int) int { return colour[class] })
	groupOf = make(map[int]int, len(colour))
	for group, classes := range groups {
		for _, class := range classes {
			groupOf[class] = group
		}
	}
	return groups, groupOf
}

// undominated sorts types by cost, and drops each one whose capacity another has for no more.
func undominated(types []*binType) []*binType {
	slices.SortStableFunc(types, func(a, b *binType) int { return cmp.Compare(a.cost, b.cost) })
	var kept []*binType
next:
	for _, t := range types {
		for _, other := range slices.Backward(kept) {
			if Fits(t.capacity, other.capacity) {
				continue next
			}
		}
		kept = append(kept, t)
	}
	return kept
}
