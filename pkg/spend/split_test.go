package spend_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/spend"
	"github.com/fleetwright/fleetwright/test/fixtures/random"
	objects "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

const gpu = "nvidia.com/gpu"

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-6*max(1, want) }

func priceOf(instanceType string) float64 { return objects.Catalog().Type(instanceType).OnDemand }

func savingsPlan(name string, dollars float64, percent int32) *v1alpha1.Commitment {
	return &v1alpha1.Commitment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.CommitmentSpec{DollarsPerHour: v1alpha1.PriceOf(dollars), DiscountPercent: percent},
	}
}

func byTeam(snapshot *cluster.Snapshot) map[string]float64 {
	dollars := map[string]float64{}
	for _, part := range spend.SplitOf(snapshot, spend.BillOf(snapshot, snapshot.Nodes)) {
		dollars[part.Team] += part.PricePerHour
	}
	return dollars
}

func expectShares(t *testing.T, got map[string]float64, price float64, want map[string]float64) {
	t.Helper()
	if len(got) != len(want) || lo.SomeBy(lo.Keys(want), func(name string) bool { return math.Abs(got[name]/price-want[name]) > 0.005 }) {
		t.Errorf("got %v of $%v, want the shares %v", got, price, want)
	}
}

func TestPodsPayByTheirRequestsUnderTheirOwnTeamOrTheirNamespaces(t *testing.T) {
	// At 9 GiB for each CPU, the two resources weigh the same.
	items := objects.Objects(
		objects.Node("a", "m5.4xlarge", objects.ZoneA).Allocatable("cpu", "10", "memory", "90Gi"),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "retail"}}},
		objects.Pod("own").In("shop").Label("team", "search").Requests("4", "").On("a"),
		objects.Pod("inherits").In("shop").Requests("", "18Gi").On("a"),
		objects.Pod("nobody").Requests("1", "9Gi").On("a"),
		objects.Pod("logs").OwnedBy("DaemonSet", "logs").Requests("1", "").On("a"),
		objects.Pod("free").Label("team", "free").On("a"),
		objects.Pod("pending").Label("team", "later").Requests("1", ""),
	)
	trimmed := lo.Map(items, func(item runtime.Object, _ int) runtime.Object {
		return lo.Must(new(state.Trimmer).Trim(item)).(runtime.Object)
	})
	expectShares(t, byTeam(objects.Snapshot(trimmed...)), priceOf("m5.4xlarge"),
		map[string]float64{"search": 0.2, "retail": 0.1, spend.None: 0.1, spend.Daemons: 0.05, spend.Idle: 0.55})
}

func TestAcceleratorsCarryWhatCPUAndMemoryDoNotExplain(t *testing.T) {
	const neuron, core, mig = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "nvidia.com/mig-1g.5gb"
	for name, c := range map[string]struct {
		instanceType         string
		allocatable, request []string
		devices              float64
	}{
		"one of eight":     {"p4d.24xlarge", nil, []string{gpu, "1"}, 1.0 / 8},
		"a time slice":     {"p4d.24xlarge", []string{gpu, "32"}, []string{gpu, "1"}, 1.0 / 32},
		"a MIG slice":      {"p4d.24xlarge", []string{gpu, "7", mig, "7"}, []string{mig, "1"}, 1.0 / 56},
		"a Neuron device":  {"trn1.32xlarge", nil, []string{neuron, "4"}, 4.0 / 16},
		"two Neuron cores": {"trn1.32xlarge", nil, []string{core, "2"}, 1.0 / 16},
	} {
		t.Run(name, func(t *testing.T) {
			node := objects.Node("a", c.instanceType, objects.ZoneA).Allocatable(c.allocatable...)
			got := byTeam(objects.Snapshot(node, objects.Pod("train").Label("team", "ml").Requests("", "", c.request...).On("a")))
			it := objects.Catalog().Type(c.instanceType)
			devices := it.OnDemand - 0.0333*float64(it.VCPU) - 0.0037*float64(it.MemoryMiB>>10)
			if !near(got["ml"], devices*c.devices) || devices < it.OnDemand/2 {
				t.Errorf("got $%v of the devices' $%v, want %v of it", got["ml"], devices, c.devices)
			}
		})
	}
}

func TestUnusedCommitmentIsApartAndOtherNodesKeepTheirShare(t *testing.T) {
	price := priceOf("m5.large")
	snapshot := objects.Snapshot(savingsPlan("plan", 2*price, 50), objects.Provisioner("default"),
		objects.Machine("ours", "m5.large", objects.ZoneA), objects.Node("other", "m5.large", objects.ZoneA))
	expectShares(t, byTeam(snapshot), 2*price, map[string]float64{spend.Idle: 0.5, spend.UnusedCommitment: 0.5})
	ours := spend.BillOf(snapshot, snapshot.Nodes).Ours()
	if floor := spend.Floor(snapshot, ours, nil); !near(ours.Total(), 1.5*price) || !near(floor, 1.5*price) {
		t.Errorf("our bill is %v and its floor %v, want %v", ours.Total(), floor, 1.5*price)
	}
}

// The bill is worked out here from the list prices, for one Savings Plan that covers everything on demand.
func TestThePartsAddUpToTheRealBill(t *testing.T) {
	for seed := range 200 {
		r := random.New(seed)
		var items []runtime.Object
		var onDemand, spot float64
		for n := range r.IntN(8) {
			name := fmt.Sprint("node-", n)
			instanceType := random.One(r, "c5.large", "r5.4xlarge", "g4dn.xlarge", "p4d.24xlarge", "inf2.xlarge")
			switch r.IntN(3) {
			case 0:
				items = append(items, objects.Node(name, instanceType, objects.ZoneA))
				onDemand += priceOf(instanceType)
			case 1:
				items = append(items, objects.Machine(name, instanceType, objects.ZoneB).Of(random.One(r, "a", "b")))
				onDemand += priceOf(instanceType)
			default:
				items = append(items, objects.Machine(name, instanceType, objects.ZoneA).PaidAs(v1alpha1.Spot))
				spot += lo.CoalesceOrEmpty(objects.Catalog().Type(instanceType).Spot[objects.ZoneA], priceOf(instanceType))
			}
			items = append(items, randomPods(r, name)...)
		}
		want := spot + onDemand
		if r.Chance(60) {
			dollars, percent := float64(1+r.IntN(400))/10, int32(1+r.IntN(70))
			items = append(items, savingsPlan("plan", dollars, percent))
			want = spot + dollars + max(onDemand-dollars/(1-float64(percent)/100), 0)
		}
		snapshot := objects.Snapshot(items...)
		split := spend.SplitOf(snapshot, spend.BillOf(snapshot, snapshot.Nodes))
		if got := lo.SumBy(split, func(part spend.Part) float64 { return part.PricePerHour }); !near(got, want) {
			t.Fatalf("seed %d: the parts add up to %v, want %v: %v", seed, got, want, split)
		}
		if len(lo.UniqBy(split, func(part spend.Part) spend.Key { return part.Key })) != len(split) ||
			lo.SomeBy(split, func(part spend.Part) bool { return part.PricePerHour <= 0 }) {
			t.Fatalf("seed %d: a part is repeated, or not above 0: %v", seed, split)
		}
	}
}

// randomPods often request more than their node has, and devices that it lacks.
func randomPods(r random.Source, node string) (pods []runtime.Object) {
	for i := range r.IntN(6) {
		device := random.One(r, gpu, "aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "nvidia.com/mig-3g.20gb", "example.com/dongle")
		pod := objects.Pod(fmt.Sprint(node, "-", i)).In(random.One(r, "x", "y")).Label("team", random.One(r, "", "red", "blue")).
			Requests(random.One(r, "", "100m", "2", "64"), random.One(r, "", "1Gi", "1Ti"), device, random.One(r, "0", "1", "9"))
		pods = append(pods, pod.OwnedBy(random.One(r, "ReplicaSet", "DaemonSet"), "owner").On(node))
	}
	return pods
}

// BenchmarkAt5000Nodes times what the controller does at most every 5 seconds (the split) and every minute (the floor).
func BenchmarkAt5000Nodes(b *testing.B) {
	running := workloads.Running(objects.Catalog(), workloads.Cluster{Nodes: 5000, PodsPerNode: 27, Fill: 0.8, Seed: 1})
	snapshot := running.Snapshot(objects.Catalog())
	b.Run("split", func(b *testing.B) {
		for b.Loop() {
			spend.SplitOf(snapshot, spend.BillOf(snapshot, snapshot.Nodes).Ours())
		}
	})
	bill := spend.BillOf(snapshot, snapshot.Nodes)
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			spend.Floor(snapshot, bill, nil)
		}
	})
}
