package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// threeNodes returns a scheduler with nodes of 8 CPUs and 8 GiB: a and b in one zone, and c in another.
func threeNodes(pods ...PodBuilder) *Scheduler {
	var s *Scheduler
	objects := store.New(clocktesting.NewFakeClock(Now), func(before, after client.Object) { s.Changed(before, after) })
	s = New(objects, rand.New(rand.NewPCG(1, 1)))
	for _, n := range [][2]string{{"a", "us-east-1a"}, {"b", "us-east-1a"}, {"c", "us-east-1b"}} {
		objects.Save(Node(n[0], "m5.2xlarge", n[1]).Allocatable("cpu", "8", "memory", "8Gi").Node)
	}
	set := web().ReplicaSet(1)
	set.Spec.Selector = app("web")
	objects.Save(set)
	for _, p := range pods {
		objects.Save(p.Pod)
	}
	return s
}

func web() PodBuilder { return Pod("web").Requests("1", "1Gi") }

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func shunsWeb(weight int32) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: weight, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: app("web")}},
			},
		}}
	}
}

func TestPluginsScoreAsWorkedByHand(t *testing.T) {
	soft := func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }
	spread, shy := web().Spread(corev1.LabelTopologyZone, soft), web().With(shunsWeb(100))
	for name, test := range map[string]struct {
		score func(*Scheduler, *pod, []*node) []int64
		pods  []PodBuilder
		want  []int64
	}{
		// a would have 25% and 75% free, and the others 87%.
		"least allocated": {
			(*Scheduler).leastAllocated, []PodBuilder{web(), Pod("big").Requests("5", "1Gi").On("a")}, []int64{50, 87, 87},
		},
		"a container without requests counts for 100m and 200Mi": {
			(*Scheduler).leastAllocated, []PodBuilder{web(), Pod("idle").On("a")}, []int64{85, 87, 87},
		},
		// 75% and 25% are each 25 from their mean.
		"balanced allocation": {
			(*Scheduler).balancedAllocation, []PodBuilder{web(), Pod("big").Requests("5", "1Gi").On("a")}, []int64{75, 100, 100},
		},
		// a has 2 ln 5 + 2 + 2 ln 4 + 4 = 12, b has 9 and c has 6. Each scores (12 + 6 - its own) / 12.
		"default spread, without a terminating pod": {
			(*Scheduler).podTopologySpread,
			[]PodBuilder{web(), web().Named("1").On("a"), web().Named("2").On("a"), web().Named("3").On("c").Terminating(0)},
			[]int64{50, 75, 100},
		},
		// The zones have 2 ln 4 = 3 and ln 4 = 1.
		"a pod's own spread replaces the default": {
			(*Scheduler).podTopologySpread,
			[]PodBuilder{spread, spread.Named("1").On("a"), spread.Named("2").On("a"), spread.Named("3").On("c")}, []int64{33, 33, 100},
		},
		// a has -100 in each direction, and b has -50.
		"anti-affinity in both directions": {
			(*Scheduler).interPodAffinity, []PodBuilder{shy, shy.Named("1").On("a"), Pod("other").With(shunsWeb(50)).On("b")},
			[]int64{0, 75, 100},
		},
		"node affinity": {
			(*Scheduler).nodeAffinity,
			[]PodBuilder{web().Prefer(corev1.LabelHostname, "In", "a", "b").Prefer(corev1.LabelHostname, "In", "a")}, []int64{100, 50, 0},
		},
	} {
		s := threeNodes(test.pods...)
		if got := test.score(s, s.pods["web"], s.nodes); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestASoftTaintOutweighsSpreadAndRoom(t *testing.T) {
	s := threeNodes(web(), web().Named("1").On("a"), web().Named("2").On("a"))
	store.Edit(s.store, s.byName["c"].Node, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "leaving", Effect: corev1.TaintEffectPreferNoSchedule}}
	})
	want := []int64{3*100 + 2*50 + 62 + 100, 3*100 + 2*75 + 87 + 100, 0 + 2*100 + 87 + 100}
	if got := s.score(s.pods["web"], s.nodes); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFiltersLeaveTheFeasibleNodes(t *testing.T) {
	spread := web().Spread(corev1.LabelTopologyZone)
	for name, test := range map[string]struct {
		pods []PodBuilder
		want []string
	}{
		"a terminating pod's room": {[]PodBuilder{web(), Pod("big").Requests("8", "").On("a").Terminating(0)}, []string{"b", "c"}},
		"spread":                   {[]PodBuilder{spread, spread.Named("1").On("a")}, []string{"c"}},
		"own anti-affinity":        {[]PodBuilder{web().Avoid("db", corev1.LabelTopologyZone), Pod("db").On("a")}, []string{"c"}},
		"another's anti-affinity":  {[]PodBuilder{web(), Pod("db").Avoid("web", corev1.LabelHostname).On("a")}, []string{"b", "c"}},
		"affinity":                 {[]PodBuilder{web().Near("db", corev1.LabelTopologyZone), Pod("db").On("a")}, []string{"a", "b"}},
		"a daemon's node":          {[]PodBuilder{web().MadeFor("b")}, []string{"b"}},
	} {
		s := threeNodes(test.pods...)
		got := lo.Map(s.feasibleNodes(s.pods["web"]), func(n *node, _ int) string { return n.Name })
		if slices.Sort(got); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAPodThatFailedIsBoundOnceThereIsRoom(t *testing.T) {
	big := Pod("big").Requests("8", "")
	s := threeNodes(web(), big.Named("1").On("a"), big.Named("2").On("b"), big.Named("3").On("c"))
	s.Sync(Now)
	if node := s.pods["web"].Spec.NodeName; node != "" {
		t.Fatalf("it was bound to %s, which is full", node)
	}
	s.store.DeleteWithin(s.pods["2"].Pod, 0)
	s.Sync(Now)
	if node := s.pods["web"].Spec.NodeName; node != "b" {
		t.Errorf("it is on %q, want b", node)
	}
}

func TestALargeClusterIsSearchedInPart(t *testing.T) {
	for nodes, want := range map[int]int{150: 100, 1000: 420, 5000: 500, 10000: 500} {
		if got := nodesToFind(nodes); got != want {
			t.Errorf("of %d nodes, %d are scored, want %d", nodes, got, want)
		}
	}
}
