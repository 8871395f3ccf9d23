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

// PackedBin is machines that a packing has settled on, all alike.
type PackedBin struct {
	Class  *Class
	Type   int
	Copies int
	Load   []int64
	// Allowed is what all of a machine's pods may run on.
	Allowed *Set
	// Preferred are what some of them would rather run on.
	Preferred []*Set
	// OneZone is true when a machine must be launched in the zone that it is planned in.
	OneZone bool
	// Rank orders the machines when addresses run out: the lowest goes first.
	Rank int
}

// Restrict narrows what an order may be launched as, and reports whether that leaves the type that it was packed for.
func (o *PackedBin) Restrict(to *Set) bool {
	o.Allowed = o.Allowed.And(to)
	return !slices.ContainsFunc(o.Class.offerings[o.Type], func(i int) bool { return !o.Allowed.has(o.Class.shelf, i) })
}

// Launch is one machine to launch.
type Launch struct {
	Source       *cluster.NodeSource
	CustomLabels labels.Set
	Offering     *cluster.Offering
	Candidates   []v1alpha1.Candidate
	Daemons      []*cluster.Daemon
	// Avoided is true when it could not avoid a shunned offering.
	Avoided bool
	// Subnet is set when the launch must be told which to use.
	Subnet string
	// AddressedPods is how many of its pods get an address. With none, it is not to be launched.
	AddressedPods int
}

// LaunchBuilder turns one plan's orders into launches.
type LaunchBuilder struct {
	// Remaining is what the budgets have left once every order is paid for, and the candidates listed so far.
	Remaining []int64
	space     *ResourceSpace
	shunned   *Set
	orders    []PackedBin
	nodesIn   ZoneCounts
	addresses cluster.FreeAddresses
}

// NewLaunchBuilder starts on some orders. Shunned offerings are used only where no other will do at the price. nodesIn has the
// nodes that there are already.
func (s *ResourceSpace) NewLaunchBuilder(orders []PackedBin, shunned *Set, nodesIn ZoneCounts) *LaunchBuilder {
	p := &LaunchBuilder{Remaining: s.market.Remaining(), space: s, shunned: shunned, orders: orders, nodesIn: maps.Clone(nodesIn)}
	p.addresses = maps.Clone(s.market.Addresses)
	for _, order := range orders {
		p.spend(order.Class.Types[order.Type].Uses, int64(order.Copies))
	}
	return p
}

func (p *LaunchBuilder) spend(uses []binpack.LimitUse, times int64) {
	for _, use := range uses {
		p.Remaining[use.Limit] -= use.Amount * times
	}
}

// SimilarCost is how many times as much an offering may cost and still count as being of a similar price.
const SimilarCost = 1.25

// How wide a choice a launch is given.
const (
	mostTypes      = 20
	leastSpotTypes = 10
	// spotCost is how far a spot launch reaches to have leastSpotTypes, since few pools mean more interruptions.
	spotCost = 2
)

// Launches returns the machines of each order. Those with no choice of zone go first, so that the others can make up for them.
func (p *LaunchBuilder) Launches() [][]Launch {
	launches := make([][]Launch, len(p.orders))
	similar, twins := make([][]int, len(p.orders)), make([][]int, len(p.orders))
	for i, order := range p.orders {
		similar[i] = p.similar(order)
		twins[i] = p.twins(order, similar[i])
	}
	byChoice := lo.Range(len(p.orders))
	if p.space.market.ShortOfAddresses() {
		// Every machine takes spare addresses, so the fullest use them best.
		slices.SortStableFunc(byChoice, func(a, b int) int { return cmp.Compare(p.orders[b].Load[podsDim], p.orders[a].Load[podsDim]) })
	}
	slices.SortStableFunc(byChoice, func(a, b int) int { return cmp.Or(p.orders[a].Rank-p.orders[b].Rank, len(twins[a])-len(twins[b])) })
	for _, i := range byChoice {
		launches[i] = p.launches(p.orders[i], similar[i], twins[i])
	}
	return launches
}

// launches plans each machine in the zone, among those of its price, where its Supplier has the fewest nodes, and then
// the cluster. An on-demand launch tries that zone first.
func (p *LaunchBuilder) launches(order PackedBin, similar, twins []int) []Launch {
	shelf := order.Class.shelf
	// A spot launch takes no order of preference, so it keeps to the planned zone only if it has no other.
	if shelf.offerings[twins[0]].CapacityType == v1alpha1.Spot && len(twins) > 1 {
		order.OneZone = true
	}
	made := map[int]Launch{}
	uses := map[int][]binpack.LimitUse{}
	launches := make([]Launch, order.Copies)
	for i := range launches {
		p.spend(order.Class.Types[order.Type].Uses, -1)
		similar, twins, pods := similar, twins, int(order.Load[podsDim])
		if shelf.scarce(p.addresses) {
			clear(made)
			similar, twins, pods = p.withAddresses(order, similar, twins)
		}
		if len(twins) == 0 {
			launches[i] = p.launch(shelf, order.Class.offerings[order.Type])
			continue
		}
		planned := slices.MinFunc(twins, func(a, b int) int {
			x, y := shelf.offerings[a].Zone, shelf.offerings[b].Zone
			return cmp.Or(p.nodesIn.Of(shelf.Name, x)-p.nodesIn.Of(shelf.Name, y), p.nodesIn.All(x)-p.nodesIn.All(y))
		})
		if _, done := made[planned]; !done || !affords(uses[planned], p.Remaining) {
			offerings := p.alternatives(order, planned, similar)
			made[planned], uses[planned] = p.launch(shelf, offerings), p.space.market.uses(shelf.seller, offerings...)
		}
		p.spend(uses[planned], 1)
		p.nodesIn.Add(shelf.Name, shelf.offerings[planned].Zone, 1)
		launches[i] = made[planned]
		launches[i].AddressedPods, launches[i].Subnet = pods, p.takeAddresses(shelf, planned, pods)
	}
	return launches
}

// similar returns the offerings, by cost, that could serve an order at a price near its own.
func (p *LaunchBuilder) similar(order PackedBin) []int {
	shelf, own := order.Class.shelf, order.Class.offerings[order.Type][0]
	rooms, planned, reach := p.space.roomsOf(shelf), shelf.offerings[own], SimilarCost
	if planned.CapacityType == v1alpha1.Spot {
		reach = spotCost
	}
	var similar []int
	for i := range order.Allowed.on(shelf).offerings.All() {
		o := shelf.offerings[i]
		if o.Cost > planned.Cost*reach {
			break
		}
		// Where adjustments give every size one price, the list price says which are similar.
		if o.Price == planned.Price && o.ListPrice > planned.ListPrice*reach && planned.ListPrice > 0 {
			continue
		}
		if binpack.Fits(order.Load, p.space.roomIn(rooms, i)) && shelf.sameLaunch(own, i) {
			similar = append(similar, i)
		}
	}
	return similar
}

// twins returns the offerings that an order may be planned as: those of its cost that suit its pods best.
func (p *LaunchBuilder) twins(order PackedBin, similar []int) []int {
	shelf, together := order.Class.shelf, order.Class.offerings[order.Type]
	own := shelf.offerings[together[0]]
	if len(together) > 1 {
		return together[:1]
	}
	var twins []int
	best := 0
	for _, i := range similar {
		if shelf.offerings[i].Cost != own.Cost || shelf.offerings[i].TypeCapacity != own.TypeCapacity {
			continue
		}
		score := 0
		for _, liked := range order.Preferred {
			if liked.has(shelf, i) {
				score++
			}
		}
		if !p.shunned.has(shelf, i) {
			score += len(order.Preferred) + 1
		}
		if score > best {
			twins, best = nil, score
		}
		if score == best {
			twins = append(twins, i)
		}
	}
	return twins
}

// alternatives returns the planned offering, and then the others that its launch may choose.
func (p *LaunchBuilder) alternatives(order PackedBin, planned int, similar []int) []int {
	shelf := order.Class.shelf
	own := shelf.offerings[planned]
	chosen, types := []int{planned}, []*cluster.TypeCapacity{own.TypeCapacity}
	for _, i := range similar {
		o := shelf.offerings[i]
		if i == planned || order.OneZone && o.Zone != own.Zone || p.shunned.has(shelf, i) ||
			!affords(p.space.market.uses(shelf.seller, i), p.Remaining) {
			continue
		}
		if o.Cost > own.Cost*SimilarCost && len(types) >= leastSpotTypes {
			break
		}
		if !slices.Contains(types, o.TypeCapacity) {
			if len(types) == mostTypes {
				continue
			}
			types = append(types, o.TypeCapacity)
		}
		chosen = append(chosen, i)
	}
	for _, r := range shelf.MinValues {
		seen := shelf.valuesOf(r.Key, chosen)
		for _, i := range order.Class.offerings[order.Type] {
			if value, present := shelf.label(i, r.Key); present && !seen[value] && len(seen) < int(r.MinValues) {
				chosen, seen[value] = append(chosen, i), true
			}
		}
	}
	return chosen
}

func (p *LaunchBuilder) launch(shelf *nodeTemplate, offerings []int) Launch {
	planned := offerings[0]
	launch := Launch{Source: shelf.NodeSource, CustomLabels: shelf.chosen, Offering: shelf.offerings[planned], Avoided: p.shunned.has(shelf, planned)}
	for _, i := range offerings {
		o := shelf.offerings[i]
		at := slices.IndexFunc(launch.Candidates, func(c v1alpha1.Candidate) bool { return c.InstanceType == o.Type.Name })
		if at < 0 {
			at = len(launch.Candidates)
			launch.Candidates = append(launch.Candidates, v1alpha1.Candidate{InstanceType: o.Type.Name, Zones: make([]string, 0, 3)})
		}
		launch.Candidates[at].Zones = append(launch.Candidates[at].Zones, o.Zone)
	}
	// Equal lists in one order let equal machines share a launch. The planned type keeps its planned zone first.
	for i, c := range launch.Candidates {
		slices.SortFunc(c.Zones[1-min(i, 1):], cmp.Compare)
	}
	for daemon, runs := range shelf.runs {
		if runs.Has(planned) {
			launch.Daemons = append(launch.Daemons, launch.Offering.Sized(p.space.market.daemons[daemon]))
		}
	}
	launch.Daemons = append(launch.Daemons, launch.Offering.OtherDaemons...)
	return launch
}
