package delivery

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

type objects = []runtime.Object

func decideOn(items objects) decision {
	return decide(build.Snapshot(append(items, build.Provisioner("default"))...), settings.Default(), failures{}, time.Time{})
}

// since dates a pod so long ago, which a first snapshot takes for when its node's pods last changed.
func since(age time.Duration, pod build.PodBuilder) build.PodBuilder {
	return pod.With(func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(build.Now.Add(-age)) })
}

func waitingFor(reason string, old build.MachineBuilder) build.MachineBuilder {
	machines.SetCondition(old.Machine, v1alpha1.ConditionDrained, metav1.ConditionFalse, reason, "", old.DeletionTimestamp.Time)
	return old
}

func TestAReplacementIsHeldWhileItsActionMakesProgress(t *testing.T) {
	const hour, minute = time.Hour, time.Minute
	staying := func() build.PodBuilder { return since(2*hour, web().On("old")) }
	arrived := func(age time.Duration) build.PodBuilder { return since(age, web().Named("moved").On("new")) }
	queued := draining(0).With(func(m *v1alpha1.Machine) { m.DeletionTimestamp = nil })
	for name, test := range map[string]struct {
		objects objects
		held    bool
	}{
		"a long drain that still moves pods": {
			objects{waitingFor(v1alpha1.DrainWaitingForSuccessors, draining(hour)), staying(), arrived(9 * minute)}, true,
		},
		"one that has stopped": {
			objects{waitingFor(v1alpha1.DrainWaitingForSuccessors, draining(hour)), staying(), arrived(11 * minute)}, false,
		},
		"a merge's next drain has begun":     {objects{draining(minute), staying(), arrived(50 * minute)}, true},
		"a merge's next node waits its turn": {objects{queued, staying(), arrived(5 * minute)}, true},
		"only a Job is left":                 {objects{draining(hour), staying().OwnedBy("Job", "report"), arrived(minute)}, false},
		"the rest waits for Jobs": {
			objects{waitingFor(v1alpha1.DrainWaitingForJobs, draining(hour)), staying(), arrived(minute)}, false,
		},
		"a blocked drain": {objects{waitingFor(v1alpha1.DrainBlocked, draining(hour)), staying(), arrived(2 * minute)}, false},
		"one that was blocked a moment ago": {
			objects{waitingFor(v1alpha1.DrainBlocked, draining(hour)), staying(), arrived(minute / 2)}, true,
		},
		"one that a starting pod blocks": {
			objects{waitingFor(v1alpha1.DrainBlocked, draining(hour)), staying(), arrived(2 * minute).Unready()}, true,
		},
	} {
		got := decideOn(append(test.objects, held("new", build.ZoneA, hour).Awaiting(web(), 3).With(replacesOld)))
		if stays := len(got.open) == 0; stays != test.held {
			t.Errorf("%s: it stays held: %t", name, stays)
		}
		if test.held && (len(got.explain) != 1 || got.explain[0].reason != "WaitingForDrain" || got.again == (loop.Result{})) {
			t.Errorf("%s: it is explained by %+v, and looked at again in %+v", name, got.explain, got.again)
		}
	}
}

func TestAReasonIsWrittenOnlyForAHoldThatLasts(t *testing.T) {
	agent := build.Pod("agent").Tolerate("").DaemonSet()
	if got := decideOn(objects{held("a", build.ZoneA, time.Second), agent}); len(got.explain) > 0 ||
		loop.Soonest(got.again, loop.RequeueAfter(explainAfter)) != got.again {
		t.Errorf("a new hold is explained by %+v, and looked at again in %+v", got.explain, got.again)
	}
	if got := decideOn(objects{held("a", build.ZoneA, 5*time.Second), agent}); len(got.explain) != 1 {
		t.Errorf("an older one is explained by %+v", got.explain)
	}
}

// byCordon holds a node as the first release always did.
func byCordon(machine build.MachineBuilder) build.MachineBuilder {
	machines.HoldByCordon(machine.Node.Node, machine.Name)
	machine.Node.Taint(corev1.TaintNodeUnschedulable, "")
	return machine
}

func TestTheCordonStandsInForTheTaintOnlyWhileADaemonNeedsIt(t *testing.T) {
	logs := func() runtime.Object { return build.Pod("logs").DaemonSet() }
	starting := func(age time.Duration) build.MachineBuilder {
		return held("a", build.ZoneA, age).Condition(v1alpha1.ConditionInitialized, metav1.ConditionFalse)
	}
	cni := func(node build.NodeBuilder) { node.Taint("cni", "") }
	replacement := func() build.MachineBuilder {
		return held("a", build.ZoneA, time.Minute).Awaiting(web(), 1).With(replacesOld)
	}
	otherScheduler := func(pod *corev1.Pod) { pod.Spec.SchedulerName = "other" }
	for name, test := range map[string]struct {
		objects objects
		want    string
	}{
		"no daemon":                          {objects{starting(0)}, ""},
		"one that tolerates every taint":     {objects{starting(0), build.Pod("logs").Tolerate("").DaemonSet()}, ""},
		"one that does not":                  {objects{starting(0), logs()}, "cordon"},
		"one that waits for a startup taint": {objects{starting(0).WithNode(cni), logs()}, ""},
		"one that removes it":                {objects{starting(0).WithNode(cni), build.Pod("cni").Tolerate("cni").DaemonSet()}, "cordon"},
		"its pod is new":                     {objects{byCordon(starting(0)), logs(), daemonFor("a", time.Second)}, ""},
		"its pod is late":                    {objects{byCordon(starting(0)), logs(), daemonFor("a", time.Minute)}, "bind taint"},
		"and still pending under the taint":  {objects{starting(0), logs(), daemonFor("a", time.Minute)}, "bind "},
		"its pod does not fit": {
			objects{byCordon(starting(0)), logs(), daemonFor("a", time.Minute).Requests("9", "1Gi")}, "taint",
		},
		"its pod is another scheduler's": {
			objects{starting(0), logs(), daemonFor("a", time.Minute).With(otherScheduler)}, "cordon",
		},
		"its pod has come":                        {objects{byCordon(starting(0)), logs(), daemonFor("a", time.Second).On("a")}, "taint"},
		"it is slow to initialize":                {objects{starting(3 * time.Minute).WithNode(cni)}, "cordon"},
		"a DaemonSet is added during a long hold": {objects{replacement(), draining(0), web().On("old"), logs()}, "cordon"},
		"an earlier release left it held":         {objects{byCordon(replacement()), draining(0), web().On("old")}, "taint"},
		"and its pods are still to be bound": {
			objects{byCordon(held("a", build.ZoneA, 0).Awaiting(web(), 1)), web()}, "bind taint",
		},
		"or have come": {objects{byCordon(held("a", build.ZoneA, 0))}, "open"},
		"an earlier release left our taint behind": {
			objects{held("a", build.ZoneA, 0).Condition(v1alpha1.ConditionDelivered, metav1.ConditionTrue)}, "open",
		},
		"an operator's cordon lets daemons in too": {
			objects{starting(0).WithNode(func(n build.NodeBuilder) { n.Cordon() }), logs()}, "open",
		},
	} {
		d := decideOn(test.objects)
		var got string
		if len(d.bindings) > 0 {
			got = "bind "
		}
		for word, count := range map[string]int{"cordon": len(d.cordon), "taint": len(d.taint), "open": len(d.open)} {
			if count > 0 {
				got += word
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
