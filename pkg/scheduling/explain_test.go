package scheduling_test

import (
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestRefusalsNameTheRule(t *testing.T) {
	manyTerms := pod("p")
	for i := range 5000 {
		manyTerms = manyTerms.Avoid("app-"+strconv.Itoa(i), host)
	}
	minValues := provisioner("default").Types("c5.large", "r5.large").With(func(p *v1alpha1.Provisioner) {
		p.Spec.Requirements[0].MinValues = 2
	})
	minDomains := func(s *corev1.TopologySpreadConstraint) { s.MinDomains = new(int32(3)) }
	for name, c := range map[string]struct {
		objects objects
		rule    scheduling.Rule
		want    string
	}{
		"taint": {objects{c5().Taint("team", "a"), pod("p")}, scheduling.RuleTaint, "team=a:NoSchedule"},
		"label": {
			objects{c5(), pod("p").Select(corev1.LabelArchStable, "arm64")}, scheduling.RuleLabel,
			"needs kubernetes.io/arch=arm64; default offers kubernetes.io/arch=amd64",
		},
		"memory": {
			objects{c5(), pod("p").Requests("1", "200Gi")}, scheduling.RuleResources,
			"needs 200Gi memory; the largest type that default allows offers 169Gi (c5.24xlarge)",
		},
		"absurd request": {objects{c5(), pod("p").Requests("9e18", "9e18")}, scheduling.RuleResources, "offers 95.69"},
		"device": {
			objects{c5(), pod("p").Requests("1", "1Gi", "nvidia.com/gpu", "1")}, scheduling.RuleResources,
			"no type that default allows has any",
		},
		"accelerator": {
			objects{provisioner("default"), pod("p").Select(v1alpha1.LabelInstanceFamily, "g4dn")}, scheduling.RuleAccelerator,
			"nvidia.com/gpu",
		},
		"volume": {
			objects{c5().Zones(zoneA), testobjects.Volume("v", zoneB), testobjects.BoundClaim("v"), pod("p").Mount("v")},
			scheduling.RuleVolume, zoneB,
		},
		"port": {
			objects{c5(), pod("d").HostPort(80).DaemonSet(), pod("p").HostPort(80)}, scheduling.RuleHostPort,
			"80/TCP, which the DaemonSet d takes",
		},
		"minValues": {objects{minValues, pod("p").Requests("1", "8Gi")}, scheduling.RuleMinValues, "must have 2 values"},
		"minValues zone": {objects{c5().Zones(zoneA, zoneB).With(func(p *v1alpha1.Provisioner) {
			p.Spec.Requirements[1].MinValues = 2
		}), pod("p").Spread(zone)}, scheduling.RuleMinValues, "a known one"},
		"limit": {
			objects{large("default").Limits("cpu", "3"), half("p").Replicas(2)}, scheduling.RuleLimit,
			"its limit of 3 cpu is reached: 2 is in use or planned, and a node for it takes 2",
		},
		"spread":        {objects{c5().Zones(zoneA), pod("p").Spread(zone, minDomains).Replicas(2)}, scheduling.RuleSpread, "skew of 2"},
		"affinity":      {objects{c5(), pod("p").Near("db", zone)}, scheduling.RuleAffinity, "app=db"},
		"anti-affinity": {objects{c5(), pod("p").Avoid("p", zone).Replicas(4)}, scheduling.RuleAntiAffinity, "app=p"},
		"gate": {objects{c5(), pod("p").With(func(p *corev1.Pod) {
			p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "g"}}
		})}, "", "scheduling gates"},
		"Fargate":        {objects{c5(), pod("p").With(func(p *corev1.Pod) { p.Spec.SchedulerName = "fargate-scheduler" })}, "", "Fargate"},
		"too many terms": {objects{c5(), manyTerms}, "", "5000 affinity terms"},
		"no Provisioner": {objects{pod("p")}, "", "no Provisioner"},
	} {
		t.Run(name, func(t *testing.T) {
			expectRefusal(t, scheduling.Plan(testobjects.Snapshot(c.objects...)), c.rule, c.want)
		})
	}
}

func expectRefusal(t *testing.T, result *scheduling.Result, rule scheduling.Rule, text string) {
	t.Helper()
	if len(result.Unschedulable) != 1 {
		t.Fatalf("the plan is %q, want one pod left", summary(result))
	}
	left := result.Unschedulable[0]
	var got scheduling.Rule
	if len(left.Refusals) > 0 {
		got = left.Refusals[0].Rule
	}
	if got != rule || !strings.Contains(left.Reason, text) {
		t.Errorf("got %q: %s\nwant %q with: %s", got, left.Reason, rule, text)
	}
}

func TestAShortageIsNamed(t *testing.T) {
	cache := testobjects.State(state.Options{Offline: true}, c5(), pod("p").Select(zone, zoneB))
	cache.AddShortage(cluster.Shortage{
		Scope: cluster.Scope{Zone: zoneB}, Reason: "InsufficientInstanceCapacity", Until: testobjects.Now.AddDate(0, 0, 1),
	})
	expectRefusal(t, scheduling.Plan(cache.Snapshot(testobjects.Now, cluster.DefaultPolicy())), scheduling.RuleUnavailable,
		"InsufficientInstanceCapacity")
}
