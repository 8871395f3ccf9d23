package binpack

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// solver packs one part of a problem.
type solver struct {
	problem *Problem
	dims    int
	// items is sorted by lane, and within a lane by falling bulk.
	items []item
	all   pool
	kinds []*kind
	// classes holds each class's kinds, by cost.
	classes [][]*kind
	// reaches are the distinct sets of classes that items may go in.
	reaches []reach
	// regions are the sets of classes that the relaxation has rows for. The first has them all.
	regions  []bitset.Set
	counters counters
	spare    Spare

	// open holds the classes that may be bought at present.
	open bitset.Set
	// budgets is nil when they are not being kept to.
	budgets []int64

	// steps counts the work done, and the search for savings ends once it passes allowed.
	steps, allowed int
	random         *rand.Rand
	cover          lp.Covering
	sack           lp.Knapsack
	filler         filler
	common         bitset.Set
}

type item struct {
	// id, count and sources are its number, its count and its classes in the problem.
	id, count int
	sources   []int
	size      []int64
	marks     []CounterRule
	rank      int
	reach     int
	// narrow is true when some class of the part will not take it.
	narrow bool
	// bulk is its size as a share of the part's.
	bulk float64
	// lane is shared by items of about the same proportions.
	lane int
}

// A reach is the classes that some items may go in.
type reach struct {
	classes bitset.Set
	// regions are those that have all of its classes.
	regions []int
}

// A kind is a type of bin within one of the solver's classes.
type kind struct {
	id, class int
	cost      float64
	room      []int64
	uses      []LimitUse
	// source and position say which Type of the problem it is.
	source, position int
}

// leastCost keeps ratios finite when a bin is free.
const leastCost = 1e-9

// newSolver prepares a part. With budgets to keep to, a type that another beats may still be needed.
func newSolver(p *Problem, part part, budgeted bool) *solver {
	s := &solver{problem: p, dims: len(p.Items[part[0].item].Size), random: rand.New(rand.NewPCG(1, 2))}
	groups, groupOf := part.alike(!budgeted)
	for class, sources := range groups {
		var kinds []*kind
		for _, source := range sources {
			block := make([]kind, len(p.Classes[source].Types))
			for i, t := range p.Classes[source].Types {
				block[i] = kind{class: class, cost: max(t.Cost, leastCost), room: t.Capacity, uses: t.Uses, source: source, position: i}
				kinds = append(kinds, &block[i])
			}
		}
		if len(sources) > 1 {
			kinds = frontier(kinds)
		}
		s.classes, s.kinds = append(s.classes, kinds), append(s.kinds, kinds...)
	}
	for i, k := range s.kinds {
		k.id = i
	}
	s.open, s.common = bitset.Full(len(groups)), bitset.New(len(groups))
	s.addItems(p, part, groupOf)
	s.arrange()
	s.chooseRegions()
	return s
}

func (s *solver) addItems(p *Problem, part part, groupOf map[int]int) {
	reachOf, counterOf := map[string]int{}, map[int]int{}
	s.items = make([]item, len(part))
	for i, m := range part {
		from := &p.Items[m.item]
		it := item{id: m.item, count: m.count, sources: m.classes, size: from.Size, marks: slices.Clone(from.Counters), rank: from.Rank}
		if i > 0 && slices.Equal(m.classes, part[i-1].classes) {
			it.reach = s.items[i-1].reach
		} else {
			classes := bitset.New(len(s.classes))
			for _, c := range m.classes {
				classes.Add(groupOf[c])
			}
			if it.reach = number(reachOf, classes.Key()); it.reach == len(s.reaches) {
				s.reaches = append(s.reaches, reach{classes: classes})
			}
		}
		it.narrow = !s.open.SubsetOf(s.reaches[it.reach].classes)
		for j := range it.marks {
			it.marks[j].Counter = number(counterOf, it.marks[j].Counter)
		}
		s.items[i] = it
	}
	s.counters = newCounters(len(counterOf))
}

// number returns a key's number, giving the next one to a new key.
func number[K comparable](numbers map[K]int, key K) int {
	n, known := numbers[key]
	if !known {
		n = len(numbers)
		numbers[key] = n
	}
	return n
}

// kindsIn returns the kinds of some classes that the budgets allow.
func (s *solver) kindsIn(classes bitset.Set) []*kind {
	kinds := make([]*kind, 0, min(len(s.kinds), 256))
	for class := range classes.All() {
		for _, k := range s.classes[class] {
			if s.affordable(k) > 0 {
				kinds = append(kinds, k)
			}
		}
	}
	return kinds
}

// affordable returns how many bins of a kind the budgets allow.
func (s *solver) affordable(k *kind) int {
	most := int64(math.MaxInt32)
	if s.budgets != nil {
		for _, use := range k.uses {
			most = min(most, s.budgets[use.Limit]/use.Amount)
		}
	}
	return int(most)
}

// spend takes bins of a kind from the budgets, or with a negative count gives them back.
func (s *solver) spend(k *kind, count int) {
	if s.budgets != nil {
		for _, use := range k.uses {
			s.budgets[use.Limit] -= use.Amount * int64(count)
		}
	}
}

func (s *solver) takes(class int, it *item) bool {
	return !it.narrow || s.reaches[it.reach].classes.Has(class)
}
