package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// rolling is a pool of two that may drain one node at a time.
type rolling struct{ View }

func newRolling(described ...string) rolling {
	r := rolling{scene{sizing: "2", saved: 2, group: int32(len(described)), machines: described}.view()}
	r.Pool.PoolSpec().Budgets = []v1alpha1.Budget{{Nodes: "1"}}
	return r
}

func (r rolling) node(name string) *cluster.Node {
	return lo.FindOrElse(r.Nodes, nil, func(node *cluster.Node) bool { return node.Name == name })
}

// run puts a replica of one workload on a node.
func (r rolling) run(name string, ready bool, age time.Duration) rolling {
	node := r.node(name)
	node.Pods = append(node.Pods, &cluster.Pod{
		Namespace: "shop", Name: "web-" + name, NodeName: name, Ready: ready, Created: now.Add(-age),
		Owner: cluster.Owner{Kind: "ReplicaSet", Name: "web"}, Shape: &cluster.Shape{Needs: &cluster.Needs{}},
	})
	return r
}

// drainWaits makes a deleted Machine's drain an hour old.
func (r rolling) drainWaits(name, reason string) rolling {
	machine := r.node(name).Machine
	machine.DeletionTimestamp = new(metav1.NewTime(now.Add(-time.Hour)))
	machines.SetCondition(machine, v1alpha1.ConditionDrained, metav1.ConditionFalse, reason, "its reason", now.Add(-time.Hour))
	return r
}

func (r rolling) with(change func(rolling)) rolling {
	change(r)
	return r
}

func TestRoll(t *testing.T) {
	atMaxSize := func(r rolling) { r.Pool.PoolSpec().MaxSize = 2 }
	frozen := func(r rolling) { r.Pool.PoolSpec().Budgets[0].Nodes = "0" }
	hourLater := func(r rolling) rolling { r.Now = now.Add(time.Hour); return r }
	inOneZone := func(names ...string) func(rolling) {
		return func(r rolling) {
			for _, name := range names {
				r.node(name).Machine.Status.Zone = "z"
			}
		}
	}
	ofThree := func(r rolling) { r.Pool.PoolSpec().Replicas = new(int32(3)) }
	spotForBase := func(r rolling) {
		r.Pool.(*v1alpha1.MachinePool).Spec.Spot = &v1alpha1.SpotMix{OnDemandBase: 1}
		r.node("a").Machine.Status.CapacityType = v1alpha1.OnDemand
	}
	for name, test := range map[string]struct {
		pool rolling
		want string
	}{
		"it waits for pods that are starting": {
			newRolling("b old", "c").run("b", true, time.Hour).run("c", false, time.Minute),
			"add [] retire [] Replacing: pods on the new nodes are not Ready yet",
		},
		"and halts when they do not get Ready": {
			newRolling("b old", "c").run("b", true, time.Hour).run("c", false, 6*time.Minute),
			"add [] retire [] Halted: pod shop/web-c is not Ready on the new node c",
		},
		"as it does for a lone replica": {newRolling("b old", "c").run("c", false, time.Hour), "add [] retire [] Halted"},
		"but not for a workload that works nowhere": {
			newRolling("b old", "c").run("b", false, time.Hour).run("c", false, time.Hour), "add [b] retire [] Replacing",
		},
		"a successor that is ready already drains nothing in a halt": {
			newRolling("a old", "b", "c after-a").run("a", true, time.Hour).run("b", false, time.Hour), "add [] retire [] Halted",
		},
		"a correction replaces the node that a drain waits for": {
			newRolling("a old deleted", "b old", "c old after-a").drainWaits("a", v1alpha1.DrainWaitingForSuccessors).
				run("a", true, 2*time.Hour).run("c", false, 30*time.Minute),
			"add [c] retire [] Halted: the drain of node a waits",
		},
		"it halts on a node that never joins": {
			newRolling("a old", "b old", "c booting timeout after-a"), "add [] retire [c] Halted: new instances fail",
		},
		"a blocked drain holds up no other node": {
			newRolling("a old deleted", "b old", "c after-a").drainWaits("a", v1alpha1.DrainBlocked), "add [b] retire [] Replacing",
		},
		"unless the pool would pass maxSize and its surge": {
			newRolling("a old deleted", "b old", "c after-a").drainWaits("a", v1alpha1.DrainBlocked).with(atMaxSize),
			"add [] retire [] Blocked: the drain of node a waits: its reason",
		},
		"a successor replaces another if its own is kept": {
			newRolling("a old kept", "b old", "c after-a"), "add [] retire [b] Replacing",
		},
		"or if others are in its zone": {
			newRolling("a old", "b old", "d old", "c after-a").with(ofThree).with(inOneZone("b", "c", "d")), "add [] retire [b] Replacing",
		},
		"but the only one there goes last": {
			newRolling("a old", "b old", "c after-a").with(inOneZone("a", "c")), "add [] retire [b] Replacing",
		},
		"a spot successor does not replace the base": {
			newRolling("a old", "b old", "c after-a").with(spotForBase), "add [] retire [b] Replacing",
		},
		"a budget that closes meanwhile stops the drain": {
			newRolling("a old", "b old", "c after-a").with(frozen), "add [] retire [] Budget: spec.budgets[0]",
		},
		"and the idle successor is given back": {
			hourLater(newRolling("a old", "b old", "c after-a").with(frozen)), "add [] retire [c] Budget",
		},
	} {
		s := Scale(test.pool.View, rulesFor(test.pool.View))
		retired := lo.Map(s.Delete, func(r Deletion, _ int) string { return r.Node.Name })
		got := fmt.Sprintf("add %v retire %v %s: %s", s.Add, retired, s.Progress.Reason, s.Progress.Message)
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}
