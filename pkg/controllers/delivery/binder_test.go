package delivery

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestASuccessorGoesToTheZoneWithTheFewestReplicas(t *testing.T) {
	snapshot := build.Snapshot(build.Provisioner("default"), draining(time.Second), web().Named("successor"),
		build.Machine("open", "m5.large", build.ZoneA), web().Named("placed-by-kube-scheduler").On("open"),
		held("a", build.ZoneA, time.Second).Awaiting(web(), 1).With(replacesOld),
		held("b", build.ZoneB, time.Second).Awaiting(web(), 1).With(replacesOld))
	b := newBinder(snapshot, []*cluster.Node{snapshot.Node("a"), snapshot.Node("b")}, newFailures())
	if b.run(); len(b.bindings) != 1 || b.bindings[0].node.Name != "b" {
		t.Errorf("the bindings are %+v, want one to b", b.bindings)
	}
}
