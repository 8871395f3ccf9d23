package drain_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/machines"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// steeringRun drains the node "old" in zone A a second at a time, and carries out the taints and evictions.
type steeringRun struct {
	state   *state.Cache
	history *drain.History
	now     time.Time
	evicted []string
	wait    string
}

func replica(app, node string) PodBuilder {
	pod := Pod(app).Requests("100m", "").Named(app + "-" + node).On(node)
	pod.UID = types.UID(pod.Name)
	return pod
}

func newSteeringRun(items ...runtime.Object) *steeringRun {
	old := Machine("old", "m5.large", ZoneA).With(func(m *v1alpha1.Machine) {
		m.DeletionTimestamp = new(metav1.NewTime(Now))
		m.Status.Disruption = &v1alpha1.MachineDisruption{Action: "merge", Reason: v1alpha1.ReasonUnderutilized}
	})
	cache := State(state.Options{}, Provisioner("default"), old)
	r := &steeringRun{state: cache, history: drain.NewHistory(), now: Now}
	r.add(items...)
	return r
}

func (r *steeringRun) add(items ...runtime.Object) { Update(r.state, items...) }

func (r *steeringRun) snapshot() *cluster.Snapshot {
	return r.state.Snapshot(r.now, cluster.DefaultPolicy())
}

func (r *steeringRun) run(seconds int) {
	for range seconds {
		snapshot := r.snapshot()
		nodes := []drain.Node{{Node: snapshot.Node("old"), Target: cloud.Target{State: cloud.TargetNone}}}
		decision := drain.Decide(snapshot, nodes, r.history, drain.Timeouts{Batch: 10 * time.Second})
		r.history.Steering = decision.Steering
		r.wait = lo.FromPtr(decision.Plans[0].Wait).Reason
		for _, node := range slices.Concat(decision.Steer, decision.Unsteer) {
			object := node.Object.DeepCopy()
			machines.UntaintSteering(object)
			if slices.Contains(decision.Steer, node) {
				machines.TaintSteering(object, r.now)
			}
			r.state.Update(object)
		}
		for _, step := range decision.Plans[0].Steps {
			r.history.Attempts[step.Pod.UID] = drain.Attempt{Step: step, At: r.now, Outcome: drain.Accepted}
			r.evicted = append(r.evicted, step.Pod.Name)
		}
		r.now = r.now.Add(time.Second)
	}
}

func (r *steeringRun) expect(t *testing.T, tainted, evicted []string) {
	t.Helper()
	got := lo.FilterMap(r.snapshot().Nodes, func(node *cluster.Node, _ int) (string, bool) {
		_, has := node.TaintedAt(v1alpha1.TaintSteering)
		return node.Name, has
	})
	if !slices.Equal(got, tainted) || !slices.Equal(r.evicted, evicted) {
		t.Fatalf("after %s, %v are tainted and %v evicted; want %v and %v", r.now.Sub(Now), got, r.evicted, tainted, evicted)
	}
}

// pairWithRoom is a workload in zones A and B, with room beside its other replica, in that zone, and in zone C.
func pairWithRoom() []runtime.Object {
	return []runtime.Object{
		replica("web", "old"),
		Machine("b1", "m5.large", ZoneB), replica("web", "b1"), Machine("b2", "m5.large", ZoneB), Machine("c", "m5.large", ZoneC),
	}
}

func TestASuccessorIsKeptFromItsSiblingsZoneUntilItIsBound(t *testing.T) {
	r, zoneB := newSteeringRun(pairWithRoom()...), []string{"b1", "b2"}
	r.run(2)
	r.expect(t, zoneB, nil)
	r.run(5)
	r.expect(t, zoneB, []string{"web-old"})
	r.add(replica("web", "c").Unready())
	r.run(1)
	r.expect(t, nil, []string{"web-old"})
}

func TestAStartingNodeIsSteeredOnlyIfItCouldTakeTheSuccessor(t *testing.T) {
	reserved := Machine("b4", "m5.large", ZoneB).Held().WithNode(func(node NodeBuilder) { node.Taint("team", "") })
	reserved.Spec.Taints = []v1alpha1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
	r := newSteeringRun(append(pairWithRoom(), Machine("b3", "m5.large", ZoneB).Held(), reserved)...)
	r.run(2)
	r.expect(t, []string{"b1", "b2", "b3"}, nil)
}

func TestASuccessorIsSteeredToTheNodeOfItsOwnThatIsPaidFor(t *testing.T) {
	apart := func(node string) PodBuilder {
		return replica("web", node).Spread(corev1.LabelHostname, func(spread *corev1.TopologySpreadConstraint) {
			spread.WhenUnsatisfiable = corev1.ScheduleAnyway
		})
	}
	for placement, tainted := range map[v1alpha1.Placement][]string{
		v1alpha1.PlacementResilient: nil, v1alpha1.PlacementAllPreferences: {"a", "b", "c"},
	} {
		r := newSteeringRun(
			Provisioner("default").With(func(p *v1alpha1.Provisioner) { p.Spec.Placement = placement }), apart("old"),
			Machine("a", "m5.large", ZoneA), apart("a"), Machine("b", "m5.large", ZoneB), apart("b"),
			Machine("c", "m5.large", ZoneC), apart("c"), Machine("empty", "m5.large", ZoneA))
		r.run(5)
		r.expect(t, tainted, []string{"web-old"})
	}
}

func TestASuccessorThatFindsNoNodeIsNotSteeredForLong(t *testing.T) {
	r := newSteeringRun(pairWithRoom()...)
	r.run(20)
	r.expect(t, nil, []string{"web-old"})
}

func TestASuccessorIsSteeredWhileANodeStartsForIt(t *testing.T) {
	r := newSteeringRun(pairWithRoom()...)
	r.run(3)
	r.add(Machine("new", "m5.large", ZoneA).Launched().Awaiting(Pod("web").Requests("100m", ""), 1))
	r.run(100)
	r.expect(t, []string{"b1", "b2"}, []string{"web-old"})
	r.run(30)
	r.expect(t, nil, []string{"web-old"})
}

func TestATaintOutlastsARestartOnlyBriefly(t *testing.T) {
	r := newSteeringRun(pairWithRoom()...)
	r.run(3)
	r.state.Delete(replica("web", "old").Pod)
	r.history = drain.NewHistory()
	r.run(5)
	r.expect(t, []string{"b1", "b2"}, []string{"web-old"})
	r.run(10)
	r.expect(t, nil, []string{"web-old"})
}

func TestMovesThatWouldCloseEachOthersTargetsTakeTurns(t *testing.T) {
	r := newSteeringRun(
		replica("api", "old"), Machine("b", "m5.large", ZoneB), replica("api", "b"),
		replica("web", "old"), Machine("c", "m5.large", ZoneC), replica("web", "c"))
	r.run(5)
	r.expect(t, []string{"b"}, []string{"api-old"})
	r.add(replica("api", "c"))
	r.run(5)
	r.expect(t, []string{"c"}, []string{"api-old", "web-old"})
}

func TestAnUrgentDrainWaitsForRoomWhileThereIsTime(t *testing.T) {
	r := newSteeringRun(replica("web", "old"), Machine("b", "m5.large", ZoneB), replica("web", "b"),
		deleted("old", since(0), endsIn(2*time.Minute)),
		Machine("new", "m5.large", ZoneA).Launched().Awaiting(Pod("web").Requests("100m", ""), 1))
	r.run(60)
	r.expect(t, nil, nil)
	r.run(10)
	r.expect(t, nil, []string{"web-old"})
}

func TestAWorkloadThatStaysInTwoZonesIsNotSteered(t *testing.T) {
	r := newSteeringRun(append(pairWithRoom(), replica("web", "c"))...)
	r.run(1)
	r.expect(t, nil, []string{"web-old"})
}

func TestADrainWaitsForANodeThatKeepsAWorkloadSpread(t *testing.T) {
	crowded := func() *steeringRun {
		return newSteeringRun(replica("web", "old"), Machine("b", "m5.large", ZoneB), replica("web", "b"))
	}
	r := crowded()
	r.run(5)
	if r.wait != v1alpha1.DrainWaitingForRoom {
		t.Errorf("the drain waits with the reason %q", r.wait)
	}
	r.add(Machine("new", "m5.large", ZoneA).Launched().Awaiting(Pod("web").Requests("100m", ""), 1))
	r.run(100)
	r.expect(t, nil, nil)
	r.add(Machine("new", "m5.large", ZoneA).Held().Awaiting(Pod("web").Requests("100m", ""), 1))
	r.run(3)
	r.expect(t, []string{"b"}, []string{"web-old"})

	r = crowded() // Nothing can be launched.
	r.run(30)
	r.expect(t, nil, []string{"web-old"})
}

func TestTheLastReplicasOfAZoneAreMovedInTurn(t *testing.T) {
	pods := func(node string, count int) []runtime.Object {
		return lo.Times(count, func(i int) runtime.Object {
			pod := replica("web", node).Named(fmt.Sprint("web-", node, "-", i))
			pod.UID = types.UID(pod.Name)
			return pod
		})
	}
	r := newSteeringRun(slices.Concat(pods("old", 2), pods("b", 10))...)
	r.add(Machine("b", "m5.xlarge", ZoneB), Machine("new", "m5.large", ZoneA).Held().Awaiting(Pod("web").Requests("100m", ""), 2))
	r.run(5)
	r.expect(t, nil, []string{"web-old-0"})
	r.state.Delete(Objects(pods("old", 1)...)[0])
	r.add(replica("web", "b"))
	r.run(5)
	r.expect(t, []string{"b"}, []string{"web-old-0", "web-old-1"})
}

func TestANodeThatIsAboutToOpenIsAvoidedToo(t *testing.T) {
	r := newSteeringRun(append(pairWithRoom(), Machine("b3", "m5.large", ZoneB).Held())...)
	r.run(5)
	r.expect(t, []string{"b1", "b2", "b3"}, []string{"web-old"})
}

func TestRoomThatIsKeptForADaemonIsAvoidedToo(t *testing.T) {
	r := newSteeringRun(Pod("agent").Requests("1800m", "").DaemonSet(),
		replica("web", "old"), Machine("b", "m5.large", ZoneB), replica("web", "b"), Machine("c", "m5.xlarge", ZoneC))
	r.run(5)
	r.expect(t, []string{"b"}, []string{"web-old"})
}
