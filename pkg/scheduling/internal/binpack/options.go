package binpack

import "sort"

// An option is a kind for the next bin, the most bins to follow it, and the least that they could all cost.
type option struct {
	kind  *kind
	after int
	bound float64
}

// options returns a few kinds that leave a rest for one more bin, and a few that leave one for several.
func (p *polisher) options(class int, load []int64, worth, limit float64, fewest, bins int) []option {
	pairs, longer := p.pairs[:0], p.longer[:0]
	rest := make([]int64, p.dims)
	for _, k := range p.classes[class] {
		if k.cost >= limit {
			break
		}
		idle, restWorth := 0.0, 0.0
		for d, room := range k.room {
			rest[d] = load[d] - room
			idle += p.units[class][d] * float64(max(0, -rest[d]))
			restWorth += p.prices.unit[0][d] * float64(max(0, rest[d]))
		}
		p.steps += 8
		bound := k.cost + max(0, worth-p.prices.worth[k.id]+idle)
		if bound >= limit || p.affordable(k) <= 0 {
			continue
		}
		if bins > 2 {
			longer = append(longer, option{k, bins - 1, bound})
		}
		if fewest > 2 {
			continue
		}
		if last := p.smallestFor(rest, restWorth, limit-k.cost); last != nil {
			pairs = append(pairs, option{k, 1, max(bound, k.cost+last.cost)})
		}
	}
	p.pairs, p.longer = pairs, longer
	const mostPairs, mostLonger = 3, 2
	return p.draw(p.draw(make([]option, 0, mostPairs+mostLonger), pairs, mostPairs), longer, mostLonger)
}

// smallestFor returns the cheapest kind that holds a load, which is known to cost at least least, or nil if that
// reaches limit.
func (p *polisher) smallestFor(load []int64, least, limit float64) *kind {
	p.steps += 8
	for _, k := range p.sizes[sort.Search(len(p.sizes), func(i int) bool { return p.sizes[i].cost >= least*(1-1e-9) }):] {
		if p.steps++; k.cost >= limit {
			break
		}
		if Fits(load, k.room) {
			return k
		}
	}
	return nil
}

// draw moves some options to a list. Each is the better of two, so low bounds are favoured.
func (p *polisher) draw(drawn, options []option, n int) []option {
	for ; n > 0 && len(options) > 0; n-- {
		at, last := p.random.IntN(len(options)), len(options)-1
		if other := p.random.IntN(len(options)); options[other].bound < options[at].bound {
			at = other
		}
		drawn = append(drawn, options[at])
		options[at], options = options[last], options[:last]
	}
	return drawn
}
