package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	softApart = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
		"[{weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}}}]}}"
	onlyC5 = "requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c5]}]"
)

func TestEveryFormatNamesWhatIsNotKept(t *testing.T) {
	input := clitest.Provisioner(onlyC5) + clitest.Deployment(6, "cpu: 100m", softApart)
	r, _ := planned(t, input)
	want := []unkept{{
		Workloads: []string{"default/web"}, Preference: "another node than the pods with any label", Pods: 6,
		Reason: scheduling.TooExpensive, PricePerHour: 0.255,
	}}
	if diff := cmp.Diff(want, r.UnkeptPreferences); diff != "" {
		t.Errorf("unkept preferences (-want +got):\n%s", diff)
	}
	for _, format := range []string{"table", "html"} {
		got := clitest.Run(t, New(), input, "-f", "-", "-o", format).Stdout
		if !strings.Contains(got, want[0].Preference) || !strings.Contains(got, "$0.2550 an hour more") {
			t.Errorf("the %s lacks the preference or its price:\n%s", format, got)
		}
	}
}

// runningOn is a cluster of c5.large nodes in three zones, with so many small replicas on each.
func runningOn(podSpec string, replicas ...int) string {
	var text strings.Builder
	for n, count := range replicas {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Node, metadata: {name: n%d, labels: {kubernetes.io/hostname: n%[1]d, "+
			"node.kubernetes.io/instance-type: c5.large, topology.kubernetes.io/zone: us-east-1%c}}, "+
			"status: {allocatable: {cpu: 1930m, memory: 3Gi, pods: 29}, conditions: [{type: Ready, status: 'True'}]}}\n", n, 'a'+n%3)
		for i := range count {
			fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Pod, metadata: {name: web-%d-%d, ownerReferences: [{apiVersion: apps/v1, "+
				"kind: ReplicaSet, name: web, uid: web, controller: true}]}, spec: {nodeName: n%[1]d, "+
				"containers: [{name: main, resources: {requests: {cpu: 100m}}}], %[3]s}}\n", n, i, podSpec)
		}
	}
	return text.String()
}

func TestLostSpreadIsNoSaving(t *testing.T) {
	const price = 0.085
	for name, c := range map[string]struct {
		placement, running string
		after, further     int
	}{
		"a preference that is met":  {"Resilient", runningOn(softApart, 1, 1, 1, 1, 1, 1), 6, 3},
		"one that is met in part":   {"Resilient", runningOn(softApart, 2, 2, 2, 2, 2, 1, 1), 6, 3},
		"no rule":                   {"Resilient", runningOn("", 1, 1, 1, 1), 2, 0},
		"no rule, and the cheapest": {"Cheapest", runningOn("", 1, 1, 1, 1), 2, 1},
		"no spread to lose":         {"Cheapest", runningOn("", 4, 0), 1, 0},
	} {
		r, _ := planned(t, clitest.Provisioner(onlyC5+", placement: "+c.placement)+c.running)
		if further := int(r.Comparison.FurtherSavingPerHour/price + 0.5); r.Comparison.After.Nodes != c.after || further != c.further {
			t.Errorf("%s: %d nodes, and %d fewer with less spread; want %d and %d",
				name, r.Comparison.After.Nodes, further, c.after, c.further)
		}
	}
}
