package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// These are failures that users have reported of other autoscalers.

const zoneKey, hostnameKey = corev1.LabelTopologyZone, corev1.LabelHostname

// outcome is a valid plan, to be asked about.
type outcome struct {
	*testing.T
	*scheduling.Result
}

func planFor(t *testing.T, items ...runtime.Object) outcome {
	t.Helper()
	snapshot := Snapshot(items...)
	plan := scheduling.Plan(snapshot)
	if err := check(snapshot, plan); err != nil {
		t.Errorf("%v\n%s", err, outline(plan))
	}
	return outcome{t, plan}
}

func (o outcome) require(holds bool, wanted string) outcome {
	o.Helper()
	if !holds {
		o.Fatalf("want %s, got\n%s", wanted, outline(o.Result))
	}
	return o
}

// buys takes the types in alphabetical order.
func (o outcome) buys(types ...string) outcome {
	o.Helper()
	bought := lo.Map(o.Machines, func(machine *scheduling.Machine, _ int) string { return machine.Offering.Type.Name })
	return o.require(slices.Equal(slices.Sorted(slices.Values(bought)), types), fmt.Sprint(types))
}

func (o outcome) placesAll() outcome {
	o.Helper()
	return o.leavesOut(0, "")
}

func (o outcome) leavesOut(count int, because string) outcome {
	o.Helper()
	explained := lo.CountBy(o.Unschedulable, func(left scheduling.Unschedulable) bool { return strings.Contains(left.Reason, because) })
	return o.require(len(o.Unschedulable) == count && explained == count, fmt.Sprintf("%d pods left out for %q", count, because))
}

func only(types ...string) ProvisionerBuilder { return Provisioner("default").Types(types...) }

func c5() ProvisionerBuilder { return Provisioner("default").Families("c5") }

func TestDaemonRequestsThatAppearOnlyAtAdmission(t *testing.T) {
	large := Pod("large").Requests("15", "")
	planFor(t, c5(), large).buys("c5.4xlarge")

	limited := Pod("agent").With(func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits = Resources("cpu", "1") })
	planFor(t, c5(), large, limited.DaemonSet()).buys("c5.9xlarge")

	defaults := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "defaults"}, Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: Resources("cpu", "1")}},
	}}
	planFor(t, c5(), large, Pod("agent").DaemonSet(), defaults).buys("c5.9xlarge")
}

func TestDaemonsAreChargedOnlyWhereTheyRun(t *testing.T) {
	o := planFor(t, c5(), Pod("web").Requests("3", ""),
		Pod("small").Requests("200m", "").Require(v1alpha1.LabelInstanceCPU, corev1.NodeSelectorOpLt, "5").DaemonSet(),
		Pod("large").Requests("2", "").Require(v1alpha1.LabelInstanceCPU, corev1.NodeSelectorOpGt, "4").DaemonSet(),
	).buys("c5.xlarge")
	o.require(len(o.Machines[0].Daemons) == 1 && o.Machines[0].Daemons[0].Name == "small", "the small daemon alone")
}

func TestSidecarsRunBesideLaterInitContainers(t *testing.T) {
	sidecar := corev1.Container{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	setup := corev1.Container{Name: "setup"}
	sidecar.Resources.Requests, setup.Resources.Requests = Resources("cpu", "1"), Resources("cpu", "3")
	after := func(containers ...corev1.Container) PodBuilder {
		return Pod("web").Requests("2", "").With(func(pod *corev1.Pod) { pod.Spec.InitContainers = containers })
	}
	planFor(t, c5(), after(sidecar, setup)).buys("c5.2xlarge")
	planFor(t, c5(), after(setup, sidecar)).buys("c5.xlarge")
}

func TestReservedMemoryFollowsThePodLimit(t *testing.T) {
	pod, types := Pod("web").Requests("", "9037933121"), only("c5n.xlarge", "c5n.2xlarge")
	planFor(t, types, pod).buys("c5n.xlarge")
	types.Spec.Kubelet.MaxPods = new(int32(110))
	planFor(t, types, pod).buys("c5n.2xlarge")
}

func TestRealMemoryReplacesTheEstimate(t *testing.T) {
	pods := Pod("db").OwnedBy("Job", "db").Requests("31", "240954Mi").Replicas(4)
	planFor(t, only("i4i.32xlarge"), pods).buys("i4i.32xlarge", "i4i.32xlarge")
	seen := Node("seen", "i4i.32xlarge", ZoneA).Cordon()
	seen.Status.Capacity["memory"] = Resources("memory", "1007423Mi")["memory"]
	planFor(t, only("i4i.32xlarge"), pods, seen).buys("i4i.32xlarge")
}

func TestMinDomainsNeedsAnotherZone(t *testing.T) {
	web := Pod("web").Spread(zoneKey, func(spread *corev1.TopologySpreadConstraint) { spread.MinDomains = new(int32(3)) })
	running := []runtime.Object{
		Node("a", "m5.4xlarge", ZoneA), Node("b", "m5.4xlarge", ZoneB), web.Named("in-a").On("a"), web.Named("in-b").On("b"), web,
	}
	o := planFor(t, append(running, only("m5.large"))...).buys("m5.large")
	o.require(o.Machines[0].Offering.Zone == ZoneC, "a machine in the third zone")
	planFor(t, append(running, only("m5.large").Zones(ZoneA, ZoneB))...).buys().leavesOut(1, "minDomains")
}

func TestUnrelatedProvisionerAddsNoSpreadDomains(t *testing.T) {
	const key = "capacity-spread"
	pods := Pod("web").Select("team", "a").Tolerate("team").Spread(key, func(spread *corev1.TopologySpreadConstraint) {
		spread.NodeAffinityPolicy, spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyHonor)
	}).Replicas(3)
	o := planFor(t, pods,
		Provisioner("a").Label("team", "a").Taint("team", "a").Require(key, v1alpha1.OpIn, "1"),
		Provisioner("b").Require(key, v1alpha1.OpIn, strings.Fields("2 3 4 5 6 7 8 9 10")...),
	).placesAll()
	o.require(len(o.Machines) == 2 && o.Machines[0].Source.Name == "a" && o.Machines[1].Source.Name == "a", "two machines of a")
}

func TestVolumeAttachmentsAreLimited(t *testing.T) {
	withClaims := func(count int) []runtime.Object {
		items := []runtime.Object{only("m5.4xlarge"), StorageClass("gp3")}
		for i := range count {
			name := fmt.Sprintf("db-%d", i)
			items = append(items, Pod("db").Named(name).Requests("50m", "").Mount(name), Claim(name, "gp3"))
		}
		return items
	}
	items := withClaims(20)
	for _, name := range []string{"x", "y", "z"} {
		items = append(items, Node(name, "m5.4xlarge", ZoneA), CSINode(name, 5))
	}
	planFor(t, items...).placesAll().buys("m5.4xlarge")
	// Its eight network interfaces leave room for 19 volumes.
	planFor(t, withClaims(100)...).placesAll().buys(slices.Repeat([]string{"m5.4xlarge"}, 6)...)
}

func TestBrokenReferencesStopNothingElse(t *testing.T) {
	web := Pod("web").Requests("100m", "").Spread(zoneKey)
	o := planFor(t, only("m5.large"), web.Replicas(10), Pod("broken").Mount("absent"), web.Named("orphan").On("gone"))
	o.leavesOut(1, `"absent" does not exist`).buys("m5.large", "m5.large", "m5.large")
}

func TestImpossiblePreferenceIsNoRule(t *testing.T) {
	planFor(t, only("m5.large"), Pod("web").Prefer("node-role.kubernetes.io/control-plane", corev1.NodeSelectorOpExists)).buys("m5.large")
	planFor(t, only("m5.large"), Pod("web").Prefer(v1alpha1.LabelProvisioner, corev1.NodeSelectorOpDoesNotExist)).buys("m5.large")
}

func TestOneBatchStaysWithinLimits(t *testing.T) {
	web := Pod("web").Avoid("web", hostnameKey)
	planFor(t, only("m5.large").Limits("nodes", "3"), web.Replicas(3),
		Machine("a", "m5.large", ZoneA), web.Named("on-a").On("a"), Machine("b", "m5.large", ZoneB), web.Named("on-b").On("b"),
	).buys("m5.large").leavesOut(2, "limit")

	unlaunched := Machine("a", "m5.large", ZoneA).Unlaunched()
	unlaunched.Spec.Candidates = append(unlaunched.Spec.Candidates, v1alpha1.Candidate{InstanceType: "m5.2xlarge", Zones: []string{ZoneA}})
	planFor(t, only("m5.large").Limits("cpu", "9"), unlaunched, web.Replicas(2)).buys().leavesOut(1, "limit")
}

func TestTwoSmallNodesBeatOneLarge(t *testing.T) {
	planFor(t, c5(), Pod("large").Requests("3", "3Gi"), Pod("small").Requests("1", "1Gi")).buys("c5.large", "c5.xlarge")
}

func TestSoftSpreadBuysNoNodeForEachPod(t *testing.T) {
	soft := func(spread *corev1.TopologySpreadConstraint) { spread.WhenUnsatisfiable = corev1.ScheduleAnyway }
	web := Pod("web").Requests("100m", "128Mi").Spread(hostnameKey, soft).Replicas(10)
	planFor(t, only("m5.large"), web).placesAll().buys("m5.large", "m5.large", "m5.large")
}

func TestBootingNodesCountAndDeadOnesDoNot(t *testing.T) {
	const agent = "node.cilium.io/agent-not-ready"
	starting := Machine("starting", "m5.large", ZoneA).Registered().WithNode(func(node NodeBuilder) { node.Taint(agent, "") })
	starting.Spec.StartupTaints = []v1alpha1.Taint{{Key: agent, Effect: corev1.TaintEffectNoSchedule}}
	planFor(t, only("m5.large"), starting, Pod("web")).placesAll().buys()

	noPlugin := Machine("gpu", "g4dn.xlarge", ZoneA).Registered().WithNode(func(node NodeBuilder) {
		node.Allocatable("nvidia.com/gpu", "0")
	})
	planFor(t, only("g4dn.xlarge"), noPlugin, Pod("train").Requests("1", "", "nvidia.com/gpu", "1")).placesAll().buys()

	dead := Machine("dead", "m5.large", ZoneA).WithNode(func(node NodeBuilder) { node.Taint(corev1.TaintNodeUnreachable, "") })
	planFor(t, only("m5.large"), dead, Pod("web")).placesAll().buys("m5.large")
}

func TestOldLabelSpellingsSelectNodes(t *testing.T) {
	for _, key := range []string{corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"} {
		pod := Pod("web").Select(key, ZoneB).Select("beta.kubernetes.io/os", "linux").Select(corev1.LabelInstanceType, "c5.xlarge")
		o := planFor(t, c5(), pod).buys("c5.xlarge")
		o.require(o.Machines[0].Offering.Zone == ZoneB, "a machine in the second zone")
	}
}
