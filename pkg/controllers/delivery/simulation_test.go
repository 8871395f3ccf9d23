package delivery

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// simulation plays a plan out: its machines arrive in any order and as any of their candidates, while a
// scheduler that knows nothing of the plan fills the nodes that have opened.
type simulation struct {
	random   *rand.Rand
	state    *state.Cache
	pods     map[string]*corev1.Pod
	machines map[string]func() build.MachineBuilder
}

func (r *simulation) snapshot() *cluster.Snapshot {
	return r.state.Snapshot(build.Now, cluster.DefaultPolicy())
}

func (r *simulation) launch(name string, planned *scheduling.Machine) {
	spec := machines.New(planned, nil).Spec
	candidate := spec.Candidates[r.random.IntN(len(spec.Candidates))]
	zone := candidate.Zones[r.random.IntN(len(candidate.Zones))]
	r.machines[name] = func() build.MachineBuilder {
		return build.Machine(name, candidate.InstanceType, zone).With(func(m *v1alpha1.Machine) {
			m.Spec, m.CreationTimestamp = spec, metav1.NewTime(build.Now)
		})
	}
	build.Update(r.state, r.machines[name]().Launched())
}

func (r *simulation) bind(pod *cluster.Pod, node *cluster.Node) {
	bound := r.pods[pod.Key()].DeepCopy()
	bound.ResourceVersion, bound.Spec.NodeName = "2", node.Name
	r.state.Update(bound)
}

// settle lets the binder and the scheduler take turns until neither does anything.
func (r *simulation) settle() {
	for busy := true; busy; {
		decided := decide(r.snapshot(), settings.Default(), failures{}, time.Time{})
		for _, b := range decided.bindings {
			r.bind(b.pod, b.node)
		}
		for _, opened := range decided.open {
			build.Update(r.state, r.machines[opened.node.Name]())
		}
		busy = r.schedule() || len(decided.bindings)+len(decided.open) > 0
	}
}

func (r *simulation) schedule() (placed bool) {
	snapshot := r.snapshot()
	filter := scheduling.NewFitChecker(snapshot, scheduling.AsScheduler)
	for _, at := range r.random.Perm(len(snapshot.Pending)) {
		pod := snapshot.Pending[at]
		node, found := lo.Find(snapshot.Nodes, func(node *cluster.Node) bool {
			return node.Phase == cluster.Open && filter.Check(pod, node) == nil
		})
		if found {
			filter.Place(pod, node)
			r.bind(pod, node)
			placed = true
		}
	}
	return placed
}

func TestAPlanIsDeliveredWithNoSecondWave(t *testing.T) {
	for seed := range uint64(18) {
		kind := []workloads.Kind{workloads.Services, workloads.Constrained, workloads.Constrained}[seed%3]
		t.Run(fmt.Sprint(kind, "-", seed), func(t *testing.T) {
			workload := workloads.Generate(kind, 150, seed)
			r := &simulation{
				random: rand.New(rand.NewPCG(seed, 0)), state: build.State(state.Options{Offline: true}, workload.Provisioners[0]),
				pods: map[string]*corev1.Pod{}, machines: map[string]func() build.MachineBuilder{},
			}
			for _, pod := range workload.PendingPods() {
				r.pods[pod.Namespace+"/"+pod.Name] = pod
				r.state.Update(pod)
			}
			plan := scheduling.Plan(r.snapshot())
			for i, planned := range plan.Machines {
				r.launch(fmt.Sprint("m", i), planned)
			}
			for step, i := range r.random.Perm(len(plan.Machines)) {
				if again := scheduling.Plan(r.snapshot()); len(again.Machines) > 0 {
					t.Fatalf("with %d of %d machines in, more is bought for %s", step, len(plan.Machines), again.Machines[0].Pods[0].Key())
				}
				build.Update(r.state, r.machines[fmt.Sprint("m", i)]().Held())
				r.settle()
			}
			end := r.snapshot()
			if len(end.Pending) > 0 || slices.ContainsFunc(end.Nodes, func(node *cluster.Node) bool { return node.Phase != cluster.Open }) {
				t.Errorf("%d pods are pending, or a node is still held", len(end.Pending))
			}
		})
	}
}
