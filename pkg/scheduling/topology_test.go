package scheduling_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestSpreads(t *testing.T) {
	web := func() testobjects.PodBuilder { return pod("web").Requests("100m", "100Mi") }
	runPlans(t, map[string]planCase{
		"zones fill in turn": {
			objects: objects{c5(), web().Spread(zone).Replicas(7)},
			want:    []string{"c5.large@a: 3 web", "c5.large@b: 2 web", "c5.large@c: 2 web"},
		},
		"a wider skew needs fewer machines": {
			objects: objects{c5(), web().Spread(zone, func(s *corev1.TopologySpreadConstraint) { s.MaxSkew = 2 }).Replicas(4)},
			want:    []string{"c5.large@a: 2 web", "c5.large@b: 2 web"},
		},
		"running pods count, and room is used": {
			objects: objects{
				c5(), node("a", "c5.large", zoneA), node("b", "c5.large", zoneB), web().Named("old").On("a"),
				web().Spread(zone).Replicas(3),
			},
			want: []string{"a: 1 web", "b: 1 web", "c5.large@c: 1 web"},
		},
		"a zone with a node and nothing on offer holds the others back": {
			objects: objects{c5().Zones(zoneA, zoneB), node("c", "c5.large", zoneC).Cordon(), web().Spread(zone).Replicas(3)},
			want:    []string{"c5.large@a: 1 web", "c5.large@b: 1 web", "none: 1 web"},
		},
		"a zone with no node and nothing on offer does not count": {
			objects: objects{c5().Zones(zoneA, zoneB), web().Spread(zone).Replicas(4)},
			want:    []string{"c5.large@a: 2 web", "c5.large@b: 2 web"},
		},
		"a zone that a limit leaves without a node does not count": {
			objects: objects{c5().Limits("nodes", "2"), web().Spread(zone).Replicas(6)},
			want:    []string{"c5.large@a: 3 web", "c5.large@b: 3 web"},
		},
		"other machines keep out of a zone that would stop the spread": {
			objects: objects{
				provisioner("web").Families("c5").Zones(zoneA).Taint("web", ""), web().Tolerate("web").Spread(zone).Replicas(2),
				provisioner("rest").Families("m5").Taint("rest", ""), pod("job").Tolerate("rest"),
			},
			want: []string{"web/c5.large@a: 1 web", "web/c5.large@a: 1 web", "rest/m5.large@a: 1 job"},
		},
		"hostnames have an emptiest node of 0": {
			objects: objects{c5(), node("a", "c5.large", zoneA), web().Named("old").On("a"), web().Spread(host).Replicas(2)},
			want:    []string{"c5.large@b: 1 web", "c5.large: 1 web"},
		},
		"over a choice": {
			objects: objects{c5().Require("rack", v1alpha1.OpIn, "1", "2").Zones(zoneA), web().Spread("rack").Replicas(4)},
			want:    []string{"c5.large@a[rack=1]: 2 web", "c5.large@a[rack=2]: 2 web"},
		},
		"shapes that share a selector": {
			objects: objects{c5(), web().Spread(zone).Replicas(2), web().Named("canary").Label("track", "canary").Spread(zone)},
			want:    []string{"c5.large@a: 1 web", "c5.large@b: 1 web", "c5.large@c: 1 web"},
		},
	})
}

func TestAffinities(t *testing.T) {
	small := func(name string) testobjects.PodBuilder { return pod(name).Requests("100m", "100Mi") }
	runPlans(t, map[string]planCase{
		"the first pod of a set picks its zone": {
			objects: objects{c5().Types("c5.large"), pod("db").Requests("1500m", "1Gi").Near("db", zone).Replicas(2)},
			want:    []string{"c5.large@a: 1 db", "c5.large@a: 1 db"},
		},
		"a pod goes where those that follow it can": {
			objects: objects{c5(), small("db"), small("web").Select(zone, zoneC).Near("db", zone)},
			want:    []string{"c5.large@c: 1 db, 1 web"},
		},
		"nothing to be near": {
			objects: objects{c5(), small("web").Near("db", zone)},
			want:    []string{"none: 1 web"},
		},
		"a set on one node": {
			objects: objects{c5(), pod("db").Requests("1500m", "1Gi").Near("db", host).Replicas(3)},
			want:    []string{"c5.2xlarge@a: 3 db"},
		},
		"each follower has a node with a cache": {
			objects: objects{
				c5(), small("cache").Avoid("cache", host).Replicas(2),
				small("web").Near("cache", host).Avoid("web", host).Replicas(3),
			},
			want: []string{"c5.large@a: 1 cache, 1 web", "c5.large@b: 1 cache, 1 web", "none: 1 web"},
		},
		"a daemon that no instance could hold stops nothing": {
			objects: objects{
				c5(), pod("huge").Requests("1M", "1Gi").DaemonSet(), pod("vast").Requests("1", "1Pi").DaemonSet(), small("web"),
			},
			want: []string{"c5.large: 1 web"},
		},
		"a daemon is on every node": {
			objects: objects{c5(), small("agent").DaemonSet(), small("web").Near("agent", host)},
			want:    []string{"c5.large: 1 web"},
		},
		"anti-affinity holds both ways": {
			objects: objects{c5(), small("loner").Avoid("web", host), small("web").Replicas(2)},
			want:    []string{"c5.large: 1 loner", "c5.large@a: 1 web", "c5.large@b: 1 web"},
		},
		"a running pod keeps others out of its zone": {
			objects: objects{
				c5().Zones(zoneA, zoneB), node("a", "c5.large", zoneA), small("loner").Avoid("web", zone).On("a"), small("web"),
			},
			want: []string{"c5.large@b: 1 web"},
		},
		"one to a zone": {
			objects: objects{c5(), small("db").Avoid("db", zone).Replicas(4)},
			want:    []string{"c5.large@a: 1 db", "c5.large@b: 1 db", "c5.large@c: 1 db", "none: 1 db"},
		},
		"host ports": {
			objects: objects{
				c5(), small("proxy").HostPort(80).Replicas(2), small("agent").HostPort(81).DaemonSet(),
				small("clash").HostPort(81),
			},
			want: []string{"c5.large@a: 1 proxy", "c5.large@b: 1 proxy", "none: 1 clash"},
		},
	})
}

func TestASpreadDoesWithoutAZoneThatIsFarCostlier(t *testing.T) {
	web := func() testobjects.PodBuilder { return pod("web").Requests("100m", "100Mi") }
	with := func(more ...runtime.Object) objects {
		return append(more, c5().Zones(zoneA, zoneB), provisioner("costly").Types("c5.4xlarge").Zones(zoneC))
	}
	everywhere := []string{"c5.large@a: 2 web", "c5.large@b: 2 web", "costly/c5.4xlarge@c: 2 web"}
	runPlans(t, map[string]planCase{
		"it has no node": {
			objects: with(web().Spread(zone).Replicas(6)),
			want:    []string{"c5.large@a: 3 web", "c5.large@b: 3 web"},
		},
		"unless minDomains needs it": {
			objects: with(web().Spread(zone, func(s *corev1.TopologySpreadConstraint) { s.MinDomains = new(int32(3)) }).Replicas(6)),
			want:    everywhere,
		},
		"unless it has a node": {
			objects: with(node("c", "c5.large", zoneC).Cordon(), web().Spread(zone).Replicas(6)),
			want:    everywhere,
		},
		"unless it has a node that is leaving": {
			objects: with(machine("c", "c5.large", zoneC).Deleted(), web().Spread(zone).Replicas(6)),
			want:    everywhere,
		},
		"unless another pod opens it": {
			objects: with(pod("pinned").Select(zone, zoneC), web().Spread(zone).Replicas(6)),
			want:    []string{"c5.large@a: 2 web", "c5.large@b: 2 web", "costly/c5.4xlarge@c: 1 pinned, 2 web"},
		},
		"unless only one other is left": {
			objects: with(web().Require(zone, corev1.NodeSelectorOpNotIn, zoneB).Spread(zone).Replicas(2)),
			want:    []string{"c5.large@a: 1 web", "costly/c5.4xlarge@c: 1 web"},
		},
	})
}
