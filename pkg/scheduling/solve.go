package scheduling

import (
	"slices"

	"github.com/samber/lo"
)

// solve returns the best outcome. One that honours preferences wins if it places as many pods, and costs no more
// unless the policy pays for them.
func (j *job) solve() *outcome {
	everyone := func(level heed) []heed { return slices.Repeat([]heed{level}, len(j.groups)) }
	pays := j.snapshot.Policy.PayForPreferences
	plain := j.persevere(everyone(ignored))
	h := haggle{job: j, best: plain, heeds: everyone(ignored), accepts: func(o *outcome) bool {
		return o.placesAsMany(plain) && (pays || o.cost <= plain.cost*(1+1e-9))
	}}
	var refused []heed
	for _, level := range j.levels() {
		if h.try(everyone(level)) {
			break
		}
		refused = append(refused, level)
	}
	h.groupByGroup(refused)
	return h.best
}

// A haggle looks for the most preferences that can be honoured.
type haggle struct {
	*job
	accepts func(*outcome) bool
	// heeds holds the level that each group has in the best outcome so far.
	heeds []heed
	best  *outcome
}

func (h *haggle) try(heeds []heed) bool {
	next := h.persevere(heeds)
	if !h.accepts(next) {
		return false
	}
	h.best, h.heeds = next, heeds
	return true
}

// Each trial is a whole plan, so a batch of many groups gets fewer.
const mostTrials, mostGroupsTried = 16, 512

// groupByGroup grants some groups the levels that all could not have together, so that one workload's dear
// preference does not cancel another's free one. Groups that are refused together are tried again in halves.
func (h *haggle) groupByGroup(refused []heed) {
	type request struct {
		level  heed
		groups []int
	}
	var queue []request
	halve := func(r request) {
		if half := len(r.groups) / 2; half > 0 {
			queue = append(queue, request{r.level, r.groups[:half]}, request{r.level, r.groups[half:]})
		}
	}
	for i, level := range slices.Backward(refused) {
		r := request{level, lo.Filter(lo.Range(len(h.groups)), func(at, _ int) bool { return h.groups[at].wishesAt(level) })}
		if i == len(refused)-1 {
			halve(r) // These have just been refused, with nothing else to blame.
		} else {
			queue = append(queue, r)
		}
	}
	for trial := 0; trial < min(len(queue), mostTrials) && trial*len(h.groups) < mostGroupsTried; trial++ {
		r, heeds := queue[trial], slices.Clone(h.heeds)
		for _, at := range r.groups {
			heeds[at] = max(heeds[at], r.level)
		}
		if !slices.Equal(heeds, h.heeds) && !h.try(heeds) {
			halve(r)
		}
	}
}

// persevere makes an attempt, and more where other terms could place more pods or cost less.
func (j *job) persevere(heeds []heed) *outcome {
	const mostRetries = 2
	best := j.attempt(brief{heeds: heeds})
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
		queue = append(queue, consider(brief{heeds: heeds, riders: true})...)
	}
	for range mostRetries {
		queue = lo.FlatMap(queue, func(retry brief, _ int) []brief { return consider(retry) })
	}
	return best
}
