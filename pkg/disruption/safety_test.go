package disruption_test

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// webPod returns a pod of the Deployment web.
func webPod() PodBuilder {
	return Pod("web").Label(appsv1.DefaultDeploymentUniqueLabelKey, "5d8f").OwnedBy("ReplicaSet", "web-5d8f")
}

func webDeployment(replicas int32, strategy appsv1.DeploymentStrategy) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Strategy: strategy},
	}
}

func ago(age time.Duration) metav1.Time { return metav1.NewTime(Now.Add(-age)) }

func created(age time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.CreationTimestamp = ago(age) }
}

func TestWhatIsNeverEvictedToSaveMoney(t *testing.T) {
	one := func(pod PodBuilder) PodBuilder { return pod.Requests("1", "").On("a") }
	noSurge := appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}}
	runsOnce := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
	toleratesAll := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	const goes = "Disrupting"
	scenarios := map[string]scenario{}
	for name, test := range map[string]struct {
		objects objects
		verdict string
	}{
		"a Job":                         {objects{one(Pod("backup")).OwnedBy("Job", "backup")}, "RunningJob: default/backup"},
		"a workflow's step":             {objects{one(Pod("step")).OwnedBy("Workflow", "build").With(runsOnce)}, "RunningJob"},
		"a Job that opts in":            {objects{one(movable("backup")).OwnedBy("Job", "backup")}, goes},
		"a lone StatefulSet pod":        {objects{one(Pod("db")).OwnedBy("StatefulSet", "db")}, "LoneReplica: StatefulSet default/db"},
		"one that is still starting":    {objects{one(Pod("db")).OwnedBy("StatefulSet", "db").Unready()}, "LoneReplica"},
		"a lone replica that can surge": {objects{one(webPod()), webDeployment(1, appsv1.DeploymentStrategy{})}, goes},
		"one whose strategy is Recreate": {
			objects{one(webPod()), webDeployment(1, appsv1.DeploymentStrategy{Type: "Recreate"})}, "LoneReplica",
		},
		"one with no surge":             {objects{one(webPod()), webDeployment(1, noSurge)}, "LoneReplica"},
		"one that opts out":             {objects{one(webPod()).Annotate(v1alpha1.AnnotationSurge, "false")}, "LoneReplica"},
		"one with a single-node volume": {objects{one(webPod()).Mount("data"), BoundClaim("data"), Volume("data", ZoneA)}, "LoneReplica"},
		"one that would come back":      {objects{one(webPod()).With(toleratesAll)}, "LoneReplica: tolerates"},
		"the last ready one of two":     {objects{one(webPod()), webDeployment(2, noSurge)}, "ReplicasUnready: Deployment default/web"},
	} {
		s := scenario{
			objects:  append(test.objects, unbudgeted("default"), Machine("a", "c5.4xlarge", ZoneA)),
			verdicts: map[string]string{"a": test.verdict},
		}
		if test.verdict == goes {
			s.actions = []string{"Underutilized: a -> c5.large"}
		}
		scenarios[name] = s
	}
	run(t, scenarios)
}

func TestAQuarterOfAWorkloadMayBeAway(t *testing.T) {
	for _, test := range []struct{ replicas, ready, want int }{
		{1, 1, 1}, {2, 2, 1}, {2, 1, 0}, {7, 7, 1}, {8, 8, 2}, {8, 7, 1}, {8, 5, 0}, {4, 9, 1},
	} {
		workload := &cluster.Workload{Controller: cluster.Controller{Replicas: test.replicas}, Ready: test.ready}
		if got := eviction.Allowance(workload); got != test.want {
			t.Errorf("with %d of %d ready, %d may go, want %d", test.ready, test.replicas, got, test.want)
		}
	}
}

func TestASmallSavingWaitsUntilItIsLikelyToLast(t *testing.T) {
	// The saving is a quarter of the node's cost.
	replaced := scenario{actions: []string{"Underutilized: a -> c5.large c5.xlarge"}}
	waits := func(why string) scenario { return scenario{verdicts: map[string]string{"a": why}} }
	for name, c := range map[string]struct {
		lastLaunch, unchanged time.Duration
		want                  scenario
		due                   time.Duration
	}{
		"just after a launch":          {time.Minute, time.Hour, waits("SavingTooSmall: in the 15 minutes"), 9 * time.Minute},
		"a while after one":            {10 * time.Minute, time.Hour, waits("SavingTooSmall: in the 30 minutes"), 10 * time.Minute},
		"long after one":               {20 * time.Minute, time.Minute, replaced, 0},
		"on a node unchanged for long": {time.Minute, 4 * time.Hour, replaced, 0},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := unchangedFor(c.unchanged, Snapshot(unbudgeted("default"), Machine("a", "c5.2xlarge", ZoneA),
				movable("big").Requests("3", "3Gi").On("a"), movable("small").Requests("1", "1Gi").On("a")))
			snapshot.LastLaunch = map[string]time.Time{"default": Now.Add(-c.lastLaunch)}
			if due := c.want.check(t, snapshot).Next.Sub(Now); c.due > 0 && due != c.due {
				t.Errorf("the next decision is due in %v, want %v", due, c.due)
			}
		})
	}
}

func TestConsolidationLeavesAlone(t *testing.T) {
	movedTo := func(age time.Duration) MachineBuilder {
		return Machine("a", "c5.4xlarge", ZoneA).With(func(m *v1alpha1.Machine) {
			m.Status.Successors = &v1alpha1.Successors{Arrived: ago(age)}
		})
	}
	cordoned := func(age time.Duration) MachineBuilder {
		return Machine("a", "c5.large", ZoneA).WithNode(func(n NodeBuilder) {
			n.Spec.Unschedulable = true
			n.Spec.Taints = []corev1.Taint{
				{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(ago(age))},
			}
		})
	}
	run(t, map[string]scenario{
		"pods that were just moved": {
			objects:  objects{unbudgeted("default"), movedTo(14 * time.Minute), running("a", "1")},
			verdicts: map[string]string{"a": "Settling: moved"},
		},
		"but not for long": {
			objects: objects{unbudgeted("default"), movedTo(15 * time.Minute), running("a", "1")},
			actions: []string{"Underutilized: a -> c5.large"},
		},
		"a node whose last pod is still stopping": {
			objects:  objects{unbudgeted("default"), Machine("a", "c5.large", ZoneA), Pod("web").On("a").Terminating(5 * time.Second)},
			verdicts: map[string]string{"a": "Settling"},
		},
		"a node that was drained by hand": {
			objects: objects{unbudgeted("default"), cordoned(59 * time.Minute)}, verdicts: map[string]string{"a": "Unavailable: cordoned"},
		},
		"until an hour has passed": {objects: objects{unbudgeted("default"), cordoned(time.Hour)}, actions: []string{"Empty: a"}},
		"the free room beside a Job": {
			objects: append(full("n", 1), unbudgeted("default"),
				Machine("batch", "c5.2xlarge", ZoneA), Pod("report").OwnedBy("Job", "report").Requests("2", "").On("batch")),
			verdicts: map[string]string{"n0": "NothingCheaper", "batch": "RunningJob"},
		},
		"the room that a Job has just left": {
			objects: append(full("n", 1), unbudgeted("default"),
				Machine("batch", "c5.2xlarge", ZoneA), Pod("report").OwnedBy("Job", "report").On("batch").Terminating(time.Second)),
			verdicts: map[string]string{"n0": "NothingCheaper", "batch": "Settling"},
		},
	})
}

func TestConsolidateAfterCountsFromWhenTheLastPodHasGone(t *testing.T) {
	pod := Pod("web").Requests("1", "").On("a")
	cache := State(state.Options{}, unbudgeted("default"), Machine("a", "c5.large", ZoneA), pod)
	at := func(seconds time.Duration) *cluster.Snapshot {
		return cache.Snapshot(Now.Add(seconds*time.Second), cluster.DefaultPolicy())
	}
	settling := scenario{verdicts: map[string]string{"a": "Settling"}}
	at(0)
	Update(cache, pod.Named("web").Terminating(90*time.Second))
	settling.check(t, at(1))
	settling.check(t, at(80))
	cache.Delete(pod.Pod)
	settling.check(t, at(85))
	settling.check(t, at(114))
	scenario{actions: []string{"Empty: a"}}.check(t, at(115))
}

func draining(reason string, since time.Duration) func(*v1alpha1.Machine) {
	return func(machine *v1alpha1.Machine) {
		machine.Status.Conditions = append(machine.Status.Conditions,
			metav1.Condition{
				Type: v1alpha1.ConditionDrained, Status: metav1.ConditionFalse, Reason: reason,
				LastTransitionTime: ago(since),
			})
	}
}

func TestAStalledDrainHoldsUpNoOtherNode(t *testing.T) {
	beside := func(reason string, since time.Duration) objects {
		return objects{
			unbudgeted("default", budget("1")), Machine("a", "c5.large", ZoneA),
			Machine("b", "c5.large", ZoneA).Deleted().With(draining(reason, since)),
		}
	}
	waits, goes := map[string]string{"a": "Budget"}, []string{"Empty: a"}
	run(t, map[string]scenario{
		"blocked for a moment":     {objects: beside(v1alpha1.DrainBlocked, 30*time.Second), verdicts: waits},
		"blocked":                  {objects: beside(v1alpha1.DrainBlocked, time.Minute), actions: goes},
		"waiting for Jobs":         {objects: beside(v1alpha1.DrainWaitingForJobs, time.Minute), actions: goes},
		"slow successors":          {objects: beside(v1alpha1.DrainWaitingForSuccessors, 5*time.Minute), verdicts: waits},
		"successors that never do": {objects: beside(v1alpha1.DrainWaitingForSuccessors, 10*time.Minute), actions: goes},
		"evicting":                 {objects: beside("Evicting", time.Hour), verdicts: waits},
	})
}

func TestAMergeIsFoundUnderABudgetOfOne(t *testing.T) {
	pair := func(nodes string) objects {
		return objects{
			unbudgeted("default", budget(nodes)).With(nodeFee),
			Machine("b", "c5.large", ZoneA), running("b", "1"), Machine("c", "c5.large", ZoneA), running("c", "1"),
		}
	}
	runUnchanged(t, map[string]scenario{
		"one":  {objects: pair("1"), actions: []string{"Underutilized: b c -> c5.xlarge"}},
		"none": {objects: pair("0")},
	})
}

func TestConsolidationKeepsAWorkloadSpread(t *testing.T) {
	web := Pod("web").Requests("100m", "")
	pair := func(others ...runtime.Object) objects {
		return append(others, Machine("a", "c5.large", ZoneA), web.Named("web-0").On("a"), web.Named("web-1").On("b"))
	}
	cheapest := func(p *v1alpha1.Provisioner) { p.Spec.Placement = v1alpha1.PlacementCheapest }
	run(t, map[string]scenario{
		"two replicas keep two nodes": {
			objects:  pair(unbudgeted("default"), Machine("b", "c5.large", ZoneB)),
			verdicts: map[string]string{"a": "NothingCheaper", "b": "NothingCheaper"},
		},
		"unless the Provisioner asks for the cheapest plan": {
			objects: pair(unbudgeted("default").With(cheapest), Machine("b", "c5.large", ZoneB)), actions: []string{"Underutilized: a"},
		},
		"a node shrinks within its zone": {
			objects: pair(unbudgeted("default"), Machine("b", "c5.4xlarge", ZoneB)), actions: []string{"Underutilized: b -> c5.large"},
		},
		"but not while kube-scheduler could use a node that we cannot steer it from": {
			objects: objects{
				unbudgeted("default"), Node("theirs", "c5.large", ZoneA), web.Named("web-0").On("theirs"),
				Machine("b", "c5.4xlarge", ZoneB), web.Named("web-1").On("b"),
			},
			verdicts: map[string]string{"b": "NothingCheaper: node theirs"},
		},
	})
}

func TestConsolidationDoesNotEmptyAZoneThatASpreadStillCounts(t *testing.T) {
	threeZones := func(pod PodBuilder) *cluster.Snapshot {
		pod = pod.Requests("100m", "")
		return Snapshot(unbudgeted("default").Limits("nodes", "3"),
			Machine("a", "c5.large", ZoneA), pod.Named("web-0").On("a"), Pod("db").OwnedBy("StatefulSet", "db").On("a"),
			Machine("b", "c5.large", ZoneB), pod.Named("web-1").On("b"), Pod("log").OwnedBy("StatefulSet", "log").On("b"),
			Machine("c", "c5.large", ZoneC), pod.Named("web-2").On("c"))
	}
	scenario{actions: []string{"Underutilized: c"}}.check(t, threeZones(Pod("web")))
	scenario{verdicts: map[string]string{"c": "NoPlace: web-2"}}.check(t, threeZones(Pod("web").Spread(corev1.LabelTopologyZone)))
}

func TestChosenNodesLeaveLoadBalancersWhileOthersServe(t *testing.T) {
	chosen := func(m MachineBuilder) { m.With(chosenFor(v1alpha1.ReasonDrifted)) }
	node := func(name string, changes ...func(MachineBuilder)) objects {
		machine := Machine(name, "c5.large", ZoneA)
		for _, change := range changes {
			change(machine)
		}
		return objects{machine, Pod("web").Named("web-" + name).On(name)}
	}
	for name, test := range map[string]struct {
		objects objects
		want    []string
	}{
		"one of two":    {slices.Concat(node("a", chosen), node("b")), []string{"a"}},
		"the only one":  {node("a", chosen), nil},
		"three of four": {slices.Concat(node("a", chosen), node("b", chosen), node("c", chosen), node("d")), []string{"a", "b"}},
		"one with a workload that runs nowhere else": {slices.Concat(node("a", chosen), node("b"), objects{Pod("ingress").On("a")}), nil},
	} {
		got := lo.Map(disruption.LeaveBalancers(Snapshot(test.objects...)), func(node *cluster.Node, _ int) string { return node.Name })
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: %v leave, want %v", name, got, test.want)
		}
	}
}
