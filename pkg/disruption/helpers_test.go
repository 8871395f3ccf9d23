package disruption_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

type objects = []runtime.Object

// unbudgeted returns a Provisioner of the c5 family that lets all of its nodes go at once.
func unbudgeted(name string, changes ...func(*v1alpha1.Disruption)) ProvisionerBuilder {
	provisioner := Provisioner(name).Families("c5")
	provisioner.Spec.Disruption.RepairAfter = "30m"
	budget("100%")(&provisioner.Spec.Disruption)
	for _, change := range changes {
		change(&provisioner.Spec.Disruption)
	}
	return provisioner
}

func budget(nodes string, reasons ...v1alpha1.DisruptionReason) func(*v1alpha1.Disruption) {
	return func(d *v1alpha1.Disruption) { d.Budgets = []v1alpha1.Budget{{Nodes: nodes, Reasons: reasons}} }
}

// movable returns a pod that may be evicted to save money though it is a lone replica.
func movable(name string) PodBuilder {
	return Pod(name).Annotate(v1alpha1.AnnotationSafeToEvict, "true")
}

// running returns one pod of each of these CPU sizes on a node.
func running(node string, cpus ...string) *corev1.PodList {
	return &corev1.PodList{Items: lo.Map(cpus, func(cpu string, i int) corev1.Pod {
		return *movable(fmt.Sprintf("%s-%d", node, i)).Requests(cpu, "100Mi").On(node).Pod
	})}
}

// full returns c5.large nodes named prefix0 and so on, which cannot be consolidated.
func full(prefix string, count int, changes ...func(MachineBuilder)) objects {
	var items objects
	for i := range count {
		machine := Machine(fmt.Sprintf("%s%d", prefix, i), "c5.large", ZoneA)
		for _, change := range changes {
			change(machine)
		}
		items = append(items, machine, running(machine.Name, "1900m"))
	}
	return items
}

func annotateNode(key string) func(NodeBuilder) {
	return func(node NodeBuilder) { node.Annotations = map[string]string{key: "true"} }
}

func chosenFor(reason v1alpha1.DisruptionReason) func(*v1alpha1.Machine) {
	return func(machine *v1alpha1.Machine) {
		machine.Status.Disruption = &v1alpha1.MachineDisruption{Action: "earlier", Reason: reason, Message: "under way"}
	}
}

// scenario is a cluster and what should be decided for it.
type scenario struct {
	objects objects
	// actions are written as "Reason: nodes -> replacement types".
	actions []string
	// verdicts are by node, as "Code" or "Code: part of the message".
	verdicts map[string]string
}

func run(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { s.check(t, Snapshot(s.objects...)) })
	}
}

// longUnchanged is how long a node's pods must stay for the smallest savings to be taken.
const longUnchanged = 16 * time.Hour

// runUnchanged is run for clusters that have been at rest for long.
func runUnchanged(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { s.check(t, unchangedFor(longUnchanged, Snapshot(s.objects...))) })
	}
}

// unchangedFor sets how long the pods of every node have been unchanged.
func unchangedFor(age time.Duration, snapshot *cluster.Snapshot) *cluster.Snapshot {
	for _, node := range snapshot.Nodes {
		node.PodsChanged = snapshot.Now.Add(-age)
	}
	return snapshot
}

func (s scenario) check(t *testing.T, snapshot *cluster.Snapshot) *disruption.Decision {
	t.Helper()
	decision := disruption.Decide(snapshot)
	if diff := cmp.Diff(s.actions, lo.Map(decision.Actions, summary), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("actions (-want +got):\n%s", diff)
	}
	for node, want := range s.verdicts {
		code, part, _ := strings.Cut(want, ": ")
		if got, _ := decision.Verdict(node); string(got.Code) != code || !strings.Contains(got.Message, part) {
			t.Errorf("%s has the verdict %s: %s, want %s", node, got.Code, got.Message, want)
		}
	}
	for _, verdict := range decision.Verdicts {
		if verdict.Code == "" || verdict.Message == "" {
			t.Errorf("%s has no verdict", verdict.Node.Name)
		}
	}
	return decision
}

func summary(action *disruption.Action, _ int) string {
	nodes := lo.Map(action.Nodes, func(node *cluster.Node, _ int) string { return node.Name })
	types := lo.Map(action.Replacements, func(machine *scheduling.Machine, _ int) string { return machine.Offering.Type.Name })
	slices.Sort(nodes)
	slices.Sort(types)
	return strings.TrimSuffix(fmt.Sprintf("%s: %s -> %s", action.Reason, strings.Join(nodes, " "), strings.Join(types, " ")), " -> ")
}
