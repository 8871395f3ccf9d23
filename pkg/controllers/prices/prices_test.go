package prices

import (
	"context"
	"testing"
	"time"

	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

type countingProvider struct {
	cloud.Provider
	stale bool
	loads int
}

func (p *countingProvider) Catalog(context.Context) (*catalog.Catalog, error) {
	p.loads++
	return &catalog.Catalog{PriceSource: "a test", Stale: p.stale, Types: []*catalog.InstanceType{{
		Name: "m5.large", Arch: "amd64", VCPU: 2, MemoryMiB: 8192, MaxENIs: 3, IPv4PerENI: 10,
		Zones: []string{"a"}, OnDemand: 0.096, Spot: map[string]float64{"a": 0.04},
	}}}, nil
}

func TestPricesAreReadOftenOnlyWhileTheyMayChange(t *testing.T) {
	for name, c := range map[string]struct {
		capacityType v1alpha1.CapacityType
		stale        bool
		loads        int
	}{
		"spot":                {capacityType: v1alpha1.Spot, loads: 12},
		"on-demand":           {capacityType: v1alpha1.OnDemand, loads: 2},
		"after a failed read": {capacityType: v1alpha1.OnDemand, stale: true, loads: 12},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Now())
			env := loop.Env{
				State: state.NewCache(state.Options{Offline: true}), Clock: clock, Settings: settings.Default,
				Metrics: metrics.NewRegistry(nil),
			}
			provisioner := &v1alpha1.Provisioner{}
			provisioner.Name = "default"
			provisioner.Spec.Requirements = []v1alpha1.Requirement{
				{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpIn, Values: []string{string(c.capacityType)}},
			}
			env.State.Update(provisioner)
			provider := &countingProvider{stale: c.stale}
			pass := New(env, provider).Pass
			for end := clock.Now().Add(time.Hour); clock.Now().Before(end); {
				delay, _ := lo.Must(pass(t.Context())).Delay()
				clock.Step(delay)
			}
			if provider.loads != c.loads {
				t.Errorf("%d loads in an hour, want %d", provider.loads, c.loads)
			}
		})
	}
}
