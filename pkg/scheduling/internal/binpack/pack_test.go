package binpack

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomProblem has classes that double in size, and items that all fit the largest.
func randomProblem(random *rand.Rand, items, mostCount int) *Problem {
	p := &Problem{Limits: []int64{1 << 40}}
	for range 1 + random.IntN(30) {
		var class Class
		for size := int64(1); size <= 8; size *= 2 {
			room := []int64{10 * size, (6 + random.Int64N(10)) * size, 3 + 3*size}
			class.Types = append(class.Types, BinType{Cost: float64(size) * (1 + random.Float64()/2), Capacity: room, Uses: []LimitUse{{0, size}}})
		}
		p.Classes = append(p.Classes, class)
	}
	for range items {
		item := Item{Size: []int64{random.Int64N(30), random.Int64N(30), 1}, Count: 1 + random.IntN(mostCount), Rank: random.IntN(3)}
		first, every := random.IntN(len(p.Classes)), random.IntN(4) == 0
		for c := range p.Classes {
			if c == first || every {
				item.Classes = append(item.Classes, c)
			}
		}
		if random.IntN(3) == 0 {
			item.Counters = []CounterRule{{Counter: random.IntN(3), Adds: 1, Cap: []int32{1, 2, NoCap}[random.IntN(3)]}}
		}
		p.Items = append(p.Items, item)
	}
	return p
}

// check returns the cost of a packing, and how many items it leaves out.
func check(t *testing.T, p *Problem, bins []Bin) (cost float64, missing int) {
	t.Helper()
	packed := make([]int, len(p.Items))
	for _, b := range bins {
		checkBin(t, p, b)
		cost += p.Classes[b.Class].Types[b.Type].Cost * float64(b.Copies)
		for _, sh := range b.Contents {
			packed[sh.Item] += sh.Count * b.Copies
		}
	}
	for i, item := range p.Items {
		if missing += item.Count - packed[i]; packed[i] > item.Count {
			t.Fatalf("item %d is packed %d times, and there are %d", i, packed[i], item.Count)
		}
	}
	if left := p.left(bins); left[0] < 0 {
		t.Fatalf("the budget is overdrawn by %d", -left[0])
	}
	return cost, missing
}

func checkBin(t *testing.T, p *Problem, b Bin) {
	t.Helper()
	load, counts, caps := make([]int64, 3), [3]int32{}, [3]int32{NoCap, NoCap, NoCap}
	for _, sh := range b.Contents {
		item := p.Items[sh.Item]
		if addTo(load, item.Size, sh.Count); !slices.Contains(item.Classes, b.Class) {
			t.Fatalf("item %d is in class %d", sh.Item, b.Class)
		}
		for _, m := range item.Counters {
			counts[m.Counter], caps[m.Counter] = counts[m.Counter]+int32(sh.Count), min(caps[m.Counter], m.Cap)
		}
	}
	if !Fits(load, p.Classes[b.Class].Types[b.Type].Capacity) || counts[0] > caps[0] || counts[1] > caps[1] || counts[2] > caps[2] {
		t.Fatalf("bin %+v has a load of %v, and counts of %v with caps of %v", b, load, counts, caps)
	}
}

func TestPackingsAreValidAndAboveTheBound(t *testing.T) {
	for seed := range uint64(45) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := randomProblem(random, 1+random.IntN(60), []int{1, 5, 60}[seed%3])
		cost, missing := check(t, p, Solve(p, []Effort{Quick, Thorough}[seed%2]))
		if bound := LowerBound(p, Spare{}, 0); missing > 0 || bound > cost*(1+1e-9) {
			t.Fatalf("seed %d: %d items are left out, at a cost of %f with a bound of %f", seed, missing, cost, bound)
		}
		p.Limits[0] = int64(cost / 2)
		check(t, p, Solve(p, Quick))
	}
}

func TestThePatternBoundIsBelowTheOptimum(t *testing.T) {
	for seed := range uint64(200) {
		p := randomProblem(rand.New(rand.NewPCG(seed, 1)), 4, 3)
		for _, part := range split(p, false) {
			s := newSolver(p, part, false)
			s.allow(1e7)
			if bound, optimum := s.generate(nil).bound, costOf(s.exact(s.all)); bound > optimum*(1+1e-9) {
				t.Fatalf("seed %d: the bound is %f, and the optimum %f", seed, bound, optimum)
			}
		}
	}
}

func TestABudgetGoesToTheFirstRank(t *testing.T) {
	p := &Problem{
		Limits:  []int64{2},
		Classes: []Class{{Types: []BinType{{Cost: 1, Capacity: []int64{10, 10, 10}, Uses: []LimitUse{{0, 1}}}}}},
		Items: []Item{
			{Size: []int64{5, 5, 1}, Count: 4, Classes: []int{0}, Rank: 1},
			{Size: []int64{6, 1, 1}, Count: 2, Classes: []int{0}},
			{Size: []int64{4, 1, 1}, Count: 1, Classes: []int{0}, Rank: 2},
		},
	}
	bins := Solve(p, Thorough)
	for _, b := range bins {
		if slices.ContainsFunc(b.Contents, func(sh ItemCount) bool { return sh.Item == 0 }) {
			t.Errorf("bin %+v has an item of the second rank, for which the first leaves no room", b)
		}
	}
	if _, missing := check(t, p, bins); missing != 4 {
		t.Errorf("%d items are left out, want the 4 of the second rank", missing)
	}
}
