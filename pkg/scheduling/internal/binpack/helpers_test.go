package binpack

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomProblem has classes whose types double in size, items that all fit the largest, and one limit that is out of reach.
func randomProblem(random *rand.Rand, maxClasses, items, maxCount int) *Problem {
	p := &Problem{Limits: []int64{1 << 40}}
	for range 1 + random.IntN(maxClasses) {
		var class Class
		for size := int64(1); size <= 8; size *= 2 {
			capacity := []int64{10 * size, (6 + random.Int64N(10)) * size, 3 + 3*size}
			cost := float64(size) * (1 + random.Float64()/2)
			class.Types = append(class.Types, BinType{Cost: cost, Capacity: capacity, Uses: []LimitUse{{0, size}}})
		}
		p.Classes = append(p.Classes, class)
	}
	for range items {
		item := Item{Size: []int64{random.Int64N(30), random.Int64N(30), 1}, Count: 1 + random.IntN(maxCount), Rank: random.IntN(3)}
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

// valid reports whether a bin keeps to its capacity and to its items' classes and counters. It shares no code with the packer.
func valid(p *Problem, b Bin) bool {
	free := slices.Clone(p.Classes[b.Class].Types[b.Type].Capacity)
	counts := map[int]int32{}
	var rules []CounterRule
	for _, held := range b.Contents {
		item := p.Items[held.Item]
		if !slices.Contains(item.Classes, b.Class) {
			return false
		}
		for d, amount := range item.Size {
			free[d] -= amount * int64(held.Count)
		}
		for _, rule := range item.Counters {
			counts[rule.Counter] += rule.Adds * int32(held.Count)
			rules = append(rules, rule)
		}
	}
	return slices.Min(free) >= 0 && !slices.ContainsFunc(rules, func(rule CounterRule) bool { return counts[rule.Counter] > rule.Cap })
}

// check fails unless a packing is valid and within the limits. It returns its cost, and how many items it leaves out.
func check(t *testing.T, p *Problem, bins []Bin) (cost float64, missing int) {
	t.Helper()
	packed := make([]int, len(p.Items))
	used := make([]int64, len(p.Limits))
	for _, b := range bins {
		if b.Copies < 1 || len(b.Contents) == 0 || !valid(p, b) {
			t.Fatalf("bin %+v is not valid", b)
		}
		binType := p.Classes[b.Class].Types[b.Type]
		cost += binType.Cost * float64(b.Copies)
		for _, held := range b.Contents {
			packed[held.Item] += held.Count * b.Copies
		}
		for _, use := range binType.Uses {
			used[use.Limit] += use.Amount * int64(b.Copies)
		}
	}
	for i, item := range p.Items {
		if packed[i] > item.Count {
			t.Fatalf("item %d is packed %d times, and there are %d", i, packed[i], item.Count)
		}
		missing += item.Count - packed[i]
	}
	for i, limit := range p.Limits {
		if used[i] > limit {
			t.Fatalf("the bins use %d of a limit of %d", used[i], limit)
		}
	}
	return cost, missing
}

// bruteForce returns the least cost of all ways to divide the items among bins.
func bruteForce(p *Problem) float64 {
	var copies []ItemCount
	for i, item := range p.Items {
		copies = append(copies, slices.Repeat([]ItemCount{{i, 1}}, item.Count)...)
	}
	var assign func(left []ItemCount, bins [][]ItemCount) float64
	assign = func(left []ItemCount, bins [][]ItemCount) (cost float64) {
		if len(left) == 0 {
			for _, contents := range bins {
				cost += cheapestBin(p, contents)
			}
			return cost
		}
		cost = assign(left[1:], append(slices.Clone(bins), left[:1]))
		for i := range bins {
			fuller := slices.Clone(bins)
			fuller[i] = slices.Concat(bins[i], left[:1])
			cost = min(cost, assign(left[1:], fuller))
		}
		return cost
	}
	return assign(copies, nil)
}

func cheapestBin(p *Problem, contents []ItemCount) float64 {
	cost := math.Inf(1)
	for c, class := range p.Classes {
		for i, binType := range class.Types {
			if binType.Cost < cost && valid(p, Bin{Class: c, Type: i, Contents: contents}) {
				cost = binType.Cost
			}
		}
	}
	return cost
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
