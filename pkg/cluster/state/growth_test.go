package state_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestOnlyASteadyRiseIsGrowth(t *testing.T) {
	const steps, interval = 60, 10 * time.Second
	for name, test := range map[string]struct {
		podsAt func(step int) int
		grows  bool
	}{
		"a steady rise":          {func(step int) int { return step }, true},
		"no change":              {func(int) int { return 20 }, false},
		"one burst, just now":    {func(step int) int { return 1 + 50*(step/steps) }, false},
		"one burst, a while ago": {func(step int) int { return 1 + 50*min(step/45, 1) }, false},
		"a plateau after a rise": {func(step int) int { return min(step, steps/2) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			cache := online(Provisioner("default"), Machine("n", "m5.24xlarge", ZoneA))
			var snapshot *cluster.Snapshot
			for step := range steps + 1 {
				Update(cache, Pod("web").Requests("1", "1Gi").On("n").Replicas(test.podsAt(step)))
				snapshot = cache.Snapshot(Now.Add(time.Duration(step)*interval), cluster.DefaultPolicy())
			}
			growth, grows := snapshot.Growth["default"]
			same(t, grows, test.grows)
			same(t, growth.Added.MilliCPU, 1000*int64(growth.Span/interval))
		})
	}
}

// An autoscaler's noise is here three times the rise in each third of the span.
func TestASlowRiseShowsThroughNoise(t *testing.T) {
	const minutes = 240
	cache, r, grows := online(Provisioner("default"), Machine("n", "m5.24xlarge", ZoneA)), rand.New(rand.NewPCG(1, 1)), 0
	for minute := range 2 * minutes {
		milliCPU := 20_000 + 30*minute + r.IntN(6000)
		Update(cache, Pod("web").Requests(fmt.Sprint(milliCPU, "m"), fmt.Sprint(milliCPU, "Mi")).On("n"))
		growth := cache.Snapshot(Now.Add(time.Duration(minute)*time.Minute), cluster.DefaultPolicy()).Growth["default"]
		if minute >= minutes && growth.Span > time.Hour {
			grows++
		}
	}
	if grows < minutes*2/3 {
		t.Errorf("slow growth showed in %d of %d minutes, want two thirds", grows, minutes)
	}
}

func TestALaunchIsRememberedAfterItsMachineHasGone(t *testing.T) {
	old, brief := Machine("old", "m5.large", ZoneA), Machine("brief", "m5.large", ZoneA)
	brief.CreationTimestamp = metav1.NewTime(Now)
	cache := online(Provisioner("default"), old, brief)
	cache.Snapshot(Now, cluster.DefaultPolicy())
	cache.Delete(brief.Machine)
	same(t, cache.Snapshot(Now.Add(time.Minute), cluster.DefaultPolicy()).LastLaunch["default"], Now)
}
