package scheduling_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestPlansFollowWhatNodesShow(t *testing.T) {
	// full is a c5.large that has no room for another pod of half its size.
	full := func(more ...testobjects.PodBuilder) objects {
		all := objects{half("old").On("m")}
		for _, other := range more {
			all = append(all, other.On("m"))
		}
		return all
	}
	showing := func(resources ...string) testobjects.MachineBuilder {
		return machine("m", "c5.large", zoneA).WithNode(func(n testobjects.NodeBuilder) {
			n.Label("example.org/found", "yes").Allocatable(resources...)
		})
	}
	p := c5().Zones(zoneA)
	follower := pod("agent").Requests("400m", "").Select("example.org/found", "yes")
	stateful := pod("db").Requests("100m", "").Mount("a").Mount("b").Mount("c")
	claims := objects{
		testobjects.StorageClass("gp3"), testobjects.Claim("a", "gp3"), testobjects.Claim("b", "gp3"),
		testobjects.Claim("c", "gp3"),
	}
	wide := pod("web").Requests("1700m", "")
	runPlans(t, map[string]planCase{
		"a pod selects a late label": {
			objects: append(full(), p, showing(), half("web").Select("example.org/found", "yes")),
			want:    []string{"c5.large@a: 1 web"},
		},
		"a DaemonSet follows a late label": {
			objects: append(full(follower.Named("agent-m").OwnedBy("DaemonSet", "agent")), p, showing(), follower.DaemonSet(), wide),
			want:    []string{"c5.xlarge@a: 1 web"},
		},
		"a DaemonSet is larger than its template": {
			objects: append(
				full(pod("agent-m").Requests("400m", "").OwnedBy("DaemonSet", "agent")), p, showing(),
				pod("agent").Requests("10m", "").DaemonSet(), wide,
			),
			want: []string{"c5.xlarge@a: 1 web"},
		},
		"a static pod takes room": {
			objects: append(full(pod("proxy-m").Requests("400m", "").Annotate(corev1.MirrorPodAnnotationKey, "hash")), p, showing(), wide),
			want:    []string{"c5.xlarge@a: 1 web"},
		},
		"another controller's daemon takes room": {
			objects: append(
				full(pod("x").Requests("400m", "").OwnedBy("Agent", "x").Annotate(v1alpha1.AnnotationDaemonPod, "true")), p,
				showing(), wide,
			),
			want: []string{"c5.xlarge@a: 1 web"},
		},
		"a device is on every node": {
			objects: append(full(), p, showing("example.org/dongle", "2"), pod("web").Requests("3", "", "example.org/dongle", "1")),
			want:    []string{"c5.xlarge@a: 1 web"},
		},
		"huge pages take memory": {
			objects: append(
				full(), p, showing("hugepages-2Mi", "2Gi", "memory", "1Gi"),
				pod("web").Requests("1", "2Gi", "hugepages-2Mi", "1Gi"),
			),
			want: []string{"c5.xlarge@a: 1 web"},
		},
		"the driver has a limit of its own": {
			objects: append(claims, p, showing(), testobjects.CSINode("m", 2), stateful),
			want:    []string{"none: 1 db"},
		},
	})
}
