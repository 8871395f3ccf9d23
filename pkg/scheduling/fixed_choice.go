package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// maxZoneMarkup is how many times as much as in the cheapest zone a fixed node may cost, to keep the zones even.
const maxZoneMarkup = 2

// A fixedChoice picks the type and zone of a fixed Provisioner's nodes, one at a time.
type fixedChoice struct {
	*problem
	source *cluster.NodeSource
	// replaced is nil for the nodes that the source lacks.
	replaced *cluster.Node
	// suitable is what may be launched, shortages and limits aside. Each node holds its daemons and requests, whose vector is size.
	suitable *offerindex.Set
	requests catalog.Resources
	size     []int64
	// wanted decides between zones that have equally many nodes. The highest goes first.
	wanted map[string]int

	restriction *backoff.Restriction
	// probe is true when one node must be tried before the others, and chosen once there is that one.
	probe, chosen bool
}

func (p *Planner) newFixedChoice(source *cluster.NodeSource) *fixedChoice {
	c := &fixedChoice{problem: p.emptyProblem(), source: source, requests: catalog.Resources{Pods: 1}, wanted: map[string]int{}}
	c.restriction, c.probe = p.backoffs.FixedRestriction(source)
	p.index.ChooseClusterZones(func([]offerindex.LabelGroup) string { return "" })
	c.space = p.index.Space(nil, nil)
	c.suitable, c.size = p.index.FromSource(source), c.space.Size(c.requests, nil)
	return c
}

// chooseMissing prefers the zones of the volumes that waiting pods have, which is where a lost node was.
func (p *Planner) chooseMissing(source *cluster.NodeSource) *fixedChoice {
	c := p.newFixedChoice(source)
	c.keepToOrdinaryTypes()
	for _, r := range p.waitingPods(nil, true) {
		if r.pod.Volumes == nil {
			continue
		}
		for _, zone := range c.suitable.And(p.index.Admitting(c.nodeRulesOf(r.pod))).Split(corev1.LabelTopologyZone) {
			c.wanted[zone.Value]++
		}
	}
	return c
}

// chooseReplacement keeps to the offerings that suit a node's pods and hold them all, if there are any.
func (p *Planner) chooseReplacement(node *cluster.Node) *fixedChoice {
	c := p.newFixedChoice(p.snapshot.NodeSource(node.Source))
	c.replaced, c.ledger, c.nodesIn = node, p.Ledger(node), maps.Clone(p.zoneCounts)
	countNode(c.nodesIn, node, -1)
	c.wanted[node.Zone] = 1

	pods := lo.Map(appendMovable(nil, node.Pods), func(pod *cluster.Pod, _ int) *cluster.Pod { return p.successor(pod) })
	rules := lo.Map(pods, func(pod *cluster.Pod, _ int) constraints.NodeRules { return c.nodeRulesOf(pod) })
	if partition, found := node.Labels[v1alpha1.LabelPartition]; found { // Its pods may be spread by partition.
		rules = append(rules, constraints.AnyTaints(constraints.In(v1alpha1.LabelPartition, partition)))
	}
	if p.index.HasCustomLabels() {
		p.index.AddTemplates(lo.Map(rules, func(r constraints.NodeRules, _ int) offerindex.LabelRequest {
			return offerindex.LabelRequest{Selectors: r.Selectors}
		}))
		c.suitable = p.index.FromSource(c.source)
	}
	for _, r := range rules {
		c.suitable = c.narrowed(c.suitable, c.suitable.And(p.index.Admitting(r)))
	}
	c.makeRoomFor(pods, c.keepToDevicesOf(pods))
	c.keepToOrdinaryTypes()
	return c
}

func (c *fixedChoice) nodeRulesOf(pod *cluster.Pod) constraints.NodeRules {
	return constraints.NodeRulesOf(pod.Shape.Needs).With(c.volumeSelectors(pod.Volumes)...)
}

// keepToDevicesOf keeps to the offerings whose devices serve each of some pods, and returns what they take of them together.
func (c *fixedChoice) keepToDevicesOf(pods []*cluster.Pod) (demands []*offerindex.DeviceDemand) {
	c.countClaimUsers(requestsFor(pods))
	var shared []sharedClaim
	for _, pod := range pods {
		if d := c.devicesOfPod(pod); d != nil {
			c.suitable = c.narrowed(c.suitable, c.suitable.And(c.index.Serving(d.needs)))
			demands, shared = append(demands, d.own), append(shared, d.shared...)
		}
	}
	for _, claim := range lo.Uniq(shared) {
		demands = append(demands, claim.demand)
	}
	return demands
}

// makeRoomFor raises the size to that of some pods together, unless no suitable offering holds them.
func (c *fixedChoice) makeRoomFor(pods []*cluster.Pod, demands []*offerindex.DeviceDemand) {
	var sum catalog.Resources
	var volumes cluster.Volumes
	for _, pod := range pods {
		sum = sum.Add(pod.Shape.Requests)
		volumes.Attachments = append(volumes.Attachments, lo.FromPtr(pod.Volumes).Attachments...)
	}
	sum = sum.Max(c.requests)
	space := c.index.Space([]catalog.Resources{sum}, []*cluster.Volumes{&volumes}).WithDevices(demands)
	size := space.Size(sum, &volumes)
	for _, demand := range demands {
		space.AddDevices(size, demand, 1)
	}
	if _, fits := space.Cheapest(c.suitable, size); fits {
		c.space, c.requests, c.size = space, withClaimedHardware(sum, demands), size
	}
}

// keepToOrdinaryTypes drops the types that are launched only for pods that need them, unless the requirements allow no other.
func (c *fixedChoice) keepToOrdinaryTypes() {
	c.suitable = c.narrowed(c.suitable, c.suitable.And(c.index.UsableBy(c.requests)))
	c.suitable = c.narrowed(c.suitable, c.suitable.Without(c.index.OnlyByName()))
	c.suitable = c.narrowed(c.suitable, c.suitable.Without(c.index.OnlyIfDedicatedAsked()))
	c.suitable = c.space.WithinSizeCap(c.suitable, c.index.None(), c.size)
}

func (c *fixedChoice) keepTo(zone string) {
	c.suitable, c.chosen = c.suitable.And(c.offeredWith(c.source, corev1.LabelTopologyZone, zone)), false
}

// narrowed returns a subset if a node can be had from it, and otherwise the whole set.
func (c *fixedChoice) narrowed(whole, subset *offerindex.Set) *offerindex.Set {
	if c.fitsSome(subset, c.size) {
		return subset
	}
	return whole
}

// next returns the first of so many nodes that are still to be launched, or says why there can be none.
func (c *fixedChoice) next(wanted int) (*Machine, *Refusal) {
	switch {
	case c.source.NotReady != "":
		return nil, refuse(RuleNotReady, "%s", c.source.NotReady)
	case c.restriction.Refused[c.source.Name] != "":
		return nil, refuse(RuleBackoff, "%s", c.restriction.Refused[c.source.Name])
	case c.probe && c.chosen:
		return nil, refuse(RuleBackoff, "one node is tried first, as its last launches were fruitless")
	}
	if c.replaced == nil {
		c.ledger = c.planner.ledger
	}
	bin, found := c.inEmptiestZone(c.withoutAvoided(c.suitable.And(c.index.Launchable()).And(c.index.WithinLimits())))
	if !found {
		return nil, c.whyNone()
	}
	builder := c.space.NewLaunchBuilder([]offerindex.PackedBin{bin.PackedBin}, c.index.None(), c.nodesIn)
	// A larger fallback type must not take the room under a limit that the other nodes need.
	for _, use := range bin.Class.Types[bin.Type].Uses {
		builder.Remaining[use.Limit] = max(builder.Remaining[use.Limit]-use.Amount*int64(wanted-1), 0)
	}
	launch := builder.Launches()[0][0]
	if launch.AddressedPods == 0 {
		return nil, refuse(RuleUnavailable, "its subnets have too few free IP addresses, as in %s", launch.Offering.Zone)
	}
	c.chosen = true
	machine := c.machineFor(launch)
	if base := baseDisk(machine); base.GiB > 0 {
		sizes := c.diskSizes(machine.Source, base, builder.Remaining)
		c.growDisk(machine, sizes, storageOf(machine)+c.requests.Storage, builder.Remaining)
	}
	return machine, nil
}

func (c *fixedChoice) withoutAvoided(set *offerindex.Set) *offerindex.Set {
	for _, zone := range c.restriction.AvoidedZones[c.source.Name] {
		set = c.narrowed(set, set.Without(c.offeredWith(c.source, corev1.LabelTopologyZone, zone)))
	}
	for _, family := range c.restriction.AvoidedFamilies[c.source.Name] {
		set = c.narrowed(set, set.Without(c.offeredWith(c.source, v1alpha1.LabelInstanceFamily, family)))
	}
	return set
}

// A costedBin is one node. Its cost takes no account of commitments until it has passed through coveredIfCheaper.
type costedBin struct {
	offerindex.PackedBin
	cost offerindex.NodeCost
}

func (b costedBin) offering() *cluster.Offering { return b.Class.Offering(b.Type) }

func (c *fixedChoice) cheapest(set *offerindex.Set) (best costedBin, found bool) {
	for _, class := range c.space.Partition([]*offerindex.Set{set}, offerindex.ByCost).Classes {
		typ := class.CheapestFor(c.size)
		if typ < 0 {
			continue
		}
		if cost := (offerindex.NodeCost{Tier: class.Tier, Cost: class.Types[typ].Cost}); !found || cost.Compare(best.cost) < 0 {
			best, found = costedBin{offerindex.PackedBin{Class: class, Type: typ, Copies: 1, Load: c.size, Allowed: set}, cost}, true
		}
	}
	return best, found
}

// inEmptiestZone returns the cheapest node of the zone where the source has the fewest.
func (c *fixedChoice) inEmptiestZone(set *offerindex.Set) (costedBin, bool) {
	anywhere, found := c.cheapest(set)
	var bins []costedBin
	for _, zone := range set.Split(corev1.LabelTopologyZone) {
		bin, fits := c.cheapest(zone.Set)
		if fits && bin.cost.Tier == anywhere.cost.Tier && bin.cost.Cost <= maxZoneMarkup*anywhere.cost.Cost {
			bins = append(bins, c.coveredIfCheaper(bin))
		}
	}
	if len(bins) == 0 { // Its minValues may ask for several zones in one launch.
		return anywhere, found
	}
	return slices.MinFunc(bins, func(a, b costedBin) int {
		x, y := a.offering().Zone, b.offering().Zone
		return cmp.Or(c.nodesIn.Of(c.source.Name, x)-c.nodesIn.Of(c.source.Name, y), c.wanted[y]-c.wanted[x],
			a.cost.Compare(b.cost), c.nodesIn.All(x)-c.nodesIn.All(y))
	}), true
}

// coveredIfCheaper returns the node, among a bin's offerings, that adds least to the bill once unused commitments are applied.
func (c *fixedChoice) coveredIfCheaper(bin costedBin) costedBin {
	best := bin
	for _, coverage := range c.index.UnusedCoverage(c.ledger) {
		covered, fits := c.cheapest(bin.Allowed.And(coverage.Offerings))
		if !fits {
			continue
		}
		covered.cost.Cost = coverage.CostOf(covered.offering())
		if covered.cost.Compare(best.cost) < 0 {
			best = covered
		}
	}
	return best
}

func (c *fixedChoice) whyNone() *Refusal {
	fitting := c.space.Fitting(c.suitable, c.size)
	e := explainer{problem: c.problem, source: c.source, limitsLeft: c.index.Remaining()}
	if fitting.Empty() {
		return refuse(RuleResources, "no instance type that it allows has room for its DaemonSets")
	}
	launchable := fitting.And(c.index.Launchable())
	if c.replaced != nil && c.replaced.Machine.Spec.CapacityReservation != "" {
		id := c.replaced.Machine.Spec.CapacityReservation
		if !c.offeredWith(c.source, v1alpha1.LabelCapacityReservation, id).Empty() {
			return refuse(RuleLimit, "the capacity reservation %s is full", id)
		}
	}
	if launchable.Empty() {
		return e.unavailable("every offering that fits is unavailable", fitting)
	}
	return cmp.Or(e.blockingLimit(launchable), refuse(RuleMinValues, "too few offerings can be launched to meet minValues"))
}
