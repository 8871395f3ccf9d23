package scheduling

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Stage 3 takes the pods that need a new node, and settles every rule that spans nodes, so that packing does not have to.
// A pod that such a rule counts gets one topology domain, most often a zone. Any other pod keeps all the domains that are open
// to it. Rules within one node become counters (stage3_counters.go), and pods that must share a node become one bundle.

// demand is the output of stage 3, and all that packing knows about the pods.
type demand struct {
	bundles []*podBundle
	// counters is how many different counters the bundles' rules refer to.
	counters int
	// avoided is the offerings that would add a domain to some spread whose pods have not been spread over it.
	avoided *offerindex.Set
	// oneZone is true when every new node must stay in the zone that it is planned in.
	oneZone bool
}

// A podBundle is a number of like things to pack. Each copy is one pod, or several that must share a node.
type podBundle struct {
	members []member
	copies  int
	size    []int64
	// offers is what a copy may run on, and preferred, unless it is nil, what its pods would rather run on.
	offers, preferred *offerindex.Set
	counters          []binpack.CounterRule
	// oneZone is true when a rule or a volume depends on the zone that it is planned in.
	oneZone bool
	// single is true for a bundle that will never have a second copy, so that pods can be added to it in place.
	single bool
}

// A member stands for one pod of a bundle. Packing takes the pod itself from the queue.
type member struct {
	queue *podQueue
	// domain is nil for a pod that may be in any of several.
	domain *domainOfferings
}

// A domainAssigner is the working state of stage 3.
type domainAssigner struct {
	problem *problem
	work    worklist
	params  attemptParams

	bundles  []*podBundle
	counters counterIDs
	// affinityTargets holds the bundles that a pod with each affinity over hostnames could join.
	affinityTargets map[*constraints.TopologyCounter][]*podBundle
	// claimBundles holds the bundle of the pods that share each resource claim.
	claimBundles map[types.NamespacedName]*podBundle
	// needsValidation is true once such a pod has joined its bundle with no regard to its affinity over hostnames.
	needsValidation bool
	// zoneLoad sums the podLoad of the pods that have been given each zone.
	zoneLoad map[string]int64
}

func newDomainAssigner(p *problem, work worklist, params attemptParams) *domainAssigner {
	return &domainAssigner{
		problem: p, work: work, params: params,
		counters:        counterIDs{},
		affinityTargets: map[*constraints.TopologyCounter][]*podBundle{},
		claimBundles:    map[types.NamespacedName]*podBundle{},
		zoneLoad:        map[string]int64{},
	}
}

// demand ends the stage.
func (a *domainAssigner) demand() demand {
	bundles := withoutEmptyBundles(a.bundles)
	if len(bundles) == 0 {
		return demand{}
	}
	return demand{bundles: bundles, counters: len(a.counters), avoided: a.avoidedOfferings(), oneZone: a.work.countsDaemons}
}

func withoutEmptyBundles(bundles []*podBundle) []*podBundle {
	return slices.DeleteFunc(bundles, func(b *podBundle) bool { return b.copies == 0 })
}

// assign gives a domain to a queue's next pod, or to all of its pods if no rule counts them. It reports whether it could.
func (a *domainAssigner) assign(q *podQueue) bool {
	if q.group.sharesClaims() {
		b, _ := a.assignSharer(q, spreadRequest{})
		return b != nil
	}
	options := a.optionsOf(q)
	if options.mustJoin() {
		return a.join(q, spreadRequest{}) != nil
	}
	d := a.bestDomain(q, "")
	if d == nil {
		return false
	}
	if q.needsOneDomain() {
		if d.bundle == nil {
			d.bundle = a.newBundle(q, d, d.offers)
		}
		d.bundle.copies++
		a.record(q, d, d.zone, 1)
		return true
	}
	b := a.newBundle(q, nil, options.allowedOffers(d))
	b.copies = q.unassigned
	if len(options.hostnameAffinities) > 0 {
		b.copies = 1 // The others will join it.
	}
	a.record(q, d, zoneOf(b.offers), b.copies)
	return true
}

// assignOne gives a queue's next pod a bundle of its own, and returns that and its zone. The bundle is nil if there is no place.
func (a *domainAssigner) assignOne(q *podQueue, request spreadRequest) (*podBundle, string) {
	if q.group.sharesClaims() {
		return a.assignSharer(q, request)
	}
	return a.assignAlone(q, request)
}

// assignAlone is assignOne with no regard to shared resource claims.
func (a *domainAssigner) assignAlone(q *podQueue, request spreadRequest) (*podBundle, string) {
	options := a.optionsOf(q)
	if options.mustJoin() {
		if request.avoid != nil {
			return nil, "" // The pods that it joins decide its node's type.
		}
		b := a.join(q, request)
		if b == nil {
			return nil, ""
		}
		return b, zoneOf(b.offers)
	}
	d := a.bestDomain(q, request.notZone)
	if d == nil {
		return nil, ""
	}
	within, offers := d, d.offers
	if !q.needsOneDomain() {
		within, offers = nil, options.allowedOffers(d)
	}
	if request.avoid != nil {
		if offers = offers.Without(request.avoid); !a.problem.fitsSome(offers, q.group.size) {
			return nil, ""
		}
	}
	offers, zone := a.narrowToZone(q, offers, q.group.size, request)
	if offers == nil {
		return nil, ""
	}
	b := a.newBundle(q, within, offers)
	b.copies = 1
	b.single = true
	if len(request.counters) > 0 {
		b.counters = mergeCounters(b.counters, request.counters)
	}
	a.record(q, d, zone, 1)
	return b, zone
}

// needsOneDomain reports whether other pods depend on which domain a queue's pod goes to.
func (q *podQueue) needsOneDomain() bool { return len(q.options.countedBy)+len(q.group.claims) > 0 }

func (a *domainAssigner) newBundle(q *podQueue, d *domainOfferings, offers *offerindex.Set) *podBundle {
	options := q.options
	hasZoneRules := q.group.volumes != nil || len(options.domainTerms)+len(options.countedBy) > 0
	// A spread over zones that was given up may still come about, and a launch must not undo that.
	givenUp := q.group.paidGoals() &^ q.goals
	b := &podBundle{
		members: []member{{q, d}}, size: q.group.size, offers: offers, preferred: options.preferred, counters: options.counters,
		oneZone: hasZoneRules || givenUp.has(twoZones|zoneSpreads),
	}
	a.bundles = append(a.bundles, b)
	a.addAffinityTarget(b, q)
	return b
}

// record counts some pods of a queue as being in a domain, so that the rules of later pods see them. zone is "" if it is still open.
func (a *domainAssigner) record(q *podQueue, d *domainOfferings, zone string, pods int) {
	state := a.problem.state
	q.unassigned -= pods
	if len(q.group.claims) > 0 {
		state.BindClaims(q.group.claims, a.problem.claimTarget(d))
	}
	if zone != "" {
		a.zoneLoad[zone] += max(q.group.podLoad(), 1) * int64(pods)
	}
	for i, counter := range q.options.countedBy {
		state.AddCount(counter, q.options.countedIn(d, i), int32(pods))
	}
	for _, counter := range q.countedBy {
		if a.isAffinityTarget(counter) {
			// The node is not known yet. It only matters that no later pod takes itself for the first of its set.
			state.AddCount(counter, counter.Key.Domain("(a new machine)"), int32(pods))
		}
	}
}

// avoidedOfferings returns the offerings that would give some spread a domain which its pods have not been spread over.
func (a *domainAssigner) avoidedOfferings() *offerindex.Set {
	avoided := a.problem.index.None()
	for _, q := range a.work.queues {
		if pods := len(q.group.pods); q.unassigned == pods || q.inReservedRoom == pods {
			continue
		}
		for _, term := range q.terms {
			if !isDomainSpread(term) || term.Weight > 0 {
				continue
			}
			for _, part := range a.problem.counted(term.Counter.Scope).Split(term.Counter.Key.Name) {
				if d := term.Counter.Key.Domain(part.Value); !term.Counter.HasNodes(d) && !slices.Contains(term.Offered, d) {
					avoided = avoided.Or(part.Set)
				}
			}
		}
	}
	return avoided
}

// isDomainSpread reports whether a term is a spread over a key other than the hostname.
func isDomainSpread(term constraints.Term) bool {
	return term.Kind == constraints.Spread && !term.Counter.Key.IsHostname
}
