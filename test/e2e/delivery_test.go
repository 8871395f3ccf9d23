package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// deliveryRun follows a workload until it runs. Consolidation is off, so the bill is what provisioning alone launched.
type deliveryRun struct {
	*harness.Env
	t        *testing.T
	workload *workloads.Workload
	started  time.Time
}

func newDeliveryRun(t *testing.T, options harness.Options, pods int, delivery v1alpha1.Delivery) *deliveryRun {
	d := &deliveryRun{Env: harness.Own(t, options), t: t, workload: services(pods)}
	for _, provisioner := range d.workload.Provisioners {
		provisioner.Spec.Delivery = delivery
		provisioner.Spec.Disruption.Consolidation = v1alpha1.ConsolidateNever
	}
	createCopies(d.Env, d.workload.DaemonSets...)
	if delivery == v1alpha1.DeliveryBind {
		auditSpreads(t, d.Env)
	}
	return d
}

// pendFirst creates the Provisioners only once kube-scheduler has given up on every pod.
func (d *deliveryRun) pendFirst() {
	createCopies(d.Env, d.workload.Deployments...)
	d.EventuallyWithin(10*time.Minute, "every pod is unschedulable", func() error {
		refused := int(numberAfter("fleetwright_unschedulable_pods", d.Metrics()))
		return harness.Count("refused pods", refused, podCount(d.workload))
	})
	d.started = time.Now()
	createCopies(d.Env, d.workload.Provisioners...)
}

// await waits until every pod runs and every node is open, and returns the bill as a multiple of a fresh plan's.
func (d *deliveryRun) await(limit time.Duration) float64 {
	d.EventuallyWithin(limit, "every node is open and every pod runs", func() error {
		if err := nothingHeld(d.Env); err != nil {
			return err
		}
		return harness.Count("running pods", d.Running(), podCount(d.workload))
	})
	plan := freshPlan(d.workload)
	cpu, memory := controllerUse(d.Env)
	d.t.Logf("%d pods ran after %.0fs on %d instances at $%.3f an hour: %.3f times the plan's %d at $%.3f. "+
		"The controller took %.1f CPU seconds and %.0f MiB.",
		podCount(d.workload), time.Since(d.started).Seconds(), len(d.Launched()),
		d.Bill(), d.Bill()/plan.Price, len(plan.Machines), plan.Price, cpu, memory)
	return d.Bill() / plan.Price
}

// awaitPlan also checks that one plan was enough, and that its price is what is paid.
func (d *deliveryRun) awaitPlan(limit time.Duration) {
	if ratio := d.await(limit); ratio > 1.02 {
		d.t.Errorf("the bill is %.3f times the plan's price", ratio)
	}
	machines := d.Machines()
	created := lo.Map(machines, func(m v1alpha1.Machine, _ int) time.Time { return m.CreationTimestamp.Time })
	firstNode := lo.Earliest(lo.Map(d.Nodes(), func(n corev1.Node, _ int) time.Time { return n.CreationTimestamp.Time })...)
	if lo.Latest(created...).After(firstNode) || len(d.Launched()) != len(machines) {
		d.t.Errorf("there was a second wave: %d launches for %d Machines, the last created at %s",
			len(d.Launched()), len(machines), lo.Latest(created...))
	}
}

func isHeld(node corev1.Node) bool {
	return node.Spec.Unschedulable || lo.SomeBy(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintHeld })
}

func nothingHeld(env *harness.Env) error {
	machines := env.Machines()
	delivered := lo.CountBy(machines, func(m v1alpha1.Machine) bool { return m.Is(v1alpha1.ConditionDelivered) })
	held := lo.CountBy(env.Nodes(), isHeld)
	return errors.Join(harness.Count("delivered Machines", delivered, max(len(machines), 1)), harness.Count("held nodes", held, 0))
}

func TestAPlanIsDeliveredWholeAcrossARestart(t *testing.T) {
	d := newDeliveryRun(t, harness.Options{BootDelay: 2 * time.Second, BootJitter: 6 * time.Second}, 150, v1alpha1.DeliveryBind)
	d.pendFirst()
	d.Eventually("a node is held", func() error {
		return lo.Validate(lo.SomeBy(d.Nodes(), isHeld), "none is")
	})
	d.RestartController()
	d.awaitPlan(2 * time.Minute)
}

func TestSchedulerDeliveryHoldsNothingAndRunsEveryPod(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`delivery: Scheduler`)
	env.Create(harness.Deployment("small", 9, "300m", "1Gi", harness.SpreadOver(corev1.LabelTopologyZone)),
		harness.Deployment("large", 3, "1500m", "1Gi"))
	env.Eventually("every pod runs", func() error {
		if lo.SomeBy(env.Nodes(), isHeld) {
			t.Fatal("a node was held")
		}
		return harness.Count("running pods", env.Running(), 12)
	})
}

func TestAZoneWhoseMachineNeverArrivesStopsCounting(t *testing.T) {
	env := harness.Own(t, harness.Options{ControllerFlags: []string{"--hold-timeout=8s"}})
	auditSpreads(t, env)
	env.Inject(fault.Fault{Kind: fault.NeverRegisters, Scope: fault.Scope{Zone: "us-east-1c"}})
	env.Provisioner(`disruption: {consolidation: Never}`)
	env.Create(harness.Deployment("web", 12, "900m", "1Gi", harness.SpreadOver(corev1.LabelTopologyZone)))

	env.AwaitRunning(2)
	env.Consistently(2*time.Second, "the other zones wait for the third", func() error {
		return harness.Count("running pods", env.Running(), 2)
	})
	env.AwaitRunning(12)
	zoneOf := lo.SliceToMap(env.Nodes(), func(node corev1.Node) (string, string) {
		return node.Name, node.Labels[corev1.LabelTopologyZone]
	})
	perZone := lo.CountValuesBy(env.Pods(), func(pod corev1.Pod) string { return zoneOf[pod.Spec.NodeName] })
	if perZone["us-east-1a"] != 6 || perZone["us-east-1b"] != 6 {
		t.Errorf("pods by zone: %v", perZone)
	}
}
