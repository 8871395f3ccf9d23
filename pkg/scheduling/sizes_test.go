package scheduling_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// m5 pays a fee for each node, so that fewer and larger nodes are always cheaper.
func m5() testobjects.ProvisionerBuilder {
	return provisioner("default").Families("m5").With(func(p *v1alpha1.Provisioner) { p.Spec.Pricing.NodeFee = "1" })
}

// batch returns a pod of a Job, which is not spread by default.
func batch(name, cpu, memory string, others ...string) testobjects.PodBuilder {
	return pod(name).OwnedBy("Job", name).Requests(cpu, memory, others...)
}

// largestLaunch returns the most vCPUs that any launch of a plan could return.
func largestLaunch(t *testing.T, result *scheduling.Result) int {
	t.Helper()
	if len(result.Unschedulable) > 0 {
		t.Fatalf("a pod is left out: %s", result.Unschedulable[0].Reason)
	}
	largest := 0
	for _, m := range result.Machines {
		for _, candidate := range m.Candidates {
			largest = max(largest, testobjects.Catalog().Type(candidate.InstanceType).VCPU)
		}
	}
	return largest
}

func TestNewNodesKeepTo32VCPUs(t *testing.T) {
	many := func() testobjects.PodBuilder { return batch("many", "7", "1Gi") }
	reserving := m5().Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "reserved", "on-demand").With(func(p *v1alpha1.Provisioner) {
		p.Status.CapacityReservations = []v1alpha1.CapacityReservation{{ID: "cr-1", InstanceType: "m5.24xlarge", Zone: zoneA, Slots: 1}}
	})
	diverse := m5().Require(corev1.LabelInstanceTypeStable, v1alpha1.OpExists).With(func(p *v1alpha1.Provisioner) {
		p.Spec.Requirements[1].MinValues = 2
	})
	onlyLarge := func() testobjects.ProvisionerBuilder { return provisioner("large").Families("x2idn") }
	anyMemory := many().Require(v1alpha1.LabelInstanceMemory, corev1.NodeSelectorOpGt, "0")
	for name, c := range map[string]struct {
		objects objects
		want    int
	}{
		"by default":               {objects{m5(), many().Replicas(13)}, 32},
		"with spot's wider choice": {objects{m5().Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "spot"), many().Replicas(13)}, 32},
		"with a size left out": {
			objects{m5().Require(v1alpha1.LabelInstanceSize, v1alpha1.OpNotIn, "large"), many().Replicas(13)}, 32,
		},
		"with minValues":              {objects{diverse, many().Replicas(13)}, 32},
		"unless minValues needs more": {objects{diverse, batch("wide", "20", "1Gi")}, 48},
		"unless the Provisioner says": {objects{m5().Require(v1alpha1.LabelInstanceCPU, v1alpha1.OpLt, "97"), many().Replicas(13)}, 96},
		"unless the pod says":         {objects{m5(), anyMemory.Replicas(13)}, 96},
		"unless it is reserved":       {objects{reserving, many().Replicas(13)}, 96},
		"unless CPU needs more":       {objects{m5(), batch("wide", "33", "1Gi").Replicas(2), many().Replicas(13)}, 48},
		"unless memory needs more":    {objects{m5(), batch("deep", "1", "200Gi"), many().Replicas(13)}, 64},
		"unless an affinity does":     {objects{m5(), batch("a", "20", "1Gi"), batch("b", "20", "1Gi").Near("a", host)}, 48},
		"unless a label does":         {objects{m5(), many().Select(v1alpha1.LabelInstanceNetworkBandwidth, "20000").Replicas(13)}, 64},
		"unless DaemonSets do":        {objects{m5(), pod("agent").Requests("26", "1Gi").DaemonSet(), many()}, 48},
		"unless none is smaller":      {objects{onlyLarge(), many().Replicas(30)}, 64},
		"when a peer has smaller":     {objects{onlyLarge(), m5(), many().Replicas(30)}, 32},
		"unless a weight prefers it":  {objects{onlyLarge().Weight(10), m5(), many().Replicas(30)}, 64},
		"unless it is for GPUs": {
			objects{m5().With(families("g4dn")), batch("gpu", "1", "1Gi", "nvidia.com/gpu", "1").Replicas(8)}, 96,
		},
		"on GPUs that no pod wants": {objects{m5().With(families("g4dn")), many().Replicas(13)}, 32},
	} {
		t.Run(name, func(t *testing.T) {
			if got := largestLaunch(t, scheduling.Plan(testobjects.Snapshot(c.objects...))); got != c.want {
				t.Errorf("the largest launch has %d vCPUs, want %d", got, c.want)
			}
		})
	}
}

func families(names ...string) func(*v1alpha1.Provisioner) {
	return func(p *v1alpha1.Provisioner) { p.Spec.Requirements[0].Values = names }
}

func TestOtherPodsFillAnOversizedNodeButDoNotEnlargeIt(t *testing.T) {
	small := func() testobjects.PodBuilder { return batch("small", "7", "1Gi") }
	runPlans(t, map[string]planCase{
		"one that is needed": {
			objects: objects{m5(), batch("wide", "33", "1Gi"), small().Replicas(6)},
			want:    []string{"m5.12xlarge: 2 small, 1 wide", "m5.8xlarge: 4 small"},
		},
		"one that is named": {
			objects: objects{
				m5(), batch("picky", "1", "1Gi").Select(v1alpha1.LabelInstanceSize, "16xlarge").Replicas(3),
				small().Replicas(12),
			},
			want: []string{"m5.16xlarge: 3 picky, 8 small", "m5.8xlarge: 4 small"},
		},
		"within their rules": {
			objects: objects{m5(), batch("wide", "33", "1Gi"), small().Avoid("wide", host)},
			want:    []string{"m5.12xlarge: 1 wide", "m5.2xlarge: 1 small"},
		},
	})
}

func TestReplicasDoNotAllFillOneOversizedNode(t *testing.T) {
	result := scheduling.Plan(testobjects.Snapshot(m5(), batch("wide", "33", "1Gi"), pod("web").OwnedBy("ReplicaSet", "web").Replicas(3)))
	if len(result.Machines) != 2 || result.Machines[0].Offering.Zone == result.Machines[1].Offering.Zone {
		t.Errorf("the plan is %q, want two machines in two zones", summary(result))
	}
}

func TestTheLowerBoundKeepsToTheSizeCap(t *testing.T) {
	// A DaemonSet's share makes the largest type the cheapest for each pod.
	result := scheduling.Plan(testobjects.Snapshot(
		m5(), pod("agent").Requests("7", "1Gi").DaemonSet(), batch("p", "8", "1Gi").Replicas(33),
	))
	if result.LowerBound < 0.95*result.Price {
		t.Errorf("the bound is %f, far below the best price of %f", result.LowerBound, result.Price)
	}
}

func TestHighMemoryTypesMustBeNamed(t *testing.T) {
	huge := func() testobjects.PodBuilder { return pod("huge").Requests("1", "3500Gi") }
	expectRefusal(t, scheduling.Plan(testobjects.Snapshot(provisioner("default"), huge())), scheduling.RuleHighMemory, "x2iedn.32xlarge")
	beyondAll := pod("p").Requests("1", "64Ti")
	expectRefusal(t, scheduling.Plan(testobjects.Snapshot(provisioner("default"), beyondAll)), scheduling.RuleResources, "(r8i")

	reserving := provisioner("default").Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "reserved").With(func(p *v1alpha1.Provisioner) {
		p.Status.CapacityReservations = []v1alpha1.CapacityReservation{{ID: "cr-1", InstanceType: "x2iedn.32xlarge", Zone: zoneA, Slots: 1}}
	})
	for name, all := range map[string]objects{
		"by the Provisioner": {provisioner("default").Require(v1alpha1.LabelInstanceCategory, v1alpha1.OpIn, "r", "x"), huge()},
		"by the pod":         {provisioner("default"), huge().Select(v1alpha1.LabelInstanceFamily, "x2iedn")},
		"by a reservation":   {reserving, huge()},
	} {
		if result := scheduling.Plan(testobjects.Snapshot(all...)); len(result.Machines) != 1 {
			t.Errorf("named %s, the plan is %q", name, summary(result))
		}
	}
	for _, m := range scheduling.Plan(testobjects.Snapshot(provisioner("default"), pod("p").Requests("1", "100Gi"))).Machines {
		for _, candidate := range m.Candidates {
			if testobjects.Catalog().Type(candidate.InstanceType).HighMemory() {
				t.Errorf("%s may be launched, and nothing names it", candidate.InstanceType)
			}
		}
	}
}
