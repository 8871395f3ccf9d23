package drain_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/drain"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

type attempts = map[string]drain.Attempt

func run(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			decision := s.decide()
			if got := describe(decision); got != s.want {
				t.Errorf("got %q, want %q", got, s.want)
			}
			if s.again != 0 && !decision.Plans[0].Recheck.Equal(Now.Add(s.again)) {
				t.Errorf("it looks again in %s, want %s", decision.Plans[0].Recheck.Sub(Now), s.again)
			}
		})
	}
}

func TestTheOrderOfLeaving(t *testing.T) {
	a, dns := deleted("a"), bare("dns").Priority(critical)
	run(t, map[string]scene{
		"ordinary pods first": {objects: objects{a, daemon("csi"), dns, bare("x")}, want: "evict:x Evicting"},
		"the largest first":   {objects: objects{a, bare("x"), bare("y").Requests("1", "")}, want: "evict:y evict:x Evicting"},
		"critical pods outlast stopping ones": {
			objects: objects{a, dns, bare("x").Terminating(time.Second)}, want: "Evicting", again: 31 * time.Second,
		},
		"critical pods do not wait behind a blocked one": {
			objects: objects{a, dns, bare("x").With(protected("true"))}, want: "evict:dns Evicting",
		},
		"critical pods before daemons": {objects: objects{a, daemon("logs"), dns}, want: "evict:dns Evicting"},
		"critical daemons last": {
			objects: objects{a, daemon("csi").Priority(critical), daemon("logs")}, want: "evict:logs Evicting",
		},
		"protection that ends":    {objects: objects{a, bare("x").With(protected("90m"))}, want: "Blocked", again: 30 * time.Minute},
		"a pod that will not end": {objects: objects{a, bare("x").Terminating(-30 * time.Second)}, want: "done"},
		"a refused eviction is not repeated at once": {
			objects: objects{a, bare("x")}, attempts: attempts{"x": tried(drain.Evict, drain.Refused, time.Second)},
			want: "Blocked", again: 4 * time.Second,
		},
	})
}

func TestPodsThatComeBack(t *testing.T) {
	a := deleted("a")
	back := func(name string) PodBuilder { return web(name).On("a").Tolerate("").With(recent) }
	run(t, map[string]scene{
		"static pods and tolerant daemons stay": {
			objects: objects{a, daemon("cni").Tolerate(""), Pod("proxy").OwnedBy("Node", "a").On("a")}, want: "done",
		},
		"a tolerant pod is evicted once": {objects: objects{a, bare("x").Tolerate("")}, want: "evict:x Evicting"},
		"a pod that the cordon keeps off": {
			objects: objects{a, bare("x").Tolerate(v1alpha1.TaintDisrupted).With(recent)}, want: "evict:x Evicting",
		},
		"a pod bound just before the taint": {
			objects: objects{deleted("a", closedFor(time.Second)), bare("x").With(recent)}, want: "evict:x Evicting",
		},
		"a pod that names the node": {
			objects: objects{deleted("a", closedFor(time.Minute)), bare("x").With(recent).Unready()}, want: "done",
		},
		"its budget is charged at the end": {objects: objects{a, back("x"), budget(1, 2, 2)}, want: "evict:x done"},
		"more came back than it covers":    {objects: objects{a, back("x"), back("y"), budget(1, 2, 2)}, want: "Blocked"},
		"a protected pod came back":        {objects: objects{a, back("x").With(protected("1h"))}, want: "Blocked", again: time.Hour},
		"the limit ends that wait": {
			objects: objects{deleted("a", drifted, since(time.Hour), forcedIn(-time.Hour)), back("x").With(protected("1h"))}, want: "done",
		},
		"all replicas came back, for money": {
			objects: objects{deleted("a", forMoney), deployment(2), back("x"), back("y")}, want: "Blocked",
		},
		"each workload has a pod elsewhere": {
			objects: objects{
				deleted("a", forMoney), deployment(2), back("x"), webs("other", 1),
				Pod("db").On("a").Tolerate("").With(recent), Pod("db").Named("db-2").On("other"),
			},
			want: "evict:db evict:x done",
		},
	})
}

func TestAQuarterOfAWorkloadIsAwayAtOnce(t *testing.T) {
	a, b := deleted("a", drifted, since(time.Hour)), deleted("b", drifted)
	run(t, map[string]scene{
		"at least one": {objects: objects{a, deployment(3), webs("a", 3)}, want: "evict:a-0 WaitingForSuccessors"},
		"across nodes, the oldest drain first": {
			objects: objects{
				b, a, deployment(8), webs("a", 1), webs("b", 3), webs("other", 3), Machine("c", "m5.large", ZoneC),
				webs("c", 1),
			},
			want: "evict:a-0 Evicting | evict:b-0 WaitingForSuccessors",
		},
		"a successor that is not ready": {
			objects: objects{a, deployment(3), webs("a", 2), web("new").On("other").Unready()}, want: "WaitingForSuccessors",
		},
		"a successor that is not made": {objects: objects{a, deployment(3), webs("a", 2)}, want: "WaitingForSuccessors"},
		"a successor that is ready": {
			objects: objects{a, deployment(3), webs("a", 2), webs("other", 1)}, want: "evict:a-0 WaitingForSuccessors",
		},
		"unready pods go freely": {
			objects: objects{a, deployment(3), web("x").On("a").Unready().Replicas(2), webs("a", 1)},
			want:    "evict:x-0 evict:x-1 WaitingForSuccessors",
		},
		"an eviction that the cache does not show": {
			objects:  objects{a, b, deployment(2), webs("a", 1), webs("b", 1)},
			attempts: attempts{"b-0": tried(drain.Evict, drain.Accepted, time.Minute)}, want: "WaitingForSuccessors | Evicting",
		},
		"an eviction whose reply was lost is the one to repeat": {
			objects:  objects{a, b, deployment(2), webs("a", 1), webs("b", 1)},
			attempts: attempts{"b-0": tried(drain.Evict, drain.Unknown, time.Minute)}, want: "WaitingForSuccessors | evict:b-0 Blocked",
		},
		"a refused eviction holds up no other node": {
			objects:  objects{a, b, deployment(2), webs("a", 1), webs("b", 1)},
			attempts: attempts{"a-0": tried(drain.Evict, drain.Refused, time.Second)}, want: "Blocked | evict:b-0 Evicting",
		},
		"pods on a dead node are away": {
			objects: objects{a, deployment(2), webs("a", 1), Node("dead", "m5.large", ZoneA).NotReady(time.Second), webs("dead", 1)},
			want:    "WaitingForSuccessors",
		},
		"pods under a spot warning are away": {
			objects: objects{a, deleted("b", endsIn(time.Minute)), deployment(2), webs("a", 1), web("x").On("b").With(protected("true"))},
			want:    "Blocked | WaitingForSuccessors",
		},
		"a controller that is not watched": {
			objects: objects{a, Pod("db").OwnedBy("Database", "db").On("a").Replicas(3)}, want: "evict:db-0 WaitingForSuccessors",
		},
		"a workload that is scaled to nothing": {
			objects: objects{deleted("a", forMoney), deployment(0), webs("a", 2)}, want: "evict:a-0 evict:a-1 Evicting",
		},
	})
}

func TestSuccessorsWithNowhereToGo(t *testing.T) {
	with := func(more ...runtime.Object) objects { return append(objects{deployment(3), webs("a", 2)}, more...) }
	const waits, goesOn = "WaitingForSuccessors", "evict:a-0 evict:a-1 Evicting"
	rolled := func(m *v1alpha1.Machine) { m.Spec.Pool = &v1alpha1.PoolRef{Kind: "MachinePool", Name: "p"} }
	surge := Machine("surge", "m5.large", ZoneA).With(func(m *v1alpha1.Machine) { m.Spec.Succeeds = "a" })
	run(t, map[string]scene{
		"a user's drain waits a while": {
			objects: with(deleted("a"), web("new")), unplaced: 10 * time.Second, want: waits, again: 5 * time.Second,
		},
		"and then goes on":    {objects: with(deleted("a"), web("new")), unplaced: time.Minute, want: goesOn},
		"so does RemoveFirst": {objects: with(deleted("a", drifted, removeFirst), web("new")), unplaced: time.Minute, want: goesOn},
		"a roll halts":        {objects: with(deleted("a", drifted), web("new")), unplaced: time.Hour, want: waits},
		"a pool's roll halts": {objects: with(deleted("a", rolled), surge, web("new")), unplaced: time.Hour, want: waits},
		"a node is coming": {
			objects:  with(deleted("a"), web("new"), Machine("new", "m5.large", ZoneA).Launched().Awaiting(web("new"), 1)),
			unplaced: time.Hour,
			want:     waits,
		},
		"the successor has a node": {
			objects: with(deleted("a"), web("new").On("other").Unready()), unplaced: time.Hour, want: waits,
		},
		"the successor may yet be made":    {objects: with(deleted("a")), unplaced: time.Minute, want: waits},
		"a quota keeps it from being made": {objects: with(deleted("a")), unplaced: 2 * time.Minute, want: goesOn},
	})
}

func TestPodDisruptionBudgets(t *testing.T) {
	a, money := deleted("a", drifted), deleted("a", forMoney)
	futile := func(since time.Duration) drain.Attempt {
		attempt := tried(drain.Evict, drain.OverBudget, since)
		attempt.ExpectRefusal = true
		return attempt
	}
	run(t, map[string]scene{
		"it replaces the quarter": {
			objects: objects{a, deployment(3), webs("a", 3), budget(0, 3, 3)}, want: "evict:a-0 evict:a-1 evict:a-2 Evicting",
		},
		"money never takes the last pod": {
			objects: objects{money, deployment(3), webs("a", 3), budget(0, 3, 3)}, want: "evict:a-0 evict:a-1 WaitingForSuccessors",
		},
		"two drains share it": {
			objects: objects{a, deleted("b", drifted), deployment(2), webs("a", 1), webs("b", 1), budget(1, 2, 2)},
			want:    "evict:a-0 Evicting | WaitingForSuccessors",
		},
		"it waits for a successor": {
			objects: objects{a, deployment(2), webs("a", 1), web("new").With(recent), budget(1, 1, 2)},
			want:    "ask:a-0 WaitingForSuccessors",
		},
		"it lacks a pod that failed long ago": {
			objects: objects{a, deployment(2), webs("a", 1), web("old").On("other").Unready(), budget(1, 1, 2)}, want: "ask:a-0 Blocked",
		},
		"an eviction that it will refuse is sent": {
			objects: objects{a, deployment(2), webs("a", 2), budget(2, 2, 2)}, want: "ask:a-0 Blocked",
		},
		"for one pod at a time": {
			objects: objects{a, deployment(2), webs("a", 2), budget(2, 2, 2)}, attempts: attempts{"a-0": futile(time.Second)},
			want: "Blocked", again: 4 * time.Second,
		},
		"for each pod in turn": {
			objects: objects{a, deployment(2), webs("a", 2), budget(2, 2, 2)}, attempts: attempts{"a-0": futile(time.Minute)},
			want: "ask:a-1 Blocked",
		},
		"but not if it could take the last pod for money": {
			objects: objects{money, deployment(1), webs("a", 1), budget(1, 1, 1)}, want: "Blocked",
		},
		"and it delays no real one": {
			objects: objects{
				a, deployment(2), webs("a", 1), webs("other", 1), budget(1, 2, 2)}, attempts: attempts{"a-0": futile(time.Second)},
			want: "evict:a-0 Evicting",
		},
		"a released pod is not counted twice": {
			objects: objects{
				a,
				deployment(1),
				released("old", time.Minute).On("a"), webs("other", 1), bare("big").Label("app", "web").Requests("1", ""), budget(2, 3, 3),
			},
			want: "evict:old WaitingForSuccessors",
		},
	})
}

func TestLoneReplicas(t *testing.T) {
	a, money, one := deleted("a", drifted), deleted("a", forMoney), deployment(1)
	recreated := deployment(1)
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	x := func() PodBuilder { return web("x").On("a") }
	refused := attempts{"x": tried(drain.Release, drain.Refused, 10*time.Second)}
	run(t, map[string]scene{
		"it is released":            {objects: objects{money, one, x()}, want: "release:x Evicting"},
		"not against an annotation": {objects: objects{a, one, x().With(protected("true"))}, want: "Blocked"},
		"not against its budget":    {objects: objects{a, one, x(), budget(1, 1, 1)}, want: "ask:x Blocked"},
		"with its budget's leave":   {objects: objects{a, one, x(), budget(0, 1, 1)}, want: "release:x Evicting"},
		"it has opted out":          {objects: objects{a, one, x().Annotate(v1alpha1.AnnotationSurge, "false")}, want: "evict:x Evicting"},
		"it cannot surge":           {objects: objects{a, recreated, x()}, want: "evict:x Evicting"},
		"and then stays, for money": {objects: objects{money, recreated, x()}, want: "Blocked"},
		"unless it is safe to evict": {
			objects: objects{money, recreated, x().Annotate(v1alpha1.AnnotationSafeToEvict, "true")}, want: "evict:x Evicting",
		},
		"its release was refused": {objects: objects{a, one, x()}, attempts: refused, want: "evict:x Evicting"},
		"its release was refused, for money": {
			objects: objects{money, one, x()}, attempts: refused, want: "Blocked", again: 50 * time.Second,
		},
		"it was given back lately": {
			objects: objects{a, one, x().With(wasReleased(11 * time.Minute))}, want: "WaitingForSuccessors",
		},
		"it is tried again later": {objects: objects{a, one, x().With(wasReleased(30 * time.Minute))}, want: "release:x Evicting"},
	})
}

func TestADrainStopsSavingMoneyOnceItsProvisionerIsDeleted(t *testing.T) {
	recreated, going := deployment(1), Provisioner("default")
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	going.Finalizers, going.DeletionTimestamp = []string{v1alpha1.Finalizer}, deleted("a").DeletionTimestamp
	run(t, map[string]scene{
		"before": {objects: objects{Provisioner("default"), deleted("a", forMoney), recreated, web("x").On("a")}, want: "Blocked"},
		"after":  {objects: objects{going, deleted("a", forMoney), recreated, web("x").On("a")}, want: "evict:x Evicting"},
	})
}

func TestReleasedPods(t *testing.T) {
	a, one, ready := deleted("a", forMoney), deployment(1), webs("other", 1)
	x, expired := released("x", time.Minute).On("a"), released("x", 10*time.Minute).On("a")
	run(t, map[string]scene{
		"it waits for its successor": {objects: objects{a, one, x, web("new").On("other").Unready()}, want: "WaitingForSuccessors"},
		"and then goes":              {objects: objects{a, one, x, ready}, want: "evict:x Evicting"},
		"even after a long outage":   {objects: objects{a, one, expired, ready}, want: "evict:x Evicting"},
		"a new version succeeds it": {
			objects: objects{a, one, x, web("v2").OwnedBy("ReplicaSet", "web-def").Label("pod-template-hash", "def").On("other")},
			want:    "evict:x Evicting",
		},
		"the successor never starts": {objects: objects{a, one, expired, web("new")}, want: "restore:x Evicting"},
		"its Deployment is scaled":   {objects: objects{a, deployment(0), x}, want: "restore:x Evicting"},
		"its Deployment is deleted":  {objects: objects{a, x}, want: "restore:x Evicting"},
		"it has come to be protected": {
			objects: objects{a, one, released("x", time.Minute).On("a").With(protected("true")), ready}, want: "restore:x Evicting",
		},
		"its Machine has vanished": {objects: objects{Node("a", "m5.large", ZoneA), one, x}, want: "restore:x"},
		"a user's drain gives up":  {objects: objects{deleted("a"), one, x, web("new")}, unplaced: time.Minute, want: "evict:x Evicting"},
		"its eviction keeps failing": {
			objects: objects{a, one, expired, ready}, attempts: attempts{"x": tried(drain.Evict, drain.Unknown, time.Minute)},
			want: "restore:x Evicting",
		},
		"the cache does not show that it is back": {
			objects: objects{a, one, expired, ready}, attempts: attempts{"x": tried(drain.Restore, drain.Accepted, time.Second)},
			want: "Evicting",
		},
	})
}

func TestJobs(t *testing.T) {
	hour := policy(v1alpha1.Disruption{JobGracePeriod: "1h"})
	const waits, goes = "WaitingForJobs", "evict:j Evicting"
	starting := func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodPending} }
	run(t, map[string]scene{
		"it gets its time":          {objects: objects{hour, deleted("a", drifted), job()}, want: waits, again: 59 * time.Minute},
		"once nothing else is left": {objects: objects{hour, deleted("a"), job(), bare("x")}, want: "evict:x Evicting"},
		"its time is up": {
			objects: objects{hour, deleted("a", drifted, since(time.Hour)), job().Replicas(2)}, want: "evict:j-0 evict:j-1 Evicting",
		},
		"never for money":        {objects: objects{hour, deleted("a", forMoney, since(48*time.Hour)), job()}, want: waits},
		"unless it cannot start": {objects: objects{hour, deleted("a", forMoney, since(time.Hour)), job().With(starting)}, want: goes},
		"or is safe to evict": {
			objects: objects{deleted("a", forMoney), job().Annotate(v1alpha1.AnnotationSafeToEvict, "true")}, want: goes,
		},
		"not under a spot warning": {objects: objects{deleted("a", forMoney, endsIn(2*time.Minute)), job()}, want: goes},
		"until maintenance nears": {
			objects: objects{deleted("a", drifted, endsIn(time.Hour)), job()}, want: waits, again: 50 * time.Minute,
		},
		"not on a dead node": {objects: objects{deleted("a").WithNode(downFor(time.Second)), job()}, want: goes},
		"within the terminationGracePeriod": {
			objects: objects{policy(v1alpha1.Disruption{TerminationGracePeriod: "1m"}), deleted("a"), job()}, want: "delete:j/30s Evicting",
		},
	})
}

func TestDeadlines(t *testing.T) {
	kept := func() PodBuilder { return bare("x").With(protected("true")) }
	spot, overdue := deleted("a", endsIn(2*time.Minute)), deleted("a", drifted, since(time.Hour), forcedIn(-time.Hour))
	last := deleted("a", endsIn(40*time.Second))
	run(t, map[string]scene{
		"protection holds while there is time": {objects: objects{spot, kept()}, want: "Blocked", again: 80 * time.Second},
		"and no longer":                        {objects: objects{last, kept()}, want: "delete:x/30s Evicting"},
		"nor does a budget": {
			objects: objects{last, deployment(1), webs("a", 1), budget(1, 1, 1)}, want: "delete:a-0/30s Evicting",
		},
		"nor the quarter": {objects: objects{last, deployment(2), webs("a", 2)}, want: "evict:a-0 evict:a-1 Evicting"},
		"nor a released pod's successor": {
			objects: objects{last, deployment(1), released("x", time.Minute).On("a")}, want: "evict:x Evicting",
		},
		"nor a webhook": {
			objects: objects{last, bare("x")}, attempts: attempts{"x": tried(drain.Evict, drain.Refused, 0)}, want: "delete:x/30s Evicting",
		},
		"a long grace period starts at once": {objects: objects{spot, kept().With(grace(600))}, want: "delete:x/2m0s Evicting"},
		"critical pods wait for nobody": {
			objects: objects{spot, bare("dns").Priority(critical), bare("x")}, want: "evict:x evict:dns Evicting",
		},
		"daemons are told in time too": {
			objects: objects{last, daemon("logs"), daemon("cni").Tolerate(""), kept().With(grace(1))}, want: "evict:logs Blocked",
		},
		"forceAfter is ahead": {
			objects: objects{deleted("a", drifted, forcedIn(time.Minute)), kept()}, want: "Blocked", again: time.Minute,
		},
		"past it, protected replicas leave in turn": {
			objects: objects{deleted("a", drifted, forcedIn(0)), deployment(2), web("a").On("a").With(protected("true")).Replicas(2)},
			want:    "evict:a-0 WaitingForSuccessors",
		},
		"and so do those under a budget that allows none": {
			objects: objects{deleted("a", drifted, forcedIn(0)), deployment(2), webs("a", 2), budget(2, 2, 2)},
			want:    "delete:a-0/30s WaitingForSuccessors",
		},
		"protected replicas that would end together leave in turn": {
			objects: objects{deleted("a", endsIn(9*time.Minute)), deployment(2), web("a").On("a").With(protected("true")).Replicas(2)},
			want:    "evict:a-0 WaitingForSuccessors",
		},
		"no annotation holds up the repair of a dead node": {
			objects: objects{deleted("a", drifted, repaired).WithNode(downFor(time.Minute)), kept()}, want: "evict:x Evicting",
		},
		"an hour after forceAfter": {
			objects: objects{overdue, kept().With(grace(600)), daemon("logs")}, want: "delete:logs/30s delete:x/30s Evicting",
		},
		"it was over before we restarted": {
			objects: objects{deleted("a", drifted, since(2*time.Hour), forcedIn(-2*time.Hour)), kept()}, want: "delete:x/30s Evicting",
		},
		"it caps a long grace period": {
			objects: objects{
				deleted("a", drifted, since(2*time.Hour), forcedIn(-time.Hour-30*time.Second)),
				bare("x").Terminating(time.Hour),
			},
			want: "done",
		},
	})
}

func TestDeadNodes(t *testing.T) {
	down := func(d time.Duration) MachineBuilder { return deleted("a").WithNode(downFor(d)) }
	run(t, map[string]scene{
		"its replicas go together": {
			objects: objects{down(time.Second), deployment(2), webs("a", 2)}, want: "evict:a-0 evict:a-1 Evicting",
		},
		"nothing stops on it": {objects: objects{down(time.Second), bare("x").Terminating(0), daemon("logs")}, want: "done"},
		"it may come back": {
			objects: objects{down(time.Minute), bare("x").With(protected("true"))}, want: "Blocked", again: 4 * time.Minute,
		},
		"it is lost": {objects: objects{down(5 * time.Minute), bare("x").With(protected("true"))}, want: "done"},
	})
}

func TestLoadBalancers(t *testing.T) {
	draining, registered := &cloud.Target{State: cloud.TargetDraining}, &cloud.Target{State: cloud.TargetRegistered}
	closed := func(d time.Duration) MachineBuilder { return deleted("a", since(time.Hour), closedFor(d)) }
	const waits = "WaitingForLoadBalancers"
	run(t, map[string]scene{
		"pods do not wait": {objects: objects{deleted("a"), bare("x")}, target: draining, want: "evict:x Evicting"},
		"daemons do": {
			objects: objects{closed(time.Minute), daemon("proxy")}, target: draining, want: waits, again: 7 * time.Minute,
		},
		"within the timeout": {
			objects: objects{closed(8 * time.Minute), daemon("proxy")}, target: draining, want: "evict:proxy Evicting",
		},
		"and any deadline":           {objects: objects{deleted("a", endsIn(0))}, target: draining, want: "done"},
		"not on a dead node":         {objects: objects{deleted("a").WithNode(downFor(time.Second))}, target: draining, want: "done"},
		"it is still registered":     {objects: objects{closed(time.Minute)}, target: registered, want: waits, again: time.Minute},
		"nobody will deregister it":  {objects: objects{closed(2 * time.Minute)}, target: registered, want: "done"},
		"deleted while we were down": {objects: objects{deleted("a", since(time.Hour))}, target: registered, want: waits},
	})
}

func TestAnEvictionReliesOnAReplicaThatStays(t *testing.T) {
	plan := scene{objects: objects{deleted("a", forMoney), deployment(3), webs("a", 3), budget(0, 3, 3)}}.decide().Plans[0]
	for _, step := range plan.Steps {
		if step.ReliesOn == nil || step.ReliesOn.Name != "a-2" {
			t.Errorf("the eviction of %s relies on %+v, want a-2", step.Pod.Name, step.ReliesOn)
		}
	}
}
