package cluster_test

import (
	"math"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func TestRemovingAReservedNodeSavesOnlyItsFeeAndVolumes(t *testing.T) {
	model := cluster.NewCostModel(&v1alpha1.ProvisionerSpec{Pricing: v1alpha1.Pricing{NodeFee: "0.05"}})
	volumes := model.DiskCost(0)
	for capacityType, want := range map[v1alpha1.CapacityType]cluster.HourlyCost{
		v1alpha1.OnDemand: {Bill: 2.05, Cost: 2.05 + volumes},
		v1alpha1.Spot:     {Bill: 2.05, Cost: 2.05 + volumes},
		v1alpha1.Reserved: {Bill: 0.05, Cost: 0.052 + volumes},
	} {
		price, cost := model.Quote(2, capacityType, 0, nil)
		machine := &v1alpha1.Machine{Status: v1alpha1.MachineStatus{CapacityType: capacityType}}
		saved := model.SavedByRemoving(&cluster.Node{Machine: machine, Price: price, Cost: cost})
		if off := saved.Minus(want); price != 2 || math.Abs(off.Bill)+math.Abs(off.Cost) > 1e-9 {
			t.Errorf("%s has a price of %v and saves %+v, want 2 and %+v", capacityType, price, saved, want)
		}
		if added := model.AddedByLaunching(&cluster.Offering{CapacityType: capacityType, Price: price, Cost: cost}); added != saved {
			t.Errorf("%s adds %+v when it is launched, but saves %+v when it is removed", capacityType, added, saved)
		}
	}
}
