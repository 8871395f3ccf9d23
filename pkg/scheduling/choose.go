package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// bestCell returns where a task's next pod should go, or nil: the cheapest cell that its own terms allow, unless
// another helps the pods whose terms count it. It passes over those that are in notZone.
func (a *attempt) bestCell(t *podQueue, notZone string) *domainOfferings {
	p := a.plotOf(t)
	watched := slices.ContainsFunc(p.counted, func(tally *constraints.TopologyCounter) bool {
		return len(a.watchers[tally]) > 1 || a.watchers[tally][0].task != t
	})
	var best *domainOfferings
	bestHelp := 0
	for _, c := range p.domains {
		if !a.admits(t, c) || (notZone != "" && c.zone == notZone) {
			continue
		}
		if !watched {
			return c
		}
		if help := a.help(t, c); best == nil || help > bestHelp && c.quote.Tier == best.quote.Tier {
			best, bestHelp = c, help
		}
	}
	return best
}

// help says how much a pod in a cell would do for the other tasks whose terms count it.
func (a *attempt) help(t *podQueue, c *domainOfferings) int {
	const mostWatchers, decisive = 8, 1 << 20
	help := 0
	for i, tally := range t.options.counted {
		d, watchers := c.domains[len(t.options.domainTerms)+i], a.watchers[tally]
		count := int(tally.Count(d))
		for _, w := range watchers[:min(len(watchers), mostWatchers)] {
			switch {
			case w.task == t:
			case w.kind == constraints.Spread:
				help -= count
			case w.task.unassigned == 0:
			case w.kind == constraints.Affinity:
				if count == 0 && a.waitsFor(w.task, tally, d) {
					help += decisive
				}
			case count == 0 && d != constraints.NoDomain:
				help -= decisive * a.loss(w.task, tally, d)
			}
		}
	}
	return help
}

// loss says what it means to a task if a pod that it repels closes a domain: 0 when it has no use for that
// domain, 1 when it has others, and 2 when that is its last.
func (a *attempt) loss(t *podQueue, tally *constraints.TopologyCounter, d constraints.Domain) int {
	p := a.plotOf(t)
	at := p.termOn(tally)
	if at < 0 {
		return 1
	}
	here, elsewhere := false, false
	for _, c := range p.domains {
		if p.domainTerms[at].Allows(c.domains[at]) {
			here, elsewhere = here || c.domains[at] == d, elsewhere || c.domains[at] != d
		}
	}
	switch {
	case !here:
		return 0
	case elsewhere:
		return 1
	default:
		return 2
	}
}

// waitsFor reports whether a task with an affinity has use for a first matching pod in a domain.
func (a *attempt) waitsFor(t *podQueue, tally *constraints.TopologyCounter, d constraints.Domain) bool {
	p := a.plotOf(t)
	at := p.termOn(tally)
	if at < 0 || !slices.ContainsFunc(p.domains, func(c *domainOfferings) bool { return c.domains[at] == d }) {
		return false
	}
	return len(p.domainTerms) > 1 || !slices.ContainsFunc(p.domains, func(c *domainOfferings) bool { return tally.Count(c.domains[at]) > 0 })
}

// termOn returns the first wide term that goes by a tally, or -1.
func (p *placementOptions) termOn(tally *constraints.TopologyCounter) int {
	return slices.IndexFunc(p.domainTerms, func(term *constraints.Term) bool { return term.Counter == tally })
}
