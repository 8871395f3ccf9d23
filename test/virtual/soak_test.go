//go:build soak

package virtual_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/day"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

func TestAWholeDayIsNearTheFloorWithFewEvictions(t *testing.T) {
	for _, kind := range []string{"services", "batch", "steady", "spiky"} {
		t.Run(kind, func(t *testing.T) {
			o := playSafely(t, load(t, kind+":seed=1,length=24h"))
			if o.OverFloor() > 0.1 {
				t.Errorf("the bill is %.1f%% over the floor, want at most 10%%", 100*o.OverFloor())
			}
			if float64(o.Evictions) > o.RunningPods/5 {
				t.Errorf("%d evictions for %.0f running pods, want at most one for five", o.Evictions, o.RunningPods)
			}
		})
	}
}

var largeNodes = flag.Int("nodes", 1000, "about how many nodes the large cluster has, each with 30 pods")

// TestALargeClusterComesToRest has the cluster of TestALargeClusterConvergesAndIdles in test/e2e: every pod arrives at once,
// and then nothing changes.
func TestALargeClusterComesToRest(t *testing.T) {
	const podsPerNode, daemons, evictionsPerNode = 30, 3, 3
	workload := workloads.Generate(workloads.Services, *largeNodes*(podsPerNode-daemons), 1)
	workload.Provisioners[0].Spec.Kubelet.MaxPods = new(int32(podsPerNode))
	workload.Provisioners[0].Spec.Pricing.NodeFee = "0.20" // It fills the nodes, so that there are about as many as asked for.
	d := &day.Day{Name: fmt.Sprintf("%d nodes", *largeNodes), Length: 2 * time.Hour}
	for _, object := range workload.Objects() {
		d.Objects = append(d.Objects, object.(client.Object))
	}
	o := playSafely(t, d)
	t.Logf("%d evictions, the last after %s", o.Evictions, o.LastEviction.Round(time.Second))
	if most := evictionsPerNode * *largeNodes; o.Evictions > most {
		t.Errorf("%d evictions, want at most %d", o.Evictions, most)
	}
	if o.LastEviction > d.Length*3/4 {
		t.Error("it still evicts in the last half hour")
	}
}
