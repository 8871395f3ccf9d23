package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// dumpLimit is the most rows that a failed test prints of each kind.
const dumpLimit = 30

// list does not use the test's context, which has ended by the time that a failure is dumped.
func (e *Env) list(into client.ObjectList, options ...client.ListOption) {
	e.t.Helper()
	e.Must(e.Client.List(context.Background(), into, options...))
}

// owns reports whether the nodes of a Provisioner, or of a pool named Kind/name, are this test's. In a sandbox of its own, all are.
func (e *Env) owns(provisioner string) bool {
	return !e.shared || slices.ContainsFunc(e.created, func(object client.Object) bool {
		kind := object.GetObjectKind().GroupVersionKind().Kind
		return kind == "Provisioner" && object.GetName() == provisioner || kind+"/"+object.GetName() == provisioner
	})
}

// Machines returns the test's Machines.
func (e *Env) Machines() []v1alpha1.Machine {
	e.t.Helper()
	var all v1alpha1.MachineList
	e.list(&all)
	return slices.DeleteFunc(all.Items, func(m v1alpha1.Machine) bool { return !e.owns(m.Supplier()) })
}

// Nodes returns the test's Nodes.
func (e *Env) Nodes() []corev1.Node {
	e.t.Helper()
	var nodes corev1.NodeList
	var selector client.MatchingLabels
	if e.shared {
		selector = client.MatchingLabels{LabelTest: e.Name}
	}
	e.list(&nodes, selector)
	return nodes.Items
}

// Pods returns the test's pods: those of its namespace or, in a sandbox of its own, all.
func (e *Env) Pods() []corev1.Pod {
	e.t.Helper()
	var pods corev1.PodList
	namespace := metav1.NamespaceAll
	if e.shared {
		namespace = e.Name
	}
	e.list(&pods, client.InNamespace(namespace))
	return pods.Items
}

// Events returns the events about the objects with this name.
func (e *Env) Events(name string) []corev1.Event {
	e.t.Helper()
	var events corev1.EventList
	e.list(&events, client.MatchingFields{"involvedObject.name": name})
	return events.Items
}

// Launched returns every instance that the test has ever had, in the order of their launch.
func (e *Env) Launched() []awssim.Instance {
	return slices.DeleteFunc(e.AWS.Instances(), func(i awssim.Instance) bool {
		return !e.owns(lo.CoalesceOrEmpty(i.Tags[v1alpha1.TagProvisioner], i.Tags[v1alpha1.TagOwner], "ManagedMachinePool/"+i.NodeGroup))
	})
}

// Instances returns the test's instances that are neither terminated nor shutting down.
func (e *Env) Instances() []awssim.Instance {
	return slices.DeleteFunc(e.Launched(), awssim.Instance.Ended)
}

// Bill returns what Instances cost, in dollars an hour.
func (e *Env) Bill() float64 {
	return lo.SumBy(e.Instances(), func(i awssim.Instance) float64 { return i.PricePerHour })
}

// dump describes the test's part of the sandbox.
func (e *Env) dump() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	section := func(title string, rows []string) {
		fmt.Fprintf(table, "\n%s: %d\n", title, len(rows))
		for _, row := range lo.Subset(rows, -dumpLimit, dumpLimit) {
			fmt.Fprintln(table, " ", row)
		}
	}
	var provisioners v1alpha1.ProvisionerList
	if e.Client.List(context.Background(), &provisioners) == nil {
		section("Provisioners", lo.FilterMap(provisioners.Items, func(p v1alpha1.Provisioner, _ int) (string, bool) {
			return p.Name + "\t" + describeConditions(p.Status.Conditions), e.owns(p.Name)
		}))
		section("Machines", lo.Map(e.Machines(), describeMachine))
	}
	section("Instances", lo.Map(e.Launched(), func(i awssim.Instance, _ int) string {
		return strings.Join([]string{i.ID, i.Type, i.Zone, i.CapacityType, i.State, i.PrivateDNSName}, "\t")
	}))
	section("Nodes", lo.Map(e.Nodes(), describeNode))
	section("Pods that are not simply running", lo.FilterMap(e.Pods(), describePod))
	section("AWS errors", lo.FilterMap(e.AWS.Requests().Recent, func(r awssim.Request, _ int) (string, bool) {
		return r.Action + "\t" + r.ErrorCode + "\t" + r.ErrorMessage, r.ErrorCode != ""
	}))
	section("The nodes' troubles", e.logLines("nodes", func(line string) bool { return !strings.Contains(line, "level=INFO") }))
	section("The controller's log", e.logLines("controller", func(line string) bool {
		return !e.shared || strings.Contains(line, e.Name) || strings.Contains(line, `"ERROR"`)
	}))
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

func (e *Env) logLines(program string, keep func(string) bool) []string {
	text, _ := os.ReadFile(e.Sandbox.ControlPlane.LogFile(program)) // a program that never ran has none
	return lo.FilterMap(strings.Split(string(text), "\n"), func(line string, _ int) (string, bool) {
		return lo.Ellipsis(line, 400), line != "" && keep(line)
	})
}

func describeConditions(conditions []metav1.Condition) string {
	return strings.Join(lo.Map(conditions, func(c metav1.Condition, _ int) string {
		if c.Status == metav1.ConditionTrue {
			return c.Type
		}
		return fmt.Sprintf("%s=%s(%s: %s)", c.Type, c.Status, c.Reason, c.Message)
	}), " ")
}

func deleting(object metav1.Object) string {
	if object.GetDeletionTimestamp() != nil {
		return " (deleting)"
	}
	return ""
}

func describeMachine(m v1alpha1.Machine, _ int) string {
	cells := []string{m.Name + deleting(&m), m.Status.InstanceID, m.Status.NodeName, describeConditions(m.Status.Conditions)}
	return strings.Join(cells, "\t")
}

func describeNode(n corev1.Node, _ int) string {
	taints := lo.Map(n.Spec.Taints, func(taint corev1.Taint, _ int) string { return taint.ToString() })
	return fmt.Sprintf("%s%s\tready=%t\tcordoned=%t\t%s", n.Name, deleting(&n), kubelet.Ready(&n), n.Spec.Unschedulable, taints)
}

func describePod(p corev1.Pod, _ int) (string, bool) {
	scheduled, _ := lo.Find(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	message := lo.Ellipsis(p.Status.Message+scheduled.Message, 200)
	return fmt.Sprintf("%s%s\t%s\t%s\t%s", p.Name, deleting(&p), p.Status.Phase, p.Spec.NodeName, message),
		!running(p)
}

func running(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}
