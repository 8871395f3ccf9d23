package provisioning

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestWhenTheNextPlanIsDue(t *testing.T) {
	const batch = time.Second
	huge := func() PodBuilder { return Pod("huge").Requests("1000", "1Gi") }
	launched := func() MachineBuilder { return Machine("launched", "c5.large", ZoneA) }
	for name, c := range map[string]struct {
		refused, then    []runtime.Object
		failed           bool
		alone, withBatch time.Duration
	}{
		"the machine boots":         {then: []runtime.Object{launched().Launched()}, alone: recheckInterval, withBatch: batch},
		"the machine has opened":    {then: []runtime.Object{launched()}, withBatch: batch},
		"the machine has gone":      {},
		"a write failed":            {then: []runtime.Object{launched().Launched()}, failed: true, withBatch: batch},
		"a pod can never be placed": {refused: []runtime.Object{huge()}, then: []runtime.Object{launched().Launched()}, withBatch: batch},
		"another node starts to drain": {then: []runtime.Object{
			launched().Launched(), Machine("old", "c5.large", ZoneA).Deleted(), Pod("db").OwnedBy("ReplicaSet", "db").On("old"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			objects := append([]runtime.Object{Provisioner("default").Types("c5.large"), Pod("web")}, c.refused...)
			before, after := Snapshot(objects...), Snapshot(append(objects, c.then...)...)
			plan := scheduling.Plan(before)
			created := lo.Map(plan.Machines, func(planned *scheduling.Machine, _ int) newNode {
				return newNode{planned, Snapshot(launched().Launched()).Nodes[0].Machine}
			})
			loop := controller{last: assumptionsOf(before, plan, created)}
			loop.last.failed = c.failed
			if got := loop.due(after, time.Time{}).Sub(Now); got != c.alone {
				t.Errorf("with no new pods it is due in %s, want %s", got, c.alone)
			}
			if got := loop.due(after, Now.Add(batch)).Sub(Now); got != c.withBatch {
				t.Errorf("with a batch open it is due in %s, want %s", got, c.withBatch)
			}
		})
	}
}
