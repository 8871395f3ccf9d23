package machines_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// poolRig has one pool, whose first instances are nodes.
type poolRig struct {
	*rig
	pool  v1alpha1.Pool
	first []string
}

func newPoolRig(t *testing.T, pool v1alpha1.Pool) *poolRig {
	r := &poolRig{rig: newRig(t, withNodeLoops), pool: pool}
	pool.SetName("workers")
	spec := pool.PoolSpec()
	spec.MaxSize, spec.InstanceTypes, spec.Provider.AMIFamily = 6, []string{"m5.large", "c5.large"}, v1alpha1.AL2023
	r.create(pool)
	r.runBooting(time.Minute)
	r.first = r.live()
	if ready := r.condition(v1alpha1.ConditionReady); ready.Status != metav1.ConditionTrue {
		t.Fatalf("the pool is not ready: %+v", ready)
	}
	return r
}

func machinePool(replicas int32, budgets ...v1alpha1.Budget) *v1alpha1.MachinePool {
	spec := v1alpha1.PoolSpec{Replicas: &replicas, Budgets: budgets}
	return &v1alpha1.MachinePool{Spec: v1alpha1.MachinePoolSpec{PoolSpec: spec, MaxSurge: 1}}
}

func nodeGroupPool(replicas int32, budgets ...v1alpha1.Budget) *v1alpha1.ManagedMachinePool {
	return &v1alpha1.ManagedMachinePool{Spec: v1alpha1.ManagedMachinePoolSpec{
		PoolSpec:     v1alpha1.PoolSpec{Replicas: &replicas, Budgets: budgets, Provider: v1alpha1.Provider{Role: awssim.NodeRole}},
		CapacityType: v1alpha1.OnDemand, UpdateConfig: v1alpha1.UpdateConfig{MaxUnavailable: 1},
	}}
}

var noDrift = v1alpha1.Budget{Nodes: "0", Reasons: []v1alpha1.DisruptionReason{v1alpha1.ReasonDrifted}}

func (r *poolRig) condition(name string) metav1.Condition {
	lo.Must0(r.api.Get(r.Context(), client.ObjectKeyFromObject(r.pool), r.pool))
	return lo.FromPtr(meta.FindStatusCondition(r.pool.PoolStatus().Conditions, name))
}

func (r *poolRig) edit(change func(*v1alpha1.PoolSpec)) {
	lo.Must0(r.api.Get(r.Context(), client.ObjectKeyFromObject(r.pool), r.pool))
	change(r.pool.PoolSpec())
	r.pool.SetGeneration(r.pool.GetGeneration() + 1)
	lo.Must0(r.api.Update(r.Context(), r.pool))
}

func (r *poolRig) changeTemplate() {
	r.edit(func(spec *v1alpha1.PoolSpec) { spec.Kubelet.MaxPods = new(int32(10 + r.pool.GetGeneration())) })
}

// want checks how many of the first instances are left, with no change in size, and what the pool says of that.
func (r *poolRig) want(left int, reason, message string) {
	r.Helper()
	r.wantPaired(len(r.first))
	upToDate := r.condition(v1alpha1.ConditionUpToDate)
	got := len(lo.Intersect(r.first, r.live()))
	if got != left || upToDate.Reason != reason || !strings.Contains(upToDate.Message, message) {
		r.Fatalf("%d of the first instances are left, want %d, with %s and %q: %+v", got, left, reason, message, upToDate)
	}
}

// serving returns the Machines that are ready and stay.
func (r *poolRig) serving() []v1alpha1.Machine {
	return lo.Filter(r.machines(), func(m v1alpha1.Machine, _ int) bool {
		return m.DeletionTimestamp == nil && m.Is(v1alpha1.ConditionReady)
	})
}

func (r *poolRig) neverShort() {
	if got := len(r.serving()); got < len(r.first) {
		r.Fatalf("only %d nodes serve", got)
	}
}

func (r *poolRig) onDemand() int {
	return lo.CountBy(r.serving(), func(m v1alpha1.Machine) bool { return m.Status.CapacityType == v1alpha1.OnDemand })
}

func TestAPoolRollsOnlyWithinItsBudgets(t *testing.T) {
	autoscaled := machinePool(0)
	autoscaled.Spec.Replicas, autoscaled.Spec.MinSize = nil, 2
	autoscaled.Spec.Autoscaling = &v1alpha1.PoolAutoscaling{Budgets: []v1alpha1.Budget{noDrift}}
	external := machinePool(0, noDrift)
	external.Spec.Replicas, external.Spec.MinSize = nil, 2
	for name, pool := range map[string]v1alpha1.Pool{
		"autoscaling": autoscaled, "replicas": machinePool(2, noDrift), "sized elsewhere": external,
		"node group": nodeGroupPool(2, noDrift),
	} {
		t.Run(name, func(t *testing.T) {
			r := newPoolRig(t, pool)
			r.changeTemplate()
			r.runBooting(2 * time.Minute)
			_, path := v1alpha1.PoolBudgets(pool)
			r.want(2, "Budget", path+"[0]")
			if len(r.sim.Instances()) != 2 {
				t.Error("a replacement was launched")
			}
			r.edit(func(*v1alpha1.PoolSpec) {
				budgets, _ := v1alpha1.PoolBudgets(pool)
				budgets[0].Reasons = []v1alpha1.DisruptionReason{v1alpha1.ReasonUnderutilized}
			})
			r.runBooting(3 * time.Minute)
			r.want(0, "UpToDate", "")
		})
	}
}

func TestAPoolRollsOnceItsScheduledFreezeHasEnded(t *testing.T) {
	r := newPoolRig(t, machinePool(2))
	start := r.clock.Now().UTC()
	r.edit(func(spec *v1alpha1.PoolSpec) {
		spec.Budgets = []v1alpha1.Budget{{Nodes: "0", Schedule: fmt.Sprintf("%d %d * * *", start.Minute(), start.Hour()), Duration: "4m"}}
	})
	r.changeTemplate()
	r.runBooting(2 * time.Minute)
	r.want(2, "Budget", "")
	if left := r.pool.PoolStatus().OutdatedReplicas; left != 2 {
		t.Errorf("the status has %d outdated replicas, want 2", left)
	}
	r.runBooting(4*time.Minute, r.neverShort)
	r.want(0, "UpToDate", "")
}

func TestARollLeavesThePoolsZonesBalanced(t *testing.T) {
	for _, replicas := range []int32{3, 6} {
		r := newPoolRig(t, machinePool(replicas))
		r.changeTemplate()
		r.runBooting(4*time.Minute, r.neverShort)
		r.want(0, "UpToDate", "")
		zones := lo.CountValuesBy(r.machines(), func(m v1alpha1.Machine) string { return m.Status.Zone })
		if lo.Max(lo.Values(zones)) != int(replicas)/3 {
			t.Errorf("nodes by zone: %v", zones)
		}
	}
}

func TestANodeGroupStopsRebalancingWhileItIsStillCreated(t *testing.T) {
	r := &poolRig{rig: newRig(t, withNodeLoops), pool: nodeGroupPool(2)}
	r.inject(fault.Fault{Kind: fault.NeverRegisters})
	r.pool.SetName("workers")
	spec := r.pool.PoolSpec()
	spec.MaxSize, spec.InstanceTypes, spec.Provider.AMIFamily = 2, []string{"m5.large"}, v1alpha1.AL2023
	r.create(r.pool)
	for i := 0; i < 30 && r.calls("autoscaling:SuspendProcesses") == 0; i++ {
		r.run(time.Second)
	}
	ready, calls := r.condition(v1alpha1.ConditionReady), r.calls("autoscaling:SuspendProcesses")
	if ready.Reason != "Creating" || calls != 1 {
		t.Errorf("rebalancing was suspended %d times, want once while the group is being created: %+v", calls, ready)
	}
}

func TestABudgetCapsTheSurge(t *testing.T) {
	pool := machinePool(4, v1alpha1.Budget{Nodes: "50%"})
	pool.Spec.MaxSurge = 4
	r := newPoolRig(t, pool)
	r.changeTemplate()
	most := 0
	r.runBooting(3*time.Minute, r.neverShort, func() { most = max(most, len(r.live())) })
	r.want(0, "UpToDate", "")
	if most != 6 {
		t.Errorf("it had at most %d instances, want 6", most)
	}
}

func TestARollPassesOverWhatKeepsANode(t *testing.T) {
	r := newPoolRig(t, machinePool(3))
	r.addPod(build.Pod("trainer").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").On(r.first[0]))
	r.addPod(build.Pod("db").On(r.first[1]))
	r.state.Update(build.PDB("db", "db", 0))
	r.changeTemplate()
	r.runBooting(3*time.Minute, r.neverShort)
	r.want(2, "Blocked", "2 instance(s) are outdated, and node i-")
	r.wantPodsOn(r.first[0], 1)
	r.wantPodsOn(r.first[1], 1)
}

func TestANodeGroupsUpgradeWaitsForAProtectedPod(t *testing.T) {
	r := newPoolRig(t, nodeGroupPool(2))
	r.addPod(build.Pod("trainer").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").On(r.first[0]))
	r.changeTemplate()
	r.runBooting(2 * time.Minute)
	r.want(2, "Blocked", "default/trainer")
}

func TestAPoolNeverFallsBelowItsOnDemandBase(t *testing.T) {
	for _, test := range []struct{ replicas, base, surge int32 }{{3, 1, 1}, {4, 2, 3}} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			pool := machinePool(test.replicas)
			pool.Spec.MaxSurge = test.surge
			pool.Spec.Spot = &v1alpha1.SpotMix{OnDemandBase: test.base, AllocationStrategy: "price-capacity-optimized"}
			r := newPoolRig(t, pool)
			keepsBase := func() {
				if got := r.onDemand(); got < int(test.base) {
					t.Fatalf("%d on-demand nodes serve", got)
				}
			}
			for range 2 {
				r.first = r.live()
				r.changeTemplate()
				r.runBooting(3*time.Minute, r.neverShort, keepsBase)
				r.want(0, "UpToDate", "")
				if r.onDemand() != int(test.base) {
					t.Fatalf("it has %d on-demand nodes after a roll", r.onDemand())
				}
			}

			onDemand, _ := lo.Find(r.machines(), func(m v1alpha1.Machine) bool { return m.Status.CapacityType == v1alpha1.OnDemand })
			r.delete(&onDemand)
			r.runBooting(time.Minute)
			keepsBase()

			r.edit(func(spec *v1alpha1.PoolSpec) { spec.Replicas = &test.base })
			r.runBooting(time.Minute, keepsBase)
			r.wantPaired(int(test.base))
		})
	}
}

func (r *poolRig) announceEnd(instance string, in time.Duration) {
	machine, _ := lo.Find(r.machines(), func(m v1alpha1.Machine) bool { return m.Status.InstanceID == instance })
	machine.Status.Retirement = &v1alpha1.Retirement{Reason: "ScheduledMaintenance", Deadline: new(metav1.NewTime(r.clock.Now().Add(in)))}
	lo.Must0(r.api.Status().Update(r.Context(), &machine))
}

func TestAnInstanceDueForMaintenanceGetsItsReplacementFirst(t *testing.T) {
	for _, pool := range []v1alpha1.Pool{machinePool(2), nodeGroupPool(2)} {
		t.Run(string(pool.Ref().Kind), func(t *testing.T) {
			r := newPoolRig(t, pool)
			r.announceEnd(r.first[0], 7*24*time.Hour)
			r.runBooting(2*time.Minute, r.neverShort)
			r.want(1, "UpToDate", "")
		})
	}
}

func TestADeadlineOverridesAPoolsBudget(t *testing.T) {
	r := newPoolRig(t, machinePool(2, noDrift))
	r.announceEnd(r.first[0], 63*time.Minute)
	r.runBooting(2 * time.Minute)
	r.want(2, "Budget", "")
	r.runBooting(3*time.Minute, r.neverShort)
	r.want(1, "UpToDate", "")

	r.announceEnd(r.first[1], 20*time.Minute)
	r.run(time.Minute) // No replacement becomes a node.
	if lo.Contains(r.live(), r.first[1]) {
		t.Error("the instance was left to its deadline")
	}
}

func TestAPoolsRestoredMachinesAskForNoMoreInstances(t *testing.T) {
	pool := machinePool(0)
	pool.Spec.Replicas, pool.Spec.MinSize, pool.Spec.Autoscaling = nil, 2, &v1alpha1.PoolAutoscaling{}
	r := newPoolRig(t, pool)
	for _, pause := range []time.Duration{0, time.Minute} {
		backup := r.loseMachines()
		r.runBooting(pause)
		r.restore(backup)
		r.runBooting(time.Minute)
		r.wantSameInstances(2)
	}
}

func TestAPoolWaitsForTheCatalogWithoutAnError(t *testing.T) {
	for _, pool := range []v1alpha1.Pool{machinePool(2), nodeGroupPool(2)} {
		r := newPoolRig(t, pool)
		r.restart()
		r.inform()
		runner, _ := lo.Find(r.loops, func(runner *loop.Runner) bool { return runner.Name == "pools" })
		if err := runner.RunIfDue(t.Context()); err != nil {
			t.Errorf("a pass before the catalog had loaded failed: %v", err)
		}
		r.runBooting(time.Minute)
		r.want(2, "UpToDate", "")
	}
}
