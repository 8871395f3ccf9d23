package scaledown_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scaledown"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// nearlyFull returns nodes named a, b and so on, each a little emptier than the one before. None has room for another's pods.
func nearlyFull(count int, like PodBuilder, change func(name string, node NodeBuilder)) (all objects) {
	for i := range count {
		name := string(rune('a' + i))
		zone := ZoneA
		if name == "f" {
			zone = ZoneB
		}
		all = append(all, machine(name, zone).WithNode(func(node NodeBuilder) { change(name, node) }),
			on(name, like.Requests(fmt.Sprintf("%dm", 1200-10*i), "1Gi"), 3))
	}
	return all
}

func unchanged(string, NodeBuilder) {}

func TestTheFullestNodesAreFilledFirst(t *testing.T) {
	for name, test := range map[string]struct {
		objects       objects
		second, third []string
	}{
		"a third of them at each step":   {nearlyFull(6, pod("web"), unchanged), []string{"c", "d"}, []string{"e", "f"}},
		"too few to keep replicas apart": {nearlyFull(5, pod("web"), unchanged), nil, nil},
		"a node that pods prefer stays first": {
			nearlyFull(6, pod("web").Prefer(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, ZoneB), unchanged),
			[]string{"c", "d"}, []string{"e"},
		},
		"unless they prefer all alike": {
			nearlyFull(6, pod("web").Prefer(corev1.LabelTopologyZone, corev1.NodeSelectorOpExists), unchanged),
			[]string{"c", "d"}, []string{"e", "f"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			changes := scaledown.Decide(snapshotOf(test.objects...))
			second, third := movedTo(cluster.FillSecond, changes), movedTo(cluster.FillThird, changes)
			if !slices.Equal(second, test.second) || !slices.Equal(third, test.third) || len(changes.Nodes) != len(second)+len(third) {
				t.Errorf("%v are second and %v third, in %d changes; want %v and %v",
					second, third, len(changes.Nodes), test.second, test.third)
			}
		})
	}
}

func TestANodeThatStillLacksSomethingIsFilledLate(t *testing.T) {
	snapshot := snapshotOf(nearlyFull(6, pod("web"), unchanged)...)
	snapshot.Node("a").Missing = &cluster.Missing{}
	if got, want := movedTo(cluster.FillThird, scaledown.Decide(snapshot)), []string{"a", "e", "f"}; !slices.Equal(got, want) {
		t.Errorf("%v are third, want %v", got, want)
	}
}

// Each node has just over 300m free, so both replicas fit on any. A filler leaves a no room for one, and b is then alone in its step.
func TestTheOnlyEarlyNodeWithRoomForAWholeServiceIsFilledLater(t *testing.T) {
	small := pod("small").Requests("100m", "1Mi")
	replicas := objects{small.Named("s1").On("a"), small.Named("s2").On("b")}
	for filler, want := range map[string][]string{"10m": {"c", "d"}, "200m": {"b", "c", "d"}} {
		snapshot := snapshotOf(slices.Concat(nearlyFull(6, pod("web"), unchanged), replicas,
			objects{pod("filler").Requests(filler, "1Mi").On("a")})...)
		if got := movedTo(cluster.FillSecond, scaledown.Decide(snapshot)); !slices.Equal(got, want) {
			t.Errorf("beside a filler of %s, %v are second, want %v", filler, got, want)
		}
	}
}

func TestNodesThatAreAboutAsFullKeepTheirOrder(t *testing.T) {
	reversed := func(name string, node NodeBuilder) {
		machines.SetFillOrder(node.Node, cluster.FillThird-cluster.FillOrder(name[0]-'a')/2, Now)
	}
	if changes := scaledown.Decide(snapshotOf(nearlyFull(6, pod("web"), reversed)...)).Nodes; len(changes) > 0 {
		t.Errorf("%d nodes change their step, want none", len(changes))
	}
}

func TestAScaleInTakesTheNodesThatAreFilledLast(t *testing.T) {
	oldestIsEmptiest := slices.Concat(nearlyFull(6, pod("web"), unchanged)[2:],
		objects{machine("a", ZoneA), on("a", pod("web").Requests("1050m", "1Gi"), 3)})
	costs := costsOf(scaledown.Decide(snapshotOf(oldestIsEmptiest...)))
	if costs["f-1"] >= costs["a-1"] || costs["a-1"] >= 0 || lo.HasKey(costs, "c-1") || lo.HasKey(costs, "d-1") {
		t.Errorf("the costs are %v, want the lowest on f, then a, and none on the fuller nodes", costs)
	}
}

func TestAScaleInTakesTheEmptiestSurplusNodeFirst(t *testing.T) {
	web, large := pod("web"), func(name string) MachineBuilder { return Machine(name, "m5.4xlarge", ZoneA) }
	costs := costsOf(scaledown.Decide(snapshotOf(large("x"), large("y"), machine("a", ZoneA), machine("b", ZoneA),
		on("x", web, 12), on("y", web, 12), on("a", web, 1), on("b", web, 2))))
	if costs["a-0"] >= costs["b-0"] || costs["b-0"] >= costs["x-5"] {
		t.Errorf("the costs are %v, want the lowest on a, though b is newer", costs)
	}
}

func TestANodeWithJobsIsEmptiedAfterOneWhosePodsScale(t *testing.T) {
	job := pod("job").OwnedBy("Job", "job")
	changes := scaledown.Decide(snapshotOf(machine("a", ZoneA), machine("b", ZoneA), on("a", pod("web"), 1), on("b", job, 1)))
	if got, want := movedTo(cluster.Surplus, changes), []string{"a"}; !slices.Equal(got, want) {
		t.Errorf("%v are surplus, want %v", got, want)
	}
}

// An earlier release left only the last of the three taints.
func TestASurplusNodeGetsTheTaintsThatItLacksAndKeepsItsTime(t *testing.T) {
	onlyLast := func(node NodeBuilder) {
		tainted(node)
		node.Spec.Taints = node.Spec.Taints[len(node.Spec.Taints)-1:]
	}
	changes := scaledown.Decide(snapshotOf(machine("a", ZoneA), machine("b", ZoneA).WithNode(onlyLast), on("a", pod("x"), 1)))
	if got := movedTo(cluster.Surplus, changes); !slices.Equal(got, []string{"b"}) {
		t.Fatalf("%v get the taints of a surplus node, want b", got)
	}
	node := changes.Nodes[0].Node.Object.DeepCopy()
	machines.SetFillOrder(node, cluster.Surplus, Now.Add(time.Hour))
	if taints := node.Spec.Taints; len(taints) != 3 || !taints[0].TimeAdded.Time.Equal(Now) {
		t.Errorf("the taints are %v, want three, of which the first keeps its time", taints)
	}
}
