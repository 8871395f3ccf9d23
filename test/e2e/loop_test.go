package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// awaitDelivered waits until every Machine is Ready and open to kube-scheduler, and returns them.
func awaitDelivered(env *harness.Env) (machines []v1alpha1.Machine) {
	env.Eventually("every Machine is delivered", func() error {
		machines = env.Machines()
		return harness.Count("undelivered Machines", lo.CountBy(machines, func(m v1alpha1.Machine) bool {
			return !m.Is(v1alpha1.ConditionReady) || !m.Is(v1alpha1.ConditionDelivered)
		}), 0)
	})
	return machines
}

func TestPendingPodsGetInstancesWhichGoWhenThePodsDo(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`disruption: {consolidateAfter: 2s, consolidation: WhenEmpty, budgets: [{nodes: "100%"}]}`)
	env.Apply(string(lo.Must(os.ReadFile("../../examples/workloads.yaml"))))
	env.AwaitRunning(23)

	machines := awaitDelivered(env)
	env.AwaitSize(len(machines))
	instances := lo.KeyBy(env.Instances(), func(i awssim.Instance) string { return i.ID })
	for _, machine := range machines {
		status, instance, node := machine.Status, instances[machine.Status.InstanceID], &corev1.Node{}
		env.Must(env.Get(status.NodeName, node))
		if status.InstanceType != instance.Type || status.Zone != instance.Zone || status.NodeName != instance.PrivateDNSName ||
			math.Abs(lo.Must(strconv.ParseFloat(string(status.PricePerHour), 64))-instance.PricePerHour) > 1e-4 {
			t.Errorf("%s says %+v of a %s in %s at %g", machine.Name, status, instance.Type, instance.Zone, instance.PricePerHour)
		}
		if isHeld(*node) || node.Labels[v1alpha1.LabelProvisioner] != env.Name || node.Labels[v1alpha1.LabelCapacityType] != "on-demand" {
			t.Errorf("%s has %+v and the labels %v", node.Name, node.Spec, node.Labels)
		}
	}

	for _, name := range []string{"web", "worker", "cache"} {
		env.Scale(name, 0)
	}
	env.AwaitSize(0)
	if launched := len(env.Launched()); launched != len(machines) {
		t.Errorf("%d instances were launched for %d Machines", launched, len(machines))
	}
}

func TestEachProvisionersContextAndANumericVersionAreSent(t *testing.T) {
	env := harness.Shared(t)
	want := map[string]string{env.Name + "-a": `["first & <only>"]`, env.Name + "-b": `["second"]`, env.Name + "-c": `[]`}
	for suffix, context := range map[string]string{"a": "first & <only>", "b": "second", "c": ""} {
		provisioner := &v1alpha1.Provisioner{}
		provisioner.Name, provisioner.Spec.Provider.Context = env.Name+"-"+suffix, context
		env.Create(provisioner, harness.Deployment(suffix, 1, "1", "1Gi", harness.Selecting(v1alpha1.LabelProvisioner, provisioner.Name)))
	}
	// The simulator keeps only recent calls, and other tests make many.
	got := map[string]string{}
	env.Eventually("each has called CreateFleet", func() error {
		for _, request := range env.AWS.Requests().Recent {
			name, found := lo.Find(lo.Keys(want), func(name string) bool { return strings.Contains(request.Body, name) })
			if !found || request.Action != "ec2:CreateFleet" {
				continue
			}
			form := lo.Must(url.ParseQuery(request.Body))
			got[name] = fmt.Sprintf("%q", form["Context"])
			version := form.Get("LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version")
			if _, err := strconv.Atoi(version); err != nil || form.Get("Type") != "instant" {
				t.Fatalf("%s sent the version %q and the type %q", name, version, form.Get("Type"))
			}
		}
		return harness.Count("callers", len(got), len(want))
	})
	if !maps.Equal(got, want) {
		t.Errorf("the contexts were %v, want %v", got, want)
	}
	env.AwaitRunning(3)
}

func TestTheServerAndPlanRefuseAnInvalidProvisionerAlike(t *testing.T) {
	env := harness.Shared(t)
	for field, spec := range map[string]string{
		"spec.delivery":                    `{delivery: Post}`,
		"spec.requirements[0]":             `{requirements: [{key: kubernetes.io/arch, operator: In}]}`,
		"spec.disruption.budgets[0].nodes": `{disruption: {budgets: [{nodes: "200%"}]}}`,
	} {
		manifest := "{apiVersion: fleetwright.sh/v1alpha1, kind: Provisioner, metadata: {name: bad}, spec: " + spec + "}"
		refusal, refused := errors.AsType[*apierrors.StatusError](env.TryApply(manifest))
		if !refused || !apierrors.IsInvalid(refusal) {
			t.Fatalf("%s gave %v", spec, refusal)
		}
		cause := refusal.Status().Details.Causes[0]
		if !strings.HasPrefix(cause.Field, field) {
			t.Errorf("the server blames %s, not %s", cause.Field, field)
		}
		file := filepath.Join(t.TempDir(), "bad.yaml")
		env.Must(os.WriteFile(file, []byte("---\n"+manifest), 0o600))
		plan := env.CLI("plan", "-f", file)
		// This server puts the word "object" where the newer library in plan leaves the value out.
		message := cause.Field + ": " + strings.Replace(cause.Message, `"object": `, "", 1)
		if plan.Status != 1 || !strings.Contains(plan.Stderr, file) || !strings.Contains(plan.Stderr, message) {
			t.Errorf("plan gave %+v, and the server %q", plan, refusal)
		}
	}
}

func TestAPodThatNothingCanRunIsToldWhyAndHoldsUpNoOther(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner("")
	huge := &corev1.Pod{Spec: harness.Deployment("huge", 1, "5000", "1Gi").Spec.Template.Spec}
	huge.Name = env.Name
	env.Create(huge, harness.Deployment("web", 2, "1", "1Gi"))
	env.AwaitRunning(2)
	env.Eventually("the pod has our event", func() error {
		for _, event := range env.Events(huge.Name) {
			if event.InvolvedObject.Kind == "Pod" && event.Source.Component == "fleetwright" &&
				strings.Contains(strings.ToLower(event.Message), "cpu") {
				return nil
			}
		}
		return errors.New("no event of ours blames the CPU request")
	})
}

func TestADeletedMachineOrNodeIsDrainedAndThenTerminated(t *testing.T) {
	for _, kind := range []string{"Machine", "Node"} {
		t.Run(kind, func(t *testing.T) {
			env := harness.Shared(t)
			env.Provisioner("")
			env.Create(harness.Deployment("web", 1, "1", "1Gi"))
			env.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {}}}`)
			env.AwaitRunning(1)
			machine, node, pod := awaitDelivered(env)[0], env.Nodes()[0], env.Pods()[0]
			if kind == "Node" {
				env.Delete(&node)
			} else {
				env.Delete(&machine)
			}

			env.Eventually("the node is tainted", func() error {
				env.Must(env.Get(node.Name, &node))
				return harness.Count("taints", lo.CountBy(node.Spec.Taints, func(t corev1.Taint) bool {
					return t.Key == v1alpha1.TaintDisrupted
				}), 1)
			})
			env.Consistently(3*time.Second, "the budget keeps the pod and its instance", func() error {
				if err := env.Get(pod.Name, &pod); err != nil || pod.DeletionTimestamp != nil || env.Launched()[0].Ended() {
					return fmt.Errorf("the pod's deletion is %v (%w), and the instance is %s",
						pod.DeletionTimestamp, err, env.Launched()[0].State)
				}
				return nil
			})

			env.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
			env.Eventually("the Machine and the Node go", func() error {
				machineGone := apierrors.IsNotFound(env.Get(machine.Name, &machine))
				nodeGone := apierrors.IsNotFound(env.Get(node.Name, &node))
				if (machineGone || nodeGone) && !env.Launched()[0].Ended() {
					t.Fatal("a finalizer went before the instance")
				}
				return harness.Count("of them left", lo.Count([]bool{machineGone, nodeGone}, false), 0)
			})
			env.AwaitRunning(1)
			env.AwaitSize(1)
		})
	}
}

func TestDeletingAProvisionerDrainsItsMachines(t *testing.T) {
	env := harness.Shared(t)
	provisioner := env.Provisioner("")
	env.Create(harness.Deployment("web", 2, "1", "1Gi", harness.OnePerNode))
	env.AwaitRunning(2)
	env.Delete(provisioner)
	env.AwaitSize(0)
	env.AwaitRunning(0)
	env.Eventually("the Provisioner goes", func() error {
		return lo.Validate(apierrors.IsNotFound(env.Get(provisioner.Name, provisioner)), "it has the finalizers %v", provisioner.Finalizers)
	})
	if launched := len(env.Launched()); launched != 2 {
		t.Errorf("%d instances were launched, not 2", launched)
	}
}
