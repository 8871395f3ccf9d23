package disruption

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func oldImage(machine *v1alpha1.Machine) { machine.Status.ImageID = "ami-old" }

// successor returns a pod like one that was evicted, made just now.
func (r *rig) successor(of PodBuilder, node string) PodBuilder {
	return of.Named(of.Name + "-next").On(node).With(func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(r.clock.Now()) })
}

func TestAMergeDrainsItsNodesInTurn(t *testing.T) {
	small := func(name string) PodBuilder {
		return Pod(name).Requests("1", "").Annotate(v1alpha1.AnnotationSafeToEvict, "true").On(name)
	}
	merging := Provisioner("default").Types("c5.large", "c5.xlarge").With(func(p *v1alpha1.Provisioner) {
		p.Spec.Pricing.NodeFee, p.Spec.Disruption.ConsolidateAfter = "0.1", "0s"
	})
	r := newRig(t, merging, Machine("a", "c5.large", ZoneA), small("a"), Machine("b", "c5.large", ZoneA), small("b"))
	r.rest()
	r.run(5)
	r.expectReplacements(1)
	r.boot()
	r.run(300)
	r.expect(cluster.Leaving, "a")
	r.expect(cluster.Chosen, "b")
	r.remove("a")
	r.add(r.successor(small("a"), r.replacements()[0].Name))
	r.restart()
	r.run(1)
	r.expect(cluster.Leaving, "b")
	r.expectReplacements(1)
}

func TestARollWaitsForThePodsThatItHasMovedAcrossARestart(t *testing.T) {
	db := func(name string) PodBuilder {
		return Pod(name).Requests("1900m", "").OwnedBy("StatefulSet", name).On(name)
	}
	r := newRig(t, provisioner("100%"), Machine("a", "c5.large", ZoneA).With(oldImage), db("a"),
		Machine("b", "c5.large", ZoneA).With(oldImage), db("b"))
	r.run(5)
	r.boot()
	r.run(5)
	r.expect(cluster.Leaving, "a")
	r.remove("a")
	next := r.successor(db("a"), r.replacements()[0].Name).Label("controller-revision-hash", "newer").Unready()
	r.add(next)
	r.run(1)
	r.restart()
	r.run(310)
	r.expect(cluster.Open, "b")
	if machine := r.node("b").Machine; machine.Status.Verdict.Reason != "Halted" ||
		!strings.Contains(machine.Status.Verdict.Message, "default/a-next") ||
		!machine.Is(v1alpha1.ConditionOutdated) {
		t.Errorf("the status is %+v", machine.Status)
	}
	r.env.State.Update(next.Named(next.Name).On(next.Spec.NodeName).Pod)
	r.run(3)
	r.expect(cluster.Chosen, "b")
}

func TestForceAfterCountsFromTheDriftAndGivesTheDrainADeadline(t *testing.T) {
	forcing := provisioner("1").With(func(p *v1alpha1.Provisioner) { p.Spec.Disruption.ForceAfter = "2m" })
	r := newRig(t, forcing, Machine("a", "c5.large", ZoneA).With(oldImage),
		web("web-0", "a").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true"))
	r.run(60)
	r.restart()
	r.run(55)
	r.expect(cluster.Open, "a")
	r.run(15)
	r.boot()
	r.run(1)
	r.expect(cluster.Leaving, "a")
	if deadline := r.node("a").Machine.Status.Disruption.Deadline; deadline == nil || deadline.Sub(Now) != 2*time.Minute {
		t.Errorf("the deadline is %v, want two minutes after %v", deadline, Now)
	}
}

func TestANodeIsDrainedInTimeForMaintenanceEvenInADryRunWithNoReplacement(t *testing.T) {
	r := newRig(t, provisioner("0").Limits("nodes", "1"), web("web-0", "a"), Machine("a",
		"c5.large", ZoneA).With(func(m *v1alpha1.Machine) {
		m.Status.Retirement = &v1alpha1.Retirement{Reason: "ScheduledMaintenance", Deadline: new(metav1.NewTime(Now.Add(16 * time.Minute)))}
	}))
	r.settings.DisruptionDryRun = true
	r.run(25)
	r.expect(cluster.Open, "a")
	r.run(10)
	if phase := r.node("a").Phase; phase != cluster.Leaving {
		t.Errorf("the node is %s", phase)
	}
}

func TestAnUndoneActionPutsItsNodeBackInLoadBalancers(t *testing.T) {
	r := newRig(t, provisioner("100%"), Machine("a", "c5.large", ZoneA), Node("theirs", "c5.large", ZoneA))
	excluded := func() bool { return r.node("a").Object.Labels[corev1.LabelNodeExcludeBalancers] != "" }
	if r.run(1); !excluded() {
		t.Error("the chosen node is still in load balancers")
	}
	r.add(Pod("late").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").On("a"))
	if r.run(1); excluded() {
		t.Error("the node stays, and is out of load balancers")
	}
}

func TestConsolidateAfterStartsOverWithTheController(t *testing.T) {
	r := newRig(t, Provisioner("default"), Machine("a", "c5.large", ZoneA))
	r.run(29)
	r.expect(cluster.Open, "a")
	r.run(3)
	r.expect(cluster.Chosen, "a")
}
