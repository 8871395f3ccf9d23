package scale_test

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// tenTimes runs some work at two sizes, and reports the larger one's CPU time and memory over the smaller one's.
func tenTimes(b *testing.B, name string, size int, prepare func(b *testing.B, size int) func()) {
	var smaller cost
	for _, size := range []int{size, 10 * size} {
		b.Run(name+"="+strconv.Itoa(size), func(b *testing.B) {
			each := costOf(b, prepare(b, size))
			if smaller.seconds > 0 {
				b.ReportMetric(each.seconds/smaller.seconds, "x-time")
				b.ReportMetric(each.bytes/smaller.bytes, "x-memory")
			}
			smaller = each
		})
	}
}

func planAll(b *testing.B, snapshot *cluster.Snapshot) {
	if left := scheduling.Plan(snapshot).Unschedulable; len(left) > 0 {
		b.Fatalf("%d pods are not placed: %s", len(left), left[0].Reason)
	}
}

// BenchmarkTenTimes goes from objects to a plan, with ten times the pods, the nodes and the Provisioners.
func BenchmarkTenTimes(b *testing.B) {
	for _, kind := range workloads.Kinds() {
		tenTimes(b, string(kind)+"/pods", 5000, func(b *testing.B, pods int) func() {
			workload := workloads.Generate(kind, pods, 1)
			return func() { planAll(b, workload.Snapshot(Catalog())) }
		})
	}
	tenTimes(b, "nodes", 500, func(b *testing.B, nodes int) func() {
		workload := workloads.Running(Catalog(), workloads.Cluster{Nodes: nodes, PodsPerNode: 27, Fill: 0.9, Seed: 1})
		workload.Deployments = workloads.Generate(workloads.Services, 500, 2).Deployments
		return func() { planAll(b, workload.Snapshot(Catalog())) }
	})
	for _, ownPods := range []int{0, 30} {
		tenTimes(b, strconv.Itoa(ownPods)+"-pods-each/provisioners", 10, func(b *testing.B, count int) func() {
			objects := teams(count, ownPods)
			return func() { planAll(b, Snapshot(objects...)) }
		})
	}
}

// teams gives each team a Provisioner and some pods that need it. A hundred more pods may run on any of them.
func teams(count, ownPods int) []runtime.Object {
	objects := []runtime.Object{Pod("any").Requests("1", "1Gi").Replicas(100)}
	for i := range count {
		team := "team-" + strconv.Itoa(i)
		objects = append(objects, Provisioner(team).Label("team", team),
			Pod(team).Select("team", team).Requests("700m", "2Gi").Spread(corev1.LabelTopologyZone).Replicas(ownPods))
	}
	return objects
}
