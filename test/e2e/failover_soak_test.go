//go:build soak

package e2e

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func startReplica(t *testing.T, env *harness.Env, name string) *sandbox.Controller {
	replica, err := env.Sandbox.NewController(sandbox.ControllerSpec{
		Name: name, Command: harness.ControllerCommand(), Flags: []string{"--leader-elect=true"},
	})
	env.Must(err)
	env.Must(replica.Start(t.Context()))
	return replica
}

// duringLaunch keeps the reply to the next CreateFleet call from the controller until something has happened.
func duringLaunch(t *testing.T, env *harness.Env, cause, happen func()) {
	launched, happened := make(chan struct{}), make(chan struct{})
	defer close(happened)
	stall := sync.OnceFunc(func() {
		close(launched)
		<-happened
	})
	env.AWS.SetHooks(awssim.Hooks{After: func(call awssim.Request) error {
		if call.Action == "ec2:CreateFleet" {
			stall()
		}
		return nil
	}})
	cause()
	select {
	case <-launched:
		happen()
	case <-time.After(90 * time.Second):
		t.Fatal("CreateFleet was never called")
	}
}

func TestTheOtherReplicaFinishesAKilledLeadersLaunchAndDrain(t *testing.T) {
	env := harness.Own(t, harness.Options{NoController: true})
	first := startReplica(t, env, "first")
	provisioner := env.Provisioner(neverConsolidate)
	env.Eventually("the first replica leads", func() error {
		env.Must(env.Get(provisioner.Name, provisioner))
		if len(provisioner.Status.Conditions) == 0 {
			return errors.New("the Provisioner has no status")
		}
		return nil
	})
	second := startReplica(t, env, "second")

	env.Inject(fault.Fault{Kind: fault.LateVisibility, Delay: 30 * time.Second, For: time.Minute})
	duringLaunch(t, env, func() {
		env.Create(harness.Deployment("web", 4, "400m", "256Mi", harness.Annotated(kubelet.AnnotationStopAfter, "5s")))
	}, first.Kill)
	env.AwaitRunning(4)
	launched := len(env.Launched())
	env.AwaitSize(launched)

	env.Must(first.Start(t.Context()))
	applyBudget(env, "web", "web", "maxUnavailable: 1")
	drained := machineUnder(env, "web")
	env.Delete(drained)
	env.Eventually("the drain has begun", func() error {
		if !lo.SomeBy(env.Pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
			return errors.New("no pod is terminating")
		}
		return nil
	})
	second.Kill()
	env.Must(env.Get(drained.Name, drained)) // Its drain is left to the other replica.
	env.EventuallyWithin(3*time.Minute, "the drain has ended", func() error {
		if running := env.Running(); running < 3 {
			t.Fatalf("%d of 4 pods run, and the budget asks for 3", running)
		}
		if lo.SomeBy(env.Machines(), func(m v1alpha1.Machine) bool { return m.Name == drained.Name }) {
			return fmt.Errorf("%s is still there", drained.Name)
		}
		return nil
	})
	env.AwaitRunning(4)
	env.AwaitSize(len(env.Launched()) - 1)
	env.Must(first.Err())
}

func TestALaunchOutlastsARestartOfTheAPIServer(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	env.Provisioner(neverConsolidate)
	restarted := make(chan error, 1)
	duringLaunch(t, env, func() { env.Create(harness.Deployment("web", 3, "1", "1Gi", harness.OnePerNode)) }, func() {
		go func() { restarted <- env.Sandbox.ControlPlane.RestartAPIServer(t.Context()) }()
		// The reply is let through once there is nowhere to record it.
		for len(restarted) == 0 && env.Get("default", &corev1.ServiceAccount{}) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	})
	env.Must(<-restarted)
	env.AwaitRunning(3)
	env.Scale("web", 4)
	env.AwaitRunning(4)
	env.AwaitSize(4)
	env.Must(launchCountIs(env, 4)())
}
