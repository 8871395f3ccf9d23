package disruption_test

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func oldImage(machine *v1alpha1.Machine) { machine.Status.ImageID = "ami-old" }

func outdated(machine MachineBuilder) { machine.With(oldImage) }

func TestWhatDrifts(t *testing.T) {
	require := func(key string, operator v1alpha1.Operator, values ...string) func(*v1alpha1.Provisioner) {
		return func(p *v1alpha1.Provisioner) { ProvisionerBuilder{Provisioner: p}.Require(key, operator, values...) }
	}
	for name, test := range map[string]struct {
		edit  func(*v1alpha1.Provisioner)
		cause string
	}{
		"nothing": {func(*v1alpha1.Provisioner) {}, ""},
		"weight and limits": {
			func(p *v1alpha1.Provisioner) { p.Spec.Weight, p.Spec.Limits = 7, Resources("cpu", "100") }, "",
		},
		"a default spelt out":              {func(p *v1alpha1.Provisioner) { p.Spec.Provider.MetadataOptions.HTTPTokens = "required" }, ""},
		"a requirement that it meets":      {require(corev1.LabelTopologyZone, v1alpha1.OpIn, ZoneA, ZoneB), ""},
		"the same in its beta spelling":    {require(corev1.LabelFailureDomainBetaZone, v1alpha1.OpIn, ZoneA), ""},
		"a label that pods may ask for":    {require("team", v1alpha1.OpExists), ""},
		"another subnet beside its own":    {func(p *v1alpha1.Provisioner) { p.Status.Subnets[1].ID = "subnet-new" }, ""},
		"security groups that are unknown": {func(p *v1alpha1.Provisioner) { p.Status.SecurityGroups = nil }, ""},
		"the order of security groups":     {func(p *v1alpha1.Provisioner) { slices.Reverse(p.Status.SecurityGroups) }, ""},
		"another architecture's image":     {func(p *v1alpha1.Provisioner) { p.Status.AMIs[1].ID = "ami-new" }, ""},

		"labels": {
			func(p *v1alpha1.Provisioner) { p.Spec.Labels = map[string]string{"a": "b"} }, "spec.labels changed",
		},
		"user data": {
			func(p *v1alpha1.Provisioner) { p.Spec.Provider.UserData = "#!/bin/sh" }, "spec.provider.userData changed",
		},
		"a requirement that it fails": {
			require(corev1.LabelTopologyZone, v1alpha1.OpNotIn, ZoneA),
			"no longer allow topology.kubernetes.io/zone=us-east-1a",
		},
		"a label that every node has": {require("team", v1alpha1.OpIn, "web"), "no longer allow team="},
		"its image":                   {func(p *v1alpha1.Provisioner) { p.Status.AMIs[0].ID = "ami-new" }, "ami-new is now selected"},
		"its subnet": {
			func(p *v1alpha1.Provisioner) { p.Status.Subnets[0].ID = "subnet-new" },
			"subnet-us-east-1a is no longer selected",
		},
		"security groups": {
			func(p *v1alpha1.Provisioner) { p.Status.SecurityGroups = []string{"sg-1"} }, "security groups are now sg-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			provisioner := unbudgeted("default")
			provisioner.Status.SecurityGroups = []string{"sg-1", "sg-2"}
			nodes := full("n", 1, func(m MachineBuilder) {
				m.Spec.Fingerprint = disruption.Fingerprint(provisioner.Provisioner)
				m.Status.SubnetID, m.Status.SecurityGroups = "subnet-"+ZoneA, []string{"sg-1", "sg-2"}
			})
			want := scenario{verdicts: map[string]string{"n0": "NothingCheaper"}}
			if test.cause != "" {
				want = scenario{
					actions:  []string{"Drifted: n0 -> c5.large"},
					verdicts: map[string]string{"n0": "Disrupting: " + test.cause},
				}
			}
			want.check(t, Snapshot(append(nodes, provisioner.With(test.edit))...))
		})
	}
}

func TestRolling(t *testing.T) {
	agent := Pod("agent").Requests("500m", "")
	reserved := func(m MachineBuilder) { m.PaidAs(v1alpha1.Reserved).Spec.CapacityReservation = "cr-1" }
	noCapacity := func(p *v1alpha1.Provisioner) {
		p.Status.Backoff = &v1alpha1.Backoff{Failures: 1, Until: metav1.NewTime(Now.Add(time.Minute)), Message: "nodes failed to join"}
	}
	for name, s := range map[string]scenario{
		"one node tries a new image, even when its pods would fit elsewhere": {
			objects:  append(full("n", 3, outdated), unbudgeted("default"), Node("theirs", "c5.9xlarge", ZoneA)),
			actions:  []string{"Drifted: n0 -> c5.large"},
			verdicts: map[string]string{"n1": "Halted: ami-amd64 is now selected, but no node with the new settings"},
		},
		"the rest wait while it boots": {
			objects: slices.Concat(full("n", 2, outdated), full("first", 1, outdated, func(m MachineBuilder) {
				m.With(chosenFor(v1alpha1.ReasonDrifted))
			}),
				objects{unbudgeted("default"), Machine("new", "c5.large", ZoneA).Launched(), Node("theirs", "c5.9xlarge", ZoneA)}),
			verdicts: map[string]string{"n0": "Halted", "n1": "Halted"},
		},
		"and while launches back off": {
			objects:  append(full("n", 2, outdated), unbudgeted("default").With(noCapacity)),
			verdicts: map[string]string{"n0": "Halted: nodes failed to join"},
		},
		"once one works, the budget is the limit": {
			objects: slices.Concat(full("n", 3, outdated), full("new", 1), objects{unbudgeted("default", budget("2")).Types("c5.large")}),
			actions: []string{"Drifted: n0 n1 -> c5.large c5.large"}, verdicts: map[string]string{"n2": "Budget: for the reason Drifted"},
		},
		"a Provisioner that cannot launch starves no other": {
			objects: slices.Concat(full("a", 2, outdated, func(m MachineBuilder) { m.Of("failing") }), full("b", 1, outdated),
				objects{unbudgeted("failing").With(noCapacity), unbudgeted("default")}),
			actions: []string{"Drifted: b0 -> c5.large"},
		},
		"a limit with room for one more node": {
			objects: slices.Concat(full("n", 3, outdated),
				full("new", 1), objects{unbudgeted("default").Types("c5.large").Limits("nodes", "5")}),
			actions: []string{"Drifted: n0 -> c5.large"}, verdicts: map[string]string{"n2": "Limit: limit"},
		},
		"spot that the requirements are silent about": {
			objects: append(full("n", 1, func(m MachineBuilder) { m.PaidAs(v1alpha1.Spot) }), unbudgeted("default")),
			actions: []string{"Drifted: n0 -> c5.large"},
		},
		"a reservation that has ended": {
			objects: append(full("n", 1, reserved), unbudgeted("default")),
			actions: []string{"Drifted: n0 -> c5.large"}, verdicts: map[string]string{"n0": "Disrupting: reservation cr-1 has ended"},
		},
		"one that lasts": {objects: append(full("n", 1, reserved), unbudgeted("default").With(func(p *v1alpha1.Provisioner) {
			p.Status.CapacityReservations = []v1alpha1.CapacityReservation{{ID: "cr-1", InstanceType: "c5.large", Zone: ZoneA, Slots: 1}}
		}))},
		"a DaemonSet that no longer fits": {
			objects: append(full("n", 1),
				unbudgeted("default"), agent.DaemonSet(), agent.Named("agent-n0").OwnedBy("DaemonSet", "agent").MadeFor("n0")),
			actions: []string{"Drifted: n0 -> c5.xlarge"},
			verdicts: map[string]string{
				"n0": "Disrupting: agent no longer fits: replace 1 node with 1, which evicts 1 pod and costs $0.0850 an hour more",
			},
		},
		"a DaemonSet that will preempt": {
			objects: append(full("n", 1), unbudgeted("default"), agent.Named("vital").Priority(1000).DaemonSet()),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s.check(t, State(state.Options{}, s.objects...).Snapshot(Now, cluster.DefaultPolicy()))
		})
	}
}

func TestExpiryIsSpreadOutAndNeverLate(t *testing.T) {
	const nodes, lifetime = 40, 100 * time.Hour
	provisioner := unbudgeted("default", func(d *v1alpha1.Disruption) { d.ExpireAfter = "100h" })
	cache := State(state.Options{}, append(full("n", nodes), provisioner)...)
	expiredAt := func(age time.Duration) int {
		decision := disruption.Decide(cache.Snapshot(Now.Add(age-time.Hour), cluster.DefaultPolicy()))
		return lo.CountBy(decision.Verdicts, func(v disruption.Verdict) bool { return v.Due == v1alpha1.ReasonExpired && v.Action != nil })
	}
	early, middle, end := expiredAt(94*time.Hour), expiredAt(97*time.Hour+30*time.Minute), expiredAt(lifetime)
	if early != 0 || middle < 10 || middle > 30 || end != nodes {
		t.Errorf("%d, %d and %d nodes have expired, want none, about half and all", early, middle, end)
	}
	Update(cache, provisioner.With(func(p *v1alpha1.Provisioner) { budget("10%", v1alpha1.ReasonExpired)(&p.Spec.Disruption) }))
	if got := expiredAt(lifetime); got != nodes/10 {
		t.Errorf("%d nodes expire at once under a budget of 10%%", got)
	}
}

func TestRepair(t *testing.T) {
	sickFor := func(since time.Duration) func(MachineBuilder) {
		return func(m MachineBuilder) { m.Node.NotReady(since) }
	}
	badKernel := func(m MachineBuilder) {
		m.Node.Status.Conditions = append(m.Node.Status.Conditions,
			corev1.NodeCondition{Type: "KernelReady", Status: corev1.ConditionFalse})
	}
	run(t, map[string]scenario{
		"too soon": {
			objects:  append(full("n", 1, sickFor(29*time.Minute)), unbudgeted("default")),
			verdicts: map[string]string{"n0": "Unavailable: Ready is False"},
		},
		"in time, in spite of a PodDisruptionBudget": {
			objects: append(full("n", 1, sickFor(time.Hour)), unbudgeted("default", budget("10%")), PDB("pdb", "n0-0", 0)),
			actions: []string{"Unhealthy: n0 -> c5.large"},
		},
		"never": {
			objects: append(full("n", 1, sickFor(time.Hour)),
				unbudgeted("default", func(d *v1alpha1.Disruption) { d.RepairAfter = v1alpha1.Never })),
			verdicts: map[string]string{"n0": "Unavailable: repairAfter is Never"},
		},
		"a dead node at a limit makes way": {
			objects: append(full("n", 1, sickFor(time.Hour)), unbudgeted("default").Limits("nodes", "1")),
			actions: []string{"Unhealthy: n0"},
		},
		"one that still runs its pods does not": {
			objects:  append(full("n", 1, badKernel), unbudgeted("default").Limits("nodes", "1")),
			verdicts: map[string]string{"n0": "NoPlace: KernelReady is False"},
		},
		"a fifth of the nodes": {
			objects: slices.Concat(full("n", 2, sickFor(time.Hour)), full("ok", 8), objects{unbudgeted("default")}),
			actions: []string{"Unhealthy: n0 -> c5.large", "Unhealthy: n1 -> c5.large"},
		},
		"with more than a fifth unhealthy, dead nodes go one at a time": {
			objects: slices.Concat(full("n", 2, sickFor(time.Hour)),
				full("recent", 1, sickFor(time.Minute)), full("ok", 7), objects{unbudgeted("default")}),
			actions:  []string{"Unhealthy: n0 -> c5.large"},
			verdicts: map[string]string{"n1": "Halted: one at a time while more than a fifth"},
		},
		"and those that still run their pods stay": {
			objects:  slices.Concat(full("n", 3, badKernel), full("ok", 7), objects{unbudgeted("default")}),
			verdicts: map[string]string{"n0": "Halted: more than a fifth"},
		},
		"nodes under repair count towards that fifth": {
			objects: slices.Concat(full("n", 1, sickFor(time.Hour)), full("ok", 7), objects{unbudgeted("default")},
				full("first", 2, sickFor(time.Hour), func(m MachineBuilder) { m.With(chosenFor(v1alpha1.ReasonUnhealthy)) })),
			verdicts: map[string]string{"n0": "Halted: more than a fifth"},
		},
		"half of a small Provisioner is dead, and holds the limit": {
			objects: slices.Concat(full("n", 2, sickFor(time.Hour)), full("ok", 2), objects{unbudgeted("default").Limits("nodes", "4")}),
			actions: []string{"Unhealthy: n0"},
		},
		"when no node is ready, none goes before its pods have a place": {
			objects:  append(full("n", 3, sickFor(time.Hour)), unbudgeted("default").Limits("nodes", "3")),
			verdicts: map[string]string{"n0": "Halted: no node is ready"},
		},
		"no annotation keeps a dead node": {
			objects: objects{
				unbudgeted("default"), Pod("db").Requests("1", "").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").On("a"),
				Machine("a", "c5.large", ZoneA).WithNode(
					annotateNode(v1alpha1.AnnotationDoNotDisrupt),
				).WithNode(func(n NodeBuilder) { n.NotReady(time.Hour) }),
			},
			actions: []string{"Unhealthy: a -> c5.large"},
		},
		"an unhealthy node uses up the budget for healthy ones": {
			objects: append(full("n", 1, sickFor(time.Minute)),
				unbudgeted("default", budget("1")), Machine("a", "c5.9xlarge", ZoneA), running("a", "1")),
			verdicts: map[string]string{"a": "Budget"},
		},
	})
}
