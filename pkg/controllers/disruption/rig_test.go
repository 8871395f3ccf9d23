package disruption

import (
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// rig runs the loop alone, on a virtual clock, so that it can be stopped at any write.
type rig struct {
	*testing.T
	api      client.WithWatch
	env      loop.Env
	loop     loop.Loop
	clock    *clocktesting.FakeClock
	events   *record.FakeRecorder
	settings settings.Settings
	// writes counts the loop's writes. From the one numbered dieAt on, they fail.
	writes, dieAt int
	writing       sync.Mutex
}

func newRig(t *testing.T, items ...runtime.Object) *rig {
	r := &rig{T: t, clock: clocktesting.NewFakeClock(Now), events: record.NewFakeRecorder(1000), settings: settings.Default()}
	r.api = testrig.NewAPI(r.clock)
	r.env = testrig.Env(testrig.AroundWrites(r.api, r.write), State(state.Options{}), r.clock, &r.settings)
	r.env.Events = r.events
	r.add(items...)
	r.restart()
	return r
}

func (r *rig) write(_ string, do func() error) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.writes++
	if r.dieAt > 0 && r.writes >= r.dieAt {
		return testrig.ErrKilled
	}
	return do()
}

func (r *rig) restart() {
	r.dieAt, r.loop = 0, New(r.env)
}

// add creates objects, which the cache sees at once.
func (r *rig) add(items ...runtime.Object) {
	for _, item := range Objects(items...) {
		if _, isBudget := item.(*policyv1.PodDisruptionBudget); !isBudget { // The loop reads those from the cache alone.
			lo.Must0(r.api.Create(r.Context(), item.(client.Object)))
		}
		r.env.State.Update(item)
	}
}

// run makes a pass each second.
func (r *rig) run(seconds int) {
	r.Helper()
	for range seconds {
		if _, err := r.loop.Pass(r.Context()); err != nil && r.dieAt == 0 {
			r.Fatal(err)
		}
		r.clock.Step(time.Second)
	}
}

// rest lets so much time pass that the smallest savings are taken.
func (r *rig) rest() { r.clock.Step(16 * time.Hour) }

func (r *rig) node(name string) *cluster.Node { return r.env.Snapshot().Node(name) }

func (r *rig) replacements() []*cluster.Node {
	return lo.Filter(r.env.Snapshot().Nodes, func(node *cluster.Node, _ int) bool {
		return node.Machine != nil && node.Machine.Spec.Action != "" && node.Phase != cluster.Leaving
	})
}

// boot gives each new replacement its planned instance, initialized and held.
func (r *rig) boot() {
	for _, node := range r.replacements() {
		if node.Object == nil {
			planned := node.Machine.Spec.Candidates[0]
			booted := Machine(node.Name, planned.InstanceType, planned.Zones[0]).Held()
			machine := node.Machine.DeepCopy()
			machine.Status = booted.Status
			lo.Must0(r.api.Status().Update(r.Context(), machine))
			r.env.State.Update(machine)
			r.add(booted.Node)
		}
	}
}

func tainted(node *cluster.Node) bool {
	_, has := node.TaintedAt(v1alpha1.TaintDisrupted)
	return has
}

// remove has a node go, with its pods, as at the end of its drain.
func (r *rig) remove(name string) {
	node := r.node(name)
	for _, pod := range node.Pods {
		object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
		lo.Must0(r.api.Delete(r.Context(), object))
		r.env.State.Delete(object)
	}
	r.env.State.Delete(node.Machine)
	r.env.State.Delete(node.Object)
}

func (r *rig) expect(phase cluster.Phase, names ...string) {
	r.Helper()
	for _, name := range names {
		if node := r.node(name); node.Phase != phase || tainted(node) != (phase != cluster.Open) {
			r.Fatalf("%s is %s and tainted=%t, want %s; its verdict is %v",
				name, node.Phase, tainted(node), phase, node.Machine.Status.Verdict)
		}
	}
}

func (r *rig) expectReplacements(count int) {
	r.Helper()
	if got := len(r.replacements()); got != count {
		r.Fatalf("there are %d replacements, want %d", got, count)
	}
}

func (r *rig) takeEvents() (events []string) {
	for len(r.events.Events) > 0 {
		events = append(events, <-r.events.Events)
	}
	return events
}
