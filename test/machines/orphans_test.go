package machines_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// servingRig has so many open nodes with the Provisioner's present settings.
func servingRig(t *testing.T, count int) *rig {
	r := newRig(t, withNodeLoops)
	r.addMachines("m", count, func(spec *v1alpha1.MachineSpec) { spec.Fingerprint = disruption.Fingerprint(r.provisioner("default")) })
	r.runBooting(15 * time.Second)
	return r
}

// loseMachines returns them as they were.
func (r *rig) loseMachines() []v1alpha1.Machine {
	backup := r.machines()
	for _, machine := range r.machines() {
		r.forceDelete(&machine)
	}
	return backup
}

// restore creates Machines as a backup tool does, which leaves out their status.
func (r *rig) restore(backup []v1alpha1.Machine) {
	for _, machine := range backup {
		r.create(&v1alpha1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Annotations: machine.Annotations, Finalizers: machine.Finalizers},
			Spec:       machine.Spec,
		})
	}
}

// wantSameInstances checks that no instance was ever launched or ended beyond the first so many.
func (r *rig) wantSameInstances(count int) {
	r.Helper()
	r.wantPaired(count)
	if launched := len(r.sim.Instances()); launched != count {
		r.Fatalf("%d instances were launched, want %d", launched, count)
	}
}

func TestReadyOrphansAreAdoptedHoweverMany(t *testing.T) {
	r := servingRig(t, 5)
	r.run(r.settings.OrphanGracePeriod)
	before := r.loseMachines()[0].Status
	r.run(10 * time.Minute)
	r.wantSameInstances(5)
	for _, machine := range r.machines() {
		status := machine.Status
		if !machine.Is(v1alpha1.ConditionReady) || !machine.Is(v1alpha1.ConditionDelivered) || status.Retirement != nil ||
			status.PricePerHour != before.PricePerHour || status.ImageID != before.ImageID || status.NodeName != status.InstanceID ||
			!lo.ElementsMatch(status.SecurityGroups, before.SecurityGroups) {
			t.Errorf("got %+v", status)
		}
	}
}

func TestAnOrphanWhoseSettingsAreUnknownIsToBeReplaced(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"its Node does not record them": func(r *rig) {
			node := r.nodes()[0]
			node.Annotations = nil
			lo.Must0(r.api.Update(r.Context(), &node))
		},
		"its Provisioner has changed": func(r *rig) {
			provisioner := r.provisioner("default")
			provisioner.Spec.Labels = map[string]string{"tier": "gold"}
			lo.Must0(r.api.Update(r.Context(), provisioner))
		},
		"its Provisioner has gone": func(r *rig) { r.forceDelete(r.provisioner("default")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, 1)
			change(r)
			r.loseMachines()
			r.run(10 * time.Minute)
			r.wantSameInstances(1)
			retirement := r.machines()[0].Status.Retirement
			if retirement == nil || retirement.Reason != "Orphaned" || retirement.Deadline != nil {
				t.Errorf("got %+v", retirement)
			}
		})
	}
}

func TestAnOrphanWithPodsIsAdoptedThoughItsNodeIsNotReady(t *testing.T) {
	r := servingRig(t, 1)
	node := r.nodes()[0]
	r.addPod(build.Pod("db").On(node.Name))
	r.setNodeReady(&node, corev1.ConditionUnknown)
	r.loseMachines()
	r.run(10 * time.Minute)
	r.wantSameInstances(1)
	if r.machines()[0].Is(v1alpha1.ConditionReady) {
		t.Error("its Machine is Ready")
	}
}

func TestAnOrphanWhoseNodeWasDeletedIsStillDrained(t *testing.T) {
	r := servingRig(t, 1)
	node := r.nodes()[0]
	pod := build.Pod("db").On(node.Name)
	pod.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"}
	r.addPod(pod)
	r.loseMachines()
	lo.Must0(r.api.Delete(r.Context(), &node))
	r.run(10 * time.Minute)
	if len(r.nodes()) != 1 || len(r.live()) != 1 {
		t.Errorf("%d Nodes and %d instances are left under a protected pod", len(r.nodes()), len(r.live()))
	}
}

func TestAnOrphanWhoseNodeTheCacheLacksIsNotTerminated(t *testing.T) {
	r := servingRig(t, 1)
	r.loseMachines()
	r.inform()
	r.state.Delete(&r.nodes()[0])
	for end := r.clock.Now().Add(10 * time.Minute); r.clock.Now().Before(end); {
		r.clock.SetTime(lo.Latest(testrig.RunDue(t.Context(), r.loops, end), r.clock.Now()))
	}
	if len(r.live()) != 1 {
		t.Error("it was terminated")
	}
}

func TestAdoptionSurvivesACrashAtEachWrite(t *testing.T) {
	for _, fatal := range []string{"before create", "after create", "before status default-", "after status default-"} {
		t.Run(fatal, func(t *testing.T) {
			r := servingRig(t, 2)
			r.loseMachines()
			r.trip = func(point string) error {
				if r.dead = strings.HasPrefix(point, fatal); r.dead {
					return testrig.ErrKilled
				}
				return nil
			}
			r.run(time.Minute)
			if !r.dead {
				t.Fatal("that write was never made")
			}
			r.restart()
			r.run(10 * time.Minute)
			r.wantSameInstances(2)
		})
	}
}

func TestRestoredMachinesGetTheirInstancesBack(t *testing.T) {
	r := servingRig(t, 3)
	backup := r.loseMachines()
	r.restore(backup)
	r.run(10 * time.Minute)
	r.wantSameInstances(3)
	for i, machine := range r.machines() {
		if machine.Name != backup[i].Name || machine.Status.InstanceID != backup[i].Status.InstanceID ||
			!machine.Is(v1alpha1.ConditionReady) {
			t.Errorf("%s had %s, and is now %s with %+v", backup[i].Name, backup[i].Status.InstanceID, machine.Name, machine.Status)
		}
	}
}

func TestARestoreAfterTheAdoptionLeavesOneMachineEach(t *testing.T) {
	r := servingRig(t, 2)
	backup := r.loseMachines()
	r.run(time.Minute)
	r.restore(backup)
	withStatus, _ := lo.Find(r.machines(), func(m v1alpha1.Machine) bool { return m.Name == backup[0].Name })
	withStatus.Status = backup[0].Status
	lo.Must0(r.api.Status().Update(t.Context(), &withStatus))
	r.run(10 * time.Minute)
	r.wantSameInstances(2)
}

func TestARestoredMachineWhoseInstanceHasEndedLaunchesNoOther(t *testing.T) {
	r := servingRig(t, 1)
	r.inject(fault.Fault{Kind: fault.Terminate})
	r.restore(r.loseMachines())
	r.run(time.Minute)
	if left, launched := len(r.machines()), len(r.sim.Instances()); left != 0 || launched != 1 {
		t.Errorf("%d Machines are left and %d instances were launched, want 0 and 1", left, launched)
	}
}

func TestManyOrphansHaltTheSweepUntilTheLimitIsRaised(t *testing.T) {
	r := newRig(t)
	many := int(r.settings.OrphanLimit) + 1
	r.addMachines("m", many)
	r.run(time.Second)
	r.loseMachines()
	r.run(time.Hour)
	if len(r.live()) != many {
		t.Fatalf("%d of %d instances are left", len(r.live()), many)
	}
	r.settings.OrphanLimit++
	r.run(time.Minute)
	r.wantPaired(0)
}
