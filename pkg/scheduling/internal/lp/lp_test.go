package lp

import (
	"math"
	"math/rand/v2"
	"testing"
)

// An answer is optimal when its amounts and its dual values are both feasible, and come to the same sum.

const slack = 1e-6

func TestCoveringIsOptimal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var cover Covering
	for range 300 {
		demand := make([]float64, 1+random.IntN(8))
		for i := range demand {
			demand[i] = float64(1 + random.IntN(20))
		}
		cover.Reset(demand)
		for j := range 30 {
			entries := []Entry{{j % len(demand), float64(1 + random.IntN(3))}}
			if other := random.IntN(len(demand)); other != entries[0].Row {
				entries = append(entries, Entry{other, float64(1 + random.IntN(3))})
			}
			cover.Add(float64(1+random.IntN(5)), entries)
			if j%10 == 9 {
				cover.Solve()
			}
		}
		checkCover(t, &cover, demand)
	}
}

func checkCover(t *testing.T, cover *Covering, demand []float64) {
	t.Helper()
	gap, met := 0.0, make([]float64, len(demand))
	for j, amount := range cover.Amounts() {
		gap += amount * cover.costs[j]
		for _, e := range cover.column(j) {
			met[e.Row] += amount * e.Value
		}
		if cover.ColumnValue(j) > cover.costs[j]+slack {
			t.Fatalf("column %d has a value of %f and costs %f", j, cover.ColumnValue(j), cover.costs[j])
		}
	}
	for i, amount := range demand {
		gap -= amount * cover.Dual(i)
		if met[i] < amount-slack {
			t.Fatalf("row %d gets %f of %f", i, met[i], amount)
		}
	}
	if math.Abs(gap) > slack {
		t.Fatalf("the cost and the dual value differ by %g", gap)
	}
}

func TestKnapsackIsOptimal(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var knapsack Knapsack
	for range 300 {
		dims, items := 1+random.IntN(4), make([]KnapsackItem, 1+random.IntN(12))
		for i := range items {
			items[i] = KnapsackItem{Value: random.Float64(), Max: float64(1 + random.IntN(4))}
			for range dims {
				items[i].Size = append(items[i].Size, float64(random.IntN(6))/20)
			}
		}
		knapsack.Solve(dims, items)
		gap, used := 0.0, make([]float64, dims)
		for i, item := range items {
			margin := item.Value
			for d, share := range item.Size {
				margin, used[d] = margin-knapsack.Duals[d]*share, used[d]+knapsack.Amounts[i]*share
			}
			gap += max(margin, 0)*item.Max - knapsack.Amounts[i]*item.Value
		}
		for d, dual := range knapsack.Duals {
			gap += dual
			if used[d] > 1+slack || dual < -slack {
				t.Fatalf("dimension %d is %f used, at a dual value of %f", d, used[d], dual)
			}
		}
		if math.Abs(gap) > slack {
			t.Fatalf("the bound and the value differ by %g", gap)
		}
	}
}
