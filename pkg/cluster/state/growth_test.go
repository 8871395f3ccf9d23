package state_test

import (
	"testing"
	"time"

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
