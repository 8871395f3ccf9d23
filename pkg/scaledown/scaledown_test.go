package scaledown_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scaledown"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

type objects = []runtime.Object

// machine has room for three pods. One with a later letter for its name is newer.
func machine(name, zone string) MachineBuilder {
	return Machine(name, "m5.xlarge", zone).With(func(m *v1alpha1.Machine) {
		m.CreationTimestamp = metav1.NewTime(m.CreationTimestamp.Add(time.Duration(name[0]-'a') * time.Second))
	})
}

func pod(name string) PodBuilder { return Pod(name).Requests("1", "1Gi") }

// on returns pods named a-0, a-1 and so on, after their node.
func on(node string, like PodBuilder, count int) *corev1.PodList {
	return like.Named(node).On(node).Replicas(count)
}

func hinted(b PodBuilder) PodBuilder {
	return b.Annotate(corev1.PodDeletionCost, "-5").Annotate(v1alpha1.AnnotationDeletionCost, "-5")
}

func tainted(node NodeBuilder) { machines.SetFillOrder(node.Node, cluster.Surplus, Now) }

// snapshotOf has seen the ReplicaSet "web" scale.
func snapshotOf(items ...runtime.Object) *cluster.Snapshot {
	snapshot := Snapshot(append(objects{Provisioner("default")}, items...)...)
	snapshot.Controllers = map[cluster.WorkloadKey]cluster.Controller{
		{Namespace: metav1.NamespaceDefault, Kind: cluster.KindReplicaSet, Name: "web"}: {Rescaled: true},
	}
	return snapshot
}

func names(nodes []*cluster.Node) []string {
	return lo.Map(nodes, func(node *cluster.Node, _ int) string { return node.Name })
}

// movedTo names the nodes that are to get the taints of one step.
func movedTo(order cluster.FillOrder, changes scaledown.Changes) []string {
	return lo.FilterMap(changes.Nodes, func(change scaledown.NodeOrder, _ int) (string, bool) {
		return change.Node.Name, change.Order == order
	})
}

func costsOf(changes scaledown.Changes) map[string]int32 {
	return lo.SliceToMap(changes.Pods, func(change scaledown.PodCost) (string, int32) { return change.Pod.Name, change.Cost })
}

func TestWhichNodesAreSurplus(t *testing.T) {
	a, b, c := machine("a", ZoneA), machine("b", ZoneA), machine("c", ZoneA)
	never := Provisioner("default").With(func(p *v1alpha1.Provisioner) { p.Spec.Disruption.Consolidation = v1alpha1.ConsolidateNever })
	cordoned := machine("a", ZoneA).WithNode(func(node NodeBuilder) { node.Cordon() })
	x, y, z := on("a", pod("x"), 2), on("b", pod("x"), 1), on("c", pod("z"), 3)
	for name, test := range map[string]struct {
		objects objects
		want    []string
	}{
		"the emptiest, whose pods fit elsewhere": {objects{a, b, c, x, y, z}, []string{"b"}},
		"none without room":                      {objects{b, c, y, z}, nil},
		"none where consolidation is off":        {objects{never, a, b, x, y}, nil},
		"a cordoned node's room does not count":  {objects{cordoned, b, c, x, y, z}, nil},
		"nor does another Provisioner's":         {objects{Provisioner("other"), machine("a", ZoneA).Of("other"), b, c, x, y, z}, nil},
		"nor does a GPU node's":                  {objects{Machine("a", "g5.xlarge", ZoneA), b, c, x, y, z}, nil},
		"not one with an immovable pod":          {objects{a, b, c, x, on("b", pod("y").OwnedBy("StatefulSet", "y"), 1), z}, []string{"a"}},
		"a service keeps two nodes":              {objects{a, b, c, on("a", pod("x"), 1), on("b", pod("x"), 1)}, []string{"c"}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := movedTo(cluster.Surplus, scaledown.Decide(snapshotOf(test.objects...))); !slices.Equal(got, test.want) {
				t.Errorf("tainted %v, want %v", got, test.want)
			}
		})
	}
}

func TestEachZoneOfAServiceKeepsANodeWithoutTheTaint(t *testing.T) {
	web := pod("web")
	changes := scaledown.Decide(snapshotOf(
		machine("a", ZoneA), machine("b", ZoneA), machine("c", ZoneB), on("a", web, 1), on("b", web, 1), on("c", web, 1)))
	if got, want := movedTo(cluster.Surplus, changes), []string{"b"}; !slices.Equal(got, want) {
		t.Errorf("tainted %v, want %v: c is the newest, but the only node of its zone", got, want)
	}
}

func TestTheTaintStaysUntilTheRoomHasGone(t *testing.T) {
	for pods, want := range map[int][]string{2: nil, 3: {"b"}} {
		changes := scaledown.Decide(snapshotOf(
			machine("a", ZoneA), machine("b", ZoneA).WithNode(tainted), on("a", pod("x"), pods), on("b", pod("y"), 2)))
		if got := movedTo(cluster.FillFirst, changes); !slices.Equal(got, want) || len(changes.Nodes) > len(want) {
			t.Errorf("beside %d pods the changes are %v, want only %v untainted", pods, changes.Nodes, want)
		}
	}
}

func TestAScaleInTakesSurplusNodesFirstAndThenTheNewest(t *testing.T) {
	web := pod("web")
	costs := costsOf(scaledown.Decide(snapshotOf(
		machine("a", ZoneA), machine("b", ZoneA), machine("c", ZoneA), machine("d", ZoneA),
		on("a", web, 3), on("b", web, 1), on("c", web, 3), on("d", web, 2))))
	if order := []int32{costs["b-0"], costs["d-1"], costs["c-1"], costs["a-1"], 0}; !slices.IsSorted(order) || len(lo.Uniq(order)) < 5 {
		t.Errorf("the costs are %v, want them to rise from b over d and c to a, all below 0", costs)
	}
}

func TestAScaleInKeepsReplicasApart(t *testing.T) {
	web, spread := pod("web"), pod("web").Spread(corev1.LabelTopologyZone)
	a, b := machine("a", ZoneA), machine("b", ZoneA)
	nine := objects{on("a", web, 3), on("b", web, 3), on("c", web, 3)}
	cordoned := machine("a", ZoneA).WithNode(func(node NodeBuilder) { node.Cordon() })
	for name, test := range map[string]struct {
		objects objects
		// keptOn are the nodes that have a pod with no cost.
		keptOn []string
	}{
		"in two zones":               {append(objects{a, b, machine("c", ZoneB)}, nine...), []string{"a", "c"}},
		"on two nodes of one zone":   {objects{a, b, on("a", web, 3), on("b", web, 3)}, []string{"a", "b"}},
		"also with a spread":         {objects{a, b, on("a", spread, 2), on("b", spread, 2)}, []string{"a", "b"}},
		"on two that are in service": {append(objects{cordoned, b, machine("c", ZoneA)}, nine...), []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := snapshotOf(test.objects...)
			costs := costsOf(scaledown.Decide(snapshot))
			got := names(lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool {
				return lo.SomeBy(node.Pods, func(pod *cluster.Pod) bool { return costs[pod.Name] == 0 })
			}))
			if !slices.Equal(got, test.keptOn) || len(costs) == 0 {
				t.Errorf("the costs %v keep pods on %v, want %v", costs, got, test.keptOn)
			}
		})
	}
}

func TestWhichPodsAreLeftAlone(t *testing.T) {
	for name, like := range map[string]PodBuilder{
		"those with a user's cost":     pod("web").Annotate(corev1.PodDeletionCost, "7"),
		"those that have never scaled": pod("fixed"),
		"a StatefulSet's":              pod("web").OwnedBy("StatefulSet", "web"),
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := snapshotOf(machine("a", ZoneA), machine("b", ZoneA), on("a", like, 3), on("b", like, 3))
			if writes := slices.Concat(scaledown.Decide(snapshot).Pods, scaledown.Clear(snapshot).Pods); len(writes) > 0 {
				t.Errorf("%d pods are written, want none", len(writes))
			}
		})
	}
}

func TestACostThatAUserHasEditedLosesOnlyOurCopy(t *testing.T) {
	edited := hinted(pod("web")).Annotate(corev1.PodDeletionCost, "7").On("a")
	if changes := scaledown.Clear(snapshotOf(machine("a", ZoneA), edited)).Pods; len(changes) != 1 || changes[0].Cost != 0 {
		t.Errorf("the changes are %v, want one that takes our annotations off", changes)
	}
	for _, cost := range []int32{0, -9} {
		object := edited.DeepCopy()
		scaledown.SetCost(object, cost)
		if want := map[string]string{corev1.PodDeletionCost: "7"}; !maps.Equal(object.Annotations, want) {
			t.Errorf("after a cost of %d the annotations are %v, want %v", cost, object.Annotations, want)
		}
	}
}

func TestOneCostOfAUsersTakesOursOffItsReplicaSet(t *testing.T) {
	costs := costsOf(scaledown.Decide(snapshotOf(machine("a", ZoneA), machine("b", ZoneA),
		on("a", hinted(pod("web")), 3), on("b", pod("web").Annotate(corev1.PodDeletionCost, "7"), 1))))
	if !lo.ElementsMatch(lo.Keys(costs), []string{"a-0", "a-1", "a-2"}) || lo.Sum(lo.Values(costs)) != 0 {
		t.Errorf("the changes are %v, want the costs taken off the pods of a", costs)
	}
}

// The loop makes only so many writes at a time.
func TestTheReplicasToKeepAreWrittenFirst(t *testing.T) {
	web := hinted(pod("web"))
	changes := scaledown.Decide(snapshotOf(machine("a", ZoneA), machine("b", ZoneB), on("a", web, 3), on("b", web, 3))).Pods
	if len(changes) != 6 || changes[0].Cost != 0 || changes[1].Cost != 0 {
		t.Errorf("the changes are %v, want six, of which the first two take a cost off", changes)
	}
}

func TestClearTakesEveryHintAway(t *testing.T) {
	changes := scaledown.Clear(snapshotOf(machine("a", ZoneA), machine("b", ZoneA).WithNode(tainted), on("b", hinted(pod("web")), 1)))
	onlyUntaintsB := len(changes.Nodes) == 1 && slices.Equal(movedTo(cluster.FillFirst, changes), []string{"b"})
	if !onlyUntaintsB || len(changes.Pods) != 1 || changes.Pods[0].Cost != 0 {
		t.Errorf("the changes are %+v, want b untainted and its pod's cost taken off", changes)
	}
}
