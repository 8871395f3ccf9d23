package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A lot is a number of like things to pack. Each is one pod, or several that an affinity ties to one host.
type lot struct {
	members []member
	copies  int
	offers  *offerindex.Set
	liked   *offerindex.Set
	size    []int64
	marks   []binpack.CounterRule
	// oneZone is true when a rule or a volume depends on the zone that it is planned in.
	oneZone bool
	// tied is true for one that has a single copy, which pods join in place.
	tied bool
}

// A member is one pod of a lot.
type member struct {
	task *podQueue
	// cell is nil for a pod that may be in any of several.
	cell *domainOfferings
}

// book finds new machines a place for some of a task's pods, and reports whether it did.
func (a *attempt) book(t *podQueue) bool {
	p := a.plotOf(t)
	if len(p.nodeAffinities) > 0 && !p.nodeAffinities[0].IsFirstOfGroup() {
		l, _ := a.join(t, pin{})
		return l != nil
	}
	c := a.bestCell(t, "")
	if c == nil {
		return false
	}
	if t.needsCell() {
		if c.lot == nil {
			c.lot = a.newLot(t, c, c.offers)
		}
		c.lot.copies++
		a.count(t, c, c.zone, 1)
		return true
	}
	l := a.newLot(t, nil, p.openOffers(c))
	if l.copies = t.unassigned; len(p.nodeAffinities) > 0 {
		l.copies = 1
	}
	a.count(t, c, zoneOf(l.offers), l.copies)
	return true
}

// openOffers returns the offerings of a cell, and of all others that are open to the next pod. Where no rule counts
// the pods, they may go in any of those.
func (p *placementOptions) openOffers(c *domainOfferings) *offerindex.Set {
	offers := c.offers
	for _, other := range p.domains {
		if p.refusing(other) < 0 {
			offers = offers.Or(other.offers)
		}
	}
	return offers
}

// bookOne books a task's next pod under a pin, and returns its lot and its zone. The lot is nil if there is no place.
func (a *attempt) bookOne(t *podQueue, pinned pin) (*lot, string) {
	p := a.plotOf(t)
	if len(p.nodeAffinities) > 0 && !p.nodeAffinities[0].IsFirstOfGroup() {
		return a.join(t, pinned)
	}
	c := a.bestCell(t, pinned.notZone)
	if c == nil {
		return nil, ""
	}
	within, offers := c, c.offers
	if !t.needsCell() {
		within, offers = nil, p.openOffers(c)
	}
	offers, zone := a.confine(t, offers, t.size, pinned)
	if offers == nil {
		return nil, ""
	}
	l := a.newLot(t, within, offers)
	l.copies, l.tied = 1, true
	if len(pinned.marks) > 0 {
		l.marks = mergeMarks(slices.Concat(l.marks, pinned.marks))
	}
	a.count(t, c, zone, 1)
	return l, zone
}

func (a *attempt) newLot(t *podQueue, c *domainOfferings, offers *offerindex.Set) *lot {
	// A spread over zones that was given up may still come about, and a launch must not undo that.
	givenUp := t.paidFor() &^ t.goals
	l := &lot{
		members: []member{{t, c}}, offers: offers, liked: t.options.liked, size: t.size, marks: t.options.counters,
		oneZone: t.volumes != nil || len(t.options.domainTerms)+len(t.options.counted) > 0 || givenUp.has(twoZones|zoneSpreads),
	}
	a.lots = append(a.lots, l)
	a.anchor(l, t)
	return l
}

// anchor lets the pods with an affinity to a task's pods find a lot that has one.
func (a *attempt) anchor(l *lot, t *podQueue) {
	for _, tally := range t.counted {
		if lots := a.anchors[tally]; a.attracts(tally) && (len(lots) == 0 || lots[len(lots)-1] != l) {
			a.anchors[tally] = append(lots, l)
		}
	}
}

func (a *attempt) attracts(tally *constraints.TopologyCounter) bool {
	return tally.Key.IsHostname && slices.ContainsFunc(a.watchers[tally], func(w watcher) bool { return w.kind == constraints.Affinity })
}

// count has the tallies count pods of a task that are booked in a cell. Their zone is "" if it is still open.
func (a *attempt) count(t *podQueue, c *domainOfferings, zone string, pods int) {
	t.unassigned -= pods
	if len(t.claims) > 0 {
		a.state.BindClaims(t.claims, a.targetOf(c))
	}
	if zone != "" {
		a.booked[zone] += max(t.bulk(), 1) * int64(pods)
	}
	for i, tally := range t.options.counted {
		a.state.AddCount(tally, c.domains[len(t.options.domainTerms)+i], int32(pods))
	}
	for _, tally := range t.counted {
		if a.attracts(tally) {
			// Which machine is not known yet. It only matters that no later pod takes itself for the first of its set.
			a.state.AddCount(tally, tally.Key.Domain("(a new machine)"), int32(pods))
		}
	}
}

// join ties a task's next pod to a booked pod that it has affinity to, and returns their lot and its zone. The lot is nil
// if none would take it. The booked pods take turns, so that each gets its share.
func (a *attempt) join(t *podQueue, pinned pin) (*lot, string) {
	p := t.options
	anchors := a.anchors[p.nodeAffinities[0].Counter]
	p.joinable, p.seen = append(p.joinable, anchors[p.seen:]...), len(anchors)
	for range len(p.joinable) {
		l := p.joinable[0]
		joined, later := a.joinLot(t, l, pinned)
		if joined == nil || l.tied || l.copies == 0 {
			p.joinable = p.joinable[1:]
		}
		if later || joined == l {
			p.joinable = append(p.joinable, l)
		}
		if joined != nil {
			return joined, zoneOf(joined.offers)
		}
	}
	return nil, ""
}

// joinLot adds a task's next pod to one copy of a lot, and returns that or nil. later is true when only a wide term or
// the pin stands in the way.
func (a *attempt) joinLot(t *podQueue, l *lot, pinned pin) (joined *lot, later bool) {
	size, marks := slices.Clone(l.size), mergeMarks(slices.Concat(l.marks, t.options.counters))
	for d, amount := range t.size {
		size[d] += amount
	}
	if l.copies == 0 || !withinCaps(marks) {
		return nil, false
	}
	marks = mergeMarks(append(marks, pinned.marks...))
	for _, c := range t.options.domains {
		offers := l.offers.And(c.offers)
		if _, found := a.space.Cheapest(offers, size); !found {
			continue
		}
		offers, zone := a.confine(t, offers, size, pinned)
		if offers == nil || !withinCaps(marks) || !a.admits(t, c) {
			later = true
			continue
		}
		if !l.tied {
			l.copies--
			l = &lot{members: slices.Clone(l.members), copies: 1, liked: l.liked, oneZone: l.oneZone, tied: true}
			a.lots = append(a.lots, l)
			a.anchor(l, l.members[0].task)
		}
		if !slices.ContainsFunc(l.members, func(m member) bool { return m.task == t }) {
			a.anchor(l, t)
		}
		l.members, l.offers, l.size, l.marks = append(l.members, member{t, c}), offers, size, marks
		l.oneZone = l.oneZone || t.volumes != nil || len(c.domains) > 0
		a.count(t, c, zone, 1)
		return l, false
	}
	return nil, later
}
