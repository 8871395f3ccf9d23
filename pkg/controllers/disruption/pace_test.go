package disruption

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestOnlyDecisionsThatFindNothingSlowDown(t *testing.T) {
	empty := &cluster.Node{Machine: &v1alpha1.Machine{}, Phase: cluster.Open}
	busy := &cluster.Node{Machine: &v1alpha1.Machine{}, Phase: cluster.Open, Pods: []*cluster.Pod{{}}}
	for name, test := range map[string]struct {
		verdict disruption.Verdict
		actions []*disruption.Action
		want    time.Duration
	}{
		"nothing to do": {verdict: disruption.Verdict{Node: busy}, want: routineInterval},
		"an empty node": {verdict: disruption.Verdict{Node: empty}, want: leastPause},
		"an action":     {verdict: disruption.Verdict{Node: busy}, actions: []*disruption.Action{{}}, want: leastPause},
		"a repair":      {verdict: disruption.Verdict{Node: busy, Due: v1alpha1.ReasonUnhealthy}, want: leastPause},
		"a roll":        {verdict: disruption.Verdict{Node: busy, Outdated: &disruption.Outdated{}}, want: leastPause},
	} {
		var pace decisionPace
		now := testobjects.Now
		decide := func() time.Duration {
			pace.decided(&disruption.Decision{Actions: test.actions, Verdicts: []disruption.Verdict{test.verdict}}, now)
			pause := pace.next(&cluster.Snapshot{Nodes: []*cluster.Node{test.verdict.Node}}).Sub(now)
			now = now.Add(pause)
			return pause.Round(time.Second)
		}
		for range 2 {
			for range routineBurst {
				if pause := decide(); pause != leastPause {
					t.Fatalf("%s: after a quiet time the pause is %s, want %s", name, pause, leastPause)
				}
			}
			for range routineBurst {
				decide()
			}
			if pause := decide(); pause != test.want {
				t.Errorf("%s: the lasting pause is %s, want %s", name, pause, test.want)
			}
			now = now.Add(time.Hour)
		}
	}
}

func TestANoticeFromAWSDoesNotWaitForARoutineDecision(t *testing.T) {
	node := &cluster.Node{Machine: &v1alpha1.Machine{}, Phase: cluster.Open, Pods: []*cluster.Pod{{}}}
	snapshot := &cluster.Snapshot{Nodes: []*cluster.Node{node}}
	var pace decisionPace
	for range 2 * routineBurst {
		pace.decided(&disruption.Decision{}, testobjects.Now)
	}
	if pause := pace.next(snapshot).Sub(testobjects.Now); pause != routineInterval {
		t.Fatalf("before the notice the pause is %s, want %s", pause, routineInterval)
	}
	node.Machine.Status.Retirement = &v1alpha1.Retirement{Reason: "RebalanceRecommendation"}
	if pause := pace.next(snapshot).Sub(testobjects.Now); pause != leastPause {
		t.Errorf("after the notice the pause is %s, want %s", pause, leastPause)
	}
}
