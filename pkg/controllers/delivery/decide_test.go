package delivery

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func web() build.PodBuilder { return build.Pod("web").Requests("500m", "256Mi") }

func spread() build.PodBuilder { return web().Spread(corev1.LabelTopologyZone) }

// held is a Machine that was initialized so long ago.
func held(name, zone string, age time.Duration) build.MachineBuilder {
	return build.Machine(name, "m5.xlarge", zone).Held().With(func(machine *v1alpha1.Machine) {
		for i := range machine.Status.Conditions {
			machine.Status.Conditions[i].LastTransitionTime = metav1.NewTime(build.Now.Add(-age))
		}
	})
}

func booting(name, zone string) build.MachineBuilder {
	return build.Machine(name, "m5.xlarge", zone).Launched()
}

// daemonFor is a DaemonSet's pending pod of this age.
func daemonFor(node string, age time.Duration) build.PodBuilder {
	pod := build.Pod("logs").Named("logs-"+node).OwnedBy("DaemonSet", "logs")
	return since(age, pod.Tolerate(corev1.TaintNodeUnschedulable).MadeFor(node))
}

func replacesOld(machine *v1alpha1.Machine) {
	machine.Spec.Action, machine.Spec.Replaces = "action", []string{"old"}
}

// draining is the Machine that those replace, which was deleted so long ago.
func draining(age time.Duration) build.MachineBuilder {
	return build.Machine("old", "m5.2xlarge", build.ZoneA).With(func(machine *v1alpha1.Machine) {
		machine.DeletionTimestamp = new(metav1.NewTime(build.Now.Add(-age)))
		machine.Status.Disruption = &v1alpha1.MachineDisruption{Action: "action", Reason: v1alpha1.ReasonDrifted, Replacements: 1}
	})
}

type outcome struct{ Bound, Open, Overdue []string }

func outcomeOf(d decision) outcome {
	name := func(node *cluster.Node, _ int) string { return node.Name }
	return outcome{
		Bound:   lo.Map(d.bindings, func(b binding, _ int) string { return fmt.Sprint(b.pod.Shape.Labels["app"], ">", b.node.Name) }),
		Open:    lo.Map(d.open, func(status holdStatus, _ int) string { return status.node.Name }),
		Overdue: lo.Map(d.overdue, name),
	}
}

func TestDecide(t *testing.T) {
	urgent := build.Pod("urgent").Requests("3", "1Gi").Priority(100)
	mounting := web().Mount("data")
	for name, test := range map[string]struct {
		objects []runtime.Object
		want    outcome
	}{
		"a node gets the pods that it was bought for and no more": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(web(), 2), web().Replicas(3), build.Pod("other")},
			outcome{Bound: []string{"web>a", "web>a"}},
		},
		"a node whose pods have come opens": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(web(), 1), web().On("a"), web().Named("extra")},
			outcome{Open: []string{"a"}},
		},
		"a node whose pods have gone opens": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(web(), 2)},
			outcome{Open: []string{"a"}},
		},
		"nothing is bound before initialization": {
			[]runtime.Object{build.Machine("a", "m5.xlarge", build.ZoneA).Registered().Awaiting(web(), 1), web()},
			outcome{},
		},
		"the important pod gets the room that is short": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(web(), 3).Awaiting(urgent, 1), web().Replicas(3), urgent},
			outcome{Bound: []string{"urgent>a", "web>a"}},
		},
		"room is left for a daemon that is still to come": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(web(), 3), web().Replicas(3), build.Pod("logs").Requests("3", "1Gi").DaemonSet(),
			},
			outcome{Bound: []string{"web>a"}},
		},
		"a node waits for its daemons, but not for ever": {
			[]runtime.Object{held("a", build.ZoneA, time.Minute), held("b", build.ZoneA, 3*time.Minute), build.Pod("logs").DaemonSet(),
				daemonFor("a", time.Second), daemonFor("b", time.Second)},
			outcome{Open: []string{"b"}},
		},
		"and only briefly for one that makes no pods": {
			[]runtime.Object{held("a", build.ZoneA, 5*time.Second), held("b", build.ZoneA, 15*time.Second), build.Pod("logs").DaemonSet()},
			outcome{Open: []string{"b"}},
		},
		"or no more pods": {
			[]runtime.Object{
				held("a", build.ZoneA, time.Minute), build.Pod("logs").DaemonSet(),
				build.Machine("b", "m5.large", build.ZoneA), daemonFor("b", time.Hour).On("b"),
			},
			outcome{Open: []string{"a"}},
		},
		"but longer while the DaemonSet controller works through a burst": {
			[]runtime.Object{
				held("a", build.ZoneA, time.Minute), build.Pod("logs").DaemonSet(),
				build.Machine("b", "m5.large", build.ZoneA), daemonFor("b", time.Second).On("b"),
			},
			outcome{},
		},
		"a daemon that kube-scheduler has not got to is bound": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(web(), 1), web(), daemonFor("a", time.Minute), build.Pod("logs").DaemonSet(),
			},
			outcome{Bound: []string{"logs>a", "web>a"}},
		},
		"a daemon is not bound early, on an open node, or against a rule": {
			[]runtime.Object{
				build.Pod("logs").DaemonSet(), held("a", build.ZoneA, 0), daemonFor("a", time.Second),
				build.Machine("b", "m5.xlarge", build.ZoneA), daemonFor("b", time.Minute),
				held("c", build.ZoneA, 0), daemonFor("c", time.Minute).Requests("5", "1Gi"),
			},
			outcome{},
		},
		"a pod with an unbound claim is left to kube-scheduler": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(mounting, 1), mounting, build.Claim("data", "gp3"), build.StorageClass("gp3"),
			},
			outcome{Open: []string{"a"}},
		},
		"a spread fills its zones in turn": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(spread(), 2), held("b", build.ZoneB, 0).Awaiting(spread(), 2), spread().Replicas(4),
			},
			outcome{Bound: []string{"web>a", "web>b", "web>b", "web>a"}},
		},
		"a booting zone counts, and is waited for": {
			[]runtime.Object{
				held("a", build.ZoneA, time.Minute).Awaiting(spread(), 2), booting("b", build.ZoneB).Awaiting(spread(), 2),
				spread().Named("first").On("a"), spread().Replicas(3),
			},
			outcome{},
		},
		"the wait for a sibling ends, and spares other booting nodes": {
			[]runtime.Object{
				held("a", build.ZoneA, 3*time.Minute).Awaiting(spread(), 2), booting("b", build.ZoneB).Awaiting(spread(), 2),
				booting("c", build.ZoneC).Awaiting(urgent, 1), urgent, spread().Named("first").On("a"), spread().Replicas(3),
			},
			outcome{Overdue: []string{"b"}},
		},
		"an overdue zone no longer counts": {
			[]runtime.Object{
				held("a", build.ZoneA, 3*time.Minute).Awaiting(spread(), 2),
				booting("b", build.ZoneB).Awaiting(spread(), 2).Condition(v1alpha1.ConditionOverdue, metav1.ConditionTrue),
				spread().Named("first").On("a"), spread().Replicas(3),
			},
			outcome{Bound: []string{"web>a"}},
		},
		"a zone rule is left to kube-scheduler while an open node fits": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(spread(), 1), build.Node("open", "m5.xlarge", build.ZoneA), spread()},
			outcome{},
		},
		"a node with room for a zone rule does not open while we bind such pods": {
			[]runtime.Object{held("a", build.ZoneA, 0).Awaiting(spread(), 1), held("spare", build.ZoneA, 0), spread().Replicas(2)},
			outcome{Bound: []string{"web>a"}},
		},
		"a node keeps its room while kube-scheduler fills the zone whose turn it is": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(spread(), 1), build.Node("full", "m5.xlarge", build.ZoneA),
				build.Pod("filler").Requests("3400m", "").On("full"),
				spread().Named("first").On("full"), build.Node("open", "m5.xlarge", build.ZoneB), spread().Replicas(2),
			},
			outcome{},
		},
		"other bindings keep no node from opening": {
			[]runtime.Object{
				held("a", build.ZoneA, 0).Awaiting(web(), 1), held("spare", build.ZoneA, 0), web().OwnedBy("Job", "web").Replicas(2),
			},
			outcome{Bound: []string{"web>a"}, Open: []string{"spare"}},
		},
		"a node does not draw the second replica from a sibling that is still booting": {
			[]runtime.Object{held("a", build.ZoneA, 0), web().Named("first").On("a"), booting("b", build.ZoneB).Awaiting(web(), 1), web()},
			outcome{},
		},
		"nor from one that is being given it": {
			[]runtime.Object{held("a", build.ZoneA, 0), web().Named("first").On("a"), held("b", build.ZoneB, 0).Awaiting(web(), 1), web()},
			outcome{Bound: []string{"web>b"}},
		},
		"it may draw the third": {
			[]runtime.Object{
				held("a", build.ZoneA, 0), web().Named("first").On("a"), build.Node("c", "m5.large", build.ZoneC),
				web().Named("second").On("c"),
				booting("b", build.ZoneB).Awaiting(web(), 1), web(),
			},
			outcome{Open: []string{"a"}},
		},
		"a replacement is held while its drain lasts": {
			[]runtime.Object{
				held("new", build.ZoneA, 3*time.Minute).Awaiting(web(), 1).With(replacesOld),
				draining(3 * time.Minute), web().On("old"),
			},
			outcome{},
		},
		"a replacement is not held for a drain that makes no progress": {
			[]runtime.Object{
				held("new", build.ZoneA, 11*time.Minute).Awaiting(web(), 1).With(replacesOld),
				draining(11 * time.Minute), web().On("old"),
			},
			outcome{Open: []string{"new"}},
		},
		"a replacement opens once the old node has gone": {
			[]runtime.Object{held("new", build.ZoneA, time.Minute).Awaiting(web(), 1).With(replacesOld)},
			outcome{Open: []string{"new"}},
		},
		"a replacement waits while its action's successors are still being made": {
			[]runtime.Object{
				held("new", build.ZoneA, time.Minute).Awaiting(web(), 1).With(replacesOld),
				held("filling", build.ZoneA, time.Minute).Awaiting(web(), 2).With(replacesOld),
				web().On("filling").With(func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(build.Now.Add(-time.Second)) }),
			},
			outcome{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := build.Snapshot(append(test.objects, build.Provisioner("default"))...)
			got := decide(snapshot, settings.Default(), failures{}, time.Time{})
			if diff := cmp.Diff(test.want, outcomeOf(got), cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
			stillHeld := lo.CountBy(snapshot.Nodes, func(node *cluster.Node) bool { return node.Phase == cluster.Held }) > len(got.open)
			if stillHeld && got.again == (loop.Result{}) {
				t.Error("a node stays held, and no later pass is due")
			}
		})
	}
}

func TestNodesStayHeldUntilTheBindingsThatBearOnThemShow(t *testing.T) {
	cache := build.State(state.Options{}, build.Provisioner("default"),
		held("a", build.ZoneA, time.Hour).Awaiting(spread(), 1), held("spare", build.ZoneA, 0), spread())
	cache.Assume(cache.Snapshot(build.Now, cluster.DefaultPolicy()).Pending[0], "a")
	got := decide(cache.Snapshot(build.Now, cluster.DefaultPolicy()), settings.Default(), failures{}, time.Time{})
	if len(got.open)+len(got.bindings) > 0 {
		t.Errorf("got %+v", outcomeOf(got))
	}
}

func TestAShapeThatMayNotBeBoundHoldsNoNode(t *testing.T) {
	snapshot := build.Snapshot(build.Provisioner("default"), held("a", build.ZoneA, 0).Awaiting(spread(), 2), spread().Replicas(2))
	failed := newFailures()
	failed.note(snapshot.Pending[0], apierrors.NewBadRequest("a webhook denied the request"), build.Now)
	got := outcomeOf(decide(snapshot, settings.Default(), failed, time.Time{}))
	if diff := cmp.Diff(outcome{Open: []string{"a"}}, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestBindingsThatFailNowAndThenKeepNoNodePastTheLongestHold(t *testing.T) {
	snapshot := build.Snapshot(build.Provisioner("default"), web().Replicas(2), build.Pod("logs").DaemonSet(),
		daemonFor("old", time.Minute),
		held("old", build.ZoneA, 17*time.Minute).Awaiting(web(), 1), held("young", build.ZoneA, 16*time.Minute).Awaiting(web(), 1))
	failing := newFailures()
	failing.note(snapshot.Pending[0], apierrors.NewTimeoutError("a webhook did not answer", 0), build.Now.Add(-skipFor))
	failing.expire(build.Now)
	for name, test := range map[string]struct {
		failed failures
		want   outcome
	}{
		"while bindings fail":          {failing, outcome{Bound: []string{"web>young"}, Open: []string{"old"}}},
		"after a controller's absence": {failures{}, outcome{Bound: []string{"logs>old", "web>old", "web>young"}}},
	} {
		got := outcomeOf(decide(snapshot, settings.Default(), test.failed, time.Time{}))
		if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestASuccessorDoesNotTakeTheRoomOfAConsolidationThatHasNotBegun(t *testing.T) {
	action := func(id string, old build.MachineBuilder) []runtime.Object {
		return []runtime.Object{
			old.With(func(m *v1alpha1.Machine) {
				m.Status.Disruption = &v1alpha1.MachineDisruption{Action: id, Reason: v1alpha1.ReasonUnderutilized}
			}),
			web().Named("on-" + old.Name).On(old.Name),
			held(id, build.ZoneA, 0).Awaiting(web(), 1).With(func(m *v1alpha1.Machine) {
				m.Spec.Action, m.Spec.Replaces = id, []string{old.Name}
			}),
		}
	}
	snapshot := build.Snapshot(append(lo.Flatten([][]runtime.Object{
		action("awaiting", build.Machine("chosen", "m5.2xlarge", build.ZoneA)),
		action("begun", build.Machine("draining", "m5.2xlarge", build.ZoneA).Deleted()),
	}), web().Replicas(2))...)
	got := outcomeOf(decide(snapshot, settings.Default(), failures{}, time.Time{}))
	if diff := cmp.Diff(outcome{Bound: []string{"web>begun"}}, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestHeldNodesOpenWhenBindingIsTurnedOff(t *testing.T) {
	config := settings.Default()
	config.PodBinding = false
	got := decide(build.Snapshot(held("a", build.ZoneA, 0).Awaiting(web(), 1), web()), config, failures{}, time.Time{})
	if diff := cmp.Diff(outcome{Open: []string{"a"}}, outcomeOf(got), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestABacklogKeepsItsSpreadsFromKubeScheduler(t *testing.T) {
	// The plain pods take the whole pass. Were the spare node to open, the spread would be left to kube-scheduler.
	objects := []runtime.Object{
		build.Provisioner("default"), held("spare", build.ZoneA, 0), held("last", build.ZoneA, 0).Awaiting(spread(), 2),
		spread().Replicas(2),
	}
	const perNode = 50
	tiny := func() build.PodBuilder { return build.Pod("tiny").Requests("1m", "1Mi") }
	for i := range bindingsPerPass / perNode {
		objects = append(objects, held(fmt.Sprint("full", i), build.ZoneA, 0).Awaiting(tiny(), perNode))
	}
	got := decide(build.Snapshot(append(objects, tiny().Replicas(bindingsPerPass))...), settings.Default(), failures{}, time.Time{})
	if len(got.bindings) != bindingsPerPass || len(got.open) > 0 {
		t.Errorf("%d pods were bound, and %q opened", len(got.bindings), outcomeOf(got).Open)
	}
}

func TestABacklogProlongsAHoldUpToACap(t *testing.T) {
	for name, test := range map[string]struct {
		heldFor, sinceBacklog time.Duration
		opens                 int
	}{
		"soon after a backlog": {10 * time.Minute, time.Minute, 0},
		"long after it":        {10 * time.Minute, 2 * time.Minute, 1},
		"burst after burst":    {17 * time.Minute, 0, 1},
	} {
		snapshot := build.Snapshot(build.Provisioner("default"), held("a", build.ZoneA, test.heldFor),
			build.Pod("logs").DaemonSet(), daemonFor("a", time.Second))
		if got := decide(snapshot, settings.Default(), failures{}, build.Now.Add(-test.sinceBacklog)); len(got.open) != test.opens {
			t.Errorf("%s: %d nodes opened, want %d", name, len(got.open), test.opens)
		}
	}
}
