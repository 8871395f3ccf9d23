package scheduling_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestTiesGoToTheLowerListPrice(t *testing.T) {
	adjusted := func(adjustment v1alpha1.PriceAdjustment) testobjects.ProvisionerBuilder {
		p := provisioner("default").Families("c5", "r5")
		p.Spec.Pricing.Adjustments = []v1alpha1.PriceAdjustment{adjustment}
		return p
	}
	free := v1alpha1.PriceAdjustment{Percent: new(int32(-100))}
	reserved := adjusted(free).Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, string(v1alpha1.Reserved))
	reserved.Status.CapacityReservations = []v1alpha1.CapacityReservation{
		{ID: "cr-1", InstanceType: "r5.2xlarge", Zone: zoneA, Slots: 1}, {ID: "cr-2", InstanceType: "c5.large", Zone: zoneA, Slots: 1},
	}
	for name, p := range map[string]testobjects.ProvisionerBuilder{
		"free": adjusted(free), "one price": adjusted(v1alpha1.PriceAdjustment{PricePerHour: "0.5"}), "reserved": reserved,
	} {
		moving := testobjects.Snapshot(p, machine("old", "r5.4xlarge", zoneA), pod("p").OwnedBy(cluster.KindReplicaSet, "p").On("old"))
		for _, result := range []*scheduling.Result{
			scheduling.Plan(testobjects.Snapshot(p, pod("p"))), scheduling.NewPlanner(moving).Replan(moving.Nodes, scheduling.Options{}),
		} {
			if len(result.Machines) != 1 {
				t.Fatalf("%s: the plan is %q", name, summary(result))
			}
			if candidates := result.Machines[0].Candidates; len(candidates) != 1 || candidates[0].InstanceType != "c5.large" {
				t.Errorf("%s: the candidates are %v, want c5.large alone", name, candidates)
			}
		}
	}
}
