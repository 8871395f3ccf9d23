package machines_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/controllers/disruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/lifecycle"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioning"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// provisioningRig launches nodes for pending pods, from the whole catalog. Its nodes never boot.
func provisioningRig(t *testing.T, capacityTypes ...string) *rig {
	r := newRig(t, func(r *rig) {
		r.sim = awssim.New(awssim.Options{Clock: r.clock, Catalog: build.Catalog()})
		r.events = make(chan string, 10_000)
		r.more = func(env loop.Env, _ *aws.Provider) []loop.Loop { return []loop.Loop{provisioning.New(env)} }
	})
	r.edit("default", func(spec *v1alpha1.ProvisionerSpec) { spec.Requirements[0].Values = capacityTypes })
	return r
}

func (r *rig) addReplicas(pod build.PodBuilder, count int) {
	name := pod.Name
	for i := range count {
		replica := build.PodBuilder{Pod: pod.DeepCopy()}
		replica.Name = fmt.Sprint(name, "-", i)
		r.addPod(replica)
	}
}

// launchedFor counts the pods that have an instance of a capacity type.
func (r *rig) launchedFor(capacityType v1alpha1.CapacityType) (pods int) {
	for _, machine := range r.machines() {
		if machine.Status.CapacityType == capacityType && machine.DeletionTimestamp == nil {
			pods += lo.SumBy(machine.Spec.Shapes, func(shape v1alpha1.ShapeCount) int { return int(shape.Count) })
		}
	}
	return pods
}

// takeEvents returns the events with a reason, and drops all the events so far.
func (r *rig) takeEvents(reason string) (events []string) {
	for len(r.events) > 0 {
		if event := <-r.events; strings.Contains(event, " "+reason+" ") {
			events = append(events, event)
		}
	}
	return events
}

func (r *rig) lastRefusal() string { return lo.LastOrEmpty(r.takeEvents("NotProvisioned")) }

// callsFor counts the launch calls for a capacity type.
func (r *rig) callsFor(capacityType v1alpha1.CapacityType) int {
	return lo.CountBy(r.sim.Requests().Recent, func(call awssim.Request) bool {
		return call.Action == "ec2:CreateFleet" && strings.Contains(call.Body, "DefaultTargetCapacityType="+string(capacityType))
	})
}

func TestAQuotaIsUsedAndTheOtherPodsAreToldOfIt(t *testing.T) {
	for _, capacityType := range []v1alpha1.CapacityType{v1alpha1.OnDemand, v1alpha1.Spot} {
		t.Run(string(capacityType), func(t *testing.T) {
			t.Parallel()
			r := provisioningRig(t, string(capacityType))
			r.inject(fault.Fault{Kind: fault.Quota, VCPUs: 26})
			r.addReplicas(build.Pod("web").Requests("1", "1Gi"), 30)
			r.run(15 * time.Second)
			placed, calls := r.launchedFor(capacityType), r.callsFor(capacityType)
			if placed < 20 || calls > 10 {
				t.Fatalf("%d pods have an instance after %d calls", placed, calls)
			}
			reason := r.lastRefusal()
			if !strings.Contains(reason, string(capacityType)+" vCPU quota for standard instances") {
				t.Errorf("the other pods are told %q", reason)
			}

			largest := lo.MaxBy(r.machines(), func(a, b v1alpha1.Machine) bool { return a.Spec.Shapes[0].Count > b.Spec.Shapes[0].Count })
			r.delete(&largest)
			r.run(15 * time.Second)
			if r.launchedFor(capacityType) < 20 {
				t.Errorf("only %d pods have an instance after one was freed", r.launchedFor(capacityType))
			}

			calls = r.callsFor(capacityType)
			r.run(10 * time.Minute)
			if more := r.callsFor(capacityType) - calls; more > 16 {
				t.Errorf("%d calls in ten minutes at the quota", more)
			}
			r.sim.ClearFaults()
			r.run(r.settings.ShortageTTL + 15*time.Second)
			if r.launchedFor(capacityType) != 30 {
				t.Errorf("%d pods have an instance once the quota is raised", r.launchedFor(capacityType))
			}
		})
	}
}

func TestAQuotaHoldsBackNoOtherClassOrCapacityType(t *testing.T) {
	t.Parallel()
	r := provisioningRig(t, "spot", "on-demand")
	r.inject(fault.Fault{Kind: fault.Quota, VCPUs: 8, Scope: fault.Scope{CapacityType: "spot", InstanceType: "[^g]*"}})
	r.addReplicas(build.Pod("web").Requests("1", "1Gi"), 30)
	r.run(15 * time.Second)
	onSpot, onDemand := r.launchedFor(v1alpha1.Spot), r.launchedFor(v1alpha1.OnDemand)
	if onSpot < 4 || onSpot+onDemand != 30 {
		t.Errorf("%d pods have spot and %d on-demand", onSpot, onDemand)
	}
	r.addPod(build.Pod("train").Requests("1", "1Gi", "nvidia.com/gpu", "1"))
	r.run(15 * time.Second)
	if r.launchedFor(v1alpha1.Spot) != onSpot+1 {
		t.Errorf("the pod with a GPU has no spot instance: %s", r.lastRefusal())
	}
}

func TestARollDoesNotLoopAgainstAQuota(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) {
		r.more = func(env loop.Env, _ *aws.Provider) []loop.Loop {
			return []loop.Loop{lifecycle.New(env), disruption.New(env)}
		}
	})
	r.edit("default", func(spec *v1alpha1.ProvisionerSpec) {
		spec.Requirements[0].Values = []string{"on-demand"}
		spec.Disruption.ExpireAfter, spec.Disruption.Consolidation = "10m", v1alpha1.ConsolidateNever
		spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: "1"}}
	})
	r.inject(fault.Fault{Kind: fault.Quota, VCPUs: 16})
	r.addMachines("m", 8, func(spec *v1alpha1.MachineSpec) { spec.Delivery = v1alpha1.DeliveryScheduler })
	r.runBooting(15 * time.Second)
	for _, node := range r.nodes() {
		r.addPod(build.Pod("web-"+node.Name).OwnedBy("ReplicaSet", "web").Requests("1500m", "1Gi").On(node.Name))
	}
	r.run(time.Hour)
	r.wantPaired(8)
	if tries := r.callsFor(v1alpha1.OnDemand) - 1; tries == 0 || tries > 5 {
		t.Errorf("%d replacements were tried in an hour", tries)
	}
	r.sim.ClearFaults()
	r.run(35 * time.Minute)
	if len(r.sim.Instances()) == 8 {
		t.Error("the roll has not gone on since the quota was raised")
	}
}

func TestASpotShortageReachesOnDemandInAFewCalls(t *testing.T) {
	for _, pods := range []int{1, 7, 30, 100} {
		t.Run(fmt.Sprint(pods), func(t *testing.T) {
			t.Parallel()
			r := provisioningRig(t, "spot", "on-demand")
			r.inject(fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{CapacityType: "spot"}})
			r.addReplicas(build.Pod("web").Requests("1", "1Gi"), pods)
			r.run(10 * time.Second)
			if placed, calls := r.launchedFor(v1alpha1.OnDemand), r.callsFor(v1alpha1.Spot); placed != pods || calls > 3 {
				t.Errorf("%d pods have on-demand after %d calls for spot", placed, calls)
			}
		})
	}
}

func TestAShortageIsSteppedAround(t *testing.T) {
	zoneA, large := fault.Scope{Zone: build.ZoneA}, fault.Scope{InstanceType: "*.8xlarge"}
	for name, test := range map[string]struct {
		fault   fault.Fault
		allowed []string
	}{
		"a zone":            {fault.Fault{Kind: fault.ZoneOutage, Scope: zoneA}, []string{"spot", "on-demand"}},
		"a zone, on-demand": {fault.Fault{Kind: fault.ZoneOutage, Scope: zoneA}, []string{"on-demand"}},
		"a subnet":          {fault.Fault{Kind: fault.SubnetFull, Scope: zoneA}, []string{"spot", "on-demand"}},
		"a size":            {fault.Fault{Kind: fault.NoCapacity, Scope: large}, []string{"on-demand"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := provisioningRig(t, test.allowed...)
			r.inject(test.fault)
			r.addReplicas(build.Pod("web").Requests("1", "1Gi"), 90)
			r.addReplicas(build.Pod("db").Requests("1", "1Gi").Spread(corev1.LabelTopologyZone), 6)
			r.run(10 * time.Second)
			placed, refused := r.launchedFor(v1alpha1.CapacityType(test.allowed[0])), len(r.takeEvents("LaunchFailed"))
			if placed != 96 || refused > 4 {
				t.Errorf("%d pods have %s, after %d refused Machines", placed, test.allowed[0], refused)
			}
		})
	}
}

func TestAShortageOfOneTypeBlocksNothingElse(t *testing.T) {
	t.Parallel()
	r := provisioningRig(t, "spot", "on-demand")
	r.inject(fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{InstanceType: "c5.xlarge"}})
	r.addPod(build.Pod("picky").Requests("3", "1Gi").Select(corev1.LabelInstanceTypeStable, "c5.xlarge"))
	r.run(15 * time.Second)
	r.addPod(build.Pod("web").Requests("3", "1Gi").Select(v1alpha1.LabelInstanceFamily, "c5"))
	r.run(15 * time.Second)
	if r.launchedFor(v1alpha1.Spot) != 1 {
		t.Errorf("the other pod has no spot instance: %s", r.lastRefusal())
	}
}

func TestAPodWithNoOtherChoiceTriesEveryPool(t *testing.T) {
	t.Parallel()
	r := provisioningRig(t, "spot")
	r.inject(fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{InstanceType: "[^i]*"}})
	r.addPod(build.Pod("web").Requests("1", "1Gi"))
	r.run(time.Minute)
	if r.launchedFor(v1alpha1.Spot) != 1 {
		t.Errorf("it has no instance: %s", r.lastRefusal())
	}
}

func TestAnInstanceThatDiesAtLaunchSaysWhy(t *testing.T) {
	for _, queue := range []bool{false, true} {
		r := newRig(t, func(r *rig) {
			r.queue, r.events = queue, make(chan string, 1000)
			r.more = func(env loop.Env, _ *aws.Provider) []loop.Loop {
				return []loop.Loop{provisioning.New(env), lifecycle.New(env)}
			}
		})
		r.inject(fault.Fault{Kind: fault.DiesAtLaunch})
		r.addPod(build.Pod("web").Requests("1", "1Gi"))
		r.run(3 * time.Minute)
		var told []string
		for len(r.events) > 0 {
			if event := <-r.events; strings.Contains(event, "Client error on launch") && strings.Contains(event, "KMS key") {
				told = append(told, strings.Fields(event)[1])
			}
		}
		ofMachine := slices.Contains(told, "InstanceGone") || slices.Contains(told, "InstanceTerminated")
		ofProvisioner := strings.Contains(string(lo.Must(json.Marshal(r.provisioner("default").Status))), "Client error on launch")
		if !ofMachine || !ofProvisioner || !slices.Contains(told, "NotProvisioned") {
			t.Errorf("with a queue: %t, the cause is on the Provisioner: %t, and in the events %v", queue, ofProvisioner, told)
		}
	}
}
