package disruption

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/loop"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func provisioner(budget string) ProvisionerBuilder {
	return Provisioner("default").Types("c5.large", "c5.2xlarge").With(func(p *v1alpha1.Provisioner) {
		p.Spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: budget}}
		p.Spec.Disruption.ConsolidateAfter = "0s"
	})
}

// web returns a pod that may be evicted to save money even when it is the only one.
func web(name, node string) PodBuilder {
	return Pod("web").Requests("1900m", "").Annotate(v1alpha1.AnnotationSafeToEvict, "true").Named(name).On(node)
}

// oversized is two nodes that one action replaces with two smaller ones.
func oversized() []runtime.Object {
	apart := func(pod PodBuilder) PodBuilder { return pod.Avoid("web", "kubernetes.io/hostname") }
	return []runtime.Object{
		provisioner("100%"),
		Machine("a", "c5.2xlarge", ZoneA), apart(web("web-0", "a")), Machine("b", "c5.2xlarge", ZoneA), apart(web("web-1", "b")),
	}
}

func TestNodesGoOnlyOnceTheirReplacementsAreReady(t *testing.T) {
	r := newRig(t, oversized()...)
	r.run(60)
	r.expect(cluster.Chosen, "a", "b")
	r.expectReplacements(2)
	r.boot()
	r.run(1)
	r.expect(cluster.Leaving, "a", "b")
	if events := r.takeEvents(); len(events) != 1 ||
		!strings.Contains(events[0], "replace 2 nodes with 2, which evicts 2 pods and saves $0.5100 an hour") {
		t.Errorf("the events are %q", events)
	}
}

func TestAnActionSurvivesARestartAtAnyWrite(t *testing.T) {
	for dieAt, died := 1, true; died; dieAt++ {
		t.Run(fmt.Sprint(dieAt), func(t *testing.T) {
			r := newRig(t, oversized()...)
			r.dieAt, died = dieAt, false
			for range 45 {
				r.run(1)
				if r.dieAt > 0 && r.writes >= r.dieAt {
					died = true
					r.restart()
				}
				gone := lo.CountBy([]string{"a", "b"}, func(name string) bool { return r.node(name).Phase == cluster.Leaving })
				if ready := lo.CountBy(r.replacements(), func(node *cluster.Node) bool {
					return node.Phase == cluster.Held
				}); ready < gone {
					t.Fatalf("%d nodes are leaving with %d replacements ready", gone, ready)
				}
				r.boot()
			}
			r.expect(cluster.Leaving, "a", "b")
			r.expectReplacements(2)
		})
	}
}

func TestAFailedReplacementIsUndoneAtAnyWriteAndBacksOff(t *testing.T) {
	for offset := 1; offset <= 8; offset++ {
		r := newRig(t, oversized()...)
		r.run(1)
		lo.Must0(loop.Delete(t.Context(), r.env.Client, r.replacements()[0].Machine))
		r.dieAt = r.writes + offset
		r.run(1)
		r.restart()
		r.run(25)
		r.expect(cluster.Open, "a", "b")
		r.expectReplacements(0)
		if verdict := r.node("a").Object.Annotations[v1alpha1.AnnotationVerdict]; !strings.HasPrefix(verdict, "BackingOff") {
			t.Errorf("the verdict is %q", verdict)
		}
		r.run(10)
		r.expect(cluster.Chosen, "a")
		r.expectReplacements(1) // One is tried before more are paid for.
	}
}

func TestAProtectedPodThatTheCacheHasNotSeenCancels(t *testing.T) {
	r := newRig(t, provisioner("100%"), Machine("a", "c5.large", ZoneA))
	r.run(2)
	r.expect(cluster.Chosen, "a")
	job := Pod("job").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").On("a").Pod
	lo.Must0(r.api.Create(t.Context(), job))
	r.run(2)
	r.expect(cluster.Open, "a")
	if events := r.takeEvents(); !strings.Contains(events[1], "DisruptionUndone") || !strings.Contains(events[1], "default/job") {
		t.Errorf("the events are %q", events)
	}
	for range 30 {
		if r.run(1); r.node("a").Phase == cluster.Leaving {
			t.Fatal("the node was deleted while the cache lagged")
		}
	}
}

func TestAReadyActionWaitsForAPodDisruptionBudget(t *testing.T) {
	for wait, want := range map[int]cluster.Phase{60: cluster.Leaving, 130: cluster.Open} {
		r := newRig(t, oversized()...)
		r.run(1)
		r.add(PDB("web", "web", 0))
		r.boot()
		r.run(wait)
		r.add(PDB("web", "web", 1))
		r.run(1)
		r.expect(want, "a", "b")
	}
}

func TestRoomThatOtherPodsTookIsMadeUpWhileThatPays(t *testing.T) {
	for instanceType, want := range map[string]struct {
		phase        cluster.Phase
		replacements int
	}{"c5.2xlarge": {cluster.Leaving, 1}, "c5.large": {cluster.Open, 0}} {
		r := newRig(t, provisioner("100%"), Machine("a", instanceType, ZoneA), web("web-0", "a"), Node("theirs", "c5.large", ZoneA))
		r.run(1)
		r.expect(cluster.Chosen, "a")
		r.add(Pod("other").Requests("1", "").On("theirs"))
		r.run(5)
		r.expectReplacements(want.replacements)
		r.boot()
		r.run(1)
		r.expect(want.phase, "a")
	}
}

func TestABudgetHoldsAcrossPassesAndRestarts(t *testing.T) {
	r := newRig(t, provisioner("2"), Machine("a", "c5.large", ZoneA), Machine("b", "c5.large", ZoneA), Machine("c", "c5.large", ZoneA))
	for range 10 {
		r.run(1)
		r.restart()
	}
	r.expect(cluster.Leaving, "a", "b")
	r.expect(cluster.Open, "c")
}

func TestARelaunchBacksOffForLongerEachTime(t *testing.T) {
	pod := Pod("web").Requests("1900m", "")
	failedOnce := provisioner("100%")
	failedOnce.Status.Fruitless = []v1alpha1.Fruitless{
		{Kind: v1alpha1.FruitlessDisruption, Subject: "ReplicaSet default/web", Failures: 1, Until: metav1.NewTime(Now.Add(-time.Minute))},
	}
	r := newRig(t, failedOnce, web("web-0", "a"), Node("theirs", "c5.large", ZoneA), Machine("a", "c5.large", ZoneA))
	r.run(5)
	r.expect(cluster.Leaving, "a")
	justNow := func(m *v1alpha1.Machine) { m.CreationTimestamp = metav1.NewTime(r.clock.Now()) }
	r.add(Machine("again", "c5.large", ZoneA).Unlaunched().Awaiting(pod, 1).With(justNow),
		Machine("unrelated", "c5.large", ZoneA).Unlaunched().With(justNow))
	start := r.clock.Now()
	r.run(3)
	r.restart()
	r.run(3)
	records := r.env.Snapshot().NodeSource("default").Fruitless()
	if len(records) != 1 || records[0].Last != "again" || records[0].Until.Sub(start) != 3*time.Minute {
		t.Errorf("the records are %+v, want one with a pause of three minutes", records)
	}
}

func TestForcedLaunchesBackOffOnlyOnceTheyCostHalfOfTheSaving(t *testing.T) {
	r := newRig(t, provisioner("100%"), web("web-0", "a"), Node("theirs", "c5.large", ZoneA), Machine("a", "c5.2xlarge", ZoneA))
	r.run(5)
	r.expect(cluster.Leaving, "a")
	// Each launch costs a quarter of the saving.
	for i, want := range []int{0, 0, 1} {
		forced := Machine(fmt.Sprint("forced-", i), "c5.large", ZoneA).Launched().Awaiting(web("web-0", ""), 1)
		forced.CreationTimestamp = metav1.NewTime(r.clock.Now())
		r.add(forced)
		r.run(3)
		if records := r.env.Snapshot().NodeSource("default").Fruitless(); len(records) != want {
			t.Fatalf("after %d launches the records are %+v, want %d", i+1, records, want)
		}
	}
}

func TestAForcedLaunchThatACommitmentCoversDoesNotBackOff(t *testing.T) {
	r := newRig(t, provisioner("100%"), web("web-0", "a"), Node("theirs", "c5.large", ZoneA), Machine("a", "c5.large", ZoneA))
	r.run(5)
	r.expect(cluster.Leaving, "a")
	r.add(ReservedInstances("one", "m5.large", 1, ""))
	for i, want := range []int{0, 1} {
		forced := Machine(fmt.Sprint("forced-", i), "m5.large", ZoneA).Launched().Awaiting(web("web-0", ""), 1)
		forced.CreationTimestamp = metav1.NewTime(r.clock.Now())
		r.add(forced)
		r.run(3)
		if records := r.env.Snapshot().NodeSource("default").Fruitless(); len(records) != want {
			t.Fatalf("after %d launches the records are %+v, want %d", i+1, records, want)
		}
	}
}

func TestManyEvictionsRaiseThePriceOfTheNext(t *testing.T) {
	for podsPerNode, want := range map[int]cluster.Phase{1: cluster.Chosen, 50: cluster.Open} {
		r := newRig(t, provisioner("100%"), Node("theirs", "c5.4xlarge", ZoneA))
		drained := []string{"a", "b", "c"}
		for _, name := range drained {
			r.add(Machine(name, "c5.2xlarge", ZoneA))
			for i := range podsPerNode {
				r.add(Pod(fmt.Sprint(name, i)).Requests("10m", "").Annotate(v1alpha1.AnnotationSafeToEvict, "true").On(name))
			}
		}
		r.run(15)
		r.expect(cluster.Leaving, drained...)
		for _, name := range drained {
			r.remove(name)
		}
		next := Machine("next", "c5.2xlarge", ZoneA)
		next.CreationTimestamp.Time = Now // After a launch, a saving is not taken to last.
		r.add(next, web("web-0", "next").Select(v1alpha1.LabelProvisioner, "default"))
		r.run(15)
		r.expect(want, "next")
	}
}

func TestADryRunOnlyReports(t *testing.T) {
	r := newRig(t, oversized()...)
	r.settings.DisruptionDryRun = true
	r.run(30)
	r.expect(cluster.Open, "a", "b")
	r.expectReplacements(0)
	verdict, events := r.node("a").Machine.Status.Verdict, r.takeEvents()
	if verdict.Reason != "DryRun" || !strings.Contains(verdict.Message, "saves $0.5100") || len(events) != 1 {
		t.Errorf("the verdict is %+v, and the events are %q", verdict, events)
	}
}

func TestAnIdleClusterIsLeftAlone(t *testing.T) {
	items := []runtime.Object{
		provisioner("100%"),
		Machine("stale", "c5.large", ZoneA).WithNode(func(n NodeBuilder) { n.Taint(v1alpha1.TaintDisrupted, "") }),
		web("web", "stale"),
	}
	for i := range verdictsPerPass + 10 {
		name := fmt.Sprint("n", i)
		items = append(items, Machine(name, "c5.large", ZoneA), web(name, name))
	}
	r := newRig(t, items...)
	r.rest()
	r.run(4)
	r.expect(cluster.Open, "stale")
	for _, node := range r.env.Snapshot().Nodes {
		if verdict := node.Object.Annotations[v1alpha1.AnnotationVerdict]; !strings.HasPrefix(verdict, "NothingCheaper: ") {
			t.Fatalf("%s has the verdict %q", node.Name, verdict)
		}
	}
	before := r.writes
	r.restart()
	result, err := r.loop.Pass(t.Context())
	if due, _ := result.Delay(); err != nil || due < 24*time.Hour || r.writes != before {
		t.Errorf("the pass made %d writes and is due again in %v (error %v)", r.writes-before, due, err)
	}
}
