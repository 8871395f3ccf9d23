package machines_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/controllers/delivery"
	"github.com/fleetwright/fleetwright/pkg/controllers/lifecycle"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// withNodeLoops adds the loops that take a Node from its registration into service, and that of pools.
func withNodeLoops(r *rig) {
	gates := settings.NewGates()
	lo.Must0(gates.Set("MachinePools=true,ManagedMachinePools=true,MachinePoolMachines=true"))
	r.more = func(env loop.Env, provider *aws.Provider) []loop.Loop {
		return []loop.Loop{lifecycle.New(env), delivery.New(env), pools.New(env, provider, gates)}
	}
}

// boot registers a ready Node, named after its instance, for each running instance that has none.
func (r *rig) boot() {
	nodes := lo.KeyBy(r.nodes(), func(node corev1.Node) string { return node.Name })
	for _, instance := range r.sim.Instances() {
		if instance.State != "running" || lo.HasKey(nodes, instance.ID) {
			continue
		}
		node := build.Node(instance.ID, instance.Type, instance.Zone)
		node.CreationTimestamp, node.ResourceVersion = metav1.Time{}, ""
		node.Spec.ProviderID = "aws:///" + instance.Zone + "/" + instance.ID
		if instance.Group == "" {
			node.Taint(v1alpha1.TaintUnregistered, "")
		}
		r.create(node.Node)
	}
}

// runBooting is run with instances that become nodes. It calls each check every few seconds.
func (r *rig) runBooting(length time.Duration, checks ...func()) {
	const step = 5 * time.Second
	for ; length > 0; length -= step {
		r.boot()
		r.run(step)
		for _, check := range checks {
			check()
		}
	}
}

func (r *rig) addPod(pod build.PodBuilder) {
	pod.CreationTimestamp, pod.ResourceVersion = metav1.Time{}, ""
	r.create(pod.Pod)
}

func (r *rig) setNodeReady(node *corev1.Node, status corev1.ConditionStatus) {
	node.Status.Conditions[0].Status = status
	lo.Must0(r.api.Status().Update(r.Context(), node))
}

func conditionOf(machine v1alpha1.Machine, name string) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(machine.Status.Conditions, name))
}

func TestAMachineIsReadyOnlyWhileItsNodeIs(t *testing.T) {
	r := newRig(t, withNodeLoops)
	r.addMachines("m", 1)
	r.runBooting(15 * time.Second)
	for _, status := range []corev1.ConditionStatus{"Unknown", "True", "False", "True"} {
		r.setNodeReady(&r.nodes()[0], status)
		r.run(time.Second)
		machine := r.machines()[0]
		// Any other loop's write derives Ready anew.
		machines.SetCondition(&machine, v1alpha1.ConditionOverdue, metav1.ConditionFalse, "Other", "", r.clock.Now())
		if machine.Is(v1alpha1.ConditionReady) != (status == corev1.ConditionTrue) {
			t.Errorf("with a Node whose Ready is %s: %+v", status, conditionOf(machine, v1alpha1.ConditionReady))
		}
	}
}

func TestAMachineWhoseNodeHasGoneIsNotReady(t *testing.T) {
	r := newRig(t, withNodeLoops)
	r.addMachines("m", 1)
	r.runBooting(15 * time.Second)
	r.trip = func(point string) error {
		if point == "before delete m-0" {
			return errors.New("refused")
		}
		return nil
	}
	r.forceDelete(&r.nodes()[0])
	r.run(time.Second)
	if ready := conditionOf(r.machines()[0], v1alpha1.ConditionReady); ready.Status != metav1.ConditionFalse || ready.Reason != "NodeGone" {
		t.Errorf("got %+v", ready)
	}
}

// heldRig has one node that stays held, since its DaemonSet's pod is another scheduler's, which never places it.
func heldRig(t *testing.T, daemon build.PodBuilder) *rig {
	r := newRig(t, withNodeLoops)
	r.state.Update(daemon.DaemonSet())
	r.addMachines("m", 1, func(spec *v1alpha1.MachineSpec) { spec.Delivery = v1alpha1.DeliveryBind })
	r.runBooting(5 * time.Second)
	daemon.Spec.SchedulerName = "absent"
	r.addPod(daemon.OwnedBy("DaemonSet", daemon.Name).MadeFor(r.live()[0]))
	r.runBooting(15 * time.Second)
	return r
}

func hasHoldTaint(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintHeld })
}

func TestAnOperatorsCordonOutlastsTheHold(t *testing.T) {
	r := heldRig(t, build.Pod("agent").Tolerate(""))
	node := r.nodes()[0]
	if node.Spec.Unschedulable || !hasHoldTaint(node) {
		t.Fatalf("kubectl cordon would write nothing, or the node is not held: %+v", node.Spec)
	}
	node.Spec.Unschedulable = true
	lo.Must0(r.api.Update(t.Context(), &node))
	r.run(2 * r.settings.HoldTimeout)
	if node = r.nodes()[0]; !node.Spec.Unschedulable || machines.IsHeld(&node) || !r.machines()[0].Is(v1alpha1.ConditionDelivered) {
		t.Errorf("got %+v with the annotations %v", node.Spec, node.Annotations)
	}
}

func TestAHoldSaysWhyOnceAndEndsAtItsTimeout(t *testing.T) {
	r := heldRig(t, build.Pod("agent"))
	if node := r.nodes()[0]; !node.Spec.Unschedulable || hasHoldTaint(node) {
		t.Errorf("the DaemonSet is kept off: %+v", node.Spec)
	}
	held := r.machines()[0]
	delivered := conditionOf(held, v1alpha1.ConditionDelivered)
	if delivered.Status != metav1.ConditionFalse || delivered.Reason != "WaitingForDaemonSets" {
		t.Errorf("got %+v", delivered)
	}
	r.run(time.Minute)
	if r.machines()[0].ResourceVersion != held.ResourceVersion {
		t.Error("the Machine was written again")
	}
	r.run(time.Minute)
	node, delivered := r.nodes()[0], conditionOf(r.machines()[0], v1alpha1.ConditionDelivered)
	if node.Spec.Unschedulable || machines.IsHeld(&node) ||
		delivered.Status != metav1.ConditionTrue || delivered.Reason != "HoldTimeout" {
		t.Errorf("got %+v and %+v", node.Spec, delivered)
	}
}
