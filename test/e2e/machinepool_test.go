package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// forBothKinds runs a test on a pool of each kind, made from these fields of a spec.
func forBothKinds(t *testing.T, fields string, test func(*testing.T, *testPool)) {
	t.Parallel()
	for kind, provider := range map[v1alpha1.PoolKind]string{
		v1alpha1.KindMachinePool: "{}", v1alpha1.KindManagedMachinePool: "{role: " + awssim.NodeRole + "}",
	} {
		t.Run(string(kind), func(t *testing.T) {
			test(t, newPool(harness.Shared(t), kind, fmt.Sprintf("{instanceTypes: [m5.large], provider: %s, %s}", provider, fields)))
		})
	}
}

func TestPoolReplacesWhatIsTakenAway(t *testing.T) {
	forBothKinds(t, "minSize: 2, maxSize: 2, replicas: 2", func(t *testing.T, p *testPool) {
		p.awaitSettled(2)
		first := p.Machines()
		p.Delete(&first[0])
		p.awaitEnded(first[0].Status.InstanceID)
		if !slices.ContainsFunc(p.Instances(), func(i awssim.Instance) bool { return i.ID == first[1].Status.InstanceID }) {
			t.Fatal("the other instance was terminated too")
		}
		p.Inject(fault.Fault{Kind: fault.Terminate, Scope: fault.Scope{Instance: first[1].Status.InstanceID}})
		p.awaitEnded(first[1].Status.InstanceID)
		p.awaitSettled(2)
		p.Must(harness.Count("instances ever", len(p.Launched()), 4))
	})
}

func TestPoolFollowsAnotherToolsSize(t *testing.T) {
	forBothKinds(t, "minSize: 1, maxSize: 4", func(t *testing.T, p *testPool) {
		p.awaitSettled(1)
		for _, size := range []int32{3, 1} {
			p.Must(p.outside.ResizeGroup(t.Context(), p.group().Name, size))
			p.awaitSettled(int(size))
		}
		// The minimum passes the size that the other tool has set.
		p.edit("spec: {minSize: 2}")
		p.awaitSettled(2)
		p.Must(harness.Count("changes of size by the controller", len(controllerCalls(p.Env, "autoscaling:SetDesiredCapacity", p.Name)), 0))
	})
}

func TestPoolScaleInKeepsBudgets(t *testing.T) {
	forBothKinds(t, "minSize: 3, replicas: 3", func(_ *testing.T, p *testPool) {
		p.awaitSettled(3)
		p.Create(harness.Deployment("web", 3, "100m", "100Mi", harness.OnePerNode))
		p.AwaitRunning(3)
		applyBudget(p.Env, "web", "web", "maxUnavailable: 0")
		p.edit("spec: {minSize: 0, maxSize: 1, replicas: 1}")
		p.Eventually("two Machines drain", func() error {
			return harness.Count("deleted Machines", lo.CountBy(p.Machines(), func(m v1alpha1.Machine) bool {
				return m.DeletionTimestamp != nil
			}), 2)
		})
		p.Consistently(8*time.Second, "nothing is evicted or terminated", func() error {
			return errors.Join(harness.Count("running pods", p.Running(), 3), harness.Count("instances", len(p.Instances()), 3))
		})
		p.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
		p.awaitSettled(1)
		p.Must(harness.Count("instances ever", len(p.Launched()), 3))
		p.Eventually("the maximum follows", func() error { return harness.Count("as the maximum", int(p.group().Max), 1) })
	})
}

func TestPoolScalesFromZeroAndBack(t *testing.T) {
	forBothKinds(t, `maxSize: 2, autoscaling: {consolidateAfter: 1s, budgets: [{nodes: "100%"}]}`, func(_ *testing.T, p *testPool) {
		p.awaitSettled(0)
		p.Create(harness.Deployment("web", 3, "1500m", "1Gi"))
		p.AwaitRunning(2)
		p.awaitSettled(2)
		p.Must(harness.Count("desired replicas", int(p.object().PoolStatus().DesiredReplicas), 2))
		p.Scale("web", 0)
		p.awaitSettled(0)
		p.Must(harness.Count("instances ever", len(p.Launched()), 2))
	})
}

func TestPoolShrinksNoFurtherThanItsMinimum(t *testing.T) {
	p := newPool(harness.Shared(t), v1alpha1.KindMachinePool, `{instanceTypes: [m5.large], minSize: 1, replicas: 1}`)
	p.awaitSettled(1)
	if result := p.Run("kubectl", "scale", "machinepool", p.Name, "--replicas=3"); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	p.awaitSettled(3)
	p.edit(`spec: {replicas: null, autoscaling: {consolidateAfter: 1s, budgets: [{nodes: "100%"}]}}`)
	p.awaitSettled(1)
	awaitVerdicts(p.Env, "Policy")
	p.Must(harness.Count("instances ever", len(p.Launched()), 3))
}

func TestPoolRollsWhenItsBootstrapChanges(t *testing.T) {
	p := newPool(harness.Shared(t), v1alpha1.KindMachinePool,
		`{instanceTypes: [m5.large, m5a.large], maxSize: 2, replicas: 2, spot: {onDemandBase: 1}, `+
			`provider: {context: my-context, tags: {a: b}}}`)
	p.awaitSettled(2)
	if group := p.group(); group.Context != "my-context" || group.Rebalances || group.Tags["a"] != "b" {
		t.Errorf("the group is %+v", group)
	}
	p.Must(harness.Count("spot instances", lo.CountBy(p.Instances(), func(i awssim.Instance) bool { return i.CapacityType == "spot" }), 1))
	p.Create(harness.Deployment("web", 2, "100m", "100Mi", harness.OnePerNode))
	p.AwaitRunning(2)
	applyBudget(p.Env, "web", "web", "maxUnavailable: 1")
	p.edit(`spec: {provider: {userData: "#!/bin/sh\necho second", tags: {a: null, c: d}}}`)
	p.Eventually("every instance has the new user data", func() error {
		instances := p.Instances()
		if running := p.Running(); running < 1 || len(instances) < 2 || len(instances) > 3 {
			t.Fatalf("%d pods run, on %d instances", running, len(instances))
		}
		return harness.Count("old instances", lo.CountBy(instances, func(i awssim.Instance) bool {
			return !strings.Contains(i.UserData, "echo second")
		}), 0)
	})
	p.awaitSettled(2)
	p.Must(harness.Count("instances ever", len(p.Launched()), 4))
	if group := p.group(); group.Template.Version != 2 || group.Max != 2 || group.Tags["c"] != "d" || lo.HasKey(group.Tags, "a") {
		t.Errorf("the group is %+v", group)
	}
}

func TestPoolSurvivesCrashesAndLostReplies(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	p := newPool(env, v1alpha1.KindMachinePool, `{instanceTypes: [m5.large], autoscaling: {consolidateAfter: 1s}}`)
	p.awaitSettled(0)
	crashAfter := func(action string, cause func()) {
		called := make(chan struct{}, 1)
		env.AWS.SetHooks(awssim.Hooks{After: func(r awssim.Request) error {
			if r.Action != action {
				return nil
			}
			env.Controller.Kill()
			called <- struct{}{}
			return errors.New("the reply is lost")
		}})
		cause()
		env.Eventually(action+" is called", func() error { return harness.Count("calls", len(called), 1) })
		env.AWS.SetHooks(awssim.Hooks{})
		env.RestartController()
	}
	crashAfter("autoscaling:SetDesiredCapacity", func() { env.Create(harness.Deployment("web", 2, "1500m", "1Gi")) })
	env.AwaitRunning(2)
	p.awaitSettled(2)
	crashAfter("autoscaling:TerminateInstanceInAutoScalingGroup", func() { env.Scale("web", 1) })
	p.awaitSettled(1)
	env.AwaitRunning(1)
	env.Must(harness.Count("terminations", len(controllerCalls(env, "autoscaling:TerminateInstance", "")), 1))
	env.Must(harness.Count("instances ever", len(env.Launched()), 2))
}

func TestPodsLeaveAPoolThatCannotLaunch(t *testing.T) {
	env := harness.Own(t, harness.Options{ControllerFlags: []string{"--launch-timeout=8s"}})
	env.Inject(fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{InstanceType: "r5.large"}})
	p := newPool(env, v1alpha1.KindMachinePool, `{instanceTypes: [r5.large], autoscaling: {weight: 50}}`)
	env.Provisioner(`requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}]`)
	p.awaitSettled(0)
	env.Create(harness.Deployment("web", 1, "1", "1Gi"))
	p.awaitReason("LaunchFailed")
	env.AwaitRunning(1)
	env.AwaitSize(1)
	env.Eventually("the group stops trying", func() error { return harness.Count("desired instances", int(p.group().Desired), 0) })
}
