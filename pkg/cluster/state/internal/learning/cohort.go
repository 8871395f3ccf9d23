package learning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// A cohort is the nodes with one cohortKey, which should all look alike. It counts what they show.
type cohort struct {
	cohortKey
	nodes, settled int
	histograms     map[fact]*histogram
}

// A histogram counts the values that a cohort's nodes show for one fact.
type histogram struct {
	// votes counts the nodes with each value, and recent counts only those that have not settled.
	votes, recent map[factValue]int
	// total is the sum of the votes. listed also counts the nodes whose value is unknown, and settled counts the listed
	// nodes that have settled.
	total, listed, settled int
}

// Replace swaps a node's old observation for its new one. Either may be the zero value.
func (l *Learner) Replace(old, next Observation) {
	if old.key == next.key && old.settled == next.settled && slices.Equal(old.readings, next.readings) {
		return
	}
	l.count(old, -1)
	l.count(next, 1)
}

func (l *Learner) count(o Observation, change int) {
	if len(o.readings) == 0 {
		return
	}
	l.changed.Insert(o.key.source)
	group := l.cohorts[o.key]
	if group == nil {
		group = &cohort{cohortKey: o.key, histograms: map[fact]*histogram{}}
		l.cohorts[o.key] = group
	}
	settled := 0
	if o.settled {
		settled = change
	}
	group.nodes += change
	group.settled += settled
	for _, r := range o.readings {
		h := group.histograms[r.fact]
		if h == nil {
			h = &histogram{votes: map[factValue]int{}, recent: map[factValue]int{}}
			group.histograms[r.fact] = h
		}
		h.listed += change
		h.settled += settled
		if !r.isUnknown() {
			h.total += change
			collections.AddCount(h.votes, r.value, change)
			if !o.settled {
				collections.AddCount(h.recent, r.value, change)
			}
		}
		if h.listed == 0 {
			delete(group.histograms, r.fact)
		}
	}
	if group.nodes == 0 {
		delete(l.cohorts, o.key)
	}
}

// outnumbers reports whether the cohort has more nodes than another. Ties are broken deterministically.
func (c *cohort) outnumbers(other *cohort) bool {
	return cmp.Or(c.nodes-other.nodes, cmp.Compare(c.image, other.image), cmp.Compare(c.fingerprint, other.fingerprint)) > 0
}

// histogramOf returns an empty histogram for a fact that no node lists.
func (c *cohort) histogramOf(f fact) histogram {
	if h := c.histograms[f]; h != nil {
		return *h
	}
	return histogram{}
}

// lacking counts the settled nodes that do not have a fact.
func (c *cohort) lacking(f fact) int { return c.settled - c.histogramOf(f).settled }

// typical returns the value that represents the cohort, and how many nodes support it. The histogram must not be empty.
func (h histogram) typical(kind factKind) (value factValue, support int) {
	values := slices.SortedFunc(maps.Keys(h.votes), factValue.compare)
	switch kind {
	case factLabel:
		value = slices.MaxFunc(values, func(a, b factValue) int { return h.votes[a] - h.votes[b] })
		return value, h.votes[value]
	case factDaemonSet, factOtherDaemon:
		slices.Reverse(values)
		return h.median(values), h.total
	default:
		median := h.median(values)
		return values[slices.IndexFunc(values, func(v factValue) bool { return isJustBelow(v, median) })], h.total
	}
}

// typicalOfRecent returns the typical value among the nodes that have not settled, and whether there are any.
func (h histogram) typicalOfRecent(kind factKind) (factValue, bool) {
	if len(h.recent) == 0 {
		return factValue{}, false
	}
	value, _ := histogram{votes: h.recent, total: lo.Sum(lo.Values(h.recent))}.typical(kind)
	return value, true
}

// median returns the median value. Of two in the middle, it returns the earlier.
func (h histogram) median(sorted []factValue) factValue {
	at := 0
	for seen := h.votes[sorted[0]]; 2*seen < h.total; seen += h.votes[sorted[at]] {
		at++
	}
	return sorted[at]
}

// isJustBelow reports whether an amount is at most 2% below another. Healthy nodes differ by that much, and a plan must
// fit the smallest of them. A node that is further off is an outlier.
func isJustBelow(v, other factValue) bool {
	return v.amount <= other.amount && v.amount >= other.amount-other.amount/50
}

// family goes by the name alone, because the catalog may lack the type.
func (k cohortKey) family() string { return (&catalog.InstanceType{Name: k.instanceType}).Family() }
