package scheduling_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// This is the example in concepts/scheduling.md.
func TestPodsGoThroughTheStagesInOrder(t *testing.T) {
	snapshot := testobjects.Snapshot(
		c5(), node("running", "c5.large", zoneA), machine("booting", "c5.large", zoneB).Launched().Awaiting(half("api"), 1),
		half("api"), half("web").Spread(zone).Replicas(3), jobPod("worker").Requests("1", "1Gi").Replicas(2),
	)
	expect(t, scheduling.Plan(snapshot), "booting: 1 api", "running: 1 web", "c5.xlarge@b: 1 web, 2 worker", "c5.large@c: 1 web")
}
