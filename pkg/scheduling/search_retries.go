package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// retriesAfter proposes parameters that might place the pods which an attempt left in its queues. Each kind of retry corrects
// one guess of stage 3 that packing or validation can prove wrong.
func retriesAfter(p *problem, params attemptParams, queues []*podQueue) []attemptParams {
	stuck := lo.Filter(queues, func(q *podQueue, _ int) bool { return len(q.pods) > 0 && q.options != nil })
	forAllPods := params
	forAllPods.maxPods = nil
	return slices.Concat(
		retryForAddresses(forAllPods, queues),
		retryWithoutEmptyDomains(p, forAllPods, stuck),
		retryAtAnyPrice(forAllPods, stuck),
		retryWithDevicesApart(forAllPods, stuck),
		retryWithFewerPods(params, stuck),
	)
}

// retryForAddresses follows a zone that ran out of IP addresses. In one retry the pods that got none go elsewhere, and in
// another the less important pods leave that zone to them.
func retryForAddresses(params attemptParams, queues []*podQueue) []attemptParams {
	first, found := lo.Find(queues, func(q *podQueue) bool { return q.noAddresses != params.noAddresses[q.group] })
	if !found {
		return nil
	}
	elsewhere, yielding := params, params
	elsewhere.noAddresses = map[*group]*offerindex.Set{}
	yielding.noAddresses = lo.Assign(params.noAddresses)
	for _, q := range queues {
		elsewhere.noAddresses[q.group] = q.noAddresses
		if q.group.rank > first.group.rank {
			yielding.noAddresses[q.group] = union(first.noAddresses, params.noAddresses[q.group])
		}
	}
	if first.group.rank == lowestRank(queues) {
		return []attemptParams{elsewhere}
	}
	return []attemptParams{elsewhere, yielding}
}

// retryWithoutEmptyDomains follows a spread that counted on a new node in some domain, which then got none, as at a limit.
// That empty domain held the spread's other domains down to maxSkew pods each.
func retryWithoutEmptyDomains(p *problem, params attemptParams, stuck []*podQueue) []attemptParams {
	empty := map[*group]*offerindex.Set{}
	for _, q := range stuck {
		if offers := q.options.emptyDomains(p.index); !offers.Empty() {
			empty[q.group] = union(offers, params.emptyDomains[q.group])
		}
	}
	if len(empty) == 0 {
		return nil
	}
	params.emptyDomains = lo.Assign(params.emptyDomains, empty)
	return []attemptParams{params}
}

// retryAtAnyPrice follows pods that got stuck after stage 3 passed over an expensive domain or a nearly full subnet.
func retryAtAnyPrice(params attemptParams, stuck []*podQueue) []attemptParams {
	if !slices.ContainsFunc(stuck, func(q *podQueue) bool { return q.options.narrowed }) {
		return nil
	}
	params.anyPrice = true
	return []attemptParams{params}
}

// retryWithDevicesApart follows pods that got no devices on their packed node. They then share a node only with like claims.
func retryWithDevicesApart(params attemptParams, stuck []*podQueue) []attemptParams {
	apart := slices.Clip(params.devicesApart)
	for _, q := range stuck {
		if q.lacksDevices && !slices.Contains(apart, q.group.devices.needs.Key()) {
			apart = append(apart, q.group.devices.needs.Key())
		}
	}
	if len(apart) == len(params.devicesApart) {
		return nil
	}
	params.devicesApart = apart
	return []attemptParams{params}
}

// retryWithFewerPods follows pods that were dropped after packing. A limit can cut a spread unevenly, and validation then
// drops the excess. Asking for only as many pods as there is room for makes them come out even.
func retryWithFewerPods(params attemptParams, stuck []*podQueue) []attemptParams {
	maxPods := map[*group]int{}
	for _, q := range stuck {
		if q.dropped == 0 {
			continue
		}
		// The first retry asks for all that was packed, and the second only for what passed validation.
		maxPods[q.group] = q.placedPods()
		if params.maxPods == nil {
			maxPods[q.group] += q.dropped
		}
	}
	if len(maxPods) == 0 {
		return nil
	}
	params.maxPods = maxPods
	return []attemptParams{params}
}

// union adds to a set another that may be nil.
func union(set, other *offerindex.Set) *offerindex.Set { return set.Or(cmp.Or(other, set)) }
