package state_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func machine() MachineBuilder { return Machine("m", "m5.large", ZoneA) }

func TestPhases(t *testing.T) {
	for name, test := range map[string]struct {
		item runtime.Object
		want cluster.Phase
	}{
		"not launched":      {machine().Unlaunched(), cluster.Booting},
		"launched":          {machine().Launched(), cluster.Booting},
		"registered":        {machine().Registered().WithNode(func(n NodeBuilder) { n.NotReady(0) }), cluster.Booting},
		"held":              {machine().Held(), cluster.Held},
		"open":              {machine(), cluster.Open},
		"refused":           {machine().Unlaunched().Condition(v1alpha1.ConditionLaunched, metav1.ConditionFalse), cluster.Closed},
		"overdue":           {machine().Launched().Condition(v1alpha1.ConditionOverdue, metav1.ConditionTrue), cluster.Closed},
		"late but there":    {machine().Condition(v1alpha1.ConditionOverdue, metav1.ConditionTrue), cluster.Open},
		"cordoned":          {machine().WithNode(func(n NodeBuilder) { n.Cordon() }), cluster.Closed},
		"not ready":         {machine().WithNode(func(n NodeBuilder) { n.NotReady(0) }), cluster.Closed},
		"its Node has gone": {machine().Machine, cluster.Closed},
		"chosen": {
			machine().With(func(m *v1alpha1.Machine) { m.Status.Disruption = &v1alpha1.MachineDisruption{} }), cluster.Chosen,
		},
		"deleted":          {machine().Deleted(), cluster.Leaving},
		"its Node deleted": {machine().WithNode(func(n NodeBuilder) { n.DeletionTimestamp = &metav1.Time{} }), cluster.Leaving},
		"another's":        {machine().Node, cluster.Open},
		"another's, going": {machine().Node.With(func(n *corev1.Node) { n.DeletionTimestamp = &metav1.Time{} }), cluster.Closed},
	} {
		if nodes := snap(online(test.item)).Nodes; len(nodes) != 1 || nodes[0].Phase != test.want {
			t.Errorf("%s: got %d nodes, the first %s; want one that is %s", name, len(nodes), nodes[0].Phase, test.want)
		}
	}
}

func TestNodesAreMatchedByProviderIDAlone(t *testing.T) {
	dead := machine().With(func(m *v1alpha1.Machine) { m.Name, m.Status.NodeName = "dead", "m" }).Machine
	successor := machine().Node.With(func(n *corev1.Node) { n.Spec.ProviderID = "aws:///us-east-1a/i-new" })
	s := snap(online(dead, successor))
	if s.Node("m").Machine != nil || s.Node("m").Source != "" || s.Node("dead").Object != nil {
		t.Error("a new instance that reuses a name was taken for the old one")
	}
}

func TestBootingNodeIsAsItWillBe(t *testing.T) {
	web := Pod("web").Requests("1", "")
	m := Machine("m", "g4dn.xlarge", ZoneB).Awaiting(web, 3).Registered().WithNode(func(n NodeBuilder) {
		n.Taint("startup", "").Allocatable("nvidia.com/gpu", "0", "memory", "14Gi").Labels = map[string]string{hostKey: "node-a"}
	})
	m.Spec.Labels, m.Spec.Taints = map[string]string{"team": "a"}, []v1alpha1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	state := online(Provisioner("default"), m, web.Named("first").On("m"),
		Pod("driver").Tolerate("gpu").DaemonSet(), Pod("intolerant").DaemonSet(),
		Pod("elsewhere").Tolerate("").Select("team", "b").DaemonSet())

	node := snap(state).Node("m")
	set := node.Labels
	same(t, []string{set[hostKey], set[zoneKey], set[v1alpha1.LabelZoneID], set[v1alpha1.LabelInstanceGPUName]},
		[]string{"node-a", ZoneB, "use1-az2", "t4"})
	same(t, node.Taints, v1alpha1.CoreTaints(m.Spec.Taints))
	same(t, []int64{node.Allocatable.Memory, node.Allocatable.Get(catalog.ResourceNVIDIAGPU)}, []int64{14 << 30, 1})
	same(t, fmt.Sprint(len(node.ExpectedDaemons), node.ExpectedDaemons[0].Name), "1driver")
	same(t, node.ExpectedPods, []cluster.ExpectedPods{{ShapeID: node.Pods[0].Shape.ID, Shape: node.Pods[0].Shape, Count: 2}})

	Update(state, m.Condition(v1alpha1.ConditionDelivered, metav1.ConditionTrue), Pod("driver-m").OwnedBy("DaemonSet", "driver").On("m"))
	node = snap(state).Node("m")
	same(t, len(node.ExpectedPods)+len(node.ExpectedDaemons), 0)
}

func TestDaemonsCountWhatWebhooksAdd(t *testing.T) {
	injected := Pod("d").Requests("300m", "").OwnedBy("DaemonSet", "d")
	s := snap(online(Pod("d").Requests("100m", "1Gi").DaemonSet(), machine(), Machine("n", "m5.large", ZoneA),
		Provisioner("other").Types("c5.large"),
		injected.Named("d-m").Require("metadata.name", corev1.NodeSelectorOpIn, "m").On("m"),
		injected.Named("d-n").Require("metadata.name", corev1.NodeSelectorOpIn, "n").On("n")))
	same(t, s.NodeSources[0].Offerings[0].Sized(s.Daemons[0]).Shape.Requests, catalog.Resources{MilliCPU: 300, Memory: 1 << 30, Pods: 1})
	if s.Nodes[0].Pods[0].Shape != s.Nodes[1].Pods[0].Shape {
		t.Error("each of a DaemonSet's pods has a shape of its own")
	}
}

func TestPodsChangedIgnoresDaemonsAndReadiness(t *testing.T) {
	web := Pod("web").On("m")
	state := online(machine(), web)
	at := func(minutes time.Duration) time.Duration {
		return state.Snapshot(Now.Add(minutes*time.Minute), cluster.DefaultPolicy()).Nodes[0].PodsChanged.Sub(Now)
	}
	same(t, at(0), -time.Hour)
	Update(state, web.Unready(), Pod("d").OwnedBy("DaemonSet", "d").On("m"))
	same(t, at(1), -time.Hour)
	state.Delete(web.Pod)
	same(t, []time.Duration{at(2), at(3)}, []time.Duration{2 * time.Minute, 2 * time.Minute})
}

func TestUsageCountsEveryMachineAtItsLargest(t *testing.T) {
	unlaunched := Machine("new", "c5.2xlarge", ZoneA).Unlaunched()
	unlaunched.Spec.Candidates = append(unlaunched.Spec.Candidates, v1alpha1.Candidate{InstanceType: "r5.xlarge", Zones: []string{ZoneA}})
	s := snap(online(Provisioner("default"), unlaunched, machine().Deleted(),
		Machine("o", "m5.large", ZoneA).Of("other"), Node("n", "m5.large", ZoneA)))
	used := s.NodeSource("default").Used
	same(t, []int64{used.Nodes, used.Capacity.MilliCPU, used.Capacity.Memory >> 30, s.Used.Nodes}, []int64{2, 10_000, 40, 3})
}

func TestOurNodeInAFileNeedsNoMachine(t *testing.T) {
	s := Snapshot(Provisioner("default"), machine().Node)
	same(t, fmt.Sprint(s.Nodes[0].Source, s.Nodes[0].Price, s.Used.Nodes), "default0.096 1")
}
