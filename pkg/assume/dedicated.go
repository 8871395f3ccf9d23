package assume

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// noteDedicatedPrices says what the prices of dedicated nodes leave out or estimate, if any may be launched.
func (in *Input) noteDedicatedPrices() {
	allows := func(p *v1alpha1.Provisioner) bool { return p.Spec.AllowsTenancy(v1alpha1.TenancyDedicated) }
	isDedicated := func(pool v1alpha1.Pool) bool { return pool.PoolSpec().Provider.Tenancy == v1alpha1.TenancyDedicated }
	if !lo.SomeBy(list[*v1alpha1.Provisioner](in), allows) && !lo.SomeBy(list[v1alpha1.Pool](in), isDedicated) {
		return
	}
	in.dedicatedNotes = []string{"AWS's fee for a region in which any dedicated instance runs, $2 an hour in most, is not included."}
	if !slices.ContainsFunc(in.catalog.Types, func(t *catalog.InstanceType) bool { return t.DedicatedOnDemand > 0 }) {
		estimate := fmt.Sprintf("The prices of new dedicated nodes are estimates, marked ~: %d%% above the shared ones. "+
			"`fleetwright catalog export --dedicated` writes AWS's own for --catalog.", catalog.DedicatedPercent)
		in.dedicatedNotes = slices.Insert(in.dedicatedNotes, 0, estimate)
	}
}
