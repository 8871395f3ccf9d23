package scheduling_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func soft(s *corev1.TopologySpreadConstraint) { s.WhenUnsatisfiable = corev1.ScheduleAnyway }

func tiny(name string) testobjects.PodBuilder { return pod(name).Requests("100m", "100Mi") }

func placed(p testobjects.ProvisionerBuilder, placement v1alpha1.Placement) testobjects.ProvisionerBuilder {
	p.Spec.Placement = placement
	return p
}

func steered(n testobjects.NodeBuilder) testobjects.NodeBuilder {
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintSteering, Effect: corev1.TaintEffectNoSchedule})
	return n
}

// rather turns a pod's required affinities and anti-affinities into preferences.
func rather(p *corev1.Pod) {
	weigh := func(term corev1.PodAffinityTerm, _ int) corev1.WeightedPodAffinityTerm {
		return corev1.WeightedPodAffinityTerm{Weight: 50, PodAffinityTerm: term}
	}
	near, apart := lo.FromPtr(p.Spec.Affinity.PodAffinity), lo.FromPtr(p.Spec.Affinity.PodAntiAffinity)
	p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: lo.Map(near.RequiredDuringSchedulingIgnoredDuringExecution, weigh),
	}
	p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: lo.Map(apart.RequiredDuringSchedulingIgnoredDuringExecution, weigh),
	}
}

// member is a StatefulSet's pod, which has a shape of its own, with a volume in a zone if one is given.
func member(ordinal int, in string) objects {
	name := fmt.Sprint("db-", ordinal)
	p := tiny("db").OwnedBy("StatefulSet", "db").Named(name).Label(appsv1.StatefulSetPodNameLabel, name)
	if in == "" {
		return objects{p}
	}
	return objects{p.Mount(name), testobjects.BoundClaim(name), testobjects.Volume(name, in)}
}

func revision(hash string) testobjects.PodBuilder {
	return half("web").OwnedBy("ReplicaSet", "web-"+hash).Label(appsv1.DefaultDeploymentUniqueLabelKey, hash).Named("web-" + hash)
}

func deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: &replicas},
	}
}

func TestReplicasGetTwoNodesInTwoZones(t *testing.T) {
	runPlans(t, map[string]planCase{
		"with no rules": {
			objects: objects{c5(), tiny("web").Replicas(2)},
			want:    []string{"c5.large@a: 1 web", "c5.large@b: 1 web"},
		},
		"sharing the same two machines": {
			objects: objects{c5(), tiny("web").Replicas(2), tiny("api").OwnedBy("Rollout", "api").Replicas(2), tiny("cache").Replicas(2)},
			want:    []string{"c5.large@a: 1 api, 1 cache, 1 web", "c5.large@b: 1 api, 1 cache, 1 web"},
		},
		"but not a Job's pods": {
			objects: objects{c5(), jobPod("work").Replicas(3)},
			want:    []string{"c5.large: 3 work"},
		},
		"nor the lone replicas of like workloads": {
			objects: objects{c5(), tiny("web"), tiny("web").Named("other").OwnedBy("ReplicaSet", "other")},
			want:    []string{"c5.large: 2 web"},
		},
		"a StatefulSet": {
			objects: slices.Concat(objects{c5()}, member(0, ""), member(1, "")),
			want:    []string{"c5.large@a: 1 db", "c5.large@b: 1 db"},
		},
		"two nodes when its volumes share a zone": {
			objects: slices.Concat(objects{c5()}, member(0, zoneC), member(1, zoneC)),
			want:    []string{"c5.large@c: 1 db", "c5.large@c: 1 db"},
		},
		"two nodes when the Provisioner has one zone": {
			objects: objects{c5().Zones(zoneB), tiny("web").Replicas(2)},
			want:    []string{"c5.large@b: 1 web", "c5.large@b: 1 web"},
		},
		"two nodes when an affinity ties it to a zone": {
			objects: objects{c5(), tiny("web").Near("web", zone).Replicas(2)},
			want:    []string{"c5.large@a: 1 web", "c5.large@a: 1 web"},
		},
		"beside the pods that it must share nodes with": {
			objects: objects{c5(), tiny("cache").Replicas(2), tiny("web").Near("cache", host).Replicas(2)},
			want:    []string{"c5.large@a: 1 cache, 1 web", "c5.large@b: 1 cache, 1 web"},
		},
		"although it would rather share a node": {
			objects: objects{c5(), tiny("web").Near("web", host).With(rather).Replicas(2)},
			want:    []string{"c5.large@a: 1 web", "c5.large@b: 1 web"},
		},
		"one node when a limit allows no more": {
			objects: objects{c5().Limits("nodes", "1"), tiny("web").Replicas(2)},
			want:    []string{"c5.large@a: 2 web"},
		},
		"whatever another Provisioner's limit": {
			objects: objects{
				c5().Label("for", "web"), tiny("web").Select("for", "web").Replicas(2),
				large("one").Label("for", "api").Limits("nodes", "1"), tiny("api").Select("for", "api").Replicas(2),
			},
			want: []string{"c5.large@a: 1 web", "c5.large@b: 1 web", "one/c5.large@c: 2 api"},
		},
		"counting those that run": {
			objects: objects{c5(), node("b", "c5.large", zoneB), node("a", "c5.large", zoneA).Cordon(),
				node("c", "c5.large", zoneC).Cordon(),
				half("web").Named("old").On("b"), half("web")},
			want: []string{"c5.large@a: 1 web"},
		},
		"not on the booting node of the first": {
			objects: objects{c5(), machine("first", "c5.large", zoneA).Launched().Awaiting(tiny("web"), 1), tiny("web").Replicas(2)},
			want:    []string{"first: 1 web", "c5.large@b: 1 web"},
		},
		"unless kube-scheduler has room for them already": {
			objects: objects{c5(), node("a", "c5.large", zoneA), tiny("web").Replicas(2)},
			want:    []string{"a: 2 web"},
		},
		"but a node that a drain steers them from is no such room": {
			objects: objects{
				c5().Zones(zoneA, zoneB), steered(node("a", "c5.large", zoneA)), tiny("web").Named("old").On("a"), tiny("web"),
			},
			want: []string{"c5.large@b: 1 web"},
		},
		"though it takes a pod whose spread it keeps": {
			objects: objects{c5(), steered(node("a", "c5.large", zoneA)), node("b", "c5.large", zoneB),
				tiny("web").Named("old").On("b"), tiny("web"), tiny("lone").Select(zone, zoneA)},
			want: []string{"a: 1 lone, 1 web"},
		},
		"a rollout's new pods by themselves": {
			objects: objects{c5(), deployment(2), node("a", "c5.large", zoneA), node("b", "c5.large", zoneB),
				revision("old").Named("one").On("a"), revision("old").Named("two").On("b"),
				revision("new").Requests("600m", "1Gi").Replicas(2)},
			want: []string{"c5.large@a: 1 web", "c5.large@c: 1 web"},
		},
		"but a rollout does not make a lone replica two": {
			objects: objects{c5(), deployment(1), node("a", "c5.large", zoneA), revision("old").On("a"), revision("new")},
			want:    []string{"c5.large: 1 web"},
		},
	})
}

func TestSoftSpreadsAreKept(t *testing.T) {
	crowded := func(more ...runtime.Object) objects {
		return append(more, node("a", "c5.large", zoneA), half("web").Named("old").On("a"))
	}
	runPlans(t, map[string]planCase{
		"over zones, whatever it costs": {
			objects: objects{c5(), tiny("web").Spread(zone, soft).Replicas(6)},
			want:    []string{"c5.large@a: 2 web", "c5.large@b: 2 web", "c5.large@c: 2 web"},
		},
		"an anti-affinity over zones evens out more pods than there are zones": {
			objects: objects{c5(), tiny("web").Avoid("web", zone).With(rather).Replicas(6)},
			want:    []string{"c5.large@a: 2 web", "c5.large@b: 2 web", "c5.large@c: 2 web"},
		},
		"away from the crowded zone": {
			objects: crowded(c5(), half("web").Spread(zone, soft).Replicas(2)),
			want:    []string{"c5.large@b: 1 web", "c5.large@c: 1 web"},
		},
		"over the zones that are left": {
			objects: objects{c5().Zones(zoneA, zoneB), node("c", "c5.large", zoneC).Cordon(), tiny("web").Spread(zone, soft).Replicas(8)},
			want:    []string{"c5.large@a: 4 web", "c5.large@b: 4 web"},
		},
		"over hostnames, to a third of the replicas": {
			objects: objects{c5().Zones(zoneA), tiny("web").Avoid("web", host).With(rather).Replicas(9)},
			want:    slices.Repeat([]string{"c5.large@a: 3 web"}, 3),
		},
	})
}

func TestSoftHostnameRulesAreKeptInFullForFivePercent(t *testing.T) {
	// Each filler needs a machine and leaves room for a replica, so keeping them apart takes one machine more.
	most := func(fillers int) int {
		result := scheduling.Plan(testobjects.Snapshot(large("default").Zones(zoneA),
			jobPod("filler").Requests("1200m", "1Gi").Replicas(fillers), tiny("web").Spread(host, soft).Replicas(fillers+1)))
		return lo.Max(lo.Map(result.Machines, func(m *scheduling.Machine, _ int) int {
			return lo.CountBy(m.Pods, func(p *cluster.Pod) bool { return !p.IsJob() })
		}))
	}
	if got := most(21); got != 1 {
		t.Errorf("for 4.8%% more, a node has %d replicas, want 1", got)
	}
	if got := most(17); got < 2 || got > 6 {
		t.Errorf("for 5.9%% more, a node has %d of 18 replicas, want 2 to 6", got)
	}
}

func TestPlacements(t *testing.T) {
	web := func() testobjects.PodBuilder { return tiny("web").Spread(host, soft) }
	cheapest := func() testobjects.ProvisionerBuilder {
		return placed(large("default").Zones(zoneA), v1alpha1.PlacementCheapest)
	}
	many := pod("picky")
	for range 20 {
		many.Prefer(corev1.LabelArchStable, "In", "amd64")
	}
	runPlans(t, map[string]planCase{
		"Cheapest": {objects: objects{cheapest(), web().Replicas(6)}, want: []string{"c5.large@a: 6 web"}},
		"AllPreferences": {
			objects: objects{placed(c5().Zones(zoneA), v1alpha1.PlacementAllPreferences), web().Replicas(6)},
			want:    slices.Repeat([]string{"c5.large@a: 1 web"}, 6),
		},
		"a stated one outranks pay-for-preferences": {
			objects: objects{cheapest(), web().Replicas(6)},
			policy:  func(p *cluster.Policy) { p.PayForPreferences = true },
			want:    []string{"c5.large@a: 6 web"},
		},
		"the most careful of equal weights": {
			objects: objects{cheapest(), provisioner("costly").Types("m5.large").Zones(zoneA), web().Replicas(6)},
			want:    slices.Repeat([]string{"c5.large@a: 2 web"}, 3),
		},
		"that of the highest weight": {
			objects: objects{cheapest().Weight(1), large("other"), web().Replicas(6)},
			want:    []string{"c5.large@a: 6 web"},
		},
		"not that of one which cannot run the pod": {
			objects: objects{cheapest(), large("other").Weight(1).Taint("other", ""), web().Replicas(6)},
			want:    []string{"c5.large@a: 6 web"},
		},
		"a pod's last preference counts like its first": {
			objects: objects{placed(c5(), v1alpha1.PlacementAllPreferences), many.Prefer(zone, "In", zoneC)},
			want:    []string{"c5.large@c: 1 picky"},
		},
	})
}

// oneOnEach runs a replica on a machine in each of some zones. The machines are named n0 and so on.
func oneOnEach(replica func() testobjects.PodBuilder, zones ...string) objects {
	var all objects
	for i, in := range zones {
		name := fmt.Sprint("n", i)
		all = append(all, machine(name, "c5.large", in), replica().Named("on-"+name).On(name))
	}
	return all
}

func TestReplanKeepsTheSpreadOrSaysThatItCannot(t *testing.T) {
	plain := func() testobjects.PodBuilder { return tiny("web") }
	overZones := func() testobjects.PodBuilder { return tiny("web").Spread(zone, soft) }
	overHostnames := func() testobjects.PodBuilder { return tiny("web").Avoid("web", host).With(rather) }
	for name, c := range map[string]struct {
		provisioner testobjects.ProvisionerBuilder
		running     objects
		want        string
		unspread    bool
	}{
		"a third replica may join another": {c5(), oneOnEach(plain, zoneA, zoneB, zoneC), "n1: 1 web", false},
		"the second may not":               {c5(), oneOnEach(plain, zoneA, zoneB), "c5.large@a: 1 web", false},
		"nor leave its zone to the other":  {c5(), oneOnEach(plain, zoneA, zoneB, zoneB), "c5.large@a: 1 web", false},
		"unless the plan is to be cheapest": {
			placed(c5(), v1alpha1.PlacementCheapest), oneOnEach(plain, zoneA, zoneB), "n1: 1 web", false,
		},
		"no other zone is on offer":              {c5().Zones(zoneB), oneOnEach(plain, zoneA, zoneB), "c5.large@b: 1 web", true},
		"it had only one zone":                   {c5().Zones(zoneB), oneOnEach(plain, zoneB, zoneB), "c5.large@b: 1 web", false},
		"a limit allows no node":                 {c5().Limits("nodes", "2"), oneOnEach(plain, zoneB, zoneB), "n1: 1 web", true},
		"a soft zone spread":                     {c5(), oneOnEach(overZones, zoneA, zoneB, zoneC), "c5.large@a: 1 web", false},
		"whose zone is not on offer":             {c5().Zones(zoneB), oneOnEach(overZones, zoneA, zoneB, zoneC), "n1: 1 web", true},
		"a soft hostname rule of three replicas": {c5(), oneOnEach(overHostnames, zoneA, zoneB, zoneC), "c5.large: 1 web", false},
		"and of four":                            {c5(), oneOnEach(overHostnames, zoneA, zoneB, zoneC, zoneA), "n1: 1 web", false},
		"and of three at a limit": {
			c5().Limits("nodes", "3"), oneOnEach(overHostnames, zoneA, zoneB, zoneC), "n1: 1 web", true,
		},
		"and of four with AllPreferences": {
			placed(c5(), v1alpha1.PlacementAllPreferences), oneOnEach(overHostnames, zoneA, zoneB, zoneC, zoneA), "c5.large: 1 web", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := testobjects.Snapshot(append(c.running, c.provisioner)...)
			for _, thorough := range []bool{false, true} {
				result := scheduling.NewPlanner(snapshot).Replan(snapshot.Nodes[:1], scheduling.Options{Thorough: thorough})
				expect(t, result, c.want)
				if unspread := len(result.Unspread) > 0; unspread != c.unspread {
					t.Errorf("Unspread is %v", result.Unspread)
				}
			}
		})
	}
}

func TestReplanCountsWhatWasCommitted(t *testing.T) {
	snapshot := testobjects.Snapshot(append(oneOnEach(func() testobjects.PodBuilder { return tiny("web") }, zoneA, zoneB, zoneC), c5())...)
	planner := scheduling.NewPlanner(snapshot)
	planner.Commit(snapshot.Nodes[:1], planner.Replan(snapshot.Nodes[:1], scheduling.Options{}))
	expect(t, planner.Replan(snapshot.Nodes[2:], scheduling.Options{}), "c5.large@a: 1 web")
}

func TestBreaks(t *testing.T) {
	for name, c := range map[string]struct {
		replica testobjects.PodBuilder
		zones   []string
		want    []string
	}{
		"two replicas":         {tiny("web"), []string{zoneA, zoneB}, []string{"n1", "spare-b"}},
		"in one zone":          {tiny("web"), []string{zoneB, zoneB}, []string{"n1"}},
		"three":                {tiny("web"), []string{zoneA, zoneB, zoneC}, nil},
		"a soft hostname rule": {tiny("web").Spread(host, soft), []string{zoneA, zoneB, zoneC}, []string{"n1", "n2"}},
		"a soft zone spread":   {tiny("web").Spread(zone, soft), []string{zoneA, zoneB, zoneC}, []string{"n1", "n2", "spare-b"}},
		"a Job":                {jobPod("web"), []string{zoneA, zoneB}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			running := oneOnEach(func() testobjects.PodBuilder { return c.replica }, c.zones...)
			running[0] = machine("n0", "c5.large", c.zones[0]).Deleted()
			snapshot := testobjects.Snapshot(
				append(running, c5(), node("spare-a", "c5.large", zoneA), node("spare-b", "c5.large", zoneB))...,
			)
			spread := scheduling.NewSpreadChecker(snapshot)
			var got []string
			for _, to := range snapshot.Nodes[1:] {
				if spread.Breaks(snapshot.Nodes[0].Pods[0], to) {
					got = append(got, to.Name)
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("nodes that break the spread (-want +got):\n%s", diff)
			}
		})
	}
}

func TestZonesAreBalanced(t *testing.T) {
	zonesOf := func(result *scheduling.Result) []string {
		first := lo.Map(result.Machines, func(m *scheduling.Machine, _ int) string { return m.Candidates[0].Zones[0] })
		return slices.Sorted(slices.Values(first))
	}
	full := func() testobjects.PodBuilder { return half("work").OwnedBy("Job", "work") }
	for name, c := range map[string]struct {
		objects objects
		want    []string
	}{
		"counting the nodes that exist": {append(oneOnEach(full, zoneA, zoneA, zoneB), c5(), full()), []string{zoneC}},
		"the Provisioner's own first": {
			append(
				oneOnEach(full, zoneA, zoneB), c5(), full(), node("x", "c5.large", zoneC).Cordon(),
				node("y", "c5.large", zoneC).Cordon(),
			),
			[]string{zoneC},
		},
		"and then the others": {objects{c5(), full(), node("x", "c5.large", zoneA).Cordon()}, []string{zoneB}},
		"around those with a zone": {
			objects{large("default"), full().Replicas(2), half("web").Select(zone, zoneA)}, []string{zoneA, zoneB, zoneC},
		},
		"for the first pods of a spread": {
			append(oneOnEach(full, zoneA), c5(), half("web").Spread(zone).Replicas(2)), []string{zoneB, zoneC},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, zonesOf(scheduling.Plan(testobjects.Snapshot(c.objects...)))); diff != "" {
				t.Errorf("zones (-want +got):\n%s", diff)
			}
		})
	}
	t.Run("through a roll", func(t *testing.T) {
		snapshot := testobjects.Snapshot(append(oneOnEach(full, zoneC, zoneB, zoneA), c5())...)
		planner := scheduling.NewPlanner(snapshot)
		for _, old := range snapshot.Nodes {
			result := planner.Replan([]*cluster.Node{old}, scheduling.Options{NoRoom: true, MoveJobs: true})
			if got := zonesOf(result); !slices.Equal(got, []string{old.Labels[zone]}) {
				t.Errorf("%s in %s is replaced in %v", old.Name, old.Labels[zone], got)
			}
			planner.Commit([]*cluster.Node{old}, result)
		}
	})
	t.Run("by spot launches, which take no order of zones", func(t *testing.T) {
		spot := large("default").Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "spot")
		expect(t, scheduling.Plan(testobjects.Snapshot(spot, full().Replicas(3))),
			"c5.large@a: 1 work", "c5.large@b: 1 work", "c5.large@c: 1 work")
	})
}

func TestALargeBurstAtALimitIsStillSpread(t *testing.T) {
	items := objects{provisioner("default").Limits("cpu", "256")}
	for i := range 60 {
		items = append(items, pod(fmt.Sprint("app", i)).Requests(fmt.Sprint(300+37*i, "m"), "1Gi").Replicas(2+i%3*10))
	}
	result := scheduling.Plan(testobjects.Snapshot(items...))
	left := lo.Keyify(lo.Map(result.Unschedulable, func(u scheduling.Unschedulable, _ int) string { return u.Pod.Owner.Name }))
	zones := map[string][]string{}
	for _, m := range result.Machines {
		for _, p := range m.Pods {
			zones[p.Owner.Name] = append(zones[p.Owner.Name], m.Offering.Zone)
		}
	}
	for app, in := range zones {
		if !lo.HasKey(left, app) && len(lo.Uniq(in)) < 2 {
			t.Errorf("all %d replicas of %s are in %s", len(in), app, in[0])
		}
	}
}
