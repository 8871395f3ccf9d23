package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// machineBulk is the bulk of the pods on a general-purpose machine of 32 vCPUs.
const machineBulk = 64_000

// bulk weighs a core as much as 4 GiB, as a general-purpose type has them.
func (g *group) bulk() int64 {
	const bytesPerMilliCPU = 4 << 30 / 1000
	return g.shape.Requests.MilliCPU + g.shape.Requests.Memory/bytesPerMilliCPU
}

// countNode adds a node to the counts that zones are balanced by, or with -1 takes it out. A Chosen node is about to go.
func countNode(counts offerindex.ZoneCounts, node *cluster.Node, delta int) {
	if node.Phase != cluster.Chosen {
		counts.Add(node.Source, node.Labels[corev1.LabelTopologyZone], delta)
	}
}

// zoneOf returns the zone that all of some offerings are in, or "".
func zoneOf(offers *offerindex.Set) string {
	if pieces := offers.Split(corev1.LabelTopologyZone); len(pieces) == 1 {
		return pieces[0].Value
	}
	return ""
}

// compareCells puts the cheapest first, and at one price the one with pre-made volumes, or else the one that is better for
// the balance of zones.
func (a *attempt) compareCells(x, y *domainOfferings) int {
	return cmp.Or(x.quote.Compare(y.quote), x.provisioned-y.provisioned, a.compareSharing(x, y), a.compareLoads(x, y))
}

// compareSharing keeps a small job in the zones that it has begun in, as each further one takes another machine.
func (a *attempt) compareSharing(x, y *domainOfferings) int {
	if !a.small {
		return 0
	}
	return cmp.Compare(min(a.booked[y.zone], 1), min(a.booked[x.zone], 1))
}

// compareLoads goes by the Supplier's own nodes and those that the job is likely to buy, and then by all nodes.
func (a *attempt) compareLoads(x, y *domainOfferings) int {
	load := func(c *domainOfferings) int64 {
		return int64(a.nodesIn.Of(c.quote.Source.Name, c.zone))*machineBulk + a.booked[c.zone]
	}
	return cmp.Or(cmp.Compare(load(x), load(y)), a.nodesIn.All(x.zone)-a.nodesIn.All(y.zone))
}

// confine returns the offerings that a pinned pod may have among some, and their zone. They are nil if there are none.
func (a *attempt) confine(t *podQueue, offers *offerindex.Set, size []int64, p pin) (*offerindex.Set, string) {
	if !p.inOneZone {
		return offers, zoneOf(offers)
	}
	var zones []*domainOfferings
	for _, piece := range offers.Split(corev1.LabelTopologyZone) {
		if p.notZone != "" && (piece.Value == p.notZone || !piece.Present) {
			continue
		}
		if quote, found := a.space.Cheapest(piece.Set, size); found {
			zones = append(zones, &domainOfferings{offers: piece.Set, quote: quote, zone: piece.Value})
		}
	}
	if len(zones) == 0 {
		if p.notZone != "" {
			return nil, ""
		}
		return offers, "" // minValues can ask for several zones.
	}
	// Sharing a machine saves more than a small difference in spot prices.
	best := slices.MinFunc(zones, a.compareCells).quote
	zones = slices.DeleteFunc(zones, func(c *domainOfferings) bool {
		return c.quote.Tier != best.Tier || c.quote.Cost > best.Cost*offerindex.SimilarCost
	})
	disliked := func(c *domainOfferings) int {
		if t.options.liked != nil && c.offers.And(t.options.liked).Empty() {
			return 1
		}
		return 0
	}
	chosen := slices.MinFunc(zones, func(x, y *domainOfferings) int {
		return cmp.Or(a.compareSharing(x, y), x.quote.Compare(y.quote), disliked(x)-disliked(y), a.compareLoads(x, y))
	})
	return chosen.offers, chosen.zone
}
