package disruption_test

import (
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scaledown"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestDisruptionKeepsSpareRoom(t *testing.T) {
	node := func(name, size string) MachineBuilder { return Machine(name, "c5."+size, ZoneA) }
	expired := func(d *v1alpha1.Disruption) { d.ExpireAfter = "1s" }
	for name, c := range map[string]struct {
		spare int
		scenario
	}{
		"a node that holds it is not empty": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "large")}, verdicts: map[string]string{"a": "SpareRoom: buffer"},
		}},
		"unless it fits elsewhere": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "large"), node("b", "xlarge"), running("b", "2100m")},
			actions: []string{"Empty: a"},
		}},
		"of two that could hold it, one stays": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "large"), node("b", "large")}, actions: []string{"Empty: a"},
		}},
		"it moves to a cheaper node": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "4xlarge")}, actions: []string{"Underutilized: a -> c5.large"},
		}},
		"a replacement holds it": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "4xlarge"), running("a", "1")},
			actions: []string{"Underutilized: a -> c5.xlarge"},
		}},
		"pods are not moved into it": {1, scenario{
			objects: objects{unbudgeted("default"), node("a", "large"), running("a", "1500m"), node("b", "large")},
		}},
		"a roll replaces its node": {1, scenario{
			objects: objects{unbudgeted("default", expired), node("a", "large")}, actions: []string{"Expired: a -> c5.large"},
		}},
		"a roll goes on when a limit has no room for it": {2, scenario{
			objects: objects{unbudgeted("default", expired).Limits("cpu", "10"), node("a", "2xlarge"), running("a", "1")},
			actions: []string{"Expired: a -> c5.large"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := unchangedFor(longUnchanged, Snapshot(c.objects...))
			snapshot.Spare = []*cluster.SpareRoom{Pod("buffer").Requests("1500m", "1Gi").Spare(c.spare)}
			c.check(t, snapshot)
		})
	}
}

func TestSpareRoomIsTheVerdictOnAnEmptyNodeThatIsAlsoSettling(t *testing.T) {
	for beside, want := range map[string]string{"3500m": "SpareRoom: buffer", "1": "Settling: 30s"} {
		snapshot := unchangedFor(0,
			Snapshot(unbudgeted("default"), Machine("a", "c5.large", ZoneA), Machine("b", "c5.xlarge", ZoneA), running("b", beside)))
		snapshot.Spare = []*cluster.SpareRoom{Pod("buffer").Requests("1500m", "1Gi").Spare(1)}
		scenario{verdicts: map[string]string{"a": want}}.check(t, snapshot)
	}
}

func TestANodeForSpareRoomIsNotSurplus(t *testing.T) {
	snapshot := Snapshot(unbudgeted("default"), Machine("a", "c5.large", ZoneA), Machine("b", "c5.large", ZoneA), running("b", "1"))
	if len(scaledown.Decide(snapshot).Nodes) != 1 {
		t.Fatal("without spare room, one node should be surplus")
	}
	snapshot.Spare = []*cluster.SpareRoom{Pod("buffer").Requests("1500m", "1Gi").Spare(1)}
	if tainted := scaledown.Decide(snapshot).Nodes; len(tainted) > 0 {
		t.Errorf("%s is surplus", tainted[0].Node.Name)
	}
}

func randomSpare(t *rapid.T) (rooms []*cluster.SpareRoom) {
	for i := range rapid.IntRange(1, 6).Draw(t, "buffers") {
		pod := randomPod(t, i, "other", ZoneC) // The real pods' rules select these too.
		rooms = append(rooms, pod.Spare(rapid.IntRange(1, 10).Draw(t, "count")))
	}
	return rooms
}

// refill plans until the spare room is there.
func (w *world) refill() {
	for plans := 0; len(scheduling.Plan(w.snapshot()).Machines) > 0; plans++ {
		if w.provision(); plans == 3 {
			w.t.Fatalf("launching for spare room does not end")
		}
	}
}

func TestLaunchingAndConsolidationAgreeOnSpareRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomCluster(t, 100)
		w.spare = randomSpare(t)
		w.refill()
		var actions []*disruption.Action
		for round := 0; ; round++ {
			if w.worstCandidate {
				w.refill() // Another type than the planned one changes the order of filling, which first fit may do worse in.
			}
			if unplaced := scheduling.FitSpare(w.snapshot()).Unplaced; len(unplaced) > 0 {
				t.Fatalf("after %v, there is no room for %+v", lo.Map(actions, summary), unplaced[0].Pod.Shape.Needs)
			}
			actions = w.decide().Actions
			if len(actions) == 0 {
				break
			}
			if round == 30 {
				t.Fatalf("consolidation does not end: %v", lo.Map(actions, summary))
			}
			w.finish(w.begin(actions))
		}
		w.spare = nil
		w.settle()
		if idle, found := lo.Find(w.snapshot().Nodes, func(node *cluster.Node) bool { return node.MovingPods() == 0 }); found {
			t.Fatalf("%s stays after the demand has gone", idle.Name)
		}
	})
}
