package scheduling_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestUnkept(t *testing.T) {
	both := func() testobjects.ProvisionerBuilder { return provisioner("default").Types("c5.large", "m5.large") }
	picky := pod("picky")
	for range 20 {
		picky.Prefer(corev1.LabelArchStable, "In", "amd64")
	}
	for name, c := range map[string]struct {
		objects objects
		want    []string
	}{
		"all are kept": {objects{c5(), half("web").Spread(zone, soft).Avoid("web", host).With(rather).Replicas(3)}, nil},
		"a costlier type": {
			objects{both(), half("web").Prefer(corev1.LabelInstanceTypeStable, "In", "m5.large")},
			[]string{"1 web: a node with node.kubernetes.io/instance-type=m5.large: Price 0.011"},
		},
		"the last of many, which nothing meets": {
			objects{c5(), picky.Prefer("absent", "Exists")},
			[]string{"1 picky: a node with absent Exists: NoPlace 0.000"},
		},
		"a node each": {
			objects{c5(), tiny("web").Spread(host, soft).Replicas(6)},
			[]string{"6 web: a spread by node with a maxSkew of 1: Price 0.255"},
		},
		"one zone for all replicas": {
			objects{c5(), tiny("web").Prefer(zone, "In", zoneC).Replicas(2)},
			[]string{"1 web: a node with topology.kubernetes.io/zone=us-east-1c: Spread 0.000"},
		},
		"a zone spread in the cheapest plan": {
			objects{placed(c5(), v1alpha1.PlacementCheapest), tiny("web").Spread(zone, soft).Replicas(3)},
			[]string{"3 web: a spread by zone with a maxSkew of 1: Price 0.170"},
		},
		"a second node at a limit": {
			objects{c5().Limits("nodes", "1"), tiny("web").Replicas(2)},
			[]string{"2 web: replicas on two nodes: NoPlace 0.000"},
		},
		"a second node beside free room": {
			objects{c5(), node("a", "c5.large", zoneA), tiny("web").Replicas(2)},
			[]string{"2 web: replicas on two nodes: Price 0.085"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, u := range scheduling.Solve(testobjects.Snapshot(c.objects...)).Unkept() {
				got = append(got, fmt.Sprintf("%d %s: %s: %s %.3f", u.Pods, u.Workloads[0].Name, u.Preference, u.Cause, u.Price))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("unkept (-want +got):\n%s", diff)
			}
		})
	}
}

func TestEveryUnkeptPreferenceOfALargePlanHasAPrice(t *testing.T) {
	const workloads = 100
	items := objects{provisioner("default").Types("c5.large", "r5.large")}
	for i := range workloads {
		app := pod(fmt.Sprint("app", i)).Requests(fmt.Sprint(1500+i, "m"), "")
		items = append(items, app.Prefer(corev1.LabelInstanceTypeStable, "In", "r5.large"))
	}
	unkept := scheduling.Solve(testobjects.Snapshot(items...)).Unkept()
	priced := lo.CountBy(unkept, func(u scheduling.Unkept) bool {
		const each = 0.126 - 0.085
		return u.Cause == scheduling.TooExpensive && math.Abs(u.Price-each*float64(1+u.PricedWith)) < 1e-6
	})
	if len(unkept) != workloads || priced != workloads {
		t.Errorf("%d are named and %d have their price, want %d", len(unkept), priced, workloads)
	}
}

func TestTheWorkloadsOfAnUnkeptPreferenceKeepTheirOrder(t *testing.T) {
	items := objects{c5()}
	for i := range 12 {
		items = append(items, tiny(fmt.Sprint("app", i)).Prefer("absent", "Exists"))
	}
	snapshot := testobjects.Snapshot(items...)
	first := scheduling.Solve(snapshot).Unkept()
	if len(first) != 1 || len(first[0].Workloads) != 12 {
		t.Fatalf("got %v, want one preference of 12 workloads", first)
	}
	for range 5 {
		if diff := cmp.Diff(first, scheduling.Solve(snapshot).Unkept()); diff != "" {
			t.Fatalf("a second plan differs (-first +second):\n%s", diff)
		}
	}
}
