package provisioning

import (
	"testing"
	"time"

	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// A replacement may be held for minutes, and a pod that is planned onto it must not wait as long.
func TestAReplacementAwaitsThePodsThatTakeItsSpareRoom(t *testing.T) {
	moving, late := build.Pod("moving").Requests("1", "1Gi"), build.Pod("late").OwnedBy("Job", "late").Requests("500m", "1Gi")
	replacement := build.Machine("new", "m5.2xlarge", build.ZoneA).Held().Awaiting(moving, 2)
	replacement.Spec.Replaces = []string{"old"}
	clock := clocktesting.NewFakeClock(build.Now)
	api, stored := testrig.NewAPI(clock), replacement.DeepCopy()
	stored.ResourceVersion = ""
	lo.Must0(api.Create(t.Context(), stored))
	replacement.UID, replacement.ResourceVersion = stored.UID, stored.ResourceVersion
	cache := build.State(state.Options{}, build.Provisioner("default"), replacement, late.Replicas(3))
	env := testrig.Env(api, cache, clock, new(settings.Default()))
	provisioning := New(env)
	for range 3 {
		lo.Must(provisioning.Pass(t.Context()))
		clock.Step(time.Minute)
	}
	counts := lo.Map(env.Snapshot().Node("new").ExpectedPods, func(awaited cluster.ExpectedPods, _ int) int { return awaited.Count })
	if !lo.ElementsMatch(counts, []int{2, 3}) {
		t.Errorf("it awaits %v pods, want its own 2 and the 3 late ones", counts)
	}
}
