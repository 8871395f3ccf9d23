package catalog_test

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestNamesAreTakenApart(t *testing.T) {
	for name, want := range map[string][5]string{
		"m7i-flex.large":     {"m", "m7i-flex", "7", "large", "standard"},
		"im4gn.large":        {"im", "im4gn", "4", "large", "standard"},
		"inf2.xlarge":        {"inf", "inf2", "2", "xlarge", "inf"},
		"gr6.4xlarge":        {"gr", "gr6", "6", "4xlarge", "g-and-vt"},
		"u-6tb1.56xlarge":    {"u", "u-6tb1", "1", "56xlarge", "high-memory"},
		"u7i-12tb.224xlarge": {"u", "u7i-12tb", "7", "224xlarge", "high-memory"},
	} {
		it := Catalog().Type(name)
		set := it.Labels()
		got := [5]string{
			set[v1alpha1.LabelInstanceCategory], set[v1alpha1.LabelInstanceFamily],
			set[v1alpha1.LabelInstanceGeneration], set[v1alpha1.LabelInstanceSize], it.QuotaClass(),
		}
		if got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if set := Catalog().Type("m5.large").Labels(); set.Has(v1alpha1.LabelInstanceGPUCount) || set.Has(v1alpha1.LabelInstanceLocalNVMe) {
		t.Errorf("m5.large has labels for what it lacks: %v", set)
	}
}

func TestImageDrivesTheAccelerator(t *testing.T) {
	images := []v1alpha1.AMI{
		{ID: "nvidia", Architecture: "amd64", Variant: v1alpha1.VariantNVIDIA},
		{ID: "standard", Architecture: "amd64", Variant: v1alpha1.VariantStandard},
		{ID: "custom", Architecture: "arm64"},
	}
	for name, want := range map[string]string{"m5.large": "standard", "g5.xlarge": "nvidia", "inf2.xlarge": "", "g5g.xlarge": "custom"} {
		if image, found := catalog.ImageFor(Catalog().Type(name), images); image.ID != want || found != (want != "") {
			t.Errorf("%s gets %q, want %q", name, image.ID, want)
		}
	}
}

func amounts(pairs ...string) catalog.Resources { return catalog.ResourcesOf(Resources(pairs...)) }

func TestResourceArithmetic(t *testing.T) {
	a, b := amounts("cpu", "1500m", "a/x", "1", "c/x", "2"), amounts("memory", "1Gi", "b/x", "3", "c/x", "1")
	if sum := a.Add(b); !sum.Equal(amounts("cpu", "1500m", "memory", "1Gi", "a/x", "1", "b/x", "3", "c/x", "3")) ||
		!sum.Sub(b).Equal(a) || !catalog.ResourcesOf(sum.List()).Equal(sum) || !a.Fits(sum) || a.Fits(b) {
		t.Errorf("%v and %v come to %v", a, b, sum)
	}
	if overdrawn := amounts("memory", "1Gi").Sub(amounts("cpu", "1")); !amounts("memory", "1Gi").Fits(overdrawn) {
		t.Error("a pod that asks for no CPU is refused for want of it")
	}
}

func TestAbsurdAmountsSaturate(t *testing.T) {
	huge := amounts("cpu", "1e999999999", "memory", "8Ei", "pods", "-1")
	if huge.MilliCPU != catalog.MaxAmount || huge.Memory != catalog.MaxAmount || huge.Pods != 0 {
		t.Fatalf("got %+v", huge)
	}
	for range 10 {
		huge = huge.Add(huge)
	}
	if deficit := amounts().Sub(huge).Sub(huge); huge.Get(corev1.ResourceCPU) != math.MaxInt64 || deficit.MilliCPU >= 0 {
		t.Errorf("the sum is %+v, and the deficit %+v", huge, deficit)
	}
}
