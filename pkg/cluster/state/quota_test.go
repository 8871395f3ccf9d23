package state_test

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestARefusalBoundsAQuotaWhicheverOfTheOpenCallsSucceed(t *testing.T) {
	open := func(name, instanceType string) MachineBuilder {
		return Machine(name, instanceType, ZoneA).Unlaunched().
			With(func(m *v1alpha1.Machine) { m.Status.Batch = &v1alpha1.Batch{ID: name} })
	}
	refused := open("refused", "m5.4xlarge")
	cache := State(state.Options{}, Provisioner("default"), Machine("running", "m5.xlarge", ZoneA), refused, open("racing", "m5.2xlarge"))
	cache.AddQuotaRefusals([]cluster.QuotaRefusal{{CapacityType: v1alpha1.OnDemand, InstanceType: "m5.4xlarge"}}, Now, 3*time.Minute)
	room := func() int {
		quota := snap(cache).Quotas[0]
		return quota.Limit - quota.Launched - quota.Planned
	}
	same(t, room(), 15)

	cache.Delete(refused.Machine)
	Update(cache, Machine("racing", "m5.2xlarge", ZoneA))
	same(t, room(), 15)
	Update(cache, Machine("next", "m5.2xlarge", ZoneA).Unlaunched(), Machine("spot", "m5.large", ZoneA).PaidAs(v1alpha1.Spot))
	same(t, room(), 7)

	same(t, cache.Snapshot(Now.Add(time.Minute), cluster.DefaultPolicy()).Quotas[0].RetryDue, true)
	Update(cache, Machine("past", "m5.4xlarge", ZoneA))
	same(t, len(snap(cache).Quotas), 0)
}
