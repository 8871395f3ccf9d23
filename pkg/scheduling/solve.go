package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// hostPreferenceMarkup is how much more a Resilient plan may cost to keep the preferences over hostnames in full.
const hostPreferenceMarkup = 1.05

// solve finds the best outcome. It first gives each group the goals that its placement pays for, as far as that
// leaves no pod without a place, and then the preferences that cost little or nothing.
func (j *problem) solve() *goalSearch {
	s := &goalSearch{problem: j, granted: lo.Map(j.groups, func(g *group, _ int) goals { return g.paidFor() })}
	s.best = j.persevere(s.granted)
	if len(s.best.unschedulable) > 0 && slices.Max(s.granted) > 0 {
		s.placeMorePods()
	}
	s.addPreferences()
	return s
}

// A goalSearch looks for the most goals that can be met. Each of its trials is a whole plan.
type goalSearch struct {
	*problem
	// granted holds the goals that each group has in the best outcome so far.
	granted []goals
	best    *outcome
}

// A request asks for some goals for some groups.
type request struct {
	goals  goals
	groups []int
	// mostCost is what the plan may then cost, if that is more than it does.
	mostCost float64
	// whole is true for one that is not to be tried again in halves.
	whole bool
}

// placeMorePods gives up the goals that keep pods from a place, as under a limit.
func (s *goalSearch) placeMorePods() {
	none := make([]goals, len(s.groups))
	plain := s.persevere(none)
	if s.best.placesAsMany(plain) || s.fillsLimitAsWell(s.best, plain) {
		return
	}
	tasks := s.best.tasks
	s.best, s.granted = plain, none
	queue := []request{{goals: ^goals(0), whole: true, groups: lo.Filter(lo.Range(len(tasks)), func(at, _ int) bool {
		return len(tasks[at].pods) == 0
	})}}
	for _, wanted := range []goals{twoNodes, twoZones, zoneSpreads, aThirdPerNode, allPreferences | insisted} {
		queue = append(queue, request{goals: wanted, groups: s.groupsWith(func(g *group) bool { return g.paidFor().has(wanted) })})
	}
	const mostPodsTried = 8192
	queue = slices.DeleteFunc(queue, func(r request) bool { return len(r.groups) == 0 })
	queue = queue[:min(len(queue), max(mostPodsTried/s.pods(), 1))]
	s.grant(queue, (*group).paidFor, func(_ request, o *outcome) bool { return o.placesAsMany(s.best) })
}

// addPreferences grants those that are not paid for, where they cost little enough and spread no workload less.
func (s *goalSearch) addPreferences() {
	unpaid := func(g *group) goals { return g.possible() & allPreferences &^ g.paidFor() }
	marksUp := func(g *group) bool {
		return g.placement == v1alpha1.PlacementResilient && unpaid(g).has(hostPreferences)
	}
	hosts := request{goals: hostPreferences, groups: s.groupsWith(marksUp), mostCost: s.best.cost * hostPreferenceMarkup}
	queue := []request{hosts}
	if s.options.Thorough {
		for _, wanted := range []goals{zoneSpreads, domainPreferences, nodePreferences} {
			queue = append(queue, request{goals: wanted, groups: s.groupsWith(func(g *group) bool { return unpaid(g).has(wanted) })})
		}
		queue = append(queue, request{goals: hostPreferences, groups: s.groupsWith(func(g *group) bool {
			return unpaid(g).has(hostPreferences) && !marksUp(g)
		})})
	}
	queue = slices.DeleteFunc(queue, func(r request) bool { return len(r.groups) == 0 })
	if len(queue) > 1 {
		queue = slices.Insert(queue, 0, request{goals: allPreferences, groups: lo.Range(len(s.groups)), whole: true})
	}
	s.grant(queue, unpaid, func(r request, o *outcome) bool {
		affordable := o.cost <= max(s.best.cost, r.mostCost)*(1+1e-9)
		return affordable && o.placesAsMany(s.best) && s.shortfallOf(o) <= s.shortfallOf(s.best)
	})
}

// groupsWith returns some groups, the smallest first: it is the large ones that make a preference dear.
func (s *goalSearch) groupsWith(holds func(*group) bool) []int {
	groups := lo.Filter(lo.Range(len(s.groups)), func(at, _ int) bool { return holds(s.groups[at]) })
	slices.SortStableFunc(groups, func(a, b int) int { return cmp.Compare(len(s.groups[a].pods), len(s.groups[b].pods)) })
	return groups
}

// grant tries each request, for the goals of it that a group is eligible for. Groups that are refused together are
// tried again in halves, so that one workload's dear goal does not cancel another's cheap one.
func (s *goalSearch) grant(queue []request, eligible func(*group) goals, accepts func(request, *outcome) bool) {
	for halves := s.mostHalvings(); len(queue) > 0; queue = queue[1:] {
		r, next := queue[0], slices.Clone(s.granted)
		for _, at := range r.groups {
			next[at] |= r.goals & eligible(s.groups[at])
		}
		if slices.Equal(next, s.granted) {
			continue
		}
		if o := s.persevere(next); accepts(r, o) {
			s.best, s.granted = o, next
		} else if half := len(r.groups) / 2; half > 0 && halves > 0 && !r.whole {
			first, second := r, r
			first.groups, second.groups = r.groups[:half], r.groups[half:]
			queue, halves = append(queue, first, second), halves-1
		}
	}
}

// mostHalvings is smaller for a job of many groups, whose trials take longer.
func (s *goalSearch) mostHalvings() int {
	const thorough, quick, mostGroupsTried = 8, 2, 512
	if !s.options.Thorough {
		return quick
	}
	return lo.Clamp(mostGroupsTried/max(2*len(s.groups), 1), 1, thorough)
}

// persevere makes an attempt, and more where other terms could place more pods or cost less.
func (j *problem) persevere(granted []goals) *outcome {
	const mostRetries = 2
	best := j.attempt(brief{granted: granted})
	consider := func(b brief) []brief {
		o := j.attempt(b)
		if o == nil {
			return nil
		}
		if order := slices.Compare(o.missing, best.missing); order < 0 || order == 0 && o.cost < best.cost {
			best = o
		}
		return o.retries
	}
	queue := best.retries
	if j.hasRiders() {
		queue = append(queue, consider(brief{granted: granted, riders: true})...)
	}
	for range mostRetries {
		queue = lo.FlatMap(queue, func(retry brief, _ int) []brief { return consider(retry) })
	}
	return best
}
