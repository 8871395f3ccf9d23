package constraints_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const (
	zone     = corev1.LabelTopologyZone
	hostname = corev1.LabelHostname
)

type objects = []runtime.Object

// fixture is three nodes and a pending pod. Nodes a1 and a2 are in zone A, and b is in zone B and has a taint.
type fixture struct {
	*constraints.ClusterState
	pod *cluster.Pod
}

func newFixture(items ...runtime.Object) fixture {
	nodes := objects{
		Node("a1", "c5.large", ZoneA).Label("disk", "ssd"),
		Node("a2", "c5.large", ZoneA),
		Node("b", "c5.large", ZoneB).Taint("team", "x"),
	}
	snapshot := Snapshot(append(nodes, items...)...)
	state := constraints.NewClusterState(snapshot)
	for _, node := range snapshot.Nodes {
		state.AddObserved(node)
	}
	state.Commit()
	return fixture{state, snapshot.Pending[0]}
}

// nodesWhere returns the names of the nodes that pass a test, separated by spaces.
func (f fixture) nodesWhere(passes func(*constraints.NodeInfo) bool) string {
	var names []string
	for _, name := range []string{"a1", "a2", "b"} {
		if passes(f.Node(name)) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func (f fixture) termsAllow(node *constraints.NodeInfo) bool {
	for _, term := range f.Required(f.pod.Shape) {
		if !term.Allows(term.Counter.Key.Of(node)) {
			return false
		}
	}
	return true
}

func TestNodeRules(t *testing.T) {
	for name, test := range map[string]struct {
		pod  PodBuilder
		want string
	}{
		"no rules":            {Pod("p"), "a1 a2"},
		"toleration":          {Pod("p").Tolerate("team"), "a1 a2 b"},
		"another toleration":  {Pod("p").Tolerate("other"), "a1 a2"},
		"node selector":       {Pod("p").Select("disk", "ssd"), "a1"},
		"NotIn":               {Pod("p").Require("disk", corev1.NodeSelectorOpNotIn, "ssd"), "a2"},
		"selected but taints": {Pod("p").Select(zone, ZoneB), ""},
		"both must match":     {Pod("p").Select(zone, ZoneA).Require("disk", corev1.NodeSelectorOpDoesNotExist), "a2"},
		"a preference":        {Pod("p").Prefer("disk", corev1.NodeSelectorOpIn, "ssd"), "a1 a2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(test.pod)
			rules := constraints.NodeRulesOf(f.pod.Shape.Needs)
			if got := f.nodesWhere(rules.Admit); got != test.want {
				t.Errorf("admitted %q, want %q", got, test.want)
			}
			if got := f.nodesWhere(f.Admitting(rules).Has); got != test.want {
				t.Errorf("the cached scope has %q, want %q", got, test.want)
			}
		})
	}
}

func TestRequiredTerms(t *testing.T) {
	replica := func(node string) PodBuilder { return Pod("p").Named("on-" + node).On(node) }
	threeDomains := func(s *corev1.TopologySpreadConstraint) { s.MinDomains = new(int32(3)) }
	honorTaints := func(s *corev1.TopologySpreadConstraint) { s.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }
	anyNamespace := func(pod *corev1.Pod) {
		pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{}
	}
	for name, test := range map[string]struct {
		objects objects
		want    string
	}{
		"spread over zones":              {objects{replica("a1"), Pod("p").Spread(zone)}, "b"},
		"spread over nodes":              {objects{replica("a1"), Pod("p").Spread(hostname)}, "a2 b"},
		"even spread":                    {objects{replica("a1"), replica("b"), Pod("p").Spread(zone)}, "a1 a2 b"},
		"too few domains":                {objects{replica("a1"), replica("b"), Pod("p").Spread(zone, threeDomains)}, ""},
		"a tainted zone is no domain":    {objects{replica("a1"), Pod("p").Spread(zone, honorTaints)}, "a1 a2 b"},
		"spread ignores terminating":     {objects{replica("a1").Terminating(time.Minute), Pod("p").Spread(zone)}, "a1 a2 b"},
		"spread needs the label":         {objects{Pod("p").Spread("disk")}, "a1"},
		"affinity":                       {objects{Pod("db").On("a1"), Pod("p").Near("db", zone)}, "a1 a2"},
		"affinity to nothing":            {objects{Pod("p").Near("db", zone)}, ""},
		"first of a group":               {objects{Pod("p").Near("p", zone)}, "a1 a2 b"},
		"second of a group":              {objects{replica("b"), Pod("p").Near("p", zone)}, "b"},
		"another namespace":              {objects{Pod("db").In("other").On("b"), Pod("p").Near("db", zone)}, ""},
		"a namespace selector":           {objects{Pod("db").In("other").On("b"), Pod("p").Near("db", zone).With(anyNamespace)}, "b"},
		"anti-affinity":                  {objects{Pod("db").On("a1"), Pod("p").Avoid("db", hostname)}, "a2 b"},
		"anti-affinity sees terminating": {objects{Pod("db").On("a1").Terminating(time.Minute), Pod("p").Avoid("db", zone)}, "b"},
		"another pod's anti-affinity":    {objects{Pod("db").Avoid("p", zone).On("a1"), Pod("p")}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(test.objects...)
			if got := f.nodesWhere(f.termsAllow); got != test.want {
				t.Errorf("allowed %q, want %q", got, test.want)
			}
		})
	}
}

func TestRollbackUndoesEachChange(t *testing.T) {
	for name, test := range map[string]struct {
		change func(fixture)
		want   string
	}{
		"place":   {func(f fixture) { f.Place(f.pod, f.Node("a2")) }, "b"},
		"remove":  {func(f fixture) { f.Remove(f.Node("a1")) }, "a1 a2 b"},
		"uncount": {func(f fixture) { f.Uncount(f.Node("a1").Pods()[0], f.Node("a1")) }, "a1 a2 b"},
		"reserve": {func(f fixture) { f.Reserve(f.pod.Shape, 1, f.Node("a2")) }, "a2 b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(Pod("p").Named("old").On("a1"), Pod("p").Requests("1", "1Gi").Avoid("p", hostname))
			before := f.nodesWhere(f.termsAllow)
			freeBefore := f.Node("a2").Free.MilliCPU
			checkpoint := f.Checkpoint()
			test.change(f)
			if got := f.nodesWhere(f.termsAllow); got != test.want {
				t.Errorf("after the change: allowed %q, want %q", got, test.want)
			}
			f.Rollback(checkpoint)
			if got := f.nodesWhere(f.termsAllow); got != before || f.Node("a2").Free.MilliCPU != freeBefore {
				t.Errorf("after the rollback: allowed %q with %v free, want %q", got, f.Node("a2").Free, before)
			}
		})
	}
}

func TestPortClash(t *testing.T) {
	tcp := func(ip string, port int32) cluster.HostPort {
		return cluster.HostPort{IP: ip, Protocol: corev1.ProtocolTCP, Port: port}
	}
	taken := []cluster.HostPort{tcp(cluster.AnyAddress, 80), tcp("10.0.0.1", 443)}
	for port, want := range map[cluster.HostPort]bool{
		tcp("10.0.0.2", 80):          true,
		tcp("10.0.0.1", 443):         true,
		tcp(cluster.AnyAddress, 443): true,
		tcp("10.0.0.2", 443):         false,
		tcp(cluster.AnyAddress, 81):  false,

		{IP: cluster.AnyAddress, Protocol: corev1.ProtocolUDP, Port: 80}: false,
	} {
		if _, got := constraints.PortClash([]cluster.HostPort{port}, taken); got != want {
			t.Errorf("%v: got %t, want %t", port, got, want)
		}
	}
}

func TestVolumeLimits(t *testing.T) {
	f := newFixture(
		CSINode("a1", 1), CSINode("a2", 1),
		Volume("old", ZoneA), BoundClaim("old"), Pod("db").Mount("old").On("a1"),
		Volume("new", ZoneA), BoundClaim("new"), Pod("p").Mount("new"))
	got := f.nodesWhere(func(node *constraints.NodeInfo) bool {
		driver, _ := node.VolumeExcess(f.pod.Volumes)
		return driver == ""
	})
	if want := "a2 b"; got != want {
		t.Errorf("the volume attaches to %q, want %q", got, want)
	}
}

func TestAStaticVolumeGoesToOneClaim(t *testing.T) {
	f := newFixture(StaticClass("local"), AvailableVolume("v", "local", ZoneB), Claim("data", "local"), Pod("p").Mount("data"))
	rival := *f.pod.Volumes.Claims[0]
	rival.Name.Name = "rival"
	served := func(node *constraints.NodeInfo) bool {
		return f.TryClaims([]*cluster.Claim{&rival}, node.VolumeTarget()).Unmet == nil
	}
	if got := f.nodesWhere(served); got != "b" {
		t.Errorf("the free volume serves %q, want b", got)
	}
	f.Place(f.pod, f.Node("b"))
	if got := f.nodesWhere(served); got != "" {
		t.Errorf("the taken volume still serves %q", got)
	}
}

func TestRoomIndexFindsTheFullestNodeThatFits(t *testing.T) {
	f := newFixture(Pod("big").Requests("1500m", "").On("b"), Pod("small").Requests("500m", "").On("a2"), Pod("p"))
	index := constraints.NewRoomIndex(append([]*constraints.NodeInfo(nil), f.Nodes...))
	f.OnChange = index.Update
	expect := func(milliCPU int64, want string) {
		t.Helper()
		var names []string
		request := catalog.Resources{MilliCPU: milliCPU}
		for node, next := index.Next(0, request); node != nil; node, next = index.Next(next, request) {
			names = append(names, node.Node.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%dm fits %q, want %q", milliCPU, got, want)
		}
	}
	expect(100, "b a2 a1")
	expect(1000, "a2 a1")
	expect(3000, "")
	f.Remove(f.Node("a2"))
	expect(1000, "a1")
}
