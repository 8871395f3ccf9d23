package binpack

import (
	"slices"
	"testing"
)

func TestALimitGoesToTheFirstRank(t *testing.T) {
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
		if slices.ContainsFunc(b.Contents, func(held ItemCount) bool { return held.Item == 0 }) {
			t.Errorf("bin %+v has an item of the second rank, for which the first leaves no room", b)
		}
	}
	if _, missing := check(t, p, bins); missing != 4 {
		t.Errorf("%d items are left out, want the 4 of the second rank", missing)
	}
}

func TestALaterTierIsUsedOnlyPastALimit(t *testing.T) {
	p := &Problem{
		Classes: []Class{
			{Types: []BinType{{Cost: 10, Capacity: []int64{10}, Uses: []LimitUse{{0, 1}}}}},
			{Types: []BinType{{Cost: 1, Capacity: []int64{10}}}, Tier: 1},
		},
		Items: []Item{{Size: []int64{5}, Count: 10, Classes: []int{0, 1}}},
	}
	for limit, want := range map[int64]float64{9: 50, 2: 23, 0: 5} {
		p.Limits = []int64{limit}
		if cost, missing := check(t, p, Solve(p, Thorough)); cost != want || missing > 0 {
			t.Errorf("with a limit of %d, %d items are left out at a cost of %f, want none at %f", limit, missing, cost, want)
		}
	}
}

func TestExpensiveBinsAreUsedWhenOnlyTheyFitALimit(t *testing.T) {
	one := []LimitUse{{0, 1}}
	p := &Problem{
		Limits:  []int64{3},
		Classes: []Class{{Types: []BinType{{Cost: 1, Capacity: []int64{10}, Uses: one}, {Cost: 8, Capacity: []int64{40}, Uses: one}}}},
		Items:   []Item{{Size: []int64{10}, Count: 12, Classes: []int{0}}},
	}
	if cost, missing := check(t, p, Solve(p, Thorough)); cost != 24 || missing > 0 {
		t.Errorf("%d items are left out at a cost of %f, want none at 24", missing, cost)
	}
}
