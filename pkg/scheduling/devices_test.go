package scheduling_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/devices"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const (
	gpuClass    = "gpu.nvidia.com"
	neuronClass = "neuron.aws.com"
	efaClass    = "efa.networking.k8s.aws"
	isL4        = `device.attributes["gpu.nvidia.com"].productName == "NVIDIA L4"`
)

var (
	claimTemplate = testobjects.ResourceClaimTemplate
	deviceRequest = testobjects.DeviceRequest
)

func gpus(count int64, selectors ...string) resourcev1.DeviceRequest {
	return deviceRequest("gpu", gpuClass, count, selectors...)
}

func driverDaemon(name string) testobjects.PodBuilder { return pod(name).Requests("10m", "10Mi") }

// withDrivers adds the three well-known drivers, and templates for one GPU and for two.
func withDrivers(items ...runtime.Object) objects {
	return append(objects{
		devices.WellKnownClass(gpuClass), devices.WellKnownClass(neuronClass), devices.WellKnownClass(efaClass),
		driverDaemon("nvidia-dra-driver").DaemonSet(), driverDaemon("neuron-dra-driver").DaemonSet(),
		driverDaemon("aws-dranet").DaemonSet(), claimTemplate("one", gpus(1)), claimTemplate("two", gpus(2)),
	}, items...)
}

func trainer(name string) testobjects.PodBuilder { return jobPod(name).Requests("100m", "100Mi") }

func fourGPUs() testobjects.ProvisionerBuilder { return provisioner("default").Types("g4dn.12xlarge") }

func gpuSlice(node string, count int, pairs ...string) *resourcev1.ResourceSlice {
	return testobjects.ResourceSlice(node, devices.NVIDIADriver, lo.Times(count, func(i int) resourcev1.Device {
		return testobjects.Device(fmt.Sprint("gpu-", i), append([]string{"type", "gpu", "uuid", fmt.Sprint(node, "-", i)}, pairs...)...)
	})...)
}

func matching(attribute string, t *resourcev1.ResourceClaimTemplate) *resourcev1.ResourceClaimTemplate {
	t.Spec.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(attribute))}}
	return t
}

func TestNewNodesServeResourceClaims(t *testing.T) {
	either := resourcev1.DeviceRequest{Name: "any", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "gpus", DeviceClassName: gpuClass, Count: 2}, {Name: "neuron", DeviceClassName: neuronClass},
	}}
	named := devices.WellKnownClass(gpuClass)
	named.Name, named.Spec.ExtendedResourceName = "named", new("example.com/gpu")
	admin := gpus(1)
	admin.Exactly.AdminAccess = new(true)
	runPlans(t, map[string]planCase{
		"an accelerator type that nothing names": {
			objects: withDrivers(provisioner("default"), claimTemplate("l4", gpus(1, isL4, `device.capacity["gpu.nvidia.com"].memory.
				compareTo(quantity("20Gi")) > 0`)), trainer("a").ClaimFrom("l4")),
			want: []string{"g6.xlarge: 1 a"},
		},
		"devices are counted": {
			objects: withDrivers(fourGPUs(), trainer("a").ClaimFrom("two").Replicas(4)),
			want:    []string{"g4dn.12xlarge: 2 a", "g4dn.12xlarge: 2 a"},
		},
		"different claims share a node": {
			objects: withDrivers(fourGPUs(), trainer("a").ClaimFrom("two"), trainer("b").ClaimFrom("one").Replicas(2)),
			want:    []string{"g4dn.12xlarge: 1 a, 2 b"},
		},
		"a shared claim is served once": {
			objects: withDrivers(fourGPUs(), testobjects.ResourceClaim("all", gpus(4)),
				trainer("a").Claim("all").Replicas(3), trainer("b").Claim("all")),
			want: []string{"g4dn.12xlarge: 3 a, 1 b"},
		},
		"replicas that share a claim are not spread": {
			objects: withDrivers(fourGPUs().Zones(zoneB), testobjects.ResourceClaim("all", gpus(1)), tiny("a").Claim("all").Replicas(3)),
			want:    []string{"g4dn.12xlarge@b: 3 a"},
		},
		"a shared claim has one node": {
			objects: withDrivers(fourGPUs(), testobjects.ResourceClaim("all", gpus(1)),
				trainer("a").Requests("20", "").Claim("all").Replicas(3)),
			want: []string{"g4dn.12xlarge: 2 a", "none: 1 a"},
		},
		"a later alternative": {
			objects: withDrivers(provisioner("default").Types("g4dn.xlarge", "inf2.xlarge"), claimTemplate("either", either),
				trainer("a").ClaimFrom("either")),
			want: []string{"inf2.xlarge: 1 a"},
		},
		"claims that want the same device": {
			objects: withDrivers(provisioner("default").Types("inf2.24xlarge"),
				claimTemplate("first", deviceRequest("n", neuronClass, 1, `device.attributes["neuron.aws.com"].deviceId == 0`)),
				claimTemplate("lowest", deviceRequest("n", neuronClass, 1, `device.attributes["neuron.aws.com"].deviceId < 1`)),
				trainer("a").ClaimFrom("first"), trainer("b").ClaimFrom("lowest")),
			want: []string{"inf2.24xlarge: 1 a", "inf2.24xlarge: 1 b"},
		},
		"a device plugin and the driver do not share a node": {
			objects: withDrivers(fourGPUs(), trainer("a").ClaimFrom("one"), trainer("b").Requests("1", "", "nvidia.com/gpu", "1")),
			want:    []string{"g4dn.12xlarge: 1 a", "g4dn.12xlarge: 1 b"},
		},
		"a class's extended resource comes from the same devices": {
			objects: withDrivers(fourGPUs(), named, trainer("a").ClaimFrom("two"), trainer("b").Requests("1", "", "example.com/gpu", "2"),
				trainer("c").Requests("1", "", "example.com/gpu", "4")),
			want: []string{"g4dn.12xlarge: 1 a, 1 b", "g4dn.12xlarge: 1 c"},
		},
		"a daemon's claim comes first, unless it has admin access": {
			objects: withDrivers(fourGPUs(), claimTemplate("admin", admin), driverDaemon("monitor").ClaimFrom("admin").DaemonSet(),
				driverDaemon("greedy").ClaimFrom("two").DaemonSet(), trainer("a").ClaimFrom("one").Replicas(4)),
			want: []string{"g4dn.12xlarge: 2 a", "g4dn.12xlarge: 2 a"},
		},
		"a booting node keeps its devices for its pods": {
			objects: withDrivers(fourGPUs(), machine("m", "g4dn.12xlarge", zoneB).Awaiting(trainer("a").ClaimFrom("two"), 2).Launched(),
				trainer("a").ClaimFrom("two").Replicas(2), trainer("b").ClaimFrom("one")),
			want: []string{"m: 2 a", "g4dn.12xlarge: 1 b"},
		},
	})
}

func TestAGPUAndItsEFAShareAPCIeRoot(t *testing.T) {
	paired := matching("resource.kubernetes.io/pcieRoot", claimTemplate("paired", gpus(1), deviceRequest("efa", efaClass, 1)))
	result := scheduling.Plan(testobjects.Snapshot(withDrivers(provisioner("default").Types("g6.8xlarge", "p4d.24xlarge"), paired,
		trainer("a").ClaimFrom("paired").Replicas(4))...))
	if len(result.Machines) != 1 || result.Machines[0].Offering.Type.Name != "p4d.24xlarge" || len(result.Unschedulable) > 0 {
		t.Fatalf("the plan is %q", summary(result))
	}
	if got := result.Machines[0].DeviceDrivers(); !slices.Equal(got, []string{devices.EFADriver, devices.NVIDIADriver}) {
		t.Errorf("its drivers are %q", got)
	}
}

func TestRunningNodesServeResourceClaims(t *testing.T) {
	slice, holder := gpuSlice("n", 4), func() testobjects.PodBuilder { return tiny("holder").Claim("held").On("n") }
	onNode := func(holder testobjects.PodBuilder, items ...runtime.Object) objects {
		held := testobjects.Allocate(testobjects.ResourceClaim("held", gpus(3)), slice, []string{"gpu-0", "gpu-1", "gpu-2"}, holder)
		return withDrivers(append(items, fourGPUs(), slice, held, holder)...)
	}
	gpuNode := func() testobjects.MachineBuilder { return machine("n", "g4dn.12xlarge", zoneB) }
	large := func() testobjects.PodBuilder { return trainer("a").Requests("30", "").Claim("held") }
	runPlans(t, map[string]planCase{
		"only free devices": {
			objects: onNode(holder(), gpuNode(), trainer("a").ClaimFrom("one").Replicas(2)),
			want:    []string{"n: 1 a", "g4dn.12xlarge: 1 a"},
		},
		"an allocated claim takes no more": {
			objects: onNode(holder(), gpuNode(), trainer("a").Claim("held").Replicas(2)), want: []string{"n: 2 a"},
		},
		"an allocated claim keeps its pods to its node": {
			objects: onNode(holder().Requests("30", ""), gpuNode(), large()), want: []string{"none: 1 a"},
		},
		"unless its holder is stopping": {
			objects: onNode(holder().Requests("30", "").Terminating(time.Minute), gpuNode(), large()), want: []string{"g4dn.12xlarge: 1 a"},
		},
		"or its node is leaving": {objects: onNode(holder(), gpuNode().Deleted()), want: []string{"g4dn.12xlarge: 1 holder"}},
		"a device plugin gets nothing beside a claim": {
			objects: onNode(holder(), gpuNode(), trainer("a").Requests("1", "", "nvidia.com/gpu", "1")),
			want:    []string{"g4dn.12xlarge: 1 a"},
		},
	})
}

func TestDeviceTaintRulesKeepClaimsOffDevices(t *testing.T) {
	withRule := func(selector *resourcev1.DeviceTaintSelector, items ...runtime.Object) objects {
		rule := &resourcev1.DeviceTaintRule{Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: selector, Taint: resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
		}}
		rule.Name = "rule"
		return withDrivers(append(items, fourGPUs(), machine("n", "g4dn.12xlarge", zoneB), gpuSlice("n", 4), rule)...)
	}
	tolerant := gpus(4)
	tolerant.Exactly.Tolerations = []resourcev1.DeviceToleration{{Key: "broken", Operator: resourcev1.DeviceTolerationOpExists}}
	four, wholeDriver := trainer("a").ClaimFrom("one").Replicas(4), &resourcev1.DeviceTaintSelector{Driver: new(devices.NVIDIADriver)}
	runPlans(t, map[string]planCase{
		"no selector":    {objects: withRule(nil, four), want: []string{"n: 4 a"}},
		"another driver": {objects: withRule(&resourcev1.DeviceTaintSelector{Driver: new("example.com")}, four), want: []string{"n: 4 a"}},
		"one device of a running node": {
			objects: withRule(&resourcev1.DeviceTaintSelector{Pool: new("n"), Device: new("gpu-0")}, four),
			want:    []string{"n: 3 a", "g4dn.12xlarge: 1 a"},
		},
		"a whole driver, so nothing is bought": {objects: withRule(wholeDriver, four), want: []string{"none: 4 a"}},
		"a claim that tolerates it": {
			objects: withRule(wholeDriver, claimTemplate("all", tolerant), trainer("a").ClaimFrom("all").Replicas(2)),
			want:    []string{"n: 1 a", "g4dn.12xlarge: 1 a"},
		},
	})
}

func TestDevicesAreLearnedFromRunningNodes(t *testing.T) {
	sliced := testobjects.Device("card")
	sliced.AllowMultipleAllocations = new(true)
	sliced.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("12Gi")}}
	share := deviceRequest("card", "cards", 1)
	share.Exactly.Capacity = &resourcev1.CapacityRequirements{
		Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("4Gi")},
	}
	sample := func(instanceType string, slice *resourcev1.ResourceSlice, items ...runtime.Object) objects {
		cards := testobjects.DeviceClass("cards", "example.com")
		return withDrivers(append(items, node("n", instanceType, zoneB).Cordon(), slice, cards)...)
	}
	selecting := func(expression string) objects {
		return sample("g4dn.xlarge", gpuSlice("n", 1, "firmware", "new"), provisioner("default").Types("g4dn.xlarge"),
			claimTemplate("t", gpus(1, `device.attributes["gpu.nvidia.com"].`+expression)), trainer("a").ClaimFrom("t"))
	}
	runPlans(t, map[string]planCase{
		"another driver, whose device is shared": {
			objects: sample("c5.xlarge", testobjects.ResourceSlice("n", "example.com", sliced), c5(), claimTemplate("share", share),
				trainer("a").ClaimFrom("share").Replicas(6)),
			want: []string{"c5.xlarge: 3 a", "c5.xlarge: 3 a"},
		},
		"an attribute that is known after boot": {objects: selecting(`firmware == "new"`), want: []string{"g4dn.xlarge: 1 a"}},
		"but not a device's own id":             {objects: selecting(`uuid == "n-0"`), want: []string{"none: 1 a"}},
	})
}

func TestLearnedDevicesOutliveTheirNode(t *testing.T) {
	gone := objects{node("n", "c5.xlarge", zoneB), testobjects.ResourceSlice("n", "example.com", testobjects.Device("card"))}
	cache := testobjects.State(state.Options{Offline: true}, append(gone, c5(), testobjects.DeviceClass("cards", "example.com"),
		claimTemplate("card", deviceRequest("card", "cards", 1)), trainer("a").ClaimFrom("card"))...)
	plan := func() *scheduling.Result {
		return scheduling.Plan(cache.Snapshot(testobjects.Now, cluster.DefaultPolicy()))
	}
	expect(t, plan(), "n: 1 a")
	for _, object := range testobjects.Objects(gone...) {
		cache.Delete(object)
	}
	expect(t, plan(), "c5.xlarge: 1 a")
}

func TestABadClaimIsNamedAndStopsNoOtherPod(t *testing.T) {
	nested := func(depth int) string {
		return strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(i, ", depth) + "device.driver != ''" + strings.Repeat(")", depth)
	}
	for want, bad := range map[string]*resourcev1.ResourceClaimTemplate{
		`"bad" does not exist`: claimTemplate("other"),
		`"bad" names the DeviceClass "absent", which does not exist`:      claimTemplate("bad", deviceRequest("r", "absent", 1)),
		`"bad" has a selector in its request "gpu" that does not compile`: claimTemplate("bad", gpus(1, "device.")),
		`"bad" has a selector in its request "gpu" that is too costly`:    claimTemplate("bad", gpus(1, nested(7))),
		`"bad" has a selector for its request "gpu" that is too costly`:   claimTemplate("bad", gpus(1, nested(4))),
		`no such key: absent`: claimTemplate("bad",
			gpus(1, `device.attributes["gpu.nvidia.com"].absent == 1`)),
		`"bad" needs 9 devices of the DeviceClass "gpu.nvidia.com"; the most that a type which default allows has is 4`: claimTemplate(
			"bad", gpus(9)),
		`"gpu"; no type that default allows is known to have any`: claimTemplate("bad", gpus(1, isL4)),
		`"bad" finds no free devices`: matching("resource.kubernetes.io/pcieRoot",
			claimTemplate("bad", gpus(2))),
	} {
		result := scheduling.Plan(testobjects.Snapshot(withDrivers(fourGPUs(), bad, trainer("a").ClaimFrom("bad"),
			trainer("b").ClaimFrom("one"))...))
		expect(t, result, "g4dn.12xlarge: 1 b", "none: 1 a")
		if reason := lo.FirstOrEmpty(result.Unschedulable).Reason; !strings.Contains(reason, want) {
			t.Errorf("got %q, want %q", reason, want)
		}
	}
}

func TestNoDevicesArePredictedWhereTheDriverWillNotRun(t *testing.T) {
	plan := func(items ...runtime.Object) *scheduling.Result {
		return scheduling.Plan(testobjects.Snapshot(append(items, devices.WellKnownClass(gpuClass), claimTemplate("one", gpus(1)),
			trainer("a").ClaimFrom("one"))...))
	}
	driver := func() testobjects.PodBuilder { return driverDaemon("nvidia-dra-driver") }
	expectRefusal(t, plan(fourGPUs()), scheduling.RuleResourceClaim, "no driver is known")
	expectRefusal(t, plan(fourGPUs(), driver().Select("dra", "true").DaemonSet()), scheduling.RuleResourceClaim, "no driver is known")
	expect(t, plan(fourGPUs().Label("dra", "true"), driver().Select("dra", "true").DaemonSet()), "g4dn.12xlarge: 1 a")
	expect(t, plan(fourGPUs(), driver().Select("nvidia.com/gpu.present", "true").DaemonSet()), "g4dn.12xlarge: 1 a")
	custom := fourGPUs().With(func(p *v1alpha1.Provisioner) { p.Spec.Provider.AMIFamily = v1alpha1.Custom })
	expectRefusal(t, plan(custom, driver().Select("nvidia.com/gpu.present", "true").DaemonSet()), scheduling.RuleResourceClaim,
		"would keep the DaemonSet default/nvidia-dra-driver off")
}

func TestABufferKeepsDevices(t *testing.T) {
	result := scheduling.Plan(testobjects.Snapshot(withDrivers(append(tiny("a").ClaimFrom("two").Buffer(3), fourGPUs())...)...))
	if len(result.Machines) != 2 || len(result.Spare.Unplaced) > 0 || len(result.Machines[0].DeviceDrivers()) != 1 {
		t.Errorf("the plan is %q, and leaves out %v", spareSummary(result), result.Spare.Unplaced)
	}
}

func TestHeadroomKeepsDevicesWhereTheyAreAffordable(t *testing.T) {
	// The first zone has only the far more expensive type.
	keeping := provisioner("default").Types("g6.xlarge", "p5.4xlarge").With(func(p *v1alpha1.Provisioner) {
		lo.Must0(json.Unmarshal([]byte(`{"headroom": "100%"}`), &p.Spec))
		p.Status.Subnets = []v1alpha1.Subnet{{Zone: "us-east-1e"}, {Zone: "us-east-1f"}}
	})
	result := scheduling.Plan(testobjects.Snapshot(withDrivers(keeping, half("a").ClaimFrom("one").Replicas(4))...))
	forSpare := lo.FilterMap(result.Machines, func(m *scheduling.Machine, _ int) (string, bool) {
		return m.Offering.Type.Name, len(m.Spare) > 0
	})
	if !slices.Equal(forSpare, slices.Repeat([]string{"g6.xlarge"}, 4)) {
		t.Errorf("the headroom is on %q", forSpare)
	}
}

func TestARequestGetsDevicesOrAReason(t *testing.T) {
	// The cache must have seen a pod with a claim, as it has those of a real request. This one gets no node.
	planner := scheduling.NewRequestPlanner(testobjects.Snapshot(withDrivers(fourGPUs(), tiny("b").ClaimFrom("absent"))...), false)
	result := planner.Place(tiny("a").ClaimFrom("two").Spare(3).Pods, true)
	if len(result.Machines) != 2 || len(result.Spare.Unplaced) > 0 {
		t.Errorf("the plan is %q, and leaves out %v", spareSummary(result), result.Spare.Unplaced)
	}
	unplaced := planner.Place(tiny("b").ClaimFrom("absent").Spare(1).Pods, false).Spare.Unplaced
	if reason := lo.FirstOrEmpty(unplaced).Reason; !strings.Contains(reason, `"absent" does not exist`) {
		t.Errorf("the reason is %q", reason)
	}
}

// BenchmarkResourceClaims plans 1,000 pods from a new cache each time, so that no answer of the allocator is remembered.
func BenchmarkResourceClaims(b *testing.B) {
	workload := func(change func(p testobjects.PodBuilder, kind int)) objects {
		items := objects{provisioner("default")}
		for i := range 20 {
			p := pod(fmt.Sprint("app", i)).Requests(fmt.Sprint(1+i%4), fmt.Sprint(2+i%7, "Gi"))
			change(p, i%4)
			items = append(items, p.Replicas(50))
		}
		return items
	}
	plain := withDrivers(workload(func(testobjects.PodBuilder, int) {})...)
	isClass := func(item runtime.Object, _ int) bool {
		return reflect.TypeOf(item) == reflect.TypeFor[*resourcev1.DeviceClass]()
	}
	cases := []objects{
		lo.Reject(plain, isClass), plain,
		workload(func(p testobjects.PodBuilder, kind int) {
			p.Requests("2", "8Gi", "nvidia.com/gpu", fmt.Sprint(1+kind%2))
		}),
		withDrivers(append(workload(func(p testobjects.PodBuilder, kind int) { p.ClaimFrom([]string{"one", "two", "l4", "paired"}[kind]) }),
			claimTemplate("l4", gpus(1, isL4)),
			matching("resource.kubernetes.io/pcieRoot", claimTemplate("paired", gpus(1), deviceRequest("efa", efaClass, 1))))...),
	}
	took := make([]time.Duration, len(cases))
	for b.Loop() {
		for i, items := range cases {
			cache := testobjects.State(state.Options{Offline: true}, items...)
			took[i] += cpuTimeOf(func() {
				if result := scheduling.Plan(cache.Snapshot(testobjects.Now, cluster.DefaultPolicy())); len(result.Unschedulable) > 0 {
					b.Fatal(result.Unschedulable[0].Reason)
				}
			})
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "plain-with-classes/without")
	b.ReportMetric(float64(took[3])/float64(took[2]), "claims/requests")
	b.ReportMetric(took[3].Seconds()/float64(b.N), "s/claims")
}
