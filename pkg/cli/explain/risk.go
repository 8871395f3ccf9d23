package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// describeRisk says what is known of the risk that AWS takes an instance back. It is empty if that adds nothing to its cost.
func describeRisk(risk cluster.SpotRisk, t *catalog.InstanceType, zone string, capacityType v1alpha1.CapacityType) string {
	premium := risk.Premium(t, zone, capacityType)
	if premium == 0 {
		return ""
	}
	var facts []string
	if t.Interruptions != catalog.BandUnknown {
		facts = append(facts, fmt.Sprintf("AWS interrupts %s of this type a month", t.Interruptions))
	} else if risk.Rated {
		facts = append(facts, "AWS has not rated this type")
	}
	if seen := risk.Seen[cluster.SpotPool{InstanceType: t.Name, Zone: zone}]; seen.Count > 0 {
		facts = append(facts, "this cluster has lately lost "+words.Count(seen.Count, "instance")+" of it in this zone")
	}
	return fmt.Sprintf("%s, so plans count its price as %s higher", strings.Join(facts, ", and "), words.Percent(premium))
}

// passedOverForRisk plans again with no risk premiums, and describes the riskier offering that the pod then gets, if it does.
func (q podQuery) passedOverForRisk(chosen *cluster.Offering) string {
	risk := q.snapshot.SpotRisk
	hasPremium := func(o cluster.Offering) bool { return risk.PremiumOf(&o) > 0 }
	isRisky := func(s *cluster.NodeSource) bool {
		return s.OwnsInstances && s.OfferingSet != nil && slices.ContainsFunc(s.Offerings, hasPremium)
	}
	if !slices.ContainsFunc(q.snapshot.NodeSources, isRisky) {
		return ""
	}
	byPrice := *q.snapshot
	byPrice.SpotRisk = cluster.SpotRisk{}
	byPrice.NodeSources = lo.Map(byPrice.NodeSources, func(s *cluster.NodeSource, _ int) *cluster.NodeSource {
		if !isRisky(s) {
			return s
		}
		plain := *s
		plain.OfferingSet = new(*s.OfferingSet)
		plain.Offerings = lo.Map(s.Offerings, func(o cluster.Offering, _ int) cluster.Offering {
			o.Cost -= o.Price * risk.PremiumOf(&o)
			return o
		})
		plain.SortByCost()
		return &plain
	})
	machine, found := q.machineIn(scheduling.Plan(&byPrice))
	if !found || risk.PremiumOf(machine.Offering) <= risk.PremiumOf(chosen) {
		return ""
	}
	other := machine.Offering
	return fmt.Sprintf("By price alone it would get %s, but %s.",
		source.InstanceFor(other), describeRisk(risk, other.Type, other.Zone, other.CapacityType))
}
