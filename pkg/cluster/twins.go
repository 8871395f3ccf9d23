package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
)

// twins tallies what the nodes of one twinKey show.
type twins struct {
	twinKey
	nodes, settled int
	polls          map[fact]*poll
}

// poll tallies one fact.
type poll struct {
	// recent holds the votes of the twins that have not settled.
	votes, recent map[factValue]int
	// shown is the sum of the votes. listed counts abstentions too, and settled is the settled nodes among those.
	shown, listed, settled int
}

// record replaces a host's observation.
func (l *learning) record(h *host, next observation) {
	old := h.observation
	if old.key == next.key && old.settled == next.settled && slices.Equal(old.readings, next.readings) {
		return
	}
	l.count(old, -1)
	l.count(next, 1)
	h.observation = next
}

func (l *learning) count(o observation, change int) {
	if len(o.readings) == 0 {
		return
	}
	l.changed.Insert(o.key.supplier)
	group := l.twins[o.key]
	if group == nil {
		group = &twins{twinKey: o.key, polls: map[fact]*poll{}}
		l.twins[o.key] = group
	}
	settled := 0
	if o.settled {
		settled = change
	}
	group.nodes += change
	group.settled += settled
	for _, r := range o.readings {
		p := group.polls[r.fact]
		if p == nil {
			p = &poll{votes: map[factValue]int{}, recent: map[factValue]int{}}
			group.polls[r.fact] = p
		}
		p.listed += change
		p.settled += settled
		if !r.abstains() {
			p.shown += change
			tally(p.votes, r.value, change)
			if !o.settled {
				tally(p.recent, r.value, change)
			}
		}
		if p.listed == 0 {
			delete(group.polls, r.fact)
		}
	}
	if group.nodes == 0 {
		delete(l.twins, o.key)
	}
}

// outnumbers breaks a tie in the same way each time.
func (t *twins) outnumbers(other *twins) bool {
	return cmp.Or(t.nodes-other.nodes, cmp.Compare(t.image, other.image), cmp.Compare(t.fingerprint, other.fingerprint)) > 0
}

// poll is empty for a fact that no twin lists.
func (t *twins) poll(f fact) poll {
	if p := t.polls[f]; p != nil {
		return *p
	}
	return poll{}
}

// lacking counts the settled twins that do not have a fact.
func (t *twins) lacking(f fact) int { return t.settled - t.poll(f).settled }

// typical returns the value that stands for all the twins, and how many of them bear it out. There must be a vote.
func (p poll) typical(kind factKind) (value factValue, support int) {
	values := slices.SortedFunc(maps.Keys(p.votes), factValue.compare)
	switch kind {
	case factLabel:
		value = slices.MaxFunc(values, func(a, b factValue) int { return p.votes[a] - p.votes[b] })
		return value, p.votes[value]
	case factDaemonSet, factOtherDaemon:
		slices.Reverse(values)
		return p.median(values), p.shown
	default:
		median := p.median(values)
		return values[slices.IndexFunc(values, func(v factValue) bool { return isJustBelow(v, median) })], p.shown
	}
}

// typicalOfRecent is typical for the twins that have not settled. It reports whether there are any.
func (p poll) typicalOfRecent(kind factKind) (factValue, bool) {
	if len(p.recent) == 0 {
		return factValue{}, false
	}
	value, _ := poll{votes: p.recent, shown: lo.Sum(lo.Values(p.recent))}.typical(kind)
	return value, true
}

// median returns the earlier of two values in the middle.
func (p poll) median(sorted []factValue) factValue {
	at := 0
	for seen := p.votes[sorted[0]]; 2*seen < p.shown; seen += p.votes[sorted[at]] {
		at++
	}
	return sorted[at]
}

// isJustBelow reports whether an amount is at most 2% below another. Healthy twins differ by that much, and a plan
// must fit the least of them. A node that is further off is an odd one.
func isJustBelow(v, other factValue) bool {
	return v.amount <= other.amount && v.amount >= other.amount-other.amount/50
}
