package disruption_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	lo.Must0(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkDecide makes whole decisions for 30 pods a node. A larger cluster's "growth" is its CPU time over
// that of one a tenth of its size.
func BenchmarkDecide(b *testing.B) {
	running := func(fill float64, allowed string) func(*testing.B, int) *cluster.Snapshot {
		return func(_ *testing.B, nodes int) *cluster.Snapshot {
			workload := workloads.Running(Catalog(), workloads.Cluster{Nodes: nodes, PodsPerNode: 30, Fill: fill, Seed: 1})
			budget(allowed)(&workload.Provisioners[0].Spec.Disruption)
			return workload.Snapshot(Catalog())
		}
	}
	for _, kind := range []struct {
		name     string
		snapshot func(*testing.B, int) *cluster.Snapshot
	}{
		{"half-empty", running(0.5, "10%")},
		{"well-filled", running(0.95, "10%")},
		{"unbudgeted", running(0.5, "100%")},
		{"freshly-planned", freshlyPlanned},
	} {
		var smaller time.Duration
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", kind.name, nodes), func(b *testing.B) {
				snapshot := kind.snapshot(b, nodes)
				var decision *disruption.Decision
				start := cpuTime()
				for b.Loop() {
					decision = disruption.Decide(snapshot)
				}
				each := (cpuTime() - start) / time.Duration(b.N)
				b.ReportMetric(each.Seconds(), "cpu-s/op")
				b.ReportMetric(float64(len(snapshot.Nodes)), "nodes")
				b.ReportMetric(float64(lo.SumBy(decision.Actions, func(a *disruption.Action) int { return len(a.Nodes) })), "nodes-taken")
				if smaller > 0 {
					b.ReportMetric(float64(each)/float64(smaller), "growth")
				}
				smaller = each
			})
		}
	}
}

// freshlyPlanned is the hard case, where no budget ends the search. Small types give about 30 pods a node.
func freshlyPlanned(b *testing.B, nodes int) *cluster.Snapshot {
	workload := workloads.Generate(workloads.Services, 30*nodes, 1)
	ProvisionerBuilder{Provisioner: workload.Provisioners[0]}.Require(v1alpha1.LabelInstanceCPU, v1alpha1.OpLte, "32")
	w := newWorld(b, workload.Provisioners[0])
	for _, daemons := range workload.DaemonSets {
		w.add(daemons)
	}
	for _, pod := range workload.PendingPods() {
		w.add(pod)
	}
	w.provision()
	w.decide()
	return w.snapshot()
}
