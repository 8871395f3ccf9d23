package machines_test

import (
	"context"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/controllers/sweep"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

func (r *rig) forceDelete(object client.Object) {
	object.SetFinalizers(nil)
	lo.Must0(r.api.Update(r.Context(), object))
	r.delete(object)
}

func (r *rig) nodes() []corev1.Node {
	var list corev1.NodeList
	lo.Must0(r.api.List(r.Context(), &list))
	return list.Items
}

func TestAnOrphanWithADeadNodeIsTerminatedAfterTheGracePeriodAndItsNodeIsFreed(t *testing.T) {
	r := newRig(t)
	r.addMachines("m", 2)
	r.run(0)
	orphaned := r.machines()[0]
	node := r.addNode(orphaned, "7Gi")
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	lo.Must0(r.api.Status().Update(t.Context(), node))
	r.forceDelete(&orphaned)
	r.run(r.settings.OrphanGracePeriod - time.Minute)
	if len(r.live()) != 2 {
		t.Fatal("an instance was terminated within the grace period")
	}
	r.run(2 * time.Minute)
	r.wantPaired(1)
	r.delete(node)
	r.run(0)
	if len(r.nodes()) != 0 {
		t.Error("the Node's finalizer was stranded")
	}
}

func TestTheSweepTrustsNoCache(t *testing.T) {
	r := newRig(t)
	r.addMachines("m", 1)
	r.run(0)
	r.state.Delete(&r.machines()[0])
	r.run(2 * r.settings.OrphanGracePeriod)
	r.wantPaired(1)
}

func TestTheSweepSparesAnOpenBatchAndItsTemplate(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.LaunchTimeout = 1000 * time.Hour })
	r.addMachines("m", 1)
	sent := false
	r.trip = func(point string) error {
		sent = sent || point == "after ec2:CreateFleet"
		if sent && point == "before status m-0" {
			return testrig.ErrKilled
		}
		return nil
	}
	r.run(45 * time.Minute)
	r.trip = nil
	r.run(time.Minute)
	r.wantPaired(1)
	if launched, deleted := len(r.sim.Instances()), r.calls("ec2:DeleteLaunchTemplate"); launched != 1 || deleted != 0 {
		t.Errorf("%d instances were launched and %d templates deleted, want 1 and 0", launched, deleted)
	}
}

func TestAnUnusedTemplateGoesAndIsMadeAgain(t *testing.T) {
	r := newRig(t)
	first := r.addMachines("first", 1)[0]
	r.run(0)
	r.delete(first)
	r.run(45 * time.Minute)
	if templates := lo.Must(r.provider.Templates(t.Context())); len(templates) != 0 {
		t.Errorf("%v are left", templates)
	}
	r.addMachines("second", 1)
	r.run(0)
	r.wantPaired(1)
}

func TestAnInstanceEndedFromOutsideIsNoticedWithinAMinute(t *testing.T) {
	for _, kind := range []fault.Kind{fault.Terminate, fault.Stop} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t)
			r.addMachines("m", 2)
			r.run(10 * time.Second)
			r.inject(fault.Fault{Kind: kind, Count: 1})
			r.run(time.Minute)
			r.wantPaired(1)
		})
	}
}

func TestAnInstanceThatEC2HasForgottenIsGone(t *testing.T) {
	r := newRig(t)
	r.addMachines("m", 1)
	r.run(10 * time.Second)
	r.inject(fault.Fault{Kind: fault.Terminate})
	r.clock.Step(3 * time.Hour)
	r.restart()
	r.run(time.Minute)
	r.wantPaired(0)
}

func TestAMachineThatIsMarkedGoneIsDeletedWhoeverMarkedIt(t *testing.T) {
	r := newRig(t)
	machine, _ := r.addRunningMachine("m")
	machines.SetCondition(machine, v1alpha1.ConditionInstanceGone, metav1.ConditionTrue, "Stopped", "", r.clock.Now())
	lo.Must0(r.api.Status().Update(t.Context(), machine))
	r.run(10 * time.Second)
	r.wantPaired(0)
}

func TestEarlyAbsenceProvesNothing(t *testing.T) {
	r := newRig(t)
	r.inject(fault.Fault{Kind: fault.LateVisibility, Delay: 4 * time.Minute})
	members := r.addMachines("m", 2)
	r.run(0)
	r.delete(members[0])
	r.run(3 * time.Minute)
	if len(r.machines()) != 2 {
		t.Fatal("a Machine went while its instance was invisible")
	}
	r.run(2 * time.Minute)
	r.wantPaired(1)
}

func TestDeletedMachinesAndNodesShareOneCall(t *testing.T) {
	r := newRig(t)
	members := r.addMachines("m", 5)
	r.run(0)
	nodes := lo.Times(3, func(i int) *corev1.Node { return r.addNode(r.machines()[i], "7Gi") })
	r.run(0)
	for _, member := range members[1:] {
		r.delete(member)
	}
	r.run(longestPause)
	if r.calls("ec2:TerminateInstances") != 1 {
		t.Errorf("%d calls, want 1", r.calls("ec2:TerminateInstances"))
	}
	r.delete(nodes[0])
	r.run(5 * time.Second)
	r.wantPaired(0)
	if left := r.nodes(); len(left) != 0 {
		t.Errorf("%d Nodes are left", len(left))
	}
}

func TestALargeClusterAtRestIsSeldomListedButStillWatched(t *testing.T) {
	const count = 160
	r := newRig(t)
	r.addMachines("m", count)
	r.run(0)
	for _, machine := range r.machines() {
		r.addNode(machine, "7Gi")
	}
	listings := 0
	env := testrig.Env(r.api, r.state, r.clock, &r.settings)
	r.loops = loop.NewRunners(env, []loop.Loop{sweep.New(env, countedListings{r.provider, &listings})})
	r.run(3 * time.Minute)
	if listings != 3 {
		t.Errorf("it listed %d times in ten passes, want 3", listings)
	}
	r.inject(fault.Fault{Kind: fault.Stop, Count: 1})
	r.run(20 * time.Second)
	if gone := lo.CountBy(r.machines(), func(m v1alpha1.Machine) bool { return m.Is(v1alpha1.ConditionInstanceGone) }); gone != 1 {
		t.Errorf("the next pass found %d instances gone, want 1", gone)
	}
}

type countedListings struct {
	cloud.Provider
	count *int
}

func (c countedListings) Instances(ctx context.Context) ([]cloud.Instance, error) {
	*c.count++
	return c.Provider.Instances(ctx)
}
