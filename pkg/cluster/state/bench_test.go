package state_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// BenchmarkGroupPods goes from 5,000 decoded pods to their shapes, with no Provisioner.
func BenchmarkGroupPods(b *testing.B) {
	for _, kind := range []workloads.Kind{workloads.Services, workloads.Constrained, workloads.Distinct} {
		workload := workloads.Generate(kind, 5000, 1)
		workload.Provisioners = nil
		b.Run(string(kind)+"/pods", func(b *testing.B) {
			pods := workload.PendingPods()
			for b.Loop() {
				cache := state.NewCache(state.Options{})
				for _, pod := range pods {
					cache.Update(pod)
				}
				cache.Snapshot(Now, cluster.DefaultPolicy())
			}
		})
		b.Run(string(kind)+"/templates", func(b *testing.B) {
			for b.Loop() {
				workload.Snapshot(Catalog())
			}
		})
	}
}

func BenchmarkOfferingSet(b *testing.B) {
	workload := workloads.Generate(workloads.Uniform, 0, 1)
	Catalog()
	for b.Loop() {
		workload.Snapshot(Catalog())
	}
}

// BenchmarkRunningCluster has 30 pods on each node, daemons included.
func BenchmarkRunningCluster(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("%d nodes", nodes), func(b *testing.B) {
			workload := workloads.Running(Catalog(), workloads.Cluster{Nodes: nodes, PodsPerNode: 27, Fill: 0.8, Seed: 1})
			b.Run("load", func(b *testing.B) {
				var cache *state.Cache
				before := liveHeap()
				for b.Loop() {
					cache = workload.State(Catalog())
					cache.Snapshot(Now, cluster.DefaultPolicy())
				}
				b.ReportMetric((liveHeap()-before)/(1<<20), "MiB-held")
				runtime.KeepAlive(cache)
			})
			benchmarkChanges(b, workload)
		})
	}
}

func benchmarkChanges(b *testing.B, workload *workloads.Workload) {
	cache := workload.State(Catalog())
	cache.Snapshot(Now, cluster.DefaultPolicy())
	version := 1
	after := func(name string, change func(version string)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				version++
				change(strconv.Itoa(version))
				cache.Snapshot(Now, cluster.DefaultPolicy())
			}
		})
	}
	after("nothing", func(string) {})
	last := Pod("new")
	after("one pod", func(version string) {
		cache.Delete(last.Pod)
		last = Pod("new-"+version).Requests("1", "1Gi").On(workload.Nodes[0].Name)
		last.UID = types.UID(version)
		cache.Update(last.Pod)
	})
	after("one machine", func(version string) {
		machine := workload.Machines[0].DeepCopy()
		machine.ResourceVersion = version
		cache.Update(machine)
	})
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
