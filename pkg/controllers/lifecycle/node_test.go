package lifecycle

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/machines"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// adopted returns the Node of a Machine with a taint and an annotation, after its kubelet registered it bare.
func adopted(hold bool, found func(*corev1.Node)) *corev1.Node {
	machine := build.Machine("m", "m5.large", build.ZoneA)
	bare := machine.Node.Node
	bare.Labels = map[string]string{corev1.LabelHostname: "host"}
	bare.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintUnregistered, Effect: corev1.TaintEffectNoSchedule}}
	found(bare)
	machine = machine.Launched().With(func(m *v1alpha1.Machine) {
		m.Spec.Taints = []v1alpha1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
		m.Spec.Annotations = map[string]string{"owner": "web"}
	})
	node := build.Snapshot(build.Provisioner("default"), machine, bare).Nodes[0]
	object := node.Object.DeepCopy()
	machines.Register(object, node, hold, build.Now)
	return object
}

func TestAdoptionSwapsTheTaintForOurHold(t *testing.T) {
	node := adopted(true, func(*corev1.Node) {})
	keys := lo.Map(node.Spec.Taints, func(taint corev1.Taint, _ int) string { return taint.Key })
	if diff := cmp.Diff([]string{"team", v1alpha1.TaintHeld}, keys); diff != "" {
		t.Error(diff)
	}
	if node.Spec.Unschedulable || node.Annotations["owner"] != "web" {
		t.Errorf("unschedulable is %t, with annotations %v", node.Spec.Unschedulable, node.Annotations)
	}
	for key, want := range map[string]string{
		corev1.LabelHostname: "host", corev1.LabelTopologyZone: build.ZoneA, corev1.LabelInstanceTypeStable: "m5.large",
		v1alpha1.LabelInstanceCPU: "2", v1alpha1.LabelCapacityType: "on-demand", v1alpha1.LabelProvisioner: "default",
	} {
		if got := node.Labels[key]; got != want {
			t.Errorf("label %s is %q, want %q", key, got, want)
		}
	}
}

func TestACordonThatWasFoundIsNotOurs(t *testing.T) {
	node := adopted(true, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	if machines.IsHeld(node) || !node.Spec.Unschedulable {
		t.Errorf("unschedulable is %t, with annotations %v", node.Spec.Unschedulable, node.Annotations)
	}
}

func TestANodeThatHasBeenOpenIsNotHeld(t *testing.T) {
	starting := []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	for _, taints := range [][]corev1.Taint{nil, starting} {
		if node := adopted(true, func(node *corev1.Node) { node.Spec.Taints = taints }); machines.IsHeld(node) != (taints != nil) {
			t.Errorf("with the taints %v, it is held: %t", taints, machines.IsHeld(node))
		}
	}
}

func TestSchedulerDeliveryHoldsNothing(t *testing.T) {
	if node := adopted(false, func(*corev1.Node) {}); machines.IsHeld(node) {
		t.Error("the node is held")
	}
}

func TestWhatInitializationWaitsFor(t *testing.T) {
	registered := func(change func(*v1alpha1.Machine)) build.MachineBuilder {
		return build.Machine("m", "m5.large", build.ZoneA).Registered().With(change)
	}
	plain := func(*v1alpha1.Machine) {}
	startup := func(m *v1alpha1.Machine) {
		m.Spec.StartupTaints = []v1alpha1.Taint{{Key: "cni", Effect: corev1.TaintEffectNoSchedule}}
	}
	ebs := func(m *v1alpha1.Machine) { m.Spec.VolumeDrivers = []string{"ebs.csi.aws.com"} }
	for _, test := range []struct {
		objects []runtime.Object
		want    string
	}{
		{[]runtime.Object{registered(startup).WithNode(func(n build.NodeBuilder) { n.Taint("team", "web") })}, ""},
		{[]runtime.Object{registered(plain).WithNode(func(n build.NodeBuilder) { n.NotReady(0) })}, "the Node is not Ready"},
		{[]runtime.Object{registered(startup).WithNode(func(n build.NodeBuilder) {
			n.Taint("cni", "")
		})}, "the Node still has the taint cni"},
		{
			[]runtime.Object{registered(plain).WithNode(func(n build.NodeBuilder) { n.Taint(machines.TaintUninitialized, "true") })},
			"the Node still has the taint " + machines.TaintUninitialized,
		},
		{
			[]runtime.Object{registered(func(m *v1alpha1.Machine) { m.Spec.Requests = build.Resources("nvidia.com/gpu", "1") })},
			"the Node reports no nvidia.com/gpu",
		},
		{
			[]runtime.Object{registered(plain).WithNode(func(n build.NodeBuilder) { n.Taint("efs.csi.aws.com/agent-not-ready", "") })},
			"the Node still has the taint efs.csi.aws.com/agent-not-ready",
		},
		{[]runtime.Object{registered(ebs)}, "the CSI driver ebs.csi.aws.com has not registered"},
		{[]runtime.Object{registered(ebs), build.CSINode("m", 25)}, ""},
	} {
		if got := missingFrom(build.Snapshot(test.objects...).Nodes[0], nil); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAdoptionLeavesALateLabelToWhoeverGivesIt(t *testing.T) {
	const key = "example.org/ready"
	peer := build.Machine("peer", "m5.large", build.ZoneA).WithNode(func(n build.NodeBuilder) { n.Label(key, "yes") })
	machine := build.Machine("new", "m5.large", build.ZoneA)
	bare := machine.Node
	bare.CreationTimestamp.Time = build.Now
	node := build.Snapshot(build.Provisioner("default"), peer, machine.Launched(), bare).Node("new")
	object := node.Object.DeepCopy()
	machines.Register(object, node, true, build.Now)
	if node.Labels[key] != "yes" || object.Labels[key] != "" {
		t.Errorf("the label is expected to be %q and was written as %q, want it expected and not written",
			node.Labels[key], object.Labels[key])
	}
}
