package scheduling_test

import (
	"maps"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// withAddresses offers, in two zones, a type with three interfaces of ten addresses.
func withAddresses(inA, inB int32) testobjects.ProvisionerBuilder {
	p := provisioner("default").Types("m5.large").Zones(zoneA, zoneB)
	p.Status.FreeAddresses = map[string]int32{"subnet-" + zoneA: inA, "subnet-" + zoneB: inB}
	return p
}

func light(name string) testobjects.PodBuilder { return pod(name).Requests("10m", "16Mi") }

func TestPodsGoWhereTheyGetAddresses(t *testing.T) {
	replica := light("p").OwnedBy(cluster.KindReplicaSet, "p")
	ipv6 := func(p *v1alpha1.Provisioner) { p.Status.IPv6 = true }
	custom := func(p *v1alpha1.Provisioner) { p.Spec.Provider.Network.ReservedENIs = 1 }
	prefixes := func(p *v1alpha1.Provisioner) { p.Spec.Provider.Network.PrefixDelegation = true }
	ownLimit := func(p *v1alpha1.Provisioner) { p.Spec.Kubelet.MaxPods = new(int32(29)) }
	customCNI := light("aws-node").DaemonSet()
	customCNI.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Value: "true"}}
	inA, expected := light("p").Select(zone, zoneA), light("first")
	for name, c := range map[string]struct {
		objects objects
		// want holds the pods that new machines get in each zone, and under "" those that get no place.
		want map[string]int
	}{
		"one zone has enough":      {objects{withAddresses(12, 3000), light("p").Replicas(20)}, map[string]int{zoneB: 20}},
		"nor for a second zone":    {objects{withAddresses(12, 3000), replica.Replicas(20)}, map[string]int{zoneB: 20}},
		"nor for a spread":         {objects{withAddresses(25, 3000), light("p").Spread(zone).Replicas(80)}, map[string]int{zoneB: 80}},
		"a pod that must be there": {objects{withAddresses(12, 3000), inA}, map[string]int{zoneA: 1}},
		"the rest of the plan": {
			objects{withAddresses(40, 3000), light("p").Avoid("p", host).Replicas(10)}, map[string]int{zoneA: 2, zoneB: 8},
		},
		"neither has enough": {objects{withAddresses(10, 10), light("p").Replicas(20)}, map[string]int{zoneA: 9, zoneB: 9, "": 2}},
		"IPv6":               {objects{withAddresses(3, 0).With(ipv6), inA.Replicas(20)}, map[string]int{zoneA: 20}},
		"custom networking":  {objects{withAddresses(3, 0).With(custom), inA.Replicas(15)}, map[string]int{zoneA: 15}},
		"prefixes":           {objects{withAddresses(30, 0).With(prefixes), inA.Replicas(20)}, map[string]int{zoneA: 16, "": 4}},
		"another CNI":        {objects{withAddresses(3, 0).With(ownLimit), inA.Replicas(20)}, map[string]int{zoneA: 20}},
		"the VPC CNI, with a limit": {
			objects{withAddresses(3, 0).With(ownLimit), light("aws-node").DaemonSet(), inA.Replicas(3)},
			map[string]int{zoneA: 2, "": 1},
		},
		"the CNI's own setting": {
			objects{withAddresses(3, 0), lo.Must(state.Trim(customCNI)).(*appsv1.DaemonSet), inA.Replicas(15)},
			map[string]int{zoneA: 15},
		},
		"a known CNI": {
			objects{withAddresses(3, 0), light("cilium").DaemonSet(), inA.Replicas(15)}, map[string]int{zoneA: 15},
		},
		"a node that boots": {
			objects{
				withAddresses(10, 3000), machine("m", "m5.large", zoneA).Launched().Awaiting(expected, 9), expected.Replicas(9),
				light("p").Replicas(5),
			},
			map[string]int{zoneB: 5},
		},
	} {
		result, got := scheduling.Plan(testobjects.Snapshot(c.objects...)), map[string]int{}
		for _, m := range result.Machines {
			got[m.Offering.Zone] += len(m.Pods)
		}
		for range result.Unschedulable {
			got[""]++
		}
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v: %q", name, got, c.want, summary(result))
		}
	}
}

func TestALaunchCannotFallBackToAFullSubnet(t *testing.T) {
	p := withAddresses(25, 3000)
	p.Spec.Placement = v1alpha1.PlacementCheapest
	expect(t, scheduling.Plan(testobjects.Snapshot(p, light("p").Replicas(20))), "m5.large@b: 20 p")
}

func TestADeletedProvisionersCountsAreIgnored(t *testing.T) {
	deleted := withAddresses(0, 0)
	deleted.Name, deleted.UID, deleted.DeletionTimestamp = "old", "old", new(metav1.NewTime(testobjects.Now))
	expect(t, scheduling.Plan(testobjects.Snapshot(deleted, withAddresses(3000, 0), light("p"))), "m5.large@a: 1 p")
}

func TestMachinesShareTheSubnetsOfAZone(t *testing.T) {
	p := withAddresses(45, 0)
	p.Status.Subnets = append(p.Status.Subnets, v1alpha1.Subnet{ID: "second", Zone: zoneA})
	p.Status.FreeAddresses["second"] = 40
	result := scheduling.Plan(testobjects.Snapshot(p, light("p").Avoid("p", host).Replicas(4)))
	got := lo.CountValuesBy(result.Machines, func(m *scheduling.Machine) string { return m.Subnet })
	if !maps.Equal(got, map[string]int{"": 2, "second": 2}) {
		t.Errorf("the machines name the subnets %v", got)
	}
}

func TestALackOfAddressesIsNamed(t *testing.T) {
	for _, items := range []objects{
		{withAddresses(1, 0), light("p")},
		{withAddresses(10, 0), light("p").Priority(1).Replicas(9), light("last")},
	} {
		result := scheduling.Plan(testobjects.Snapshot(items...))
		expectRefusal(t, result, scheduling.RuleUnavailable, "too few free IP addresses")
		if left := result.Unschedulable[0].Pod; left.Shape.Priority > 0 {
			t.Errorf("%s is left out before a less important pod", left.Key())
		}
	}
}
