package scheduling_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func ruleOf(refusal *scheduling.Refusal) scheduling.Rule {
	if refusal == nil {
		return ""
	}
	return refusal.Rule
}

// Each case has one pending pod and a node named n.
func TestFitCheckerViews(t *testing.T) {
	n := node("n", "c5.large", zoneA)
	held := machine("n", "c5.large", zoneA).Held()
	for name, c := range map[string]struct {
		objects           objects
		scheduler, binder scheduling.Rule
	}{
		"fits":    {objects{n, half("p")}, "", ""},
		"no room": {objects{n, half("old").On("n"), half("p")}, scheduling.RuleResources, scheduling.RuleResources},
		"label":   {objects{n, pod("p").Select(zone, zoneB)}, scheduling.RuleLabel, scheduling.RuleLabel},
		"port": {
			objects{n, pod("old").HostPort(80).On("n"), pod("p").HostPort(80)}, scheduling.RuleHostPort, scheduling.RuleHostPort,
		},
		"repelled": {
			objects{n, pod("old").Avoid("p", zone).On("n"), pod("p")}, scheduling.RuleAntiAffinity, scheduling.RuleAntiAffinity,
		},
		"another's cordon": {objects{node("n", "c5.large", zoneA).Cordon(), pod("p")}, scheduling.RuleNotReady, scheduling.RuleNotReady},
		"our hold":         {objects{c5(), held, pod("p")}, scheduling.RuleTaint, ""},
		"a daemon to come": {
			objects{c5(), machine("n", "c5.large", zoneA).Held(), half("d").DaemonSet(), half("p").Tolerate("")}, "",
			scheduling.RuleResources,
		},
		"a zone that boots": {
			objects{c5(), n, machine("m", "c5.large", zoneB).Launched(), pod("p").Named("old").On("n"), pod("p").Spread(zone)}, "",
			scheduling.RuleSpread,
		},
		"the only node": {objects{n, pod("p").Named("old").On("n"), pod("p").Spread(host)}, "", ""},
		"an orphan attachment": {
			objects{
				n, testobjects.CSINode("n", 1), testobjects.Volume("old", zoneA), testobjects.VolumeAttachment("old", "n"),
				testobjects.Volume("v", zoneA), testobjects.BoundClaim("v"), pod("p").Mount("v"),
			},
			scheduling.RuleVolume, scheduling.RuleVolume,
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := testobjects.Snapshot(c.objects...)
			wants := map[scheduling.View]scheduling.Rule{scheduling.AsScheduler: c.scheduler, scheduling.AsBinder: c.binder}
			for view, want := range wants {
				refusal := scheduling.NewFitChecker(snapshot, view).Check(snapshot.Pending[0], snapshot.Node("n"))
				if ruleOf(refusal) != want {
					t.Errorf("view %d: got %+v, want the rule %q", view, refusal, want)
				}
			}
		})
	}
}

func TestPlacedPodsCount(t *testing.T) {
	snapshot := testobjects.Snapshot(node("a", "c5.large", zoneA), node("b", "c5.large", zoneB), pod("web").Spread(zone).Replicas(3))
	checker, a, b := scheduling.NewFitChecker(snapshot, scheduling.AsBinder), snapshot.Node("a"), snapshot.Node("b")
	checker.Place(snapshot.Pending[0], a)
	want := "would make a skew of 2 in topology.kubernetes.io/zone=us-east-1a, which has 1 pod with app=web; maxSkew is 1"
	if refusal := checker.Check(snapshot.Pending[2], a); refusal == nil || refusal.Message != want {
		t.Errorf("got %v, want %s", refusal, want)
	}
	checker.Place(snapshot.Pending[1], b)
	if refusal := checker.Check(snapshot.Pending[2], a); refusal != nil {
		t.Errorf("once the zones are even: %s", refusal)
	}
}

func TestSpansNodes(t *testing.T) {
	for want, p := range map[bool]testobjects.PodBuilder{true: pod("p").Avoid("p", zone), false: pod("p").Spread(host).Near("db", host)} {
		if got := scheduling.SpansNodes(testobjects.Snapshot(p).Pending[0].Shape); got != want {
			t.Errorf("got %t, want %t", got, want)
		}
	}
}
