package offerindex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
)

// These constants set how wide a choice a launch is given.
const (
	// SimilarCost is how many times as much an offering may cost and still count as being of a similar price.
	SimilarCost = 1.25
	// maxTypes is the most instance types that one launch lists.
	maxTypes = 20
	// A spot launch goes up to maxSpotCost times the planned cost to list minSpotTypes, since few spot capacity pools mean more
	// interruptions.
	minSpotTypes = 10
	maxSpotCost  = 2
)

// PackedBin is a number of identical new nodes that the packer has chosen, with what their pods ask of the launch.
type PackedBin struct {
	Class  *Class
	Type   int
	Copies int
	Load   []int64
	// Allowed is what all of a node's pods may run on, and Preferred holds what some of them would rather run on.
	Allowed   *Set
	Preferred []*Set
	// OneZone is true when a node must be launched in the zone that it is planned in.
	OneZone bool
	// Rank decides which nodes get addresses when those run out. The lowest goes first.
	Rank int
	// covered is true when the nodes are planned to use a commitment.
	covered bool
}

// Restrict narrows what a bin may be launched as, and reports whether that leaves the type that it was packed for.
func (b *PackedBin) Restrict(to *Set) bool {
	b.Allowed = b.Allowed.And(to)
	return lo.EveryBy(b.Class.offerings[b.Type], func(i int) bool { return b.Allowed.has(b.Class.template, i) })
}

// Launch is one node to launch.
type Launch struct {
	Source       *cluster.NodeSource
	CustomLabels labels.Set
	// Offering is the planned one. Candidates lists it first, and then those that EC2 may launch in its place.
	Offering   *cluster.Offering
	Candidates []v1alpha1.Candidate
	Daemons    []*cluster.Daemon
	// Avoided is true when the planned offering is one of those that were to be avoided.
	Avoided bool
	// Subnet is set when the launch must be told which to use.
	Subnet string
	// AddressedPods is how many of its pods get an IP address. With none, it is not to be launched.
	AddressedPods int
}

// LaunchBuilder turns one plan's bins into launches, and tracks the limits, addresses and zones that they use.
type LaunchBuilder struct {
	// Remaining is what the limits have left. A node counts as its bin type until its launch is built, and then as the largest
	// of its candidates.
	Remaining  []int64
	space      *ResourceSpace
	bins       []PackedBin
	avoided    *Set
	nodesIn    ZoneCounts
	addresses  cluster.FreeAddresses
	partitions map[partition]int
}

// launchOptions holds the offerings, from the cheapest, that a bin's launches choose from.
type launchOptions struct {
	// similar hold the bin's pods at a cost near its own, so they may be candidates.
	similar []int
	// equivalent are of the bin's own type and cost, in several zones, so any of them may be the planned one.
	equivalent []int
}

// NewLaunchBuilder starts on some bins. An avoided offering is used only where no other will do at the price. nodesIn counts the
// nodes that exist already.
func (s *ResourceSpace) NewLaunchBuilder(bins []PackedBin, avoided *Set, nodesIn ZoneCounts) *LaunchBuilder {
	b := &LaunchBuilder{
		Remaining: s.index.Remaining(), space: s, bins: bins, avoided: avoided,
		nodesIn: maps.Clone(nodesIn), addresses: maps.Clone(s.index.Addresses), partitions: maps.Clone(s.index.partitions),
	}
	for _, bin := range bins {
		binpack.UseLimits(b.Remaining, bin.Class.Types[bin.Type].Uses, bin.Copies)
	}
	return b
}

// Launches returns the launches of each bin. Bins with no choice of zone go first, so that the others can even the zones out.
func (b *LaunchBuilder) Launches() [][]Launch {
	options := lo.Map(b.bins, func(bin PackedBin, _ int) launchOptions {
		similar := b.similarOfferings(bin)
		return launchOptions{similar, b.equivalentOfferings(bin, similar)}
	})
	order := lo.Range(len(b.bins))
	if b.space.index.ShortOfAddresses() {
		// Every node takes spare addresses, so the fullest nodes use them best.
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(b.bins[j].Load[podsDim], b.bins[i].Load[podsDim]) })
	}
	slices.SortStableFunc(order, func(i, j int) int {
		return cmp.Or(b.bins[i].Rank-b.bins[j].Rank, len(options[i].equivalent)-len(options[j].equivalent))
	})
	launches := make([][]Launch, len(b.bins))
	for _, i := range order {
		launches[i] = b.launchesOf(b.bins[i], options[i])
	}
	return launches
}

// launchesOf plans each of a bin's nodes in the zone, among those of its cost, where its source has the fewest nodes, and then
// the cluster. An on-demand launch tries that zone first.
func (b *LaunchBuilder) launchesOf(bin PackedBin, all launchOptions) []Launch {
	t := bin.Class.template
	// A spot launch takes no order of preference, so it keeps to the planned zone only if it lists no other.
	if t.offerings[all.equivalent[0]].CapacityType == v1alpha1.Spot && len(all.equivalent) > 1 || t.keepsToPlannedZone() {
		bin.OneZone = true
	}
	// Nodes that are planned as one offering share a launch, for as long as the limits allow its candidates.
	built := map[int]Launch{}
	uses := map[int][]binpack.LimitUse{}
	launches := make([]Launch, bin.Copies)
	for n := range launches {
		binpack.UseLimits(b.Remaining, bin.Class.Types[bin.Type].Uses, -1)
		options, pods := b.withinSpreadLimits(bin, all), int(bin.Load[podsDim])
		if t.shortOfAddresses(b.addresses) {
			clear(built)
			options, pods = b.narrowByAddresses(bin, options)
		}
		if len(options.equivalent) == 0 {
			launches[n] = b.newLaunch(t, bin.Class.offerings[bin.Type])
			continue
		}
		planned := slices.MinFunc(options.equivalent, func(i, j int) int {
			x, y := t.offerings[i].Zone, t.offerings[j].Zone
			return cmp.Or(b.nodesIn.Of(t.Name, x)-b.nodesIn.Of(t.Name, y), b.nodesIn.All(x)-b.nodesIn.All(y))
		})
		if _, done := built[planned]; !done || !withinLimits(uses[planned], b.Remaining) {
			offerings := b.candidateOfferings(bin, planned, options.similar)
			built[planned] = b.newLaunch(t, offerings)
			uses[planned] = b.space.index.uses(t.sourceIndex, offerings...)
		}
		binpack.UseLimits(b.Remaining, uses[planned], 1)
		b.nodesIn.Add(t.Name, t.offerings[planned].Zone, 1)
		launches[n] = built[planned]
		launches[n].AddressedPods = pods
		launches[n].CustomLabels = b.inEmptiestPartition(t, t.offerings[planned].Zone)
		launches[n].Subnet = b.takeAddresses(t, planned, pods)
	}
	return launches
}

func (b *LaunchBuilder) similarOfferings(bin PackedBin) (similar []int) {
	t := bin.Class.template
	own := bin.Class.offerings[bin.Type][0]
	planned := t.offerings[own]
	capacities := b.space.capacitiesOf(t)
	factor := SimilarCost
	if planned.CapacityType == v1alpha1.Spot {
		factor = maxSpotCost
	}
	for i := range bin.Allowed.subsetOf(t).offerings.All() {
		o := t.offerings[i]
		if o.Cost > planned.Cost*factor {
			break
		}
		// Where adjustments give every size one price, the list price says which are similar.
		if o.Price == planned.Price && o.ListPrice > planned.ListPrice*factor && planned.ListPrice > 0 {
			continue
		}
		if t.sameLaunch(own, i) && binpack.Fits(bin.Load, capacities.of(i)) {
			similar = append(similar, i)
		}
	}
	return similar
}

// equivalentOfferings keeps, of the offerings of the bin's own type and cost, those that are not avoided if there are any, and
// of those the ones that meet the most preferences.
func (b *LaunchBuilder) equivalentOfferings(bin PackedBin, similar []int) (equivalent []int) {
	t := bin.Class.template
	if together := bin.Class.offerings[bin.Type]; len(together) > 1 { // The others were chosen to meet minValues with this one.
		return together[:1]
	}
	own := bin.Class.Offering(bin.Type)
	best := 0
	for _, i := range similar {
		if t.offerings[i].Cost != own.Cost || t.offerings[i].TypeCapacity != own.TypeCapacity {
			continue
		}
		score := lo.CountBy(bin.Preferred, func(preferred *Set) bool { return preferred.has(t, i) })
		if !b.avoided.has(t, i) {
			score += len(bin.Preferred) + 1
		}
		if score > best {
			equivalent, best = nil, score
		}
		if score == best {
			equivalent = append(equivalent, i)
		}
	}
	return equivalent
}

// candidateOfferings returns the planned offering, and then the others that its launch may fall back on.
func (b *LaunchBuilder) candidateOfferings(bin PackedBin, planned int, similar []int) []int {
	t := bin.Class.template
	own := t.offerings[planned]
	chosen := []int{planned}
	types := []*cluster.TypeCapacity{own.TypeCapacity}
	for _, i := range similar {
		o := t.offerings[i]
		unsuited := (bin.OneZone && o.Zone != own.Zone) || b.space.index.undercuts(o, own)
		if i == planned || unsuited || b.avoided.has(t, i) || !withinLimits(b.space.index.uses(t.sourceIndex, i), b.Remaining) {
			continue
		}
		if o.Cost > own.Cost*SimilarCost && len(types) >= minSpotTypes {
			break
		}
		if !slices.Contains(types, o.TypeCapacity) {
			if len(types) == maxTypes {
				continue
			}
			types = append(types, o.TypeCapacity)
		}
		chosen = append(chosen, i)
	}
	for _, r := range t.MinValues {
		seen := t.valuesOf(r.Key, chosen)
		for _, i := range bin.Class.offerings[bin.Type] {
			if value, present := t.label(i, r.Key); present && !seen[value] && len(seen) < int(r.MinValues) {
				chosen = append(chosen, i)
				seen[value] = true
			}
		}
	}
	return chosen
}

// newLaunch describes a node that is planned as the first of some offerings.
func (b *LaunchBuilder) newLaunch(t *nodeTemplate, offerings []int) Launch {
	planned := offerings[0]
	launch := Launch{Source: t.NodeSource, CustomLabels: t.customLabels, Offering: t.offerings[planned], Avoided: b.avoided.has(t, planned)}
	for _, i := range offerings {
		o := t.offerings[i]
		at := slices.IndexFunc(launch.Candidates, func(c v1alpha1.Candidate) bool { return c.InstanceType == o.Type.Name })
		if at < 0 {
			at = len(launch.Candidates)
			launch.Candidates = append(launch.Candidates, v1alpha1.Candidate{InstanceType: o.Type.Name, Zones: make([]string, 0, 3)})
		}
		launch.Candidates[at].Zones = append(launch.Candidates[at].Zones, o.Zone)
	}
	// Sorted zones let equal nodes share one CreateFleet call. The planned type keeps its planned zone first.
	slices.Sort(launch.Candidates[0].Zones[1:])
	for _, c := range launch.Candidates[1:] {
		slices.Sort(c.Zones)
	}
	for at, daemon := range b.space.index.snapshot.Daemons {
		if t.daemonOfferings[at].Has(planned) {
			launch.Daemons = append(launch.Daemons, launch.Offering.Sized(daemon))
		}
	}
	launch.Daemons = append(launch.Daemons, launch.Offering.OtherDaemons...)
	return launch
}
