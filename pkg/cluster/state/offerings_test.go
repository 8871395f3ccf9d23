package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func provisioner() ProvisionerBuilder { return Provisioner("default") }

func sourceOf(p ProvisionerBuilder) *cluster.NodeSource { return snap(online(p)).NodeSources[0] }

func TestTypesThatNeedNaming(t *testing.T) {
	probes := []string{"m5.large", "m6g.large", "t3.large", "m1.small", "a1.large", "m5.metal", "g5.xlarge", "f1.2xlarge"}
	for name, test := range map[string]struct {
		ProvisionerBuilder
		want string
	}{
		"by default":   {provisioner(), "m5.large g5.xlarge[nvidia.com/gpu]"},
		"by exclusion": {provisioner().Require(v1alpha1.LabelInstanceCategory, v1alpha1.OpNotIn, "g"), "m5.large"},
		"by category": {
			provisioner().Require(v1alpha1.LabelInstanceCategory, v1alpha1.OpIn, "m", "g"), "m5.large m5.metal g5.xlarge",
		},
		"by family": {provisioner().Families("t3", "m1", "f1"), "t3.large m1.small f1.2xlarge"},
		"by any category": {
			provisioner().Require(v1alpha1.LabelInstanceCategory, v1alpha1.OpExists),
			"m5.large t3.large m5.metal g5.xlarge[nvidia.com/gpu]",
		},
		"by an old spelling": {provisioner().Require("beta.kubernetes.io/arch", v1alpha1.OpIn, "arm64"), "m6g.large"},
		"by a label":         {provisioner().Label(corev1.LabelArchStable, "arm64"), "m6g.large"},
	} {
		offerings := sourceOf(test.ProvisionerBuilder).Offerings
		got := lo.FilterMap(probes, func(name string, _ int) (string, bool) {
			offering, found := lo.Find(offerings, func(o cluster.Offering) bool { return o.Type.Name == name && !o.OnlyByName })
			return name + strings.TrimSuffix(fmt.Sprint(lo.FromPtr(offering.TypeCapacity).OnlyForResources), "[]"), found
		})
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", name, got, test.want)
		}
	}
}

func offered(source *cluster.NodeSource) []string {
	return lo.Map(source.Offerings, func(o cluster.Offering, _ int) string {
		return strings.TrimSpace(fmt.Sprintf("%s %s %.4f %.4f %s", o.Zone[len(o.Zone)-1:], o.CapacityType, o.Price, o.Cost, o.Unavailable))
	})
}

func TestPrices(t *testing.T) {
	p := provisioner().Types("m5.large").Zones(ZoneA, ZoneB).Require(v1alpha1.LabelCapacityType, v1alpha1.OpExists)
	p.Status.CapacityReservations = []v1alpha1.CapacityReservation{{ID: "cr-1", InstanceType: "m5.large", Zone: ZoneA, Slots: 3}}
	p.Spec.Pricing = v1alpha1.Pricing{NodeFee: "0.01", Adjustments: []v1alpha1.PriceAdjustment{
		{Selector: []v1alpha1.Requirement{{Key: zoneKey, Operator: v1alpha1.OpIn, Values: []string{ZoneB}}}, PricePerHour: "0.05"},
		{
			Selector: []v1alpha1.Requirement{
				{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpNotIn, Values: []string{"spot"}},
			}, Percent: new(int32(-25)),
		},
	}}
	priced := *Catalog().Type("m5.large")
	priced.Spot = map[string]float64{ZoneA: 0.03}
	state := online(p, machine().With(func(m *v1alpha1.Machine) { m.Spec.CapacityReservation = "cr-1" }).PaidAs(v1alpha1.Reserved))
	state.SetCatalog(&catalog.Catalog{Types: []*catalog.InstanceType{&priced}})

	s := snap(state)
	same(t, offered(s.NodeSources[0]), []string{
		"a on-demand 0.0720 0.0842", "a spot 0.0300 0.0422", "a reserved 0.0720 0.0123", "b on-demand 0.0500 0.0622",
	})
	same(t, s.Nodes[0].Cost, s.NodeSources[0].Offerings[2].Cost)
	same(t, s.ReservationSlots, map[string]int{"cr-1": 2})
}

func TestSpotWithNoPriceIsOfferedOnlyOffline(t *testing.T) {
	p := provisioner().Types("m5.large").Zones(ZoneA).Require(v1alpha1.LabelCapacityType, v1alpha1.OpIn, "spot")
	same(t, offered(Snapshot(p).NodeSources[0]), []string{"a spot 0.0960 0.0982"})
	same(t, offered(sourceOf(p)), []string{})
}

func TestCustomLabelsListTheirAllowedValues(t *testing.T) {
	source := sourceOf(provisioner().Label("team", "a").Require("team", v1alpha1.OpExists).
		Require("rack", v1alpha1.OpIn, "1", "2", "3").Require("rack", v1alpha1.OpGt, "1").Require("job", v1alpha1.OpExists))
	same(t, lo.Map(source.CustomLabels, func(c cluster.CustomLabel, _ int) string { return fmt.Sprint(c.Key, c.Values) }),
		[]string{"job[]", "rack[2 3]"})
	set := source.NodeLabels(&source.Offerings[0])
	same(t, []string{set["team"], set[v1alpha1.LabelProvisioner], set[corev1.LabelFailureDomainBetaZone]}, []string{"a", "default", ZoneA})
}

func TestNotReadySaysWhy(t *testing.T) {
	for want, p := range map[string]ProvisionerBuilder{
		"kubernetes.io/arch In amd64 (the default)": provisioner().Types("m6g.large"),
		"topology.kubernetes.io/zone In eu-west-1a": provisioner().Zones("eu-west-1a"),
		"instance-unheard-of In true":               provisioner().Require("karpenter.k8s.aws/instance-unheard-of", v1alpha1.OpIn, "true"),
		"must be named":                             provisioner().Require(v1alpha1.LabelInstanceSize, v1alpha1.OpIn, "metal"),
		"label team=a":                              provisioner().Label("team", "a").Require("team", v1alpha1.OpIn, "b"),
		"none of its images":                        provisioner().With(func(p *v1alpha1.Provisioner) { p.Status.AMIs = nil }),
		"zones of its subnets":                      provisioner().With(func(p *v1alpha1.Provisioner) { p.Status.Subnets = nil }),
		"IPv6": provisioner().Types("m4.large").
			With(func(p *v1alpha1.Provisioner) { p.Status.IPv6 = true }),
		"not been resolved": provisioner().With(func(p *v1alpha1.Provisioner) { p.Generation = 2 }),
		"being deleted": provisioner().With(func(p *v1alpha1.Provisioner) {
			p.DeletionTimestamp = &metav1.Time{}
		}),
		"pause until": provisioner().With(func(p *v1alpha1.Provisioner) {
			p.Status.Backoff = &v1alpha1.Backoff{Until: metav1.NewTime(Now.Add(time.Second))}
		}),
	} {
		if got := sourceOf(p).NotReady; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestShortagesReachAsFarAsTheirScopeAndExpire(t *testing.T) {
	p := provisioner().Types("m5.large")
	p.Status.Subnets = append(p.Status.Subnets, v1alpha1.Subnet{ID: "spare", Zone: ZoneA})
	state := online(p)
	offerings := snap(state).NodeSources[0].OfferingSet
	short := func(scope cluster.Scope, minutes time.Duration) {
		state.AddShortage(cluster.Shortage{Scope: scope, Reason: "X", Until: Now.Add(minutes * time.Minute)})
	}
	unavailable := func(minutes time.Duration) string {
		offerings := state.Snapshot(Now.Add(minutes*time.Minute), cluster.DefaultPolicy()).NodeSources[0].Offerings
		return strings.Join(lo.Map(offerings, func(o cluster.Offering, _ int) string { return o.Unavailable }), ",")
	}
	short(cluster.Scope{Subnet: "subnet-" + ZoneA}, 3)
	short(cluster.Scope{CapacityType: v1alpha1.Spot}, 3)
	short(cluster.Scope{InstanceType: "p5.48xlarge"}, 3)
	short(cluster.Scope{Provisioner: "other"}, 3)
	if snap(state).NodeSources[0].OfferingSet != offerings {
		t.Error("shortages that cover none of its offerings replaced the OfferingSet")
	}
	short(cluster.Scope{Subnet: "spare"}, 1)
	short(cluster.Scope{InstanceType: "m5.large", Zone: ZoneC}, 2)
	same(t, snap(state).NextExpiry, Now.Add(time.Minute))
	same(t, []string{unavailable(0), unavailable(1), unavailable(2)}, []string{"X,,X", ",,X", ",,"})
}
