package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A pod with an affinity over hostnames must share a node with a matching pod. If that pod is to be on a new node too, the two
// become one bundle, which packing cannot split.

// mustJoin reports whether the next pod needs a matching pod on its node. The first of a set with affinity to itself does not.
func (o *domainOptions) mustJoin() bool {
	return len(o.hostnameAffinities) > 0 && !o.hostnameAffinities[0].IsFirstOfGroup()
}

// isAffinityTarget reports whether some queue has an affinity over hostnames to the pods that a counter counts.
func (a *domainAssigner) isAffinityTarget(counter *constraints.TopologyCounter) bool {
	return counter.Key.IsHostname &&
		slices.ContainsFunc(a.work.watchers[counter], func(w watcher) bool { return w.kind == constraints.Affinity })
}

func isHostnameAffinity(term constraints.Term) bool {
	return term.Kind == constraints.Affinity && term.Counter.Key.IsHostname
}

// addAffinityTarget lets the pods with an affinity to a queue's pods find a bundle that has one.
func (a *domainAssigner) addAffinityTarget(b *podBundle, q *podQueue) {
	for _, counter := range q.countedBy {
		if targets := a.affinityTargets[counter]; a.isAffinityTarget(counter) && lo.LastOrEmpty(targets) != b {
			a.affinityTargets[counter] = append(targets, b)
		}
	}
}

// join adds a queue's next pod to a bundle that it has affinity to, and returns that bundle or nil. The bundles take turns, so
// that each gets its share.
func (a *domainAssigner) join(q *podQueue, request spreadRequest) *podBundle {
	options := q.options
	targets := a.affinityTargets[options.hostnameAffinities[0].Counter]
	options.joinable = append(options.joinable, targets[options.targetsSeen:]...)
	options.targetsSeen = len(targets)
	for range len(options.joinable) {
		b := options.joinable[0]
		joined, tryLater := a.joinBundle(q, b, q.group.size, request)
		if joined == nil || b.single || b.copies == 0 {
			options.joinable = options.joinable[1:]
		}
		if tryLater || joined == b {
			options.joinable = append(options.joinable, b)
		}
		if joined != nil {
			return joined
		}
	}
	return nil
}

// joinBundle adds a queue's next pod, at some size, to one copy of a bundle, and returns that copy or nil. tryLater is true when only
// a zone rule or the request stands in the way.
func (a *domainAssigner) joinBundle(q *podQueue, b *podBundle, added []int64, request spreadRequest) (joined *podBundle, tryLater bool) {
	size := addSizes(b.size, added)
	counters := mergeCounters(b.counters, q.options.counters)
	if b.copies == 0 || !withinCaps(counters) {
		return nil, false
	}
	counters = mergeCounters(counters, request.counters)
	for _, d := range q.options.domains {
		offers := b.offers.And(d.offers)
		if !a.problem.fitsSome(offers, size) {
			continue
		}
		offers, zone := a.narrowToZone(q, offers, size, request)
		if offers == nil || !withinCaps(counters) || !a.allows(q, d) {
			tryLater = true
			continue
		}
		if !b.single {
			b = a.splitOffCopy(b)
		}
		if !slices.ContainsFunc(b.members, func(m member) bool { return m.queue == q }) {
			a.addAffinityTarget(b, q)
		}
		b.members = append(b.members, member{q, d})
		b.offers, b.size, b.counters = offers, size, counters
		b.oneZone = b.oneZone || q.group.volumes != nil || len(d.values) > 0
		a.record(q, d, zone, 1)
		return b, false
	}
	return nil, tryLater
}

// splitOffCopy makes one copy of a bundle a bundle of its own.
func (a *domainAssigner) splitOffCopy(b *podBundle) *podBundle {
	b.copies--
	one := *b
	one.members = slices.Clone(b.members)
	one.copies = 1
	one.single = true
	a.bundles = append(a.bundles, &one)
	a.addAffinityTarget(&one, one.members[0].queue)
	return &one
}

func addSizes(a, b []int64) []int64 {
	sum := slices.Clone(a)
	binpack.AddTo(sum, b, 1)
	return sum
}
