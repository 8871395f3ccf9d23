package catalog_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

func TestAddressesThatANodeTakes(t *testing.T) {
	threeOfTen := catalog.Embedded().Type("m5.large")
	with := func(network v1alpha1.Network) catalog.Setup {
		return catalog.Setup{Provider: v1alpha1.Provider{Network: network}}
	}
	for name, c := range map[string]struct {
		setup                      catalog.Setup
		pods, needs, takes, within int
	}{
		"no pod":            {catalog.Setup{}, 0, 1, 10, 18},
		"a spare interface": {catalog.Setup{}, 5, 6, 20, 18},
		"every interface":   {catalog.Setup{}, 25, 28, 30, 18},
		"prefixes":          {with(v1alpha1.Network{PrefixDelegation: true}), 17, 33, 49, 16},
		"custom networking": {with(v1alpha1.Network{ReservedENIs: 1}), 15, 1, 1, 100},
		"IPv6":              {catalog.Setup{IPv6: true}, 90, 1, 1, 100},
	} {
		use := catalog.AddressUseOf(threeOfTen, c.setup)
		got, want := [3]int{use.Required(c.pods), use.Allocated(c.pods), use.PodsWithin(20, 100)}, [3]int{c.needs, c.takes, c.within}
		if got != want {
			t.Errorf("%s: it needs, takes, and runs with 20 addresses %v, want %v", name, got, want)
		}
	}
}
