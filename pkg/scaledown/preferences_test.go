package scaledown_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scaledown"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// job is a pod that, unlike a lone replica, does not keep its node for good.
func job(name string) PodBuilder { return pod(name).OwnedBy("Job", name) }

// Either of a and b has room for the other's pods. b is the emptier, so it is surplus unless pods prefer it.
func TestAPreferredNodeIsNotSurplus(t *testing.T) {
	prefers := func(zones ...string) PodBuilder {
		return job("picky").Requests("1m", "1Mi").Prefer(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zones...)
	}
	both := func() PodBuilder { return prefers(ZoneA, ZoneB) }
	onlyB := func() PodBuilder { return prefers(ZoneB).Select(corev1.LabelTopologyZone, ZoneB) }
	for name, test := range map[string]struct {
		objects objects
		want    []string
	}{
		"for a running pod":                   {objects{prefers(ZoneB).On("a")}, []string{"a"}},
		"for a pending one":                   {objects{prefers(ZoneB)}, []string{"a"}},
		"for a workload with no replicas":     {objects{prefers(ZoneB).ReplicaSet(0)}, []string{"a"}},
		"beside a node that is not ours":      {objects{both(), Node("other", "m5.large", ZoneC)}, nil},
		"beside one that has yet to open":     {objects{both(), machine("c", ZoneC).Launched()}, nil},
		"unless the pod tolerates the taints": {objects{prefers(ZoneB).Tolerate("")}, []string{"b"}},
		"or its selector leaves it no choice": {objects{onlyB()}, []string{"b"}},
		"or a taint keeps it off the other":   {objects{both(), Node("other", "m5.large", ZoneC).Taint("system", "")}, []string{"b"}},
		"or the other is cordoned":            {objects{both(), Node("other", "m5.large", ZoneC).Cordon()}, []string{"b"}},
		"or it is a daemon":                   {objects{prefers(ZoneB).OwnedBy("DaemonSet", "d").On("a")}, []string{"b"}},
		"or it prefers what no node has":      {objects{prefers(ZoneC)}, []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			changes := scaledown.Decide(snapshotOf(append(test.objects,
				machine("a", ZoneA), machine("b", ZoneB), on("a", pod("x"), 2), on("b", job("y"), 1))...))
			if got := movedTo(cluster.Surplus, changes); !slices.Equal(got, test.want) {
				t.Errorf("%v are surplus, want %v", got, test.want)
			}
		})
	}
}

func TestANewPreferenceTakesTheTaintsOff(t *testing.T) {
	picky := pod("picky").Prefer(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, ZoneB)
	changes := scaledown.Decide(snapshotOf(machine("a", ZoneA), machine("b", ZoneB).WithNode(tainted), on("a", pod("x"), 1), picky))
	if got := movedTo(cluster.FillFirst, changes); !slices.Equal(got, []string{"b"}) {
		t.Errorf("%v lose their taints, want b", got)
	}
}
