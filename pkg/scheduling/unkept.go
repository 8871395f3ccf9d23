package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Unkept is a preference that a plan does not keep, or a part of the spread that it gives workloads by default.
type Unkept struct {
	// Preference says what is asked for, in words.
	Preference string
	// Workloads have it, and Pods counts those of their pods in the plan that do without it.
	Workloads []cluster.WorkloadKey
	Pods      int
	Cause     Cause
	// Price is how much more an hour a plan that keeps it costs, when the Cause is TooDear. That plan also keeps PricedWith
	// others, which is 0 unless there are too many to make a plan for each.
	Price      float64
	PricedWith int
}

// Cause says why a preference is not kept.
type Cause string

// The causes.
const (
	TooExpensive Cause = "Price"
	// LessSpread is a preference that would keep a workload in one zone or on one node.
	LessSpread Cause = "Spread"
	// NoPlace is one that no node on sale meets, or that other rules or limits forbid.
	NoPlace Cause = "NoPlace"
)

// A preference is one wish of the pods that have some needs. With no needs, it is a goal for a workload's replicas.
type preference struct {
	needs    *cluster.Needs
	wish     int
	replicas goals
}

// A breach is the pods that do without a preference.
type breach struct {
	words string
	pods  []*cluster.Pod
}

// Unkept returns what the plan does not keep, the dearest first. It makes more plans to find the prices.
func (s *Solution) Unkept() []Unkept {
	if s.search == nil {
		return nil
	}
	breaches := s.search.breachesBy(s.search.best)
	all := lo.Keys(breaches)
	slices.SortFunc(all, func(a, b preference) int {
		return cmp.Or(cmp.Compare(breaches[a].pods[0].Key(), breaches[b].pods[0].Key()), a.wish-b.wish, cmp.Compare(a.replicas, b.replicas))
	})
	const leastPlans, mostPlans, mostPodsPlanned = 2, 64, 100_000
	plans := lo.Clamp(mostPodsPlanned/max(s.search.pods(), 1), leastPlans, mostPlans)
	var unkept []Unkept
	for batch := range slices.Chunk(all, max((len(all)+plans-1)/plans, 1)) {
		unkept = append(unkept, s.price(batch, breaches)...)
	}
	slices.SortStableFunc(unkept, func(a, b Unkept) int { return cmp.Compare(b.Price, a.Price) })
	return unkept
}

// price plans again, insisting on some preferences.
func (s *Solution) price(batch []preference, breaches map[preference]*breach) []Unkept {
	search, best := s.search, s.search.best
	o := search.insistingOn(lo.Keyify(batch))
	left := search.breachesBy(o)
	price := lo.SumBy(o.machines, func(m *Machine) float64 { return m.Offering.Price }) - s.Price
	unkept := make([]Unkept, len(batch))
	for i, p := range batch {
		u := Unkept{Preference: breaches[p].words, Workloads: workloadsOf(breaches[p].pods), Pods: len(breaches[p].pods)}
		spreadsLess := func(key cluster.WorkloadKey) bool {
			return search.changesBy(o)[key].after.exceeds(search.changesBy(best)[key].after)
		}
		switch {
		case left[p] != nil || !o.placesAsMany(best):
			u.Cause = NoPlace
		case slices.ContainsFunc(u.Workloads, spreadsLess):
			u.Cause = LessSpread
		default:
			u.Cause, u.Price, u.PricedWith = TooExpensive, max(price, 0), len(batch)-1
		}
		unkept[i] = u
	}
	return unkept
}

func workloadsOf(pods []*cluster.Pod) []cluster.WorkloadKey {
	return lo.UniqMap(pods, func(pod *cluster.Pod, _ int) cluster.WorkloadKey { return pod.Workload() })
}

// insistingOn makes the best outcome again, with some more preferences at any price.
func (s *goalSearch) insistingOn(wanted map[preference]struct{}) *outcome {
	granted, own := slices.Clone(s.granted), make([][]wish, len(s.groups))
	for i, g := range s.groups {
		own[i] = g.wishes
		if g.insist(wanted) {
			granted[i] |= insisted
		}
		for _, goal := range []goals{twoNodes, twoZones} {
			if lo.HasKey(wanted, preference{replicas: goal}) && g.paidFor().has(goal) {
				granted[i] |= goal | insisted
			}
		}
	}
	o := s.persevere(granted)
	for i, g := range s.groups {
		g.wishes = own[i]
	}
	return o
}

// insist marks those of some preferences that the group has, and reports whether there are any.
func (g *group) insist(wanted map[preference]struct{}) (found bool) {
	g.wishes = slices.Clone(g.wishes)
	for i, w := range g.wishes {
		if lo.HasKey(wanted, preference{needs: g.shape.Needs, wish: w.number}) {
			g.wishes[i].goal, found = w.goal|insisted, true
		}
	}
	return found
}

// breachesBy returns what the pods that an outcome places do without.
func (j *problem) breachesBy(o *outcome) map[preference]*breach {
	breaches := map[preference]*breach{}
	if slices.ContainsFunc(j.groups, func(g *group) bool { return len(g.wishes) > 0 }) {
		mark := j.state.Checkpoint()
		breaches = j.breaches(j.carryOut(o))
		j.state.Rollback(mark)
	}
	changes, zoneless := j.changesBy(o), map[cluster.WorkloadKey]bool{}
	for _, machine := range o.machines {
		if machine.Offering.Zone == "" { // A pool picks its instances' zones, and balances them.
			for _, key := range workloadsOf(machine.Pods) {
				zoneless[key] = true
			}
		}
	}
	for _, t := range o.tasks {
		if !t.paidFor().has(twoNodes) || len(t.pods) > 0 {
			continue
		}
		switch short := changes[t.revision.key].after; {
		case short.nodes > 0:
			addBreach(breaches, preference{replicas: twoNodes}, "replicas on two nodes", t.group.pods)
		case short.zones > 0 && !zoneless[t.revision.key]:
			addBreach(breaches, preference{replicas: twoZones}, "replicas in two zones", t.group.pods)
		}
	}
	return breaches
}

func addBreach(breaches map[preference]*breach, p preference, words string, pods []*cluster.Pod) {
	if breaches[p] == nil {
		breaches[p] = &breach{words: words}
	}
	breaches[p].pods = append(breaches[p].pods, pods...)
}

// carryOut puts an outcome's pods in the world, and returns their hosts.
func (j *problem) carryOut(o *outcome) map[*cluster.Pod]*constraints.NodeInfo {
	hosts := map[*cluster.Pod]*constraints.NodeInfo{}
	for _, placed := range o.onHosts {
		j.state.Place(placed.pod, placed.host)
		hosts[placed.pod] = placed.host
	}
	for _, machine := range o.machines {
		h := j.addMachine(machine)
		for _, pod := range machine.Pods {
			j.state.Place(pod, h)
			hosts[pod] = h
		}
	}
	return hosts
}

// breaches returns the wishes that the job's pods do without, on the hosts that the world has them on.
func (j *problem) breaches(hosts map[*cluster.Pod]*constraints.NodeInfo) map[preference]*breach {
	breaches := map[preference]*breach{}
	for _, g := range j.groups {
		for _, w := range g.wishes {
			if w.goal.has(aThirdPerNode) {
				continue
			}
			kept := j.keptOn(g, w)
			pods := lo.Filter(g.pods, func(pod *cluster.Pod, _ int) bool { return hosts[pod] != nil && !kept(hosts[pod]) })
			if len(pods) > 0 {
				addBreach(breaches, preference{needs: g.shape.Needs, wish: w.number}, w.String(), pods)
			}
		}
	}
	return breaches
}

// keptOn returns a test of whether one of a group's pods has its wish on the host that it is on.
func (j *problem) keptOn(g *group, w wish) func(*constraints.NodeInfo) bool {
	if w.term == nil {
		return w.applyTo(g.node).Admit
	}
	term := onRealNodes([]constraints.Term{*w.term})[0]
	if isWideSpread(term) {
		for _, piece := range j.offers(g, g.node, g.terms, false).Split(term.Counter.Key.Name) {
			if _, found := j.space.Cheapest(piece.Set, g.size); found && piece.Present {
				term.Offered = append(term.Offered, term.Counter.Key.Domain(piece.Value))
			}
		}
	}
	return func(h *constraints.NodeInfo) bool { return term.SatisfiedInPlace(term.Counter.Key.Of(h)) }
}

func (w wish) String() string {
	switch {
	case w.selector != nil:
		return "a node with " + w.selector[0].String()
	case w.term == nil:
		return "a node with no PreferNoSchedule taint"
	}
	domain := w.term.Counter.Key.Name
	if w.term.Counter.Key.IsHostname {
		domain = "node"
	} else if domain == corev1.LabelTopologyZone {
		domain = "zone"
	}
	switch w.term.Kind {
	case constraints.Spread:
		return fmt.Sprintf("a spread by %s with a maxSkew of %d", domain, w.term.MaxSkew)
	case constraints.Affinity:
		return fmt.Sprintf("the same %s as a pod with %s", domain, w.term.Counter.Pods())
	default:
		return fmt.Sprintf("another %s than the pods with %s", domain, w.term.Counter.Pods())
	}
}
