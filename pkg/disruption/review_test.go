package disruption_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func nextStep(snapshot *cluster.Snapshot) disruption.Step {
	return disruption.NewReview(snapshot).Next(snapshot.Actions[0])
}

func TestAnEditCallsOffAnExpiryOrARepair(t *testing.T) {
	for _, test := range []struct {
		reason v1alpha1.DisruptionReason
		after  v1alpha1.Duration
		lapses bool
	}{
		{v1alpha1.ReasonExpired, "30m", false},
		{v1alpha1.ReasonExpired, "100h", true},
		{v1alpha1.ReasonExpired, v1alpha1.Never, true},
		{v1alpha1.ReasonUnhealthy, "30m", false},
		{v1alpha1.ReasonUnhealthy, v1alpha1.Never, true},
	} {
		nodes := full("n", 1, func(m MachineBuilder) { m.With(chosenFor(test.reason)).Node.NotReady(time.Hour) })
		snapshot := Snapshot(
			append(nodes, unbudgeted("default", func(d *v1alpha1.Disruption) { d.ExpireAfter, d.RepairAfter = test.after, test.after }))...,
		)
		if step := nextStep(snapshot); (step.Kind == disruption.Cancel) != test.lapses {
			t.Errorf("%s after %s has the step %+v", test.reason, test.after, step)
		}
	}
}

func TestANodeThatFailsMeanwhileUsesUpTheBudget(t *testing.T) {
	const reason = v1alpha1.ReasonUnderutilized
	chosen := full("chosen", 1, func(m MachineBuilder) { m.With(chosenFor(reason)).Node.Taint(v1alpha1.TaintDisrupted, "") })
	failed := full("failed", 1, func(m MachineBuilder) { m.Node.NotReady(time.Minute) })
	snapshot := Snapshot(append(append(chosen, failed...), unbudgeted("default", budget("1")))...)
	if step := nextStep(snapshot); step.Kind != disruption.Cancel || !strings.Contains(step.Why, "budgets[0]") {
		t.Errorf("the step is %+v", step)
	}
}

// spreadCluster returns drifted nodes that run a few zone spreads.
func spreadCluster(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := newWorld(t, unbudgeted("default").Types("c5.large", "c5.xlarge"))
	for app := range 2 + random.IntN(4) {
		cpu := fmt.Sprint(300+100*random.IntN(12), "m")
		for i := range 3 + random.IntN(25) {
			w.add(
				Pod(fmt.Sprint("app-", app)).Requests(cpu, "100Mi").Spread(corev1.LabelTopologyZone).Named(fmt.Sprint("app-", app, "-", i)),
			)
		}
	}
	w.provision()
	for _, node := range w.snapshot().Nodes {
		for _, pod := range node.Pods {
			if random.IntN(4) == 0 { // A scale-down leaves a spread skewed.
				w.state.Delete(w.pods[pod.Key()])
			}
		}
	}
	for _, node := range w.snapshot().Nodes[1:] {
		machine := node.Machine.DeepCopy()
		oldImage(machine)
		w.add(machine)
	}
	return w
}

func TestARollOverZoneSpreadsPassesItsReview(t *testing.T) {
	for seed := range uint64(30) {
		w := spreadCluster(t, seed)
		w.holds = true
		actions := lo.Filter(w.decide().Actions, func(a *disruption.Action, _ int) bool { return a.Reason == v1alpha1.ReasonDrifted })
		w.begin(actions)
		snapshot := w.snapshot()
		for _, action := range snapshot.Actions { // Any of them may be ready first.
			if step := disruption.NewReview(snapshot).Next(action); step.Kind != disruption.BeginDrains {
				t.Errorf("seed %d: one of %d actions has the step %+v", seed, len(actions), step)
			}
		}
	}
}

func TestARollOverZoneSpreadsEnds(t *testing.T) {
	for seed := range uint64(10) {
		w := spreadCluster(t, seed)
		w.settle()
		if left := lo.CountBy(w.decide().Verdicts, func(v disruption.Verdict) bool { return v.Due == v1alpha1.ReasonDrifted }); left > 0 {
			t.Errorf("seed %d: %d nodes were never replaced", seed, left)
		}
	}
}
