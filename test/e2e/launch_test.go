package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

const spotOrOnDemand = `requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]`

func launchCountIs(env *harness.Env, want int) func() error {
	return func() error { return harness.Count("instances ever launched", len(env.Launched()), want) }
}

func awaitReason(env *harness.Env, object, reason string) {
	env.Eventually("an event "+reason, func() error {
		if !slices.ContainsFunc(env.Events(object), func(e corev1.Event) bool { return e.Reason == reason }) {
			return errors.New("there is none on " + object)
		}
		return nil
	})
}

func TestTooHopefulAMemoryEstimateCausesNoLaunchLoop(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	env.Inject(fault.Fault{Kind: fault.LessMemory, Percent: 20})
	env.Provisioner(`
requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c5n.xlarge, c5n.2xlarge]}]
disruption: {consolidation: Never}`)
	env.Create(harness.Deployment("web", 1, "1", "8Gi"))
	env.AwaitRunning(1)
	for _, machine := range env.Machines() {
		if machine.Status.InstanceType == "c5n.xlarge" {
			env.Delete(&machine)
		}
	}
	env.AwaitSize(1)

	// What was learned outlasts both the node that showed it and the controller.
	env.RestartController()
	env.Scale("web", 2)
	env.AwaitRunning(2)
	types := lo.Map(env.Launched(), func(i awssim.Instance, _ int) string { return i.Type })
	if want := []string{"c5n.xlarge", "c5n.2xlarge", "c5n.2xlarge"}; !slices.Equal(types, want) {
		t.Errorf("launched %v, want %v", types, want)
	}
}

func TestTooCautiousAMemoryEstimateIsCorrected(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`
requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [i4i.32xlarge]}]
placement: Cheapest
disruption: {consolidation: Never}`)
	env.Create(harness.Deployment("first", 1, "100", "1Gi"))
	env.AwaitRunning(1)
	actual := env.Nodes()[0].Status.Allocatable.Memory().Value()
	_, estimate := catalog.Size(catalog.Embedded().Type("i4i.32xlarge"), catalog.Setup{})
	if actual <= estimate.Memory {
		t.Fatalf("the node has %d bytes, which is no more than the estimate of %d", actual, estimate.Memory)
	}

	// Four of these fit a real node, and three an estimated one.
	env.Create(harness.Deployment("large", 4, "30", fmt.Sprint((actual+estimate.Memory)/8)))
	env.AwaitRunning(5)
	env.Must(launchCountIs(env, 2)())
}

func TestADeathRightAfterCreateFleetLeaksNothing(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	launched, killed := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(launched)
		<-killed
	})
	env.AWS.SetHooks(awssim.Hooks{After: func(call awssim.Request) error {
		if call.Action == "ec2:CreateFleet" {
			stall()
		}
		return nil
	}})
	env.Inject(fault.Fault{Kind: fault.LateVisibility, Delay: time.Minute})
	env.Provisioner(``)
	env.Create(harness.Deployment("web", 3, "1", "1Gi", harness.OnePerNode))
	select {
	case <-launched:
	case <-time.After(90 * time.Second):
		t.Error("CreateFleet was never called")
	}
	env.KillController()
	close(killed)
	env.RestartController()

	env.AwaitRunning(3)
	env.AwaitSize(3)
	env.Must(launchCountIs(env, 3)())
}

func TestANodeThatTakesADeadOnesNameIsNotItsMachines(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(``)
	env.Create(harness.Deployment("web", 1, "1", "1Gi"))
	env.AwaitRunning(1)
	machine, dead := env.Machines()[0], env.Nodes()[0]

	env.Patch(&dead, `metadata: {finalizers: null}`)
	env.Delete(&dead)
	successor := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: dead.Name},
		Spec:       corev1.NodeSpec{ProviderID: "other:///" + env.Name, Unschedulable: true},
	}
	env.Create(successor)
	awaitGone(env, &machine)

	if slices.ContainsFunc(env.Instances(), func(i awssim.Instance) bool { return i.ID == machine.Status.InstanceID }) {
		t.Error("the Machine's instance was leaked")
	}
	env.Must(env.Get(dead.Name, successor))
	if len(successor.Finalizers) > 0 || successor.Labels[corev1.LabelNodeExcludeBalancers] != "" {
		t.Errorf("the new Node was taken for the old one: %+v", successor.ObjectMeta)
	}
}

func TestALaunchErrorIsAvoidedAtItsScope(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	env.Provisioner(spotOrOnDemand + "\n" + neverConsolidate)
	calls := func() int { return env.AWS.Requests().Counts["ec2:CreateFleet"] }

	env.Inject(fault.Fault{Kind: fault.Quota, Scope: fault.Scope{CapacityType: "spot"}})
	env.Create(harness.Deployment("web", 1, "1", "1Gi", harness.OnePerNode))
	env.AwaitRunning(1)
	first := env.Instances()[0]
	if first.CapacityType != "on-demand" || calls() != 2 {
		t.Errorf("got %s with call %d, want on-demand with the second", first.CapacityType, calls())
	}
	awaitReason(env, env.Name, "QuotaExceeded")

	env.Inject(fault.Fault{Kind: fault.SubnetFull, Scope: fault.Scope{Subnet: first.SubnetID}})
	env.Scale("web", 4)
	env.AwaitRunning(4)
	inFull := lo.CountBy(env.Instances(), func(i awssim.Instance) bool { return i.SubnetID == first.SubnetID })
	if inFull != 1 || calls() > 8 {
		t.Errorf("%d instances are in the full subnet after %d calls, want 1 after a few", inFull, calls())
	}
	want := `fleetwright_launch_errors_total{code="MaxSpotInstanceCountExceeded",kind="QuotaExceeded"} 1`
	if !strings.Contains(env.Metrics(), want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestABootingNodeIsWaitedFor(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`
requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [g4dn]}]
startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoSchedule}]`)
	env.Create(harness.Deployment("model", 1, "1", "1Gi", harness.Requesting(catalog.ResourceNVIDIAGPU, "1")))
	env.AwaitSize(1)
	// The GPU is reported seconds after the node is Ready, and the taint stays for longer.
	env.Consistently(6*time.Second, "nothing more is launched", launchCountIs(env, 1))
	if result := env.Run("kubectl", "taint", "node", env.Nodes()[0].Name, "node.cilium.io/agent-not-ready-"); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	env.AwaitRunning(1)
	env.Must(launchCountIs(env, 1)())
}

func TestANodeThatNeverJoinsIsReplacedAfterAPause(t *testing.T) {
	env := harness.Own(t, harness.Options{ControllerFlags: []string{"--registration-timeout=8s"}})
	env.Inject(fault.Fault{Kind: fault.NeverRegisters, Count: 1})
	env.Provisioner(``)
	env.Create(harness.Deployment("web", 1, "1", "1Gi"))
	awaitReason(env, env.Name, "RegistrationTimeout")
	env.AwaitRunning(1)
	env.AwaitSize(1)
	env.Must(launchCountIs(env, 2)())
}

func TestADeadNodeIsNotCountedOn(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate)
	env.Create(harness.Deployment("old", 1, "100m", "100Mi"))
	env.AwaitRunning(1)
	breakNode(env, env.Machines()[0])
	env.Create(harness.Deployment("new", 1, "100m", "100Mi"))
	env.Eventually("the new pod runs", func() error {
		return harness.Count("running pods", len(runningPodsOf(env, "new")), 1)
	})
	env.Must(launchCountIs(env, 2)())
}

func TestASpotWarningStartsTheReplacementInAnotherSpotCapacityPool(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(spotOrOnDemand + "\n" + neverConsolidate)
	// The pod blocks the drain, which the replacement must not wait for.
	web := harness.Deployment("web", 1, "1", "1Gi", harness.Annotated(v1alpha1.AnnotationDoNotDisrupt, "true"))
	env.Create(web)
	env.AwaitRunning(1)
	interrupted, machine, pod := env.Instances()[0], machineUnder(env, "web"), env.Pods()[0]

	env.Inject(fault.Fault{Kind: fault.SpotInterruption, Scope: fault.Scope{Instance: interrupted.ID}})
	env.EventuallyWithin(time.Minute, "the replacement is launched", func() error {
		return harness.Count("instances", len(env.Instances()), 2)
	})
	if next := env.Launched()[1]; next.Type == interrupted.Type && next.Zone == interrupted.Zone && next.CapacityType == "spot" {
		t.Errorf("the replacement is in the pool that was reclaimed, %s in %s", next.Type, next.Zone)
	}
	// Until the drain has closed the node, the pod's successor could land there and block it again.
	awaitDrainSays(env, machine, v1alpha1.AnnotationDoNotDisrupt)
	env.Delete(&pod)
	env.AwaitSize(1)
	env.AwaitRunning(1)
	env.Must(launchCountIs(env, 2)())
}
