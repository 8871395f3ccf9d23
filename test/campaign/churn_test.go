//go:build soak

package campaign

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

var churnLength = flag.Duration("churn", time.Hour, "how long the churn test goes on after its warm-up")

// footprint is what must not grow with time.
type footprint struct {
	heapKiB, goroutines int
	// series names the metric series.
	series []string
}

// churn replaces a workload with one of a new name and shape every minute, and a Provisioner every ten. Meanwhile
// nodes expire and are interrupted.
func (w *world) churn(length time.Duration) {
	for minute := range int(length.Minutes()) {
		if minute%10 == 0 {
			w.replaceProvisioner(fmt.Sprint(temporaryName, minute))
		}
		w.deleteWorkload(w.workloads[0])
		w.addWorkload()
		w.injectInstanceFault()
		w.run(time.Minute)
		w.removeUserBlocks()
	}
}

// peak takes the cluster to a size that churn never reaches. A map keeps the size of its fullest moment, and a longer
// run would otherwise be likely to have had a fuller one.
func (w *world) peak() {
	usual := len(w.workloads)
	w.replaceProvisioner(temporaryName)
	for range 25 {
		w.addWorkload()
	}
	w.run(3 * time.Minute)
	for len(w.workloads) > usual {
		w.deleteWorkload(w.workloads[usual])
	}
	w.run(5 * time.Minute)
}

// temporaryName starts the names of the Provisioners that come and go.
const temporaryName = "passing"

func (w *world) replaceProvisioner(name string) {
	for _, old := range store.All[*v1alpha1.Provisioner](w.store) {
		w.store.Delete(old)
	}
	p := testobjects.Provisioner(name).Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "spot", "on-demand").Provisioner
	p.Status = v1alpha1.ProvisionerStatus{}
	p.Spec.Disruption.ExpireAfter = "6m"
	p.Spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: "50%"}}
	w.store.Save(p)
}

// windDown takes any cluster to the same empty one. The controller remembers some things for up to an hour, and
// drops them only when it next does the like, so it is given a rest and then one more node to launch and remove.
func (w *world) windDown() {
	for len(w.workloads) > 0 {
		w.deleteWorkload(w.workloads[0])
	}
	for _, pool := range w.pools() {
		w.store.Delete(pool)
	}
	w.replaceProvisioner("last")
	w.run(70 * time.Minute)
	last := &workload{name: "last", kind: replicaSet, template: testobjects.Pod("last").Requests("1", "1Gi").Pod, replicas: 1}
	w.workloads = []*workload{last}
	w.apply(last)
	w.run(3 * time.Minute)
	w.deleteWorkload(last)
	w.run(10 * time.Minute)
}

// measure ends the controller. Its heap is what that frees, which leaves out the simulator's records.
func (w *world) measure() footprint {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 10)
	}
	found := footprint{goroutines: runtime.NumGoroutine()}
	for _, family := range lo.Must(w.controller.metrics.Gather()) {
		for _, metric := range family.GetMetric() {
			found.series = append(found.series, fmt.Sprint(family.GetName(), metric.GetLabel()))
		}
	}
	found.heapKiB = heap() // The first Gather of a process builds tables, which must not count against what is freed.
	w.stopController()
	w.controller = nil
	found.heapKiB -= heap()
	runtime.KeepAlive(w)
	return found
}

const (
	// warmUp is long enough for the heap to level off.
	warmUp = 90 * time.Minute
	// slackKiB is less than 80 bytes for each Machine that the longer run adds.
	slackKiB = 8
)

func TestAnHourOfChurnLeavesNothingBehind(t *testing.T) {
	after := func(length time.Duration) footprint {
		w := newWorld(t, 1, noMutation)
		w.peak()
		w.churn(length)
		w.windDown()
		if unsettled := w.unsettled(); w.audit.broken != nil || unsettled != "" {
			t.Fatal(w.audit.broken, unsettled)
		}
		found := w.measure()
		t.Logf("after %s, %d writes and %d Machines: %d KiB, %d goroutines, %d series",
			length, w.store.Version(), w.happened[oneMachineEach], found.heapKiB, found.goroutines, len(found.series))
		return found
	}
	before, later := after(warmUp), after(warmUp+*churnLength)
	if later.heapKiB > before.heapKiB+slackKiB || later.goroutines > before.goroutines {
		t.Errorf("the controller grew by %d KiB and %d goroutines", later.heapKiB-before.heapKiB, later.goroutines-before.goroutines)
	}
	// A series may appear with the first of a rare event, but none may outlive what it is named after.
	for _, series := range later.series {
		if namesAnObject.MatchString(series) {
			t.Errorf("the series %s is left", series)
		}
	}
}

var namesAnObject = regexp.MustCompile(`"(` + temporaryName + `|last-|app\d|ip-|i-|lt-|MachinePool/|ManagedMachinePool/)`)
