package scheduling_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// threeNodes has a pod on each of two small machines, and room for one more on a larger one.
func threeNodes(more ...runtime.Object) *cluster.Snapshot {
	return testobjects.Snapshot(append(more,
		machine("a", "c5.large", zoneA), half("one").On("a"),
		machine("b", "c5.large", zoneA), half("two").On("b"),
		machine("c", "c5.xlarge", zoneA), half("three").On("c"),
	)...)
}

func TestReplanChangesNothing(t *testing.T) {
	snapshot := threeNodes(c5())
	planner := scheduling.NewPlanner(snapshot)
	a, b := snapshot.Nodes[:1], snapshot.Nodes[1:2]
	expect(t, planner.Replan(a, scheduling.Options{}), "c: 1 one")
	expect(t, planner.Replan(b, scheduling.Options{}), "c: 1 two")
	expect(t, planner.Replan(snapshot.Nodes[:2], scheduling.Options{}), "c: 1 one", "c5.large: 1 two")
	expect(t, planner.Replan(a, scheduling.Options{NoRoom: true}), "c5.large: 1 one")
	expect(t, planner.Replan(a, scheduling.Options{Closed: func(n *cluster.Node) bool { return n.Name == "c" }}), "c5.large: 1 one")
}

func TestCommitTakesRoomAndLimits(t *testing.T) {
	snapshot := threeNodes(c5().Limits("nodes", "4"))
	planner := scheduling.NewPlanner(snapshot)
	for i, want := range []string{"c: 1 one", "c5.large: 1 two", "none: 1 one, 1 three"} {
		result := planner.Replan(snapshot.Nodes[i:i+1], scheduling.Options{})
		expect(t, result, want)
		planner.Commit(snapshot.Nodes[i:i+1], result)
	}
}

func TestReplanKeepsRulesWithCommittedMachines(t *testing.T) {
	db := func(on string) testobjects.PodBuilder { return pod("db").Avoid("db", zone).Named("db-" + on).On(on) }
	snapshot := testobjects.Snapshot(
		c5().Zones(zoneA, zoneB), machine("b", "c5.large", zoneB), db("b"), machine("c", "c5.large", zoneC), db("c"),
	)
	planner := scheduling.NewPlanner(snapshot)
	for i, want := range []string{"c5.large@a: 1 db", "c5.large@b: 1 db"} {
		result := planner.Replan(snapshot.Nodes[i:i+1], scheduling.Options{})
		expect(t, result, want)
		planner.Commit(snapshot.Nodes[i:i+1], result)
	}
}

func TestDualValuesFindTheWastefulNode(t *testing.T) {
	snapshot := threeNodes(c5())
	values := scheduling.NewPlanner(snapshot).DualValues(snapshot.Nodes)
	if values[0] != values[2] || values[0] > snapshot.Nodes[0].Cost || values[0] < snapshot.Nodes[0].Cost/2 {
		t.Errorf("got %v, want equal pods worth the same, and most of the $%.3f of the node that one nearly fills",
			values, snapshot.Nodes[0].Cost)
	}
}

func TestLowerBoundStartsFromNothing(t *testing.T) {
	snapshot := threeNodes(c5().Limits("nodes", "3"))
	var pods []*cluster.Pod
	for _, n := range snapshot.Nodes {
		pods = append(pods, n.Pods...)
	}
	if got, want := scheduling.LowerBound(snapshot, pods), 3*snapshot.Nodes[0].Price; math.Abs(got-want) > 1e-9 {
		t.Errorf("got $%.4f, want $%.4f", got, want)
	}
}

func TestPlanningAgainLaunchesNothing(t *testing.T) {
	for _, kind := range workloads.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			state := workloads.Generate(kind, 2000, 3).State(testobjects.Catalog())
			for i, m := range scheduling.Plan(state.Snapshot(workloads.Now, cluster.DefaultPolicy())).Machines {
				object := machines.New(m, nil)
				object.Name, object.CreationTimestamp.Time = "m-"+strconv.Itoa(i), workloads.Now
				state.Update(object)
			}
			again := scheduling.Plan(state.Snapshot(workloads.Now, cluster.DefaultPolicy()))
			if len(again.Machines)+len(again.Unschedulable) > 0 {
				t.Errorf("the second plan launches %d machines and leaves %d pods", len(again.Machines), len(again.Unschedulable))
			}
		})
	}
}

func TestASuccessorThatADrainingReplicaBlocksGetsRoomElsewhere(t *testing.T) {
	web := func(name string) testobjects.PodBuilder {
		return pod("web").Requests("1500m", "").Spread(zone).Named(name)
	}
	plan := func(refused testobjects.PodBuilder, waited time.Duration, more ...runtime.Object) *scheduling.Result {
		refused.CreationTimestamp.Time = testobjects.Now.Add(-waited)
		return scheduling.Plan(testobjects.Snapshot(append(more, c5().Zones(zoneA, zoneB), refused,
			machine("a", "c5.large", zoneA), web("in-a").On("a"), machine("b", "c5.large", zoneB), web("in-b").On("b"),
			machine("old", "c5.large", zoneB).Deleted().With(
				func(m *v1alpha1.Machine) { m.Status.Disruption = &v1alpha1.MachineDisruption{} },
			),
			web("draining").On("old"),
			machine("new", "c5.large", zoneB).Awaiting(web("expected"), 1))...))
	}
	expect(t, plan(web("successor"), time.Second), "new: 1 web")
	if launched := plan(web("successor"), time.Minute).Machines; len(launched) != 1 || launched[0].Offering.Zone != zoneA {
		t.Errorf("launched %v, want a node in %s", launched, zoneA)
	}
	booting := machine("launched", "c5.large", zoneA).Launched().Awaiting(web("expected"), 1)
	expect(t, plan(web("successor"), time.Minute, booting), "launched: 1 web", "new: 1 web")
	expect(t, plan(pod("stranger").Requests("1000", "").Spread(zone), time.Minute), "none: 1 stranger")
}

func TestALongRefusedPodGetsRoomInTheZoneThatIsOpenToItDuringADrain(t *testing.T) {
	web := func(name string) testobjects.PodBuilder {
		return pod("web").Requests("1500m", "").Spread(zone).Named(name)
	}
	stuck := func(name string) testobjects.PodBuilder { return pod("web").Requests("1000", "").Named(name).On("old") }
	refused := web("refused")
	refused.CreationTimestamp.Time = testobjects.Now.Add(-time.Hour)
	objects := []runtime.Object{
		c5().Zones(zoneA, zoneB), refused, machine("old", "c5.2xlarge", zoneA).Deleted(), machine("full", "c5.xlarge", zoneB),
		web("b1").On("full"), web("b2").On("full"), stuck("a1"), stuck("a2"), stuck("a3"),
		machine("spare", "c5.2xlarge", zoneA),
	}
	plan := scheduling.Plan(testobjects.Snapshot(objects...))
	if len(plan.Machines) != 1 || plan.Machines[0].Offering.Zone != zoneB || plan.Machines[0].Pods[0].Name != "refused" {
		t.Errorf("planned %q, want a node in %s for the refused pod", summary(plan), zoneB)
	}
	booting := machine("launched", "c5.large", zoneB).Launched().Awaiting(web("expected"), 1)
	if again := scheduling.Plan(testobjects.Snapshot(append(objects, booting)...)); len(again.Machines) > 0 {
		t.Errorf("planned %q, want no second node", summary(again))
	}
}

func TestASuccessorGetsRoomOutsideTheZoneOfItsReleasedPod(t *testing.T) {
	web := func(name string) testobjects.PodBuilder { return half("web").Spread(zone).Named(name) }
	successor := web("successor")
	successor.CreationTimestamp.Time = testobjects.Now.Add(-time.Minute)
	plan := scheduling.Plan(testobjects.Snapshot(c5().Zones(zoneA, zoneB), successor,
		machine("old", "c5.large", zoneA).Deleted(), web("released").On("old").Annotate(v1alpha1.AnnotationReleased, "web"),
		machine("spare", "c5.large", zoneA), machine("full", "c5.large", zoneB), pod("filler").Requests("1800m", "").On("full")))
	if len(plan.Machines) != 1 || plan.Machines[0].Offering.Zone != zoneB {
		t.Errorf("planned %q, want a node in %s", summary(plan), zoneB)
	}
}

func TestAConsolidationsReplacementTakesNoOtherPodUntilItsDrainBegins(t *testing.T) {
	plan := func(reason v1alpha1.DisruptionReason, old testobjects.MachineBuilder, pending testobjects.PodBuilder) *scheduling.Result {
		return scheduling.Plan(testobjects.Snapshot(c5(), pending, half("web").Named("moving").On("old"),
			old.With(func(m *v1alpha1.Machine) {
				m.Status.Disruption = &v1alpha1.MachineDisruption{Action: "one", Reason: reason}
			}),
			machine("new", "c5.2xlarge", zoneA).Held().Awaiting(half("web"), 1).With(func(m *v1alpha1.Machine) {
				m.Spec.Action, m.Spec.Replaces = "one", []string{"old"}
			})))
	}
	old := func() testobjects.MachineBuilder { return machine("old", "c5.4xlarge", zoneA) }
	expect(t, plan(v1alpha1.ReasonUnderutilized, old(), half("web")), "c5.large@b: 1 web")
	expect(t, plan(v1alpha1.ReasonUnderutilized, old(), half("other")), "c5.large: 1 other")
	expect(t, plan(v1alpha1.ReasonUnderutilized, old().Deleted(), half("web")), "new: 1 web")
	expect(t, plan(v1alpha1.ReasonUnhealthy, old(), half("web")), "new: 1 web")
}

func TestAReplacementThatCannotBeKeptForItsActionSavesALaunch(t *testing.T) {
	plan := func(delivery v1alpha1.Delivery, noBinding bool, replaces ...string) *scheduling.Result {
		snapshot := testobjects.Snapshot(c5(), half("web"), half("web").Named("moving").On("old"),
			machine("old", "c5.4xlarge", zoneA).With(func(m *v1alpha1.Machine) {
				m.Status.Disruption = &v1alpha1.MachineDisruption{Action: "one", Reason: v1alpha1.ReasonUnderutilized}
			}),
			machine("new", "c5.2xlarge", zoneA).Launched().Awaiting(half("web"), 2).With(func(m *v1alpha1.Machine) {
				m.Spec.Action, m.Spec.Replaces, m.Spec.Delivery = "one", replaces, delivery
			}))
		snapshot.Policy.NoBinding = noBinding
		return scheduling.Plan(snapshot)
	}
	expect(t, plan(v1alpha1.DeliveryBind, false, "old"), "c5.large@b: 1 web")
	expect(t, plan(v1alpha1.DeliveryBind, false, "old", "reclaimed"), "new: 1 web")
	expect(t, plan(v1alpha1.DeliveryScheduler, false, "old"), "new: 1 web")
	expect(t, plan(v1alpha1.DeliveryBind, true, "old"), "new: 1 web")
}

func TestJobsThatAreLeftToFinishNeedNoRoom(t *testing.T) {
	old := func() testobjects.MachineBuilder { return machine("old", "c5.large", zoneA) }
	endsIn := func(left time.Duration) testobjects.MachineBuilder {
		return old().Deleted().With(func(m *v1alpha1.Machine) {
			m.Status.Retirement = &v1alpha1.Retirement{Reason: "Maintenance", Deadline: new(metav1.NewTime(testobjects.Now.Add(left)))}
		})
	}
	replan := func(from testobjects.MachineBuilder, work testobjects.PodBuilder, options scheduling.Options) *scheduling.Result {
		snapshot := testobjects.Snapshot(c5(), from, work.On("old"))
		return scheduling.NewPlanner(snapshot).Replan(snapshot.Nodes, options)
	}
	const moved = "c5.large: 1 work"
	down := old().WithNode(func(n testobjects.NodeBuilder) { n.NotReady(time.Hour) })
	expect(t, replan(old(), jobPod("work"), scheduling.Options{}))
	expect(t, replan(old(), jobPod("work"), scheduling.Options{MoveJobs: true}), moved)
	expect(t, replan(old(), jobPod("work").Annotate(v1alpha1.AnnotationSafeToEvict, "true"), scheduling.Options{}), moved)
	expect(t, replan(down, jobPod("work"), scheduling.Options{}), moved)
	expect(t, scheduling.Plan(testobjects.Snapshot(c5(), endsIn(time.Hour), jobPod("work").On("old"))))
	expect(t, scheduling.Plan(testobjects.Snapshot(c5(), endsIn(2*time.Minute), jobPod("work").On("old"))), moved)
}
