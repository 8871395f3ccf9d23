package catalog_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

func TestEachRegionHasItsOwnPrices(t *testing.T) {
	for _, test := range []struct {
		region, name, date string
		price              float64
	}{
		{"us-east-1", "m5.large", "20 July 2026", 0.096},
		{"eu-west-1", "m5.large", "4 April 2025", 0.107},
		{"sa-east-1", "m5.large", "4 April 2025", 0.153},
		{"ap-south-1", "m5.large", "4 April 2025", 0.101},
		{"ap-south-1", "m6a.large", "4 April 2025", 0.05555},
		{"us-gov-west-1", "m5.large", "20 July 2026", 0.121},
	} {
		c := catalog.EmbeddedIn(test.region, test.region+"a")
		got := c.Type(test.name)
		if got.OnDemand != test.price || got.Estimated || !c.BuiltIn || !strings.Contains(c.PriceSource, test.date) {
			t.Errorf("%+v: got %v, from %s", test, got.OnDemand, c.PriceSource)
		}
	}
}

func TestWhatHasNoFigureGetsAnEstimateThatSaysSo(t *testing.T) {
	base := catalog.Embedded()
	for region, bounds := range map[string][2]float64{"eu-east-9": {1, 1.4}, "eusc-de-east-1": {1, 1.4}, "cn-north-1": {7, 10}} {
		c := catalog.EmbeddedIn(region, region+"a")
		if !lo.EveryBy(c.Types, func(t *catalog.InstanceType) bool { return t.Estimated && t.OnDemand > 0 }) {
			t.Errorf("%s: a type has no price, or is not marked", region)
		}
		var file bytes.Buffer
		lo.Must0(c.Write(&file))
		read := lo.Must(catalog.Read(&file))
		m5 := read.Type("m5.large")
		ratio := m5.OnDemand / 0.096
		if ratio < bounds[0] || ratio > bounds[1] || !m5.Estimated || !strings.Contains(read.PriceSource, "estimates") {
			t.Errorf("%s: m5.large costs %v, from %s", region, m5.OnDemand, read.PriceSource)
		}
	}

	renamed := func(from, to string) *catalog.InstanceType {
		renamed := *base.Type(from)
		renamed.Name = to
		return &renamed
	}
	mumbai := &catalog.Catalog{Region: "ap-south-1", Types: []*catalog.InstanceType{
		renamed("m6a.large", "m6a.novel"), renamed("m8i.large", "m12i.large"), renamed("g6.xlarge", "g12.xlarge"),
	}}
	mumbai.UseBuiltInPrices()
	for i, bounds := range [][2]float64{{0.055, 0.056}, {0.1, 0.14}, {0.4, 1.5}} {
		if got := mumbai.Types[i]; !got.Estimated || got.OnDemand < bounds[0] || got.OnDemand > bounds[1] {
			t.Errorf("%s costs %v, want an estimate within %v", got.Name, got.OnDemand, bounds)
		}
	}
}
