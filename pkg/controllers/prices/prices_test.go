package prices

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

type region struct {
	cloud.Provider
	stale bool
}

func (r *region) Catalog(context.Context) (*catalog.Catalog, error) {
	return &catalog.Catalog{PriceSource: "made up", Stale: r.stale}, nil
}

func TestPricesAreCountedByOrigin(t *testing.T) {
	counts := countOrigins(&catalog.Catalog{BuiltIn: true, Types: []*catalog.InstanceType{{OnDemand: 1}, {OnDemand: 2}, {Estimated: true}}})
	if want := map[string]float64{"aws": 0, "built-in": 2, "estimate": 1}; !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}

func TestPricesAgeWhileTheirRefreshFails(t *testing.T) {
	registry, clock, provider := prometheus.NewRegistry(), clocktesting.NewFakeClock(time.Unix(1e9, 0)), &region{}
	prices := New(loop.Env{Metrics: metrics.NewRegistry(registry), Clock: clock, State: state.NewCache(state.Options{})}, provider)
	for i, load := range []struct {
		stale bool
		age   time.Duration
	}{{true, 0}, {true, time.Hour}, {false, 0}, {true, time.Hour}, {true, 2 * time.Hour}} {
		clock.Step(time.Hour)
		provider.stale = load.stale
		lo.Must(prices.Pass(t.Context()))
		loaded := lo.Must(registry.Gather())[1].GetMetric()[0].GetGauge().GetValue()
		if age := clock.Since(time.Unix(int64(loaded), 0)); age != load.age {
			t.Errorf("after load %d the prices are %s old, want %s", i, age, load.age)
		}
	}
}
