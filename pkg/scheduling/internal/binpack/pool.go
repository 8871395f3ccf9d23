package binpack

import "slices"

// A pool is a number of each of some items, in the solver's order.
type pool []share

type share struct{ item, count int }

func (p pool) sort() { slices.SortFunc(p, func(a, b share) int { return a.item - b.item }) }

// plus returns the pool with some times another added, or with a negative number taken away.
func (p pool) plus(other pool, times int) pool {
	sum := make(pool, 0, len(p)+len(other)*min(max(times, 0), 1))
	for _, sh := range other {
		for len(p) > 0 && p[0].item < sh.item {
			sum, p = append(sum, p[0]), p[1:]
		}
		count := sh.count * times
		if len(p) > 0 && p[0].item == sh.item {
			count, p = count+p[0].count, p[1:]
		}
		if count > 0 {
			sum = append(sum, share{sh.item, count})
		}
	}
	return append(sum, p...)
}

// holds returns how many times the pool has all of another.
func (p pool) holds(other pool) int {
	times := -1
	for _, sh := range other {
		for len(p) > 0 && p[0].item < sh.item {
			p = p[1:]
		}
		if len(p) == 0 || p[0].item != sh.item {
			return 0
		}
		if n := p[0].count / sh.count; times < 0 || n < times {
			times = n
		}
	}
	return max(times, 0)
}

func (p pool) total() int {
	total := 0
	for _, sh := range p {
		total += sh.count
	}
	return total
}
