package scale_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

const tenant = "tenant"

// ordinary returns a running cluster with some pods pending.
func ordinary(nodes int) *workloads.Workload {
	w := workloads.Running(Catalog(), workloads.Cluster{Nodes: nodes, PodsPerNode: 27, Fill: 0.7, Seed: 1})
	w.Deployments = workloads.Generate(workloads.Services, 50, 2).Deployments
	for _, d := range w.Deployments {
		d.Namespace = "others"
	}
	return w
}

// oddPods returns pending pods, or with some nodes, pods that are bound to those in turn.
func oddPods(o oddity, count int, nodes []*corev1.Node) []runtime.Object {
	return lo.Times(count, func(i int) runtime.Object {
		pod := Pod("odd"+strconv.Itoa(1000+i)).In(tenant).Label("serial", strconv.Itoa(i)).Requests("10m", "10Mi")
		if len(nodes) > 0 {
			pod.On(nodes[i%len(nodes)].Name)
		}
		o.make(pod)
		return pod.Pod
	})
}

func receive(cache *state.Cache, objects []runtime.Object) *cluster.Snapshot {
	for _, object := range objects {
		cache.Update(lo.Must(state.Trim(object)).(runtime.Object))
	}
	return cache.Snapshot(workloads.Now, cluster.DefaultPolicy())
}

// filterAll asks about each pending pod as the binder does, and about the last as explain does.
func filterAll(snapshot *cluster.Snapshot) {
	binder, scheduler := scheduling.NewFitChecker(snapshot, scheduling.AsBinder), scheduling.NewFitChecker(snapshot, scheduling.AsScheduler)
	for _, pod := range snapshot.Pending {
		binder.Check(pod, snapshot.Nodes[0])
	}
	for _, node := range snapshot.Nodes {
		scheduler.Check(snapshot.Pending[len(snapshot.Pending)-1], node)
	}
}

// refusedOddPods fails unless every other pod has a place.
func refusedOddPods(tb testing.TB, plan *scheduling.Result) []scheduling.Unschedulable {
	tb.Helper()
	for _, refused := range plan.Unschedulable {
		if refused.Pod.Namespace != tenant || len(refused.Reason) > 1000 {
			tb.Fatalf("%s has no place: %.1100s", refused.Pod.Key(), refused.Reason)
		}
	}
	return plan.Unschedulable
}

func TestAbsurdPodsAreToldWhyAndStopNoOther(t *testing.T) {
	w := ordinary(12)
	for _, o := range oddities() {
		t.Run(o.name, func(t *testing.T) {
			count := 3
			if o.told == overAllowance {
				count = 25
			}
			pending := receive(w.State(Catalog()), oddPods(o, count, nil))
			refused := refusedOddPods(t, scheduling.Plan(pending))
			told := lo.MaxBy(refused, func(a, b scheduling.Unschedulable) bool { return a.Pod.Name > b.Pod.Name }).Reason
			if !strings.Contains(told, o.told) || o.told == "" && told != "" {
				t.Errorf("the last pod is told %q, want %q", told, o.told)
			}
			bound := receive(w.State(Catalog()), oddPods(o, count, w.Nodes[:2]))
			refusedOddPods(t, scheduling.Plan(bound))
			for _, snapshot := range []*cluster.Snapshot{pending, bound} {
				filterAll(snapshot)
				for _, verdict := range disruption.Decide(snapshot).Verdicts {
					if verdict.Code == "" {
						t.Errorf("%s has no verdict", verdict.Node.Name)
					}
				}
			}
		})
	}
}

func TestAnAllowanceIsForOneNamespaceAndForRulesThatDiffer(t *testing.T) {
	objects := append(oddPods(oddity{make: times(100, nodeTerm)}, 20, nil), Provisioner("default"))
	for i := range 200 {
		pod := Pod("like")
		times(100, nodeTerm)(pod)
		objects = append(objects, pod.Named("like"+strconv.Itoa(i)).Requests(strconv.Itoa(i+1)+"m", "1Mi"))
	}
	if refused := refusedOddPods(t, scheduling.Plan(Snapshot(objects...))); len(refused) != 12 {
		t.Errorf("%d pods are refused, want all but the 8 that weigh 1,000 together", len(refused))
	}
}

func TestABoundPodPastACapKeepsWhatBearsOnOthers(t *testing.T) {
	odd := Pod("odd").On("node").Requests("1", "1Gi").Avoid("repelled", corev1.LabelHostname).HostPort(443)
	for _, absurd := range []func(PodBuilder){
		times(3000, spread), times(3000, hostPort),
		containers(3000, func(id string) []string { return []string{"example.com/" + id, "1"} }),
	} {
		absurd(odd)
	}
	for want, pod := range map[scheduling.Rule]PodBuilder{
		scheduling.RuleAntiAffinity: Pod("repelled"),
		scheduling.RuleHostPort:     Pod("web").HostPort(443),
		scheduling.RuleResources:    Pod("large").Requests("1", "1Gi"),
	} {
		snapshot := Snapshot(Node("node", "m5.large", ZoneA), odd, pod)
		got := scheduling.NewFitChecker(snapshot, scheduling.AsBinder).Check(snapshot.Pending[0], snapshot.Nodes[0])
		if got == nil || got.Rule != want {
			t.Errorf("%s: got %v, want the rule %s", pod.Name, got, want)
		}
	}
}

// BenchmarkAbsurdPods adds 200 odd pods to a cluster of 200 nodes, half of them bound and half pending. It reports the
// CPU time of each step, and the first case has nothing odd to compare them with.
func BenchmarkAbsurdPods(b *testing.B) {
	w := ordinary(200)
	for _, o := range append([]oddity{{name: "ordinary", make: func(PodBuilder) {}}}, oddities()...) {
		b.Run(o.name, func(b *testing.B) {
			pods := oddPods(o, 200, w.Nodes)
			for _, pod := range pods[100:] {
				pod.(*corev1.Pod).Spec.NodeName = ""
			}
			step := func(unit string, per float64, work func()) {
				start := cpuTime()
				work()
				b.ReportMetric(1000*(cpuTime()-start).Seconds()/per, unit)
			}
			for b.Loop() {
				var snapshot *cluster.Snapshot
				cache := w.State(Catalog())
				step("ms/update", float64(len(pods)), func() { snapshot = receive(cache, pods) })
				step("ms/plan", 1, func() { refusedOddPods(b, scheduling.Plan(snapshot)) })
				step("ms/filter", 1, func() { filterAll(snapshot) })
				step("ms/decide", 1, func() { disruption.Decide(snapshot) })
			}
		})
	}
}

func TestSimpleRulesThatEachCountAllPodsHaveAnAllowanceToo(t *testing.T) {
	pods := oddPods(oddity{make: times(8, preference)}, 500, nil)
	snapshot := Snapshot(append(pods, Provisioner("default"), Pod("web").Spread(corev1.LabelTopologyZone))...)
	refused := refusedOddPods(t, scheduling.Plan(snapshot))
	if len(refused) == 0 || len(refused) == 500 || !strings.Contains(refused[0].Reason, overAllowance) {
		t.Errorf("%d of 500 pods are refused, want some to be past the allowance", len(refused))
	}
}
