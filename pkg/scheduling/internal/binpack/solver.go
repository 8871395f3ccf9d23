package binpack

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
)

// solver holds one component of a problem, renumbered for speed, and the state that all stages share.
type solver struct {
	problem *Problem
	dims    int
	// items is sorted by bucket, and within a bucket from the largest. all has every copy of them.
	items []item
	all   multiset
	types []*binType
	// classes holds each class's types, from the cheapest.
	classes   [][]*binType
	classSets []classSet
	// rowGroups are the sets of classes that have rows in the LP relaxation. The first has every class.
	rowGroups []bitset.Set
	counters  counters
	existing  FreeCapacity

	// open holds the classes from which bins may be opened at present.
	open bitset.Set
	// remaining holds what is left of each limit. It is nil while limits are ignored.
	remaining []int64

	// steps counts the work done. The current search ends once it passes maxSteps.
	steps, maxSteps int
	random          *rand.Rand

	// The rest is memory that calls reuse.
	covering lp.Covering
	knapsack lp.Knapsack
	filler   filler
	common   bitset.Set
}

type item struct {
	// id is its index in the problem, and problemClasses are its classes there.
	id             int
	problemClasses []int
	count, rank    int
	size           []int64
	counters       []CounterRule
	classSet       int
	// restricted is true when some class of the component does not accept it.
	restricted bool
	// relativeSize is its share of the component's demand, summed over the dimensions.
	relativeSize float64
	// bucket is shared by items of about the same proportions.
	bucket int
}

// A classSet is the classes that some items may go in.
type classSet struct {
	classes bitset.Set
	// rowGroups lists the row groups that contain all of those classes.
	rowGroups []int
}

// A binType is a BinType within one of the solver's classes.
type binType struct {
	id, class int
	cost      float64
	capacity  []int64
	uses      []LimitUse
	// problemClass and problemType are its indexes in the problem.
	problemClass, problemType int
}

// minCost keeps ratios finite when a bin is free.
const minCost = 1e-9

// limitMode says whether a solver will keep to the limits. If so it keeps dominated types, since they may use less of one.
type limitMode bool

const (
	ignoringLimits limitMode = false
	keepingLimits  limitMode = true
)

func newSolver(p *Problem, c component, mode limitMode) *solver {
	s := &solver{problem: p, dims: len(p.Items[c[0].item].Size), random: rand.New(rand.NewPCG(1, 2))}
	groups, groupOf := c.groupClasses(mode == ignoringLimits)
	for _, group := range groups {
		s.addClass(group)
	}
	s.open = bitset.Full(len(groups))
	s.common = bitset.New(len(groups))
	s.addItems(c, groupOf)
	s.sortIntoBuckets()
	s.chooseRowGroups()
	return s
}

// addClass merges some of the problem's classes into one of the solver's.
func (s *solver) addClass(problemClasses []int) {
	var types []*binType
	for _, class := range problemClasses {
		block := make([]binType, len(s.problem.Classes[class].Types))
		for i, t := range s.problem.Classes[class].Types {
			block[i] = binType{cost: max(t.Cost, minCost), capacity: t.Capacity, uses: t.Uses, problemClass: class, problemType: i}
			types = append(types, &block[i])
		}
	}
	if len(problemClasses) > 1 {
		types = undominated(types)
	}
	for _, t := range types {
		t.id, t.class = len(s.types), len(s.classes)
		s.types = append(s.types, t)
	}
	s.classes = append(s.classes, types)
}

func (s *solver) addItems(c component, groupOf map[int]int) {
	classSetOf, counterOf := map[string]int{}, map[int]int{}
	s.items = make([]item, len(c))
	for i, m := range c {
		from := &s.problem.Items[m.item]
		it := item{id: m.item, problemClasses: m.classes, count: m.count, rank: from.Rank, size: from.Size}
		if i > 0 && slices.Equal(m.classes, c[i-1].classes) {
			it.classSet = s.items[i-1].classSet
		} else {
			classes := bitset.New(len(s.classes))
			for _, class := range m.classes {
				classes.Add(groupOf[class])
			}
			it.classSet = number(classSetOf, classes.Key())
			if it.classSet == len(s.classSets) {
				s.classSets = append(s.classSets, classSet{classes: classes})
			}
		}
		it.restricted = !s.open.SubsetOf(s.classesFor(&it))
		for _, rule := range from.Counters {
			rule.Counter = number(counterOf, rule.Counter)
			it.counters = append(it.counters, rule)
		}
		s.items[i] = it
	}
	s.counters.state = slices.Repeat([]counter{{limit: NoCap}}, len(counterOf))
}

// number returns a key's number, and gives the next one to a new key.
func number[K comparable](numbers map[K]int, key K) int {
	n, known := numbers[key]
	if !known {
		n = len(numbers)
		numbers[key] = n
	}
	return n
}

// allowSteps sets how long the next search may run.
func (s *solver) allowSteps(steps float64) { s.maxSteps = s.steps + int(steps) }

// typesIn returns the types of some classes that the limits still allow.
func (s *solver) typesIn(classes bitset.Set) []*binType {
	types := make([]*binType, 0, min(len(s.types), 256))
	for class := range classes.All() {
		for _, t := range s.classes[class] {
			if s.allowedBins(t) > 0 {
				types = append(types, t)
			}
		}
	}
	return types
}

// allowedBins returns how many more bins of a type the limits allow.
func (s *solver) allowedBins(t *binType) int {
	bins := int64(math.MaxInt32)
	if s.remaining != nil {
		for _, use := range t.uses {
			bins = min(bins, s.remaining[use.Limit]/use.Amount)
		}
	}
	return int(bins)
}

// useLimits counts bins of a type against the limits. A negative count gives them back.
func (s *solver) useLimits(t *binType, count int) {
	if s.remaining != nil {
		UseLimits(s.remaining, t.uses, count)
	}
}

func (s *solver) classesFor(it *item) bitset.Set { return s.classSets[it.classSet].classes }

func (s *solver) accepts(class int, it *item) bool {
	return !it.restricted || s.classesFor(it).Has(class)
}

// copiesThatFit returns how many copies of an item fit in a capacity, and are allowed by the current bin's counters.
func (s *solver) copiesThatFit(it *item, capacity []int64) int {
	return min(timesIn(it.size, capacity), s.counters.allowed(it.counters))
}
