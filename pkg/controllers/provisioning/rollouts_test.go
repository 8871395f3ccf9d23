package provisioning

import (
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// revision returns a pod of the Deployment "web" that was created at build.Now.
func revision(hash, name string) build.PodBuilder {
	pod := build.Pod("web").Named(name).Requests("1", "1Gi")
	pod.CreationTimestamp = metav1.NewTime(build.Now)
	return pod.Label(appsv1.DefaultDeploymentUniqueLabelKey, hash).OwnedBy("ReplicaSet", "web-"+hash)
}

func TestARolloutsPodsWaitOnlyForRoomThatIsComing(t *testing.T) {
	type objects = []runtime.Object
	node, cordoned := build.Node("n", "m5.xlarge", build.ZoneA), build.Node("n", "m5.xlarge", build.ZoneA).Cordon()
	running, stopping := revision("old", "running").On("n"), revision("old", "stopping").On("n").Terminating(time.Minute)
	starting, stalled := revision("new", "starting").On("n").Unready(), revision("new", "stalled").On("n").Unready()
	stalled.CreationTimestamp = metav1.NewTime(build.Now.Add(-5 * time.Minute))
	pending := revision("new", "pending")
	for name, test := range map[string]struct {
		objects objects
		planned int
	}{
		"an old pod is stopping":         {objects{node, stopping, pending}, 0},
		"a new pod is starting":          {objects{node, running, starting, pending}, 0},
		"more new pods than old ones":    {objects{node, running, stopping, pending.Replicas(5)}, 3},
		"the rollout needs this pod":     {objects{node, running, pending}, 1},
		"the rollout has stalled":        {objects{node, running, stalled, pending}, 1},
		"the new pod is larger":          {objects{node, stopping, revision("new", "large").Requests("2", "1Gi")}, 1},
		"the old pod's node is cordoned": {objects{cordoned, stopping, pending}, 1},
		"a scale-out with no rollout":    {objects{node, starting, pending}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if got := len(withoutRolloutPods(build.Snapshot(test.objects...)).Pending); got != test.planned {
				t.Errorf("%d pods are planned for, want %d", got, test.planned)
			}
		})
	}
}

// Nothing changes in the cluster, so only the loop's own timer can end the wait.
func TestAPodGetsANodeWhenTheOldOneNeverStops(t *testing.T) {
	clock := clocktesting.NewFakeClock(build.Now)
	api := testrig.NewAPI(clock)
	cache := build.State(state.Options{}, build.Provisioner("default"), build.Node("n", "m5.large", build.ZoneA),
		revision("old", "stopping").On("n").Terminating(time.Hour), revision("new", "pending"))
	provisioning := New(testrig.Env(api, cache, clock, new(settings.Default())))
	var launched v1alpha1.MachineList
	for {
		result := lo.Must(provisioning.Pass(t.Context()))
		lo.Must0(api.List(t.Context(), &launched))
		if len(launched.Items) > 0 || result == (loop.Result{}) || clock.Since(build.Now) > time.Minute {
			break
		}
		clock.Step(time.Second)
	}
	if waited := clock.Since(build.Now); len(launched.Items) != 1 || waited < rolloutWait || waited > rolloutWait+5*time.Second {
		t.Errorf("%d Machines after %s, want one soon after %s", len(launched.Items), waited, rolloutWait)
	}
}
