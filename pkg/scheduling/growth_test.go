package scheduling_test

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestGrowthLaunchesALargerNodeOnlyWhereItsRoomCanBeUsed(t *testing.T) {
	web := func() testobjects.PodBuilder { return pod("web").Requests("1", "1Gi") }
	inZoneB := web().Select(zone, zoneB)
	for name, test := range map[string]struct {
		objects objects
		larger  bool
	}{
		"ordinary pods":        {objects{c5(), web()}, true},
		"beside a small node":  {objects{c5(), machine("m", "c5.large", zoneA), inZoneB}, true},
		"beside free room":     {objects{c5(), machine("m", "c5.24xlarge", zoneA), inZoneB}, false},
		"far from a limit":     {objects{c5().Limits("cpu", "1000"), web()}, true},
		"near a limit":         {objects{c5().Limits("cpu", "12"), web()}, false},
		"GPUs":                 {objects{provisioner("default").Families("g5"), web().Requests("1", "1Gi", "nvidia.com/gpu", "1")}, false},
		"one for each node":    {objects{c5(), web().Avoid("web", host)}, false},
		"avoiding another app": {objects{c5(), web().Avoid("db", host)}, true},
		"a host port":          {objects{c5(), web().HostPort(80)}, false},
		"another Provisioner":  {objects{provisioner("other").Families("c5"), web()}, false},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := testobjects.Snapshot(test.objects...)
			steady := scheduling.Plan(snapshot)
			snapshot.Growth = map[string]cluster.Growth{
				"default": {Added: catalog.Resources{MilliCPU: 20_000, Memory: 20 << 30}, Span: 3 * time.Minute},
			}
			growing := scheduling.Plan(snapshot)
			if len(steady.Machines) != 1 || len(growing.Machines) != 1 || (growing.Price > steady.Price) != test.larger {
				t.Errorf("planned %v, and %v under growth; want larger: %t", summary(steady), summary(growing), test.larger)
			}
		})
	}
}

func TestDuringGrowthANodeSuitsTheUsualMixOfCPUAndMemory(t *testing.T) {
	for gibPerCPU, want := range map[int64]string{1: "c5.2xlarge", 4: "m5.2xlarge"} {
		snapshot := testobjects.Snapshot(provisioner("default").Families("c5", "m5"), pod("job").Requests("7", "7Gi"))
		snapshot.Growth = map[string]cluster.Growth{"default": {
			Added: catalog.Resources{MilliCPU: 1000, Memory: 1 << 30}, Span: time.Minute,
			Total: catalog.Resources{MilliCPU: 100_000, Memory: 100 * gibPerCPU << 30},
		}}
		plan := scheduling.Plan(snapshot)
		if len(plan.Machines) != 1 || plan.Machines[0].Candidates[0].InstanceType != want {
			t.Errorf("where pods have %d GiB for each CPU, planned %v, want %s", gibPerCPU, summary(plan), want)
		}
	}
}
