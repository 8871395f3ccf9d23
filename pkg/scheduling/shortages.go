package scheduling

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A pod that waits for a node is worth a launch that will probably fail. A disruption is not, so only Plan uses these.

// withoutLapsedQuotas lets a plan find out whether those quotas have more room by now.
func withoutLapsedQuotas(snapshot *cluster.Snapshot) *cluster.Snapshot {
	changed := *snapshot
	changed.Quotas = lo.Reject(snapshot.Quotas, func(quota cluster.Quota, _ int) bool { return quota.RetryDue })
	return &changed
}

func hasLastResorts(supplier *cluster.NodeSource) bool {
	return supplier.OfferingSet != nil && slices.ContainsFunc(supplier.Offerings, func(o cluster.Offering) bool { return o.LastResort })
}

// withLastResorts makes those offerings available.
func withLastResorts(snapshot *cluster.Snapshot) *cluster.Snapshot {
	changed := *snapshot
	changed.NodeSources = slices.Clone(snapshot.NodeSources)
	for i, supplier := range snapshot.NodeSources {
		if !hasLastResorts(supplier) {
			continue
		}
		wider := *supplier
		wider.OfferingSet = new(*supplier.OfferingSet)
		wider.Offerings = lo.Map(supplier.Offerings, func(offering cluster.Offering, _ int) cluster.Offering {
			if offering.LastResort {
				offering.Unavailable = ""
			}
			return offering
		})
		changed.NodeSources[i] = &wider
	}
	return &changed
}

// refuseQuota says how much a node needs of a vCPU quota that has too little left.
func refuseQuota(budget offerindex.Limit, needs int64) *Refusal {
	quota, size := budget.Quota, ""
	if quota.Size != nil {
		size = fmt.Sprintf(" of its %d", *quota.Size)
	}
	return refuse(RuleUnavailable, "the account's %s is reached (%s): at most %s%s vCPUs are left, and a node for it takes %s",
		quota.QuotaName, quota.Reason, quantity(budget.Resource, budget.Max-budget.Used), size, quantity(budget.Resource, needs))
}
