package explain

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/assume"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
	objects "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestANodeThatPodsAvoidShowsItsFillOrder(t *testing.T) {
	for order, want := range map[cluster.FillOrder]string{cluster.FillFirst: "", cluster.FillThird: "third", cluster.Surplus: "surplus"} {
		snapshot := objects.Snapshot(objects.Provisioner("default"), objects.Machine("a", "c5.large", objects.ZoneA).
			WithNode(func(node objects.NodeBuilder) { machines.SetFillOrder(node.Node, order, objects.Now) }))
		got := explainNode(&source.Input{Input: &assume.Input{}}, snapshot, snapshot.Node("a"))
		if got.FillOrder != want || len(got.FillTaints) != len(snapshot.Node("a").Object.Spec.Taints) {
			t.Errorf("the fill order is %q by the taints %v, want %q and all of the node's taints", got.FillOrder, got.FillTaints, want)
		}
	}
}
