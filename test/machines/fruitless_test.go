package machines_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// fenceNodes cordons each node before a pod can be bound to it.
func (k *kube) fenceNodes() {
	for _, node := range k.nodes() {
		if len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			lo.Must0(k.api.Update(k.Context(), &node))
		}
	}
}

func (k *kube) killInstances() {
	for _, id := range k.live() {
		k.inject(fault.Fault{Kind: fault.Terminate, Scope: fault.Scope{Instance: id}})
	}
}

func (k *kube) deleteUsedMachines() {
	for _, pod := range k.podsOf("") {
		for _, machine := range k.machines() {
			if pod.Spec.NodeName != "" && machine.Status.NodeName == pod.Spec.NodeName {
				k.delete(&machine)
			}
		}
	}
}

func (k *kube) endPods(name string, status corev1.PodStatus) (ended int) {
	for _, pod := range k.podsOf(name) {
		if pod.Status.Phase == corev1.PodRunning {
			k.setStatus(&pod, status)
			ended++
		}
	}
	return ended
}

// cronJob makes a Job with a new name every few minutes, whose pod ends in some way once it is bound.
func (k *kube) cronJob(end corev1.PodStatus) {
	job := k.deploy("report", 1, func(pod build.PodBuilder) {
		run := fmt.Sprint("report-", k.clock.Now().Unix()/60)
		pod.OwnedBy("Job", run).Label("job-name", run).Spec.RestartPolicy = corev1.RestartPolicyNever
	})
	var next time.Time
	k.meddle = func() {
		if k.endPods(job.name, end) > 0 {
			next = k.clock.Now().Add(2 * time.Minute)
		}
		job.replicas = 1
		if k.clock.Now().Before(next) {
			job.replicas = 0
		}
	}
}

// drift has each node with a pod show another image than it was launched with, for as long as a test says.
func (k *kube) drift(while func(node corev1.Node) bool) {
	k.deploy("web", 1, nil)
	k.meddle = func() {
		nodes := lo.KeyBy(k.nodes(), func(node corev1.Node) string { return node.Name })
		for _, machine := range k.machines() {
			name := machine.Status.NodeName
			used := name != "" && slices.ContainsFunc(k.podsOf("web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == name })
			image := strings.TrimSuffix(machine.Status.ImageID, "-other")
			if used && while(nodes[name]) {
				image += "-other"
			}
			if image != machine.Status.ImageID {
				machine.Status.ImageID = image
				lo.Must0(k.api.Status().Update(k.Context(), &machine))
			}
		}
	}
}

func untainted(node corev1.Node) bool { return len(node.Spec.Taints) == 0 }

func (k *kube) refusal() string {
	return lo.FirstOrEmpty(scheduling.Plan(k.state.Snapshot(k.clock.Now(), k.settings.Policy)).Unschedulable).Reason
}

func TestNoCauseCostsMoreThanFiveLaunchesInItsFirstHour(t *testing.T) {
	withWeb := func(meddle func(*kube)) func(*kube) {
		return func(k *kube) {
			k.deploy("web", 1, nil)
			k.meddle = func() { meddle(k) }
		}
	}
	for name, begin := range map[string]func(*kube){
		"instances die at once":                  withWeb((*kube).killInstances),
		"something cordons each new node":        withWeb((*kube).fenceNodes),
		"something deletes each node with a pod": withWeb((*kube).deleteUsedMachines),
		"the scheduler refuses what seems to fit": func(k *kube) {
			k.deploy("web", 1, func(pod build.PodBuilder) { pod.Label("unplaceable", "true") })
		},
		"bare pods come back under new names and labels": func(k *kube) {
			k.deploy("step", 1, func(pod build.PodBuilder) { pod.OwnedBy("", "").Label("run", pod.Name) })
			k.meddle = func() {
				k.killInstances()
				lo.ForEach(k.podsOf("step"), func(pod corev1.Pod, _ int) { k.delete(&pod) })
			}
		},
		"kubelets reject the pods of a CronJob": func(k *kube) {
			k.cronJob(corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError"})
		},
		"choosing a node hides its reason to go": func(k *kube) { k.drift(untainted) },
		"each replacement drifts in its turn":    func(k *kube) { k.drift(func(corev1.Node) bool { return true }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKube(t)
			begin(k)
			for range 8 {
				k.elapse(15 * time.Minute)
				k.restart()
			}
			if first, second := k.launchesIn(1), k.launchesIn(2); first > 5 || second >= first || second == 0 {
				t.Errorf("launches at %v, want at most five in the first hour, and fewer but some in the second", k.launchTimes())
			}
		})
	}
}

func TestActionsThatAreUndoneOnManyNodesShareOneBackoff(t *testing.T) {
	k := newKube(t)
	k.drift(untainted)
	k.apps[0].replicas = 6
	// Six nodes, one wave of replacements, and four probes.
	if k.elapse(time.Hour); len(k.launched) > 6+6+4 || k.running("web") != 6 {
		t.Errorf("%d pods run, after launches at %v", k.running("web"), k.launchTimes())
	}
}

func TestABackoffSparesOtherPodsAndSaysWhy(t *testing.T) {
	k := newKube(t)
	k.deploy("web", 1, nil)
	k.meddle = k.killInstances
	k.elapse(10 * time.Minute)
	reason := k.refusal()
	if !strings.Contains(reason, "ReplicaSet default/web were fruitless 4 times") || !strings.Contains(reason, "initialized: ") {
		t.Errorf("the pod is told %q", reason)
	}
	k.meddle = func() {}
	k.deploy("other", 3, nil)
	k.elapse(time.Minute)
	if launches := len(k.launched); k.running("") != 3 || launches != 7 {
		t.Errorf("%d pods run after %d launches, want three more nodes at once", k.running(""), launches)
	}
}

func TestPodsThatBackOffUseAnotherProvisioner(t *testing.T) {
	k := newKube(t)
	k.deploy("web", 1, nil)
	k.meddle = k.killInstances
	k.elapse(10 * time.Minute)
	k.meddle = func() {}
	k.addProvisioner("spare", func(*v1alpha1.ProvisionerSpec) {})
	if k.elapse(time.Minute); k.running("web") != 1 {
		t.Errorf("the pod does not run: %s", k.refusal())
	}
}

func TestASecondProvisionerAddsNoLaunchToTheFirstHour(t *testing.T) {
	for _, life := range []time.Duration{0, 20 * time.Second, 3 * time.Minute} {
		k := newKube(t)
		k.addProvisioner("spare", func(*v1alpha1.ProvisionerSpec) {})
		k.inject(fault.Fault{Kind: fault.NeverRegisters})
		k.deploy("web", 1, nil)
		k.meddle = func() {
			if slices.ContainsFunc(k.sim.Instances(), func(i awssim.Instance) bool {
				return !i.Ended() && k.clock.Since(i.LaunchedAt) >= life
			}) {
				k.killInstances()
			}
		}
		if k.elapse(90 * time.Minute); k.launchesIn(1) != 5 || k.launchesIn(2) != 1 {
			t.Errorf("instances that live for %s: launches at %v, want five in the first hour and then one", life, k.launchTimes())
		}
	}
}

func TestAWorkloadThatFailsUnderTwoProvisionersHasOneProbeAtATime(t *testing.T) {
	k := newKube(t)
	k.addProvisioner("spare", func(*v1alpha1.ProvisionerSpec) {})
	k.deploy("web", 3, nil)
	k.meddle = k.killInstances
	if k.elapse(time.Hour); k.launchesIn(1) > 3+3+3 {
		t.Errorf("launches at %v, want two waves and three probes at most", k.launchTimes())
	}
}

func TestABrokenProvisionerIsProbedWithOneNodeAndResumesOnceItWorks(t *testing.T) {
	k := newKube(t)
	for i := range 6 {
		k.deploy(fmt.Sprint("app", i), 2, nil)
	}
	k.meddle = k.killInstances
	k.elapse(time.Hour)
	if launches := k.launchesIn(1); launches > 12+4 {
		t.Fatalf("launches at %v, want one wave of 12 and four probes", k.launchTimes())
	}
	k.elapse(10 * time.Minute)
	k.meddle = func() {}
	if k.elapse(2 * time.Minute); k.running("") > 0 {
		t.Fatal("the pause has not begun")
	}
	before, provisioner := len(k.launched), k.provisioner("default")
	provisioner.Annotations = map[string]string{v1alpha1.AnnotationRetry: "1"}
	lo.Must0(k.api.Update(t.Context(), provisioner))
	if k.elapse(2 * time.Minute); k.running("") != 12 || len(k.launched) != before+12 {
		t.Errorf("%d pods run after %d more launches, want 12 of each: %s", k.running(""), len(k.launched)-before, k.refusal())
	}
	if k.elapse(16 * time.Minute); slices.ContainsFunc(k.provisioner("default").Status.Fruitless, isAboutLaunches) {
		t.Errorf("the records have outlived their cause: %+v", k.provisioner("default").Status.Fruitless)
	}
}

func isAboutLaunches(record v1alpha1.Fruitless) bool { return record.Kind == v1alpha1.FruitlessLaunch }

func TestANewTemplateIsTriedAtOnce(t *testing.T) {
	k := newKube(t)
	web := k.deploy("web", 1, nil)
	k.meddle = k.killInstances
	k.elapse(10 * time.Minute)
	k.meddle, web.change = func() {}, func(pod build.PodBuilder) { pod.Tolerate("fixed") }
	k.delete(&k.podsOf("web")[0])
	if k.elapse(time.Minute); k.running("web") != 1 {
		t.Errorf("the pod does not run: %s", k.refusal())
	}
}

func TestHealthyDemandIsNeverSlowed(t *testing.T) {
	every := func(k *kube, period time.Duration, act func()) {
		next := k.clock.Now().Add(period)
		k.meddle = func() {
			if !k.clock.Now().Before(next) {
				next = next.Add(period)
				act()
			}
		}
	}
	for name, begin := range map[string]func(*kube){
		"growth, node after node": func(k *kube) {
			web := k.deploy("web", 1, nil)
			every(k, 3*time.Minute, func() { web.replicas++ })
		},
		"scaling to zero and back": func(k *kube) {
			web := k.deploy("web", 1, nil)
			every(k, 90*time.Second, func() { web.replicas = 1 - web.replicas })
		},
		"a CronJob that finishes":            func(k *kube) { k.cronJob(corev1.PodStatus{Phase: corev1.PodSucceeded}) },
		"a CronJob that exits with an error": func(k *kube) { k.cronJob(corev1.PodStatus{Phase: corev1.PodFailed}) },
		"spot interruptions": func(k *kube) {
			k.deploy("web", 1, nil)
			every(k, 3*time.Minute, func() {
				machine := &k.machines()[0]
				machine.Status.Retirement = &v1alpha1.Retirement{Reason: "SpotInterruption", Deadline: new(metav1.NewTime(k.clock.Now()))}
				lo.Must0(k.api.Status().Update(k.Context(), machine))
				k.delete(machine)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKube(t)
			begin(k)
			k.elapse(20 * time.Minute)
			if records := k.provisioner("default").Status.Fruitless; len(k.launched) < 6 || len(records) > 0 {
				t.Errorf("launches at %v, with the records %+v", k.launchTimes(), records)
			}
		})
	}
}

func TestAZoneWhoseNodeDoesNotJoinIsAvoidedFromTheSecondLaunch(t *testing.T) {
	for _, pinned := range []bool{false, true} {
		k := newKube(t)
		k.settings.RegistrationTimeout = time.Minute
		k.inject(fault.Fault{Kind: fault.NeverRegisters, Count: 1})
		web := k.deploy("web", 1, func(pod build.PodBuilder) {
			if pinned {
				pod.Select(corev1.LabelTopologyZone, build.ZoneB)
			}
		})
		k.elapse(2 * time.Minute)
		k.restart()
		web.replicas = 4
		k.elapse(2 * time.Minute)
		zones := lo.CountValuesBy(k.sim.Instances(), func(i awssim.Instance) string { return i.Zone })
		broken, _ := lo.Find(k.sim.Instances(), func(i awssim.Instance) bool { return i.Ended() })
		want := 1
		if pinned {
			want = 5
		}
		if k.running("web") != 4 || zones[broken.Zone] != want {
			t.Errorf("pinned=%t: %d pods run, after launches in %v of which one in %s failed", pinned, k.running("web"), zones, broken.Zone)
		}
	}
}

func TestAFamilyWhoseNodesDoNotStartIsAvoidedFromTheThirdLaunch(t *testing.T) {
	for _, pinned := range []bool{false, true} {
		k := newKube(t)
		k.inject(fault.Fault{Kind: fault.NeverRegisters, Count: 2})
		k.settings.RegistrationTimeout = time.Minute
		k.deploy("web", 1, func(pod build.PodBuilder) {
			if pinned {
				pod.Select(v1alpha1.LabelInstanceFamily, "c5")
			}
		})
		k.elapse(5 * time.Minute)
		families := lo.UniqMap(k.sim.Instances(), func(i awssim.Instance, _ int) string { return strings.Split(i.Type, ".")[0] })
		want := 2
		if pinned {
			want = 1
		}
		if k.running("web") != 1 || len(k.launched) != 3 || len(families) != want {
			t.Errorf("pinned=%t: %d pods run, after %d launches of %v", pinned, k.running("web"), len(k.launched), families)
		}
	}
}

func TestTheClaimOfAPodThatItsSchedulerNeverPlacesLapses(t *testing.T) {
	t.Run("on a node that another pod has left", func(t *testing.T) {
		k := newKube(t)
		web := k.deploy("web", 1, nil)
		k.elapse(5 * time.Minute)
		web.replicas = 0
		k.deploy("ghost", 1, func(pod build.PodBuilder) { pod.Spec.SchedulerName, pod.Status.Conditions = "absent", nil })
		if k.elapse(90 * time.Second); len(k.machines()) != 1 {
			t.Error("its scheduler was given no time")
		}
		if k.elapse(2 * time.Minute); len(k.machines()) != 0 || len(k.launched) != 1 {
			t.Errorf("%d Machines are left after %d launches", len(k.machines()), len(k.launched))
		}
	})
	t.Run("under every Provisioner", func(t *testing.T) {
		k := newKube(t)
		k.addProvisioner("spare", func(*v1alpha1.ProvisionerSpec) {})
		k.deploy("ghost", 1, func(pod build.PodBuilder) { pod.Spec.SchedulerName = "queueing" })
		if k.elapse(15 * time.Minute); len(k.launched) != 1 {
			t.Errorf("launches at %v, want one", k.launchTimes())
		}
	})
	t.Run("on the nodes that were launched for its gang", func(t *testing.T) {
		k := newKube(t)
		k.deploy("gang", 3, func(pod build.PodBuilder) { pod.Spec.SchedulerName = "queueing" })
		k.elapse(15 * time.Minute)
		if len(k.machines()) != 0 || len(k.launched) != 3 || !strings.Contains(k.refusal(), "scheduler queueing") {
			t.Errorf("%d Machines are left after %d launches, and the pods are told %q", len(k.machines()), len(k.launched), k.refusal())
		}
		if k.elapse(10 * time.Minute); len(k.launched) != 6 {
			t.Errorf("launches at %v, want the whole gang to be tried again", k.launchTimes())
		}
	})
}
