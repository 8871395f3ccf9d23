package state_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const (
	lateKey = "example.org/ready"
	dongle  = "example.org/dongle"
)

// settledNode returns a settled Machine whose Node has these resources, by names and quantities in turn.
func settledNode(name, instanceType string, resources ...string) MachineBuilder {
	m := Machine(name, instanceType, ZoneA)
	m.Node.Allocatable(resources...)
	return m
}

func labelled(name, instanceType, value string) MachineBuilder {
	return settledNode(name, instanceType).WithNode(func(n NodeBuilder) { n.Label(lateKey, value) })
}

func young(m MachineBuilder) MachineBuilder {
	return m.WithNode(func(n NodeBuilder) { n.CreationTimestamp = metav1.NewTime(Now.Add(-time.Minute)) })
}

func capacityOf(s *cluster.Snapshot, instanceType string) *cluster.TypeCapacity {
	offering, _ := lo.Find(s.NodeSource("default").Offerings, func(o cluster.Offering) bool { return o.Type.Name == instanceType })
	return offering.TypeCapacity
}

// recorded returns the Provisioner with the status that a controller would write, as it comes back from the API server.
func recorded(p ProvisionerBuilder, s *cluster.Snapshot) ProvisionerBuilder {
	next := p.DeepCopy()
	next.Status.Learned = nil
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(s.NodeSource("default").Learned)), &next.Status.Learned))
	return ProvisionerBuilder{Provisioner: next}
}

// after returns the Provisioner once these nodes have run and gone.
func after(p ProvisionerBuilder, nodes ...kube.Object) ProvisionerBuilder {
	p = recorded(p, snap(online(append(nodes, p)...)))
	return recorded(p, snap(online(p)))
}

func mixed() ProvisionerBuilder {
	return Provisioner("default").Types("c6i.large", "c6i.2xlarge", "m6a.large", "m7i.large", "g6.xlarge", "g6.12xlarge", "g4dn.xlarge")
}

func TestMemoryIsLearnedByTypeAndImage(t *testing.T) {
	reporting := func(name, memory, image string) MachineBuilder {
		m := Machine(name, "m5.large", ZoneA).Of("other")
		m.Status.ImageID, m.Node.Status.Capacity = image, Resources("memory", memory)
		return m
	}
	p := Provisioner("default").Types("m5.large")
	state := online(p, reporting("older", "7000Mi", "ami-old"))
	visible := func() int64 { return capacityOf(snap(state), "m5.large").Allocatable.Memory>>20 + 574 + 100 }
	same(t, visible(), 7577)
	Update(state, reporting("least", "7700Mi", "ami-amd64"), reporting("most", "7800Mi", "ami-amd64"))
	same(t, visible(), 7700)

	// Earlier releases stored no more than this.
	p.Status.Learned = []v1alpha1.LearnedCapacity{
		{InstanceType: "m5.large", ImageID: "ami-amd64", Memory: Resources("memory", "7650Mi")["memory"]},
		{InstanceType: "m5.large", ImageID: "ami-old", Memory: Resources("memory", "7000Mi")["memory"]},
	}
	state = online(p)
	same(t, visible(), 7650)
}

func TestAllocatableIsLearnedAndAShortfallCarriesOver(t *testing.T) {
	short := func(name string) MachineBuilder { return settledNode(name, "c6i.large", "cpu", "1430m", "pods", "20") }
	s := snap(online(mixed(), short("a"), short("b"), settledNode("odd", "c6i.large", "cpu", "500m", "pods", "20")))
	room := func(name string) string {
		return fmt.Sprint(capacityOf(s, name).Allocatable.MilliCPU, capacityOf(s, name).Allocatable.Pods)
	}
	same(t, []string{room("c6i.large"), room("m6a.large"), room("c6i.2xlarge")}, []string{"1430 20", "1430 20", "7410 58"})
}

func TestSmallerNewNodesOutweighOldOnes(t *testing.T) {
	first, second := settledNode("a", "m6a.large", "cpu", "1900m"), settledNode("b", "m6a.large", "cpu", "1900m")
	cpu := func(p ProvisionerBuilder, later time.Duration, more ...kube.Object) int64 {
		s := online(append(more, p, first, second)...).Snapshot(Now.Add(later), cluster.DefaultPolicy())
		return capacityOf(s, "m6a.large").Allocatable.MilliCPU
	}
	withNew := snap(online(mixed(), first, second, young(settledNode("c", "m6a.large", "cpu", "1200m"))))
	same(t, capacityOf(withNew, "m6a.large").Allocatable.MilliCPU, 1200)

	p := recorded(mixed(), withNew)
	p = recorded(p, snap(online(p, first, second)))
	same(t, cpu(p, 23*time.Hour), 1200)
	same(t, cpu(p, 24*time.Hour), 1900)
	same(t, cpu(p, 0, young(settledNode("d", "m6a.large", "cpu", "1900m"))), 1900)
}

func TestOnlyADiskOfFixedSizeIsLearned(t *testing.T) {
	roomy := settledNode("a", "c6i.large", "ephemeral-storage", "300Gi")
	custom := mixed().With(func(p *v1alpha1.Provisioner) { p.Spec.Provider.AMIFamily = v1alpha1.Custom })
	storage := func(s *cluster.Snapshot, name string) int64 { return capacityOf(s, name).Allocatable.Storage >> 30 }
	s := snap(online(custom, roomy))
	same(t, []int64{storage(s, "c6i.large"), storage(s, "m6a.large")}, []int64{300, 300})
	same(t, storage(Snapshot(mixed(), roomy.Node), "c6i.large"), 16)
}

func TestExtraResourcesAreLearned(t *testing.T) {
	s := snap(online(mixed(),
		settledNode("a", "c6i.2xlarge", dongle, "7", "hugepages-1Gi", "2Gi", "vpc.amazonaws.com/efa", "1"),
		settledNode("sliced", "g6.xlarge", "nvidia.com/gpu", "4")))
	amount := func(name string, of corev1.ResourceName) int64 {
		return capacityOf(s, name).Allocatable.Get(of)
	}
	same(t, []int64{amount("c6i.2xlarge", dongle), amount("m6a.large", dongle), amount("g6.xlarge", dongle)}, []int64{7, 7, 0})
	same(t, []int64{amount("c6i.2xlarge", "vpc.amazonaws.com/efa"), amount("c6i.large", "vpc.amazonaws.com/efa")}, []int64{1, 0})
	same(t, []int64{amount("g6.12xlarge", "nvidia.com/gpu"), amount("g4dn.xlarge", "nvidia.com/gpu")}, []int64{16, 1})
	same(t, []int64{amount("m6a.large", "hugepages-1Gi") >> 20, amount("m6a.large", "memory") >> 20}, []int64{2048, 6903 - 2048})
	same(t, capacityOf(s, "g6.12xlarge").Capacity.Get("nvidia.com/gpu"), 4)
}

func TestADeviceThatIsDownOrStartingIsIgnored(t *testing.T) {
	knowing := after(mixed(), settledNode("old", "g6.12xlarge", dongle, "7"))
	gpus := func(m MachineBuilder, capacity string) MachineBuilder {
		m.Node.Status.Capacity["nvidia.com/gpu"] = Resources("nvidia.com/gpu", capacity)["nvidia.com/gpu"]
		return m
	}
	for name, m := range map[string]MachineBuilder{
		"unhealthy":   settledNode("a", "g6.12xlarge", "nvidia.com/gpu", "3", dongle, "7"),
		"plugin down": gpus(settledNode("a", "g6.12xlarge", "nvidia.com/gpu", "0", dongle, "0"), "0"),
		"starting":    young(settledNode("a", "g6.12xlarge")),
		"draining":    settledNode("a", "g6.12xlarge").Deleted(),
	} {
		room := capacityOf(snap(online(knowing, m)), "g6.12xlarge").Allocatable
		same(t, fmt.Sprint(name, room.Get("nvidia.com/gpu"), room.Get(dongle)), fmt.Sprint(name, 4, 7))
	}
}

func TestWhichLabelsAreLearned(t *testing.T) {
	const large = "c6i.large"
	for name, test := range map[string]struct {
		nodes []kube.Object
		want  string
	}{
		"one node":            {[]kube.Object{labelled("a", large, "yes")}, "yes"},
		"most of the cohort":  {[]kube.Object{labelled("a", large, "yes"), labelled("b", large, "yes"), settledNode("c", large)}, "yes"},
		"one is starting":     {[]kube.Object{labelled("a", large, "yes"), young(settledNode("b", large))}, "yes"},
		"another family":      {[]kube.Object{labelled("a", "m6a.large", "yes")}, "yes"},
		"one of two":          {[]kube.Object{labelled("a", large, "yes"), settledNode("b", large)}, ""},
		"one of its family":   {[]kube.Object{labelled("a", large, "yes"), settledNode("b", "c6i.2xlarge")}, ""},
		"a value for each":    {[]kube.Object{labelled("a", large, "1"), labelled("b", large, "2")}, ""},
		"its own name":        {[]kube.Object{labelled("a", large, "a")}, ""},
		"its zone":            {[]kube.Object{labelled("a", large, ZoneA)}, ""},
		"only with a GPU":     {[]kube.Object{labelled("a", "g6.xlarge", "yes")}, ""},
		"another Provisioner": {[]kube.Object{labelled("a", large, "yes").Of("other")}, ""},
		"one that we gave it": {
			[]kube.Object{
				labelled("a", large, "yes").With(func(m *v1alpha1.Machine) { m.Spec.Labels = map[string]string{lateKey: "yes"} }),
			}, "",
		},
		"families that differ": {[]kube.Object{labelled("a", "m6a.large", "yes"), settledNode("b", "m7i.large")}, ""},
	} {
		same(t, name+": "+capacityOf(snap(online(append(test.nodes, mixed())...)), large).Labels[lateKey], name+": "+test.want)
	}
}

func TestADisputedLabelIsNotLearnedAgain(t *testing.T) {
	byHand := labelled("a", "c6i.large", "yes")
	p := recorded(mixed(), snap(online(mixed(), byHand)))
	state := online(p, byHand, young(settledNode("b", "c6i.large")))
	same(t, capacityOf(snap(state), "c6i.large").Labels[lateKey], "yes")

	later := state.Snapshot(snap(state).NextExpiry, cluster.DefaultPolicy())
	same(t, capacityOf(later, "c6i.large").Labels[lateKey], "")
	p = recorded(p, later)
	same(t, capacityOf(snap(online(p, byHand)), "c6i.large").Labels[lateKey], "")
	same(t, capacityOf(snap(online(p, byHand, labelled("c", "c6i.large", "yes"))), "c6i.large").Labels[lateKey], "yes")
}

func TestOneNodeCorrectsEveryTypeThatHasNone(t *testing.T) {
	p := after(mixed(), settledNode("a", "c6i.large", dongle, "7"), settledNode("b", "m6a.large", dongle, "7"))
	same(t, capacityOf(snap(online(p, settledNode("c", "c6i.large"))), "m6a.large").Allocatable.Get(dongle), 0)
}

func TestAttachmentLimitsAreLearned(t *testing.T) {
	limits := func(shown int32) []int {
		s := snap(online(mixed(), settledNode("a", "c6i.large"), CSINode("a", shown)))
		return []int{capacityOf(s, "c6i.large").VolumeLimits[EBS], capacityOf(s, "m7i.large").VolumeLimits[EBS]}
	}
	same(t, limits(8), []int{8, 8})
	same(t, limits(24), []int{24, 31})
	same(t, limits(26), []int{24, 31})
}

func TestProfilesOutlastTheirNodesAndThenDropRestrictions(t *testing.T) {
	p := after(mixed(), labelled("a", "c6i.large", "yes").WithNode(func(n NodeBuilder) { n.Allocatable("cpu", "1", dongle, "7") }),
		CSINode("a", 8))
	profiles := func(p ProvisionerBuilder, later time.Duration) string {
		capacity := capacityOf(online(p).Snapshot(Now.Add(later), cluster.DefaultPolicy()), "c6i.large")
		return fmt.Sprintln(capacity.Allocatable.MilliCPU, capacity.VolumeLimits[EBS],
			capacity.Allocatable.Get(dongle), capacity.Labels[lateKey])
	}
	edited := func(change func(*v1alpha1.Provisioner)) ProvisionerBuilder {
		return ProvisionerBuilder{Provisioner: p.DeepCopy()}.With(change)
	}
	same(t, profiles(p, 23*time.Hour), "1000 8 7 yes\n")
	same(t, profiles(p, 24*time.Hour), "1930 24 7 yes\n")
	same(t, profiles(edited(func(p *v1alpha1.Provisioner) { p.Spec.Provider.Tags = map[string]string{"team": "a"} }), 0), "1000 8 7 yes\n")
	same(t, profiles(edited(func(p *v1alpha1.Provisioner) { p.Spec.Provider.UserData = "#!/bin/sh" }), 0), "1930 24 7 yes\n")
	same(t, profiles(edited(func(p *v1alpha1.Provisioner) { p.Status.AMIs[0].ID = "ami-new" }), 0), "1930 8 7 yes\n")
}

func TestHugePagesGoWithTheUserDataThatMadeThem(t *testing.T) {
	booting := func(userData string) ProvisionerBuilder {
		return mixed().With(func(p *v1alpha1.Provisioner) { p.Spec.Provider.UserData = userData })
	}
	old := settledNode("a", "c6i.2xlarge", "hugepages-2Mi", "4Gi", "cpu", "1")
	old.Spec.Fingerprint = fingerprint.Of(booting("sysctl vm.nr_hugepages=2048").Spec)
	for userData, want := range map[string]int64{"sysctl vm.nr_hugepages=2048; true": 4, "true": 0} {
		room := capacityOf(snap(online(booting(userData), old)), "c6i.2xlarge").Allocatable
		same(t, []int64{room.Get("hugepages-2Mi") >> 30, room.MilliCPU}, []int64{want, 7910})
	}
}

func TestDaemonsAreSizedForEachKindOfNode(t *testing.T) {
	agent := func(node, cpu string) PodBuilder {
		return Pod("agent-"+node).Requests(cpu, "").OwnedBy("DaemonSet", "agent").On(node)
	}
	set := Pod("agent").Requests("200m", "").DaemonSet()
	sizes := func(objects ...kube.Object) []int64 {
		s := snap(online(objects...))
		return lo.Map([]string{"c6i.large", "c6i.2xlarge"}, func(name string, _ int) int64 {
			return capacityOf(s, name).Sized(s.Daemons[0]).Shape.Requests.MilliCPU
		})
	}
	own := []kube.Object{mixed(), set, settledNode("s", "c6i.large"), agent("s", "200m"), settledNode("l", "c6i.2xlarge"), agent("l", "3")}
	same(t, sizes(own...), []int64{200, 3000})
	same(t, sizes(mixed(), set, settledNode("l", "m6a.16xlarge").Of("other"), agent("l", "3400m")), []int64{300, 600})
	same(t, sizes(mixed(), set, Node("a", "m6a.4xlarge", ZoneA), agent("a", "1"), Node("b", "m6a.8xlarge", ZoneA), agent("b", "1")),
		[]int64{1000, 1000})

	p := recorded(mixed(), snap(online(own...)))
	same(t, sizes(p, set), []int64{200, 3000})
	same(t, sizes(p, Pod("agent").Requests("250m", "").DaemonSet()), []int64{250, 250})
}

func TestABootingNodeIsPredictedFromItsCohort(t *testing.T) {
	static := Pod("proxy-a").Requests("300m", "").Annotate(corev1.MirrorPodAnnotationKey, "hash").On("a")
	p := after(mixed(), labelled("a", "c6i.large", "yes"), static)
	node := snap(online(p, Machine("new", "m6a.large", ZoneA).Launched(),
		Pod("follower").Requests("100m", "").Select(lateKey, "yes").DaemonSet())).Node("new")
	same(t, node.LateLabels, []string{lateKey})
	same(t, lo.Map(node.ExpectedDaemons, func(d *cluster.Daemon, _ int) string {
		return fmt.Sprint(d.Name, " ", d.Shape.Requests.MilliCPU)
	}), []string{"follower 100", "Node/proxy 300"})
}

func TestDeclaredResources(t *testing.T) {
	amounts := func(pairs ...string) map[corev1.ResourceName]v1alpha1.Amount {
		return lo.MapValues(Resources(pairs...), func(q resource.Quantity, _ corev1.ResourceName) v1alpha1.Amount {
			return v1alpha1.Amount{Quantity: q}
		})
	}
	p := mixed().With(func(p *v1alpha1.Provisioner) {
		p.Spec.ExtraResources = []v1alpha1.ExtraResources{
			{
				Selector: []v1alpha1.Requirement{{Key: v1alpha1.LabelInstanceCPU, Operator: v1alpha1.OpGt, Values: []string{"4"}}},
				Capacity: amounts(dongle, "9", "hugepages-2Mi", "1Gi"),
			},
			{Capacity: amounts(dongle, "2")},
		}
	})
	s := snap(online(p, settledNode("a", "m6a.large", dongle, "1")))
	_, plain := catalog.Size(Catalog().Type("c6i.2xlarge"), catalog.Setup{})
	same(t, lo.Map([]string{"c6i.2xlarge", "c6i.large", "m6a.large"}, func(name string, _ int) int64 {
		return capacityOf(s, name).Allocatable.Get(dongle)
	}), []int64{9, 2, 1})
	same(t, plain.Memory-capacityOf(s, "c6i.2xlarge").Allocatable.Memory, 1<<30)
	same(t, s.NodeSource("default").Used.Capacity.Get(dongle), 2)
}

func TestTheStatusIsBoundedAndAtRest(t *testing.T) {
	p := Provisioner("default")
	var nodes []kube.Object
	for i, instanceType := range Catalog().Types[:250] {
		m := settledNode("n"+strconv.Itoa(i), instanceType.Name, dongle, "7")
		for key := range 60 {
			m.Node.Label("feature.example.org/flag-"+strconv.Itoa(key), "true")
		}
		nodes = append(nodes, m)
	}
	state := online(append(nodes, p)...)
	first := snap(state)
	written := lo.Must(json.Marshal(first.NodeSources[0].Learned))
	if len(written) > 128<<10 {
		t.Errorf("status.learned has %d bytes", len(written))
	}
	Update(state, recorded(p, first))
	later := state.Snapshot(Now.Add(48*time.Hour), cluster.DefaultPolicy())
	same(t, string(lo.Must(json.Marshal(later.NodeSources[0].Learned))), string(written))
	if later.NodeSources[0].OfferingSet != first.NodeSources[0].OfferingSet {
		t.Error("recording the profiles replaced the OfferingSet")
	}
}
