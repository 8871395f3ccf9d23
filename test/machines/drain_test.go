package machines_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

func (r *rig) addPods(prefix string, count int, node string) {
	for i := range count {
		r.create(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint(prefix, i)}, Spec: corev1.PodSpec{NodeName: node},
		})
	}
}

func (r *rig) wantPodsOn(node string, want int) {
	r.Helper()
	var list corev1.PodList
	lo.Must0(r.api.List(r.Context(), &list))
	if got := lo.CountBy(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }); got != want {
		r.Fatalf("%d pods are on %s, want %d", got, node, want)
	}
}

// addRunningMachine returns a Machine with a Node that is ready.
func (r *rig) addRunningMachine(name string, changes ...func(*v1alpha1.MachineSpec)) (*v1alpha1.Machine, *corev1.Node) {
	r.addMachines(name, 1, changes...)
	r.run(time.Second)
	machine, _ := lo.Find(r.machines(), func(m v1alpha1.Machine) bool { return m.Name == name+"-0" })
	machines.SetCondition(&machine, v1alpha1.ConditionInitialized, metav1.ConditionTrue, "Initialized", "", r.clock.Now())
	lo.Must0(r.api.Status().Update(r.Context(), &machine))
	return &machine, r.addNode(machine, "7Gi")
}

func (r *rig) attachVolume(node string) *storagev1.VolumeAttachment {
	attachment := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: storagev1.VolumeAttachmentSpec{
			NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
		},
	}
	r.create(attachment)
	return attachment
}

func TestADrainKeepsPaceWithTheBinder(t *testing.T) {
	r := newRig(t)
	old, node := r.addRunningMachine("old")
	r.addPods("web", 45, node.Name)
	r.run(0)
	shape := r.state.Snapshot(r.clock.Now(), r.settings.Policy).Node(node.Name).Pods[0].Shape.ID
	replacement, held := r.addRunningMachine("new", func(spec *v1alpha1.MachineSpec) {
		spec.Delivery, spec.Replaces, spec.Shapes = v1alpha1.DeliveryBind, []string{old.Name}, []v1alpha1.ShapeCount{{ID: shape, Count: 45}}
	})
	held.Spec.Unschedulable, held.Annotations = true, map[string]string{v1alpha1.AnnotationHold: replacement.Name}
	lo.Must0(r.api.Update(t.Context(), held))

	r.delete(old)
	r.run(0)
	r.wantPodsOn(node.Name, 35)
	r.run(400 * time.Millisecond)
	r.wantPodsOn(node.Name, 25)

	r.addPods("unbound", 10, "")
	r.run(4 * time.Second)
	r.wantPodsOn(node.Name, 25)
	r.run(20 * time.Second) // A binder that is stuck only slows the drain.
	r.wantPaired(1)
}

func TestPodsThatCameBackAreChargedToTheirBudget(t *testing.T) {
	r := newRig(t)
	first, firstNode := r.addRunningMachine("first")
	second, secondNode := r.addRunningMachine("second")
	r.delete(first)
	r.delete(second)
	r.clock.Step(2 * time.Second)
	for _, node := range []string{firstNode.Name, secondNode.Name} {
		r.create(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "on-" + node},
			Spec:       corev1.PodSpec{NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		})
	}
	allowed := 1
	r.trip = func(point string) error {
		if !strings.HasPrefix(point, "evict ") {
			return nil
		}
		allowed--
		if allowed < 0 {
			return apierrors.NewTooManyRequests("the budget is spent", 0)
		}
		return nil
	}
	r.run(time.Minute)
	if len(r.live()) != 1 {
		t.Fatalf("%d instances are left, want the one whose pod the budget does not cover", len(r.live()))
	}
	allowed = 1
	r.run(time.Minute)
	r.wantPaired(0)
}

func TestSlowEvictionsDoNotKeepANewDrainWaiting(t *testing.T) {
	r := newRig(t)
	var slow []*v1alpha1.Machine
	for i := range 10 {
		machine, node := r.addRunningMachine(fmt.Sprint("slow", i))
		r.addPods(fmt.Sprint("slow", i, "-"), 20, node.Name)
		slow = append(slow, machine)
	}
	urgent, node := r.addRunningMachine("urgent")
	r.addPods("urgent", 1, node.Name)
	slowOnes, ahead := 0, -1
	r.trip = func(point string) error {
		switch {
		case strings.HasPrefix(point, "evict slow"):
			r.clock.Step(time.Second)
			slowOnes++
			if slowOnes == 50 {
				r.delete(urgent)
				r.inform()
			}
		case point == "evict urgent0":
			ahead = slowOnes - 50
		}
		return nil
	}
	for _, machine := range slow {
		r.delete(machine)
	}
	r.run(10 * time.Minute)
	// Drains run concurrently, so each of the other slow nodes may have an eviction in flight when the turn ends.
	if inFlight := len(slow) - 1; ahead < 0 || ahead > 5+inFlight {
		t.Errorf("%d of %d slow evictions went ahead of the new drain", ahead, slowOnes)
	}
}

func TestAPodThatTheCacheLacksIsWaitedFor(t *testing.T) {
	r := newRig(t)
	machine, node := r.addRunningMachine("m")
	r.trip = func(point string) error {
		if point == "before patch "+node.Name {
			r.trip = nil
			r.addPods("late", 1, node.Name)
		}
		return nil
	}
	r.delete(machine)
	r.run(10 * time.Second)
	if len(r.live()) != 1 {
		t.Fatal("the instance was terminated under a pod")
	}
	r.run(time.Minute)
	r.wantPodsOn(node.Name, 0)
	r.wantPaired(0)
}

func TestTheWaitForVolumesHasADeadlineThatSurvivesARestart(t *testing.T) {
	r := newRig(t)
	machine, node := r.addRunningMachine("m")
	r.attachVolume(node.Name)
	r.delete(machine)
	r.run(r.settings.VolumeDetachTimeout - 10*time.Second)
	if len(r.live()) != 1 {
		t.Fatal("the instance was terminated with a volume attached")
	}
	r.restart()
	r.run(20 * time.Second)
	if len(r.live()) != 0 {
		t.Fatal("the instance still runs")
	}
	r.run(time.Minute)
	r.wantPaired(0)
}
