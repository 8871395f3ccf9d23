package binpack

import "github.com/samber/lo"

// A multiset is some copies of each of some items, sorted by item. It is never changed in place.
type multiset []entry

// An entry counts the copies of one of solver.items.
type entry struct{ item, count int }

// plus returns the multiset with another added some times. A negative number subtracts.
func (m multiset) plus(other multiset, times int) multiset {
	sum := make(multiset, 0, len(m)+len(other)*min(max(times, 0), 1))
	for _, e := range other {
		for len(m) > 0 && m[0].item < e.item {
			sum = append(sum, m[0])
			m = m[1:]
		}
		count := e.count * times
		if len(m) > 0 && m[0].item == e.item {
			count += m[0].count
			m = m[1:]
		}
		if count > 0 {
			sum = append(sum, entry{e.item, count})
		}
	}
	return append(sum, m...)
}

func (m multiset) minus(other multiset) multiset { return m.plus(other, -1) }

// timesContained returns how many times the multiset contains all of another.
func (m multiset) timesContained(other multiset) int {
	times := -1
	for _, e := range other {
		for len(m) > 0 && m[0].item < e.item {
			m = m[1:]
		}
		if len(m) == 0 || m[0].item != e.item {
			return 0
		}
		if n := m[0].count / e.count; times < 0 || n < times {
			times = n
		}
	}
	return max(times, 0)
}

func (m multiset) total() int { return lo.SumBy(m, func(e entry) int { return e.count }) }

// value returns the sum of the items' values, which are indexed by item.
func (m multiset) value(values []float64) float64 {
	return lo.SumBy(m, func(e entry) float64 { return values[e.item] * float64(e.count) })
}
