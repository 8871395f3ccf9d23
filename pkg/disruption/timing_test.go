package disruption_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func consolidateAfter(setting v1alpha1.Duration) func(*v1alpha1.Disruption) {
	return func(d *v1alpha1.Disruption) { d.ConsolidateAfter = setting }
}

func TestHowLongAnEmptyNodeIsKept(t *testing.T) {
	const startup = 50 * time.Second
	goes := scenario{actions: []string{"Empty: a"}}
	kept := func(why string) scenario { return scenario{verdicts: map[string]string{"a": "Settling: " + why}} }
	for name, c := range map[string]struct {
		setting              v1alpha1.Duration
		lastLaunch, emptyFor time.Duration
		want                 scenario
		due                  time.Duration
	}{
		"not at all without a recent launch": {"", 10 * time.Minute, 0, goes, 0},
		"for its start-up time after one":    {"", time.Minute, startup - time.Second, kept("in case more come"), time.Second},
		"and no longer":                      {"", time.Minute, startup, goes, 0},
		"for a stored consolidateAfter":      {"30s", 10 * time.Minute, 29 * time.Second, kept("consolidateAfter (30s)"), time.Second},
		"which a launch does not lengthen":   {"30s", time.Minute, 30 * time.Second, goes, 0},
	} {
		t.Run(name, func(t *testing.T) {
			empty, newest := Machine("a", "c5.large", ZoneA), Machine("newest", "c5.large", ZoneA)
			empty.CreationTimestamp, newest.CreationTimestamp = ago(time.Hour+startup), ago(c.lastLaunch)
			snapshot := Snapshot(unbudgeted("default", consolidateAfter(c.setting)), empty, newest, running("newest", "1900m"))
			snapshot.Node("a").PodsChanged = Now.Add(-c.emptyFor)
			if next := c.want.check(t, snapshot).Next; c.due > 0 && next.Sub(Now) != c.due {
				t.Errorf("the next decision is due in %v, want %v", next.Sub(Now), c.due)
			}
		})
	}
}

func TestASurplusNodeWaitsOnlyForItsTaintToHaveLasted(t *testing.T) {
	surplusFor := func(age time.Duration) MachineBuilder {
		return Machine("a", "c5.4xlarge", ZoneA).WithNode(func(n NodeBuilder) {
			n.Spec.Taints = []corev1.Taint{
				{Key: v1alpha1.TaintSurplus, Effect: corev1.TaintEffectPreferNoSchedule, TimeAdded: new(ago(age))},
			}
		})
	}
	movedTo := func(m *v1alpha1.Machine) { m.Status.Successors = &v1alpha1.Successors{Arrived: ago(time.Minute)} }
	unset, fresh := unbudgeted("default", consolidateAfter("")), movable("web").Requests("1", "").With(created(time.Second)).On("a")
	replaced := []string{"Underutilized: a -> c5.large"}
	run(t, map[string]scenario{
		"not for quiet":        {objects: objects{unset, surplusFor(time.Minute), fresh}, actions: replaced},
		"nor for the cooldown": {objects: objects{unset, surplusFor(time.Minute).With(movedTo), running("a", "1")}, actions: replaced},
		"a new taint does not count": {
			objects: objects{unset, surplusFor(time.Second), fresh}, verdicts: map[string]string{"a": "Settling: just become surplus"},
		},
		"another node waits for quiet": {
			objects: objects{unset, Machine("a", "c5.4xlarge", ZoneA), fresh}, verdicts: map[string]string{"a": "Settling: just changed"},
		},
		"a stored consolidateAfter holds": {
			objects: objects{unbudgeted("default"), surplusFor(time.Minute), fresh}, verdicts: map[string]string{"a": "Settling: 30s"},
		},
	})
}

func TestNoPodsMoveWhileGrowthIsLikelyToFillTheRoom(t *testing.T) {
	growing := func(source string, vCPUs int64, span time.Duration) *cluster.Snapshot {
		snapshot := Snapshot(unbudgeted("default"), unbudgeted("other"), Machine("a", "c5.4xlarge", ZoneA), running("a", "1"))
		added := catalog.Resources{MilliCPU: vCPUs * 1000, Memory: vCPUs << 30}
		snapshot.Growth = map[string]cluster.Growth{source: {Added: added, Span: span}}
		return snapshot
	}
	paused := scenario{verdicts: map[string]string{"a": "Waiting: growing"}}
	if next := paused.check(t, growing("default", 20, 6*time.Minute)).Next; next.Sub(Now) != time.Minute {
		t.Errorf("the next decision is due in %v, want a minute", next.Sub(Now))
	}
	replaced := scenario{actions: []string{"Underutilized: a -> c5.large"}}
	t.Run("little growth", func(t *testing.T) { replaced.check(t, growing("default", 1, 6*time.Minute)) })
	t.Run("slow growth", func(t *testing.T) { replaced.check(t, growing("default", 20, time.Hour)) })
	t.Run("another source's growth", func(t *testing.T) { replaced.check(t, growing("other", 20, 6*time.Minute)) })
}

func TestNodesAtRestShareTheirNextDecision(t *testing.T) {
	for _, left := range []time.Duration{time.Second, 3 * time.Minute, 6 * time.Minute} {
		snapshot := Snapshot(unbudgeted("default"), Machine("a", "c5.large", ZoneA), running("a", "1500m"))
		if next := disruption.Decide(unchangedFor(4*time.Hour-left, snapshot)).Next.Sub(Now); next != 6*time.Minute {
			t.Errorf("with %v until its saving lasts longer, the next decision is due in %v, want 6m", left, next)
		}
	}
}

func TestASmallSavingWaitsUntilManyEvictionsHaveFaded(t *testing.T) {
	after := func(elapsed time.Duration, instanceType string) *cluster.Snapshot {
		snapshot := Snapshot(unbudgeted("default"), Machine("a", instanceType, ZoneA), running("a", "3", "1"))
		snapshot.RecentEvictions = disruption.RecentEvictions(100, elapsed)
		return unchangedFor(4*time.Hour, snapshot)
	}
	waits := scenario{verdicts: map[string]string{"a": "SavingTooSmall"}}
	if next := waits.check(t, after(0, "c5.2xlarge")).Next; next.Sub(Now) != time.Hour {
		t.Errorf("the next decision is due in %v, want an hour", next.Sub(Now))
	}
	replaced := scenario{actions: []string{"Underutilized: a -> c5.large c5.xlarge"}}
	t.Run("they have faded by half", func(t *testing.T) { replaced.check(t, after(8*time.Hour, "c5.2xlarge")) })
	t.Run("a large saving does not wait", func(t *testing.T) { replaced.check(t, after(0, "c5.9xlarge")) })
}

func TestATinyPodAloneOnALargeNodeMovesAtOnce(t *testing.T) {
	pod := movable("web").Requests("100m", "100Mi").With(created(30 * time.Second)).On("a")
	replaced := scenario{actions: []string{"Underutilized: a -> c5.large"}}
	replaced.check(t, Snapshot(unbudgeted("default", consolidateAfter("")), Machine("a", "c5.4xlarge", ZoneA), pod))
}
