package planner

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"runtime"
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

var recordPrices = flag.Bool("record-prices", false, "write the prices of today's plans to "+pricesFile)

const (
	pricesFile = "testdata/prices.json"
	// priceTolerance is the share by which a plan's price may exceed the recorded one.
	priceTolerance = 0.002
	howToRecord    = "go test ./test/planner -run TestPlanPrices -record-prices"
)

// pricedWorkloads returns generated workloads by name. They range from a few pods to many, and one runs into a limit.
func pricedWorkloads() map[string]*workloads.Workload {
	all := map[string]*workloads.Workload{}
	for _, kind := range workloads.Kinds() {
		for _, pods := range []int{8, 50, 500, 3000} {
			for seed := uint64(1); seed <= 2; seed++ {
				all[fmt.Sprintf("%s/pods=%d/seed=%d", kind, pods, seed)] = workloads.Generate(kind, pods, seed)
			}
		}
	}
	all["services/pods=30000/seed=1"] = workloads.Generate(workloads.Services, 30_000, 1)

	// The first Provisioner reaches its limit, and the rest of the pods overflow to the second.
	limited := workloads.Generate(workloads.Services, 1000, 1)
	first, second := limited.Provisioners[0], limited.Provisioners[0].DeepCopy()
	first.Spec.Weight = 10
	first.Spec.Limits = testobjects.Resources("cpu", "300")
	second.Name = "overflow"
	limited.Provisioners = []*v1alpha1.Provisioner{first, second}
	all["services/pods=1000/limited"] = limited
	return all
}

// TestPlanPrices fails when a change makes plans more expensive. A plan depends only on its input, so this is never flaky.
func TestPlanPrices(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the prices are recorded on amd64; elsewhere Go fuses multiplications and additions, which changes the search's path")
	}
	prices := map[string]float64{}
	for name, workload := range pricedWorkloads() {
		plan := scheduling.Plan(workload.Snapshot(testobjects.Catalog()))
		if len(plan.Unschedulable) > 0 {
			t.Fatalf("%s: %d pods are not placed: %s", name, len(plan.Unschedulable), plan.Unschedulable[0].Reason)
		}
		prices[name] = math.Round(plan.Price*1e6) / 1e6
	}
	if *recordPrices {
		lo.Must0(os.WriteFile(pricesFile, append(lo.Must(json.MarshalIndent(prices, "", "  ")), '\n'), 0o600))
		return
	}

	var recorded map[string]float64
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(pricesFile)), &recorded))
	for name, price := range prices {
		switch want, known := recorded[name]; {
		case !known:
			t.Errorf("%s has no recorded price. Run: %s", name, howToRecord)
		case price > want*(1+priceTolerance):
			t.Errorf("%s costs $%g an hour, %.2f%% above the recorded $%g. If the catalog changed, or that is intended, run: %s",
				name, price, 100*(price/want-1), want, howToRecord)
		case price < want:
			t.Logf("%s fell from $%g to $%g an hour. To keep the gain, run: %s", name, want, price, howToRecord)
		}
	}
}
