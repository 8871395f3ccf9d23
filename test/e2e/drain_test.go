package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

const neverConsolidate = `disruption: {consolidation: Never}`

func awaitGone(env *harness.Env, machine *v1alpha1.Machine) {
	env.Eventually("Machine "+machine.Name+" goes", func() error {
		if err := env.Get(machine.Name, &v1alpha1.Machine{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func awaitDrainSays(env *harness.Env, machine *v1alpha1.Machine, words string) {
	env.Eventually("the drain says "+words, func() error {
		err := env.Get(machine.Name, machine)
		drained := lo.FromPtr(meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionDrained))
		if !strings.Contains(drained.Message, words) {
			return errors.Join(fmt.Errorf("it says %q", drained.Message), err)
		}
		return nil
	})
}

func breakNode(env *harness.Env, machine v1alpha1.Machine) {
	env.Inject(fault.Fault{Kind: fault.Unhealthy, Scope: fault.Scope{Instance: machine.Status.InstanceID}})
	env.Eventually("the node is not Ready", func() error {
		var node corev1.Node
		if err := env.Get(machine.Status.NodeName, &node); err != nil || kubelet.Ready(&node) {
			return errors.Join(errors.New("it is Ready"), err)
		}
		return nil
	})
}

func runningPodsOf(env *harness.Env, app string) []corev1.Pod {
	return slices.DeleteFunc(env.Pods(), func(pod corev1.Pod) bool {
		return pod.Labels["app"] != app || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	})
}

func machineUnder(env *harness.Env, app string) *v1alpha1.Machine {
	node := runningPodsOf(env, app)[0].Spec.NodeName
	machine, _ := lo.Find(env.Machines(), func(m v1alpha1.Machine) bool { return m.Status.NodeName == node })
	return &machine
}

func applyBudget(env *harness.Env, name, app, rule string) {
	env.Apply(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, `+
		`spec: {%s, selector: {matchLabels: {app: %s}}}}`, name, rule, app))
}

func TestADrainDoesNotHangOnADeadNode(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate)
	env.Apply(`
apiVersion: v1
kind: Pod
metadata: {name: finished, annotations: {sandbox.fleetwright.sh/run-for: 1s}}
spec: {restartPolicy: Never, containers: [{name: main, image: job}]}
---
apiVersion: v1
kind: Pod
metadata: {name: stuck, finalizers: [example.com/never]}
spec: {terminationGracePeriodSeconds: 2, containers: [{name: main, image: web}]}`)
	env.Eventually("one pod has finished and one runs", func() error {
		phases := lo.Map(env.Pods(), func(pod corev1.Pod, _ int) corev1.PodPhase { return pod.Status.Phase })
		if !slices.Equal(phases, []corev1.PodPhase{corev1.PodSucceeded, corev1.PodRunning}) {
			return fmt.Errorf("they are %v", phases)
		}
		return nil
	})
	machine := env.Machines()[0]
	breakNode(env, machine)
	env.Delete(&env.Nodes()[0])
	awaitGone(env, &machine)
	if !env.Launched()[0].Ended() {
		t.Error("the instance was leaked")
	}
	for _, pod := range env.Pods() {
		if pod.Name == "stuck" {
			env.Patch(&pod, `metadata: {finalizers: null}`)
		}
	}
}

func TestTheCSIDaemonRunsUntilVolumesHaveDetached(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate)
	env.Apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi}
spec:
  selector: {matchLabels: {app: csi}}
  template: {metadata: {labels: {app: csi}}, spec: {containers: [{name: main, image: csi}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: db, volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	env.AwaitRunning(1)
	machine := machineUnder(env, "db")
	var attachment storagev1.VolumeAttachment
	env.Eventually("the volume is attached and the daemon runs", func() error {
		var all storagev1.VolumeAttachmentList
		env.Must(env.Client.List(t.Context(), &all))
		attachment, _ = lo.Find(all.Items, func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName == machine.Status.NodeName })
		if !attachment.Status.Attached {
			return errors.New("it is not attached")
		}
		return harness.Count("daemons", len(runningPodsOf(env, "csi")), 1)
	})
	daemon := runningPodsOf(env, "csi")[0]
	env.Patch(&attachment, `metadata: {finalizers: [example.com/slow-detach]}`)

	env.Delete(machine)
	awaitDrainSays(env, machine, "to detach")
	env.Consistently(2*time.Second, "the daemon runs", func() error {
		err := env.Client.Get(t.Context(), client.ObjectKeyFromObject(&daemon), &daemon)
		if daemon.DeletionTimestamp != nil {
			return errors.New("it was evicted")
		}
		return err
	})
	env.Patch(&attachment, `metadata: {finalizers: null}`)
	awaitGone(env, machine)
	env.AwaitRunning(1)
}

func TestAStuckDrainSaysWhyAndHoldsUpNoOther(t *testing.T) {
	env := harness.Shared(t)
	provisioner := env.Provisioner(neverConsolidate)
	for app, zone := range map[string]string{"twice": "us-east-1a", "job": "us-east-1b", "web": "us-east-1c"} {
		protect := fmt.Sprint(app == "job")
		env.Create(harness.Deployment(app, 1, "1", "1Gi", harness.Selecting(corev1.LabelTopologyZone, zone),
			harness.Annotated(v1alpha1.AnnotationDoNotDisrupt, protect)))
	}
	applyBudget(env, "first", "twice", "maxUnavailable: 1")
	applyBudget(env, "second", "twice", "maxUnavailable: 1")
	env.AwaitRunning(3)
	twice, job, web := machineUnder(env, "twice"), machineUnder(env, "job"), machineUnder(env, "web")
	for _, machine := range []*v1alpha1.Machine{twice, job, web} {
		env.Delete(machine)
	}
	awaitGone(env, web)
	awaitDrainSays(env, twice, "(first, second)")
	awaitDrainSays(env, job, v1alpha1.AnnotationDoNotDisrupt)
	var node corev1.Node
	env.Must(env.Get(job.Status.NodeName, &node))
	if !lo.HasKey(node.Labels, corev1.LabelNodeExcludeBalancers) ||
		machineUnder(env, "job").Name != job.Name || machineUnder(env, "twice").Name != twice.Name {
		t.Fatal("want the nodes out of load balancers, with their pods still running")
	}

	env.Patch(provisioner, `spec: {disruption: {terminationGracePeriod: 1s}}`)
	awaitGone(env, twice)
	awaitGone(env, job)
	env.AwaitRunning(3)
}

func TestADrainKeepsToItsBudget(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate)
	env.Create(harness.Deployment("web", 4, "100m", "100Mi"))
	applyBudget(env, "web", "web", "minAvailable: 3")
	env.AwaitRunning(4)
	machine := machineUnder(env, "web")
	env.Delete(machine)
	// An eviction that a busy API server drops half way holds the budget for two minutes.
	env.EventuallyWithin(4*time.Minute, "the instance ends", func() error {
		if running := env.Running(); running < 3 {
			t.Fatalf("only %d pods run", running)
		}
		live := lo.CountBy(env.Instances(), func(i awssim.Instance) bool { return i.ID == machine.Status.InstanceID })
		return harness.Count("old instances", live, 0)
	})
	env.AwaitRunning(4)
}
