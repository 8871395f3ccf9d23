package bootstrap

import (
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

func TestARerunKeepsEarlierOptionsAndAsksBeforeItDropsOne(t *testing.T) {
	simulate(t)
	run(t, apply+" -n ops --pass-role team/* --image-parameter images/* --feature-gates MachinePools=true", "", exit.OK)
	run(t, apply, "", exit.OK, "Keeping team/* in --pass-role", "is up to date", "--namespace ops", "featureGates.MachinePools=true")
	run(t, apply+" --pass-role team/*,batch --image-parameter images/*", "", exit.OK, "UPDATE_COMPLETE")
	run(t, apply+" --pass-role batch", "", exit.Failed, "has team/* in --pass-role, which this run takes away", "nothing was changed")
	run(t, apply+" --pass-role=", "y\n", exit.OK, "UPDATE_COMPLETE")
}

// The account waits for reports of its nodes, as the sandbox's does. With four zones, the second is cac1-az3.
func TestANewClusterAvoidsTheZonesThatEKSRefuses(t *testing.T) {
	const region, create = "ca-central-1", "create-ha-cluster --yes --name prod --region ca-central-1"
	types := catalog.EmbeddedIn(region, region+"a", region+"b", region+"c", region+"d")
	sim, _ := simulateWith(t, awssim.Options{Catalog: types, AwaitBoots: true, AwaitDrains: true})
	run(t, create+" --zones ca-central-1a,ca-central-1b,ca-central-1c", "", exit.Failed, "no control plane in ca-central-1b (cac1-az3)")
	run(t, create+" --system-instance-type m99.large", "", exit.Failed, "ca-central-1a does not offer m99.large")
	if created := sim.Requests().Counts["cloudformation:CreateStack"]; created > 0 {
		t.Errorf("%d stacks were created", created)
	}
	run(t, create+" --api-access 203.0.113.0/24", "", exit.OK)
	zones := lo.Map(sim.Instances(), func(i awssim.Instance, _ int) string { return i.Zone })
	if !lo.ElementsMatch(zones, []string{region + "a", region + "c", region + "d"}) {
		t.Errorf("the system nodes are in %v", zones)
	}
	run(t, create, "", exit.OK, "Keeping 203.0.113.0/24 in --api-access", "is up to date")
	run(t, "delete-ha-cluster --yes --name prod --region "+region, "", exit.OK)
}
