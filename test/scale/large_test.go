package scale_test

import (
	"reflect"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// A follower holds a cluster as the controller does: in the informers' stores, and in a State.
type follower struct {
	*state.Cache
	trimmer state.Trimmer
	stores  map[reflect.Type]cache.Indexer
}

func follow(objects []served) *follower {
	f := &follower{Cache: State(state.Options{}), stores: map[reflect.Type]cache.Indexer{}}
	for _, object := range objects {
		f.receive(object())
	}
	f.snapshot()
	return f
}

func (f *follower) receive(object runtime.Object) {
	trimmed, kind := lo.Must(f.trimmer.Trim(object)).(runtime.Object), reflect.TypeOf(object)
	if f.stores[kind] == nil {
		f.stores[kind] = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	}
	lo.Must0(f.stores[kind].Add(trimmed))
	f.Update(trimmed)
}

func (f *follower) snapshot() *cluster.Snapshot {
	return f.Snapshot(workloads.Now, cluster.DefaultPolicy())
}

// newPods are too large for any running node, but for the last.
func newPods() []lo.Entry[string, PodBuilder] {
	large := func(app string) PodBuilder { return Pod("new").Label("app", app).Requests("100", "100Gi") }
	return []lo.Entry[string, PodBuilder]{
		{Key: "plain", Value: large("new")},
		{Key: "zone-spread", Value: large("app1").Spread(corev1.LabelTopologyZone)},
		{Key: "anti-affinity", Value: large("app1").Avoid("app1", corev1.LabelHostname)},
		{Key: "small", Value: Pod("new").Label("app", "app1").Requests("100m", "100Mi").Spread(corev1.LabelTopologyZone)},
	}
}

// pass is all that provisioning computes for one new pod.
func (f *follower) pass(b *testing.B, pod PodBuilder, serial int) {
	object := pod.Named("new-" + strconv.Itoa(serial)).Pod
	f.Update(object)
	if plan := scheduling.Plan(f.snapshot()); len(plan.Machines)+len(plan.Existing) != 1 {
		b.Fatalf("the pod has no place: %v", plan.Unschedulable)
	}
	f.Delete(object)
}

// BenchmarkLargeCluster holds 5,000 nodes and 150,000 pods.
func BenchmarkLargeCluster(b *testing.B) {
	objects := serve(b, 5000)
	var f *follower
	b.Run("memory", func(b *testing.B) {
		for b.Loop() {
			f = nil
			f = measureMemory(b, objects)
		}
	})
	serial := 0
	for _, pod := range newPods() {
		b.Run("one-pod/"+pod.Key, func(b *testing.B) {
			if f == nil {
				f = follow(objects)
			}
			costOf(b, func() {
				serial++
				f.pass(b, pod.Value, serial)
			})
		})
	}
}

// measureMemory reports the heap that a loaded cluster holds, and the most that the process takes from the system
// while it loads, plans and decides.
func measureMemory(b *testing.B, objects []served) *follower {
	debug.FreeOSMemory()
	before, peak := liveHeap(), watchMemory()
	f := follow(objects)
	b.ReportMetric((liveHeap()-before)/mib, "MiB-live")
	for serial := range 8 {
		f.pass(b, newPods()[1].Value, -1-serial)
		if serial%4 == 0 && len(disruption.Decide(f.snapshot()).Actions) == 0 {
			b.Fatal("nothing is consolidated, so the decision was an easy one")
		}
	}
	b.ReportMetric(peak()/mib, "MiB-peak")
	return f
}
