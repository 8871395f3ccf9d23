package scheduling

import (
	"math/bits"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// assignSharer is assignOne for a pod that shares a resource claim. The pods of such a claim become one bundle, which has its devices once.
func (a *domainAssigner) assignSharer(q *podQueue, request spreadRequest) (b *podBundle, zone string) {
	p, shared := a.problem, q.group.devices.shared
	onExistingNode := func(affinity constraints.ClaimAffinity) bool {
		return affinity.Node != "" && affinity.Node != constraints.NewNode
	}
	bundles := lo.Uniq(lo.Compact(lo.Map(shared, func(claim sharedClaim, _ int) *podBundle { return a.claimBundles[claim.name] })))
	switch {
	case len(bundles) > 1 || slices.ContainsFunc(p.state.ClaimAffinities(q.pods[0]), onExistingNode):
		return nil, ""
	case len(bundles) == 0:
		b, _ = a.assignAlone(q, request)
	case request.avoid == nil: // The pods that it joins decide its node's type.
		a.needsValidation = a.optionsOf(q).mustJoin() || a.needsValidation
		size := p.sizeWithout(q.group, func(name types.NamespacedName) bool { return a.claimBundles[name] != nil })
		b, _ = a.joinBundle(q, bundles[0], size, request)
	}
	if b == nil {
		return nil, ""
	}
	for _, claim := range shared {
		a.claimBundles[claim.name] = b
		p.state.UseClaimOnNewNode(claim.name)
	}
	return b, zoneOf(b.offers)
}

// deviceRules keeps a new node's hardware to either claims or a device plugin, and keeps apart the claims that an earlier attempt
// could not serve together.
func (a *domainAssigner) deviceRules(d *groupDevices) (rules []binpack.CounterRule) {
	if d == nil {
		return nil
	}
	plugins := lo.Uniq(d.needs.PluginDrivers())
	for _, driver := range plugins {
		rules = append(rules, addsTo(a.counters.of(counterKey{plugin: driver})))
	}
	var consumed []string
	for _, demand := range d.demands() {
		consumed = append(consumed, demand.Consumed...)
	}
	for _, driver := range lo.Without(consumed, plugins...) {
		rules = append(rules, avoids(a.counters.of(counterKey{plugin: driver})))
	}
	if len(consumed) == 0 {
		return rules
	}
	// Each kind of needs has a number, and two numbers differ in some bit. So a pod counts its own bits, and allows none of the opposite.
	kind := slices.Index(a.params.devicesApart, d.needs.Key()) + 1
	for bit := range bits.Len(uint(len(a.params.devicesApart))) {
		counter := func(value int) int { return a.counters.of(counterKey{deviceBit: 1 + 2*bit + value}) }
		own := kind >> bit & 1
		rules = append(rules, addsTo(counter(own)), avoids(counter(1-own)))
	}
	return rules
}
