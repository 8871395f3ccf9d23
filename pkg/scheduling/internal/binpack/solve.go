package binpack

import "math"

// solve packs the whole part. share is its share of the steps that even a small problem is given.
func (s *solver) solve(effort Effort, share float64) []*bin {
	if s.isSmall(s.all, exactSteps*float64(effort)) {
		return s.exact(s.all)
	}
	var bins []*bin
	floor := 0.0
	if neighbourhoods, _ := s.layer(s.all); len(neighbourhoods) > 1 {
		bins = s.inLayers(effort, share)
	} else {
		bins, _ = s.greedy(s.all, effort)
		bins, floor = s.byPatterns(bins, effort)
	}
	s.allow(polishSteps(s.all.total(), countOf(bins), share) * float64(effort))
	return s.polish(bins, floor)
}

// byPatterns returns the cheaper of a packing and the pattern program's, and that program's bound. It is tried
// only where patterns repeat, since the program's answer must be rounded to whole bins.
func (s *solver) byPatterns(bins []*bin, effort Effort) ([]*bin, float64) {
	count := countOf(bins)
	if count < 2*len(s.all) || costOf(bins) < s.relax(s.all, clipped).bound*worthPatterns {
		return bins, 0
	}
	s.allow(patternSteps(count) * float64(effort))
	g := s.generate(bins)
	if g == nil {
		return bins, 0
	}
	if other := g.round(effort); costOf(other) < costOf(bins) {
		bins = other
	}
	return bins, g.bound
}

// goodEnough is how near to a bound the search for savings ends.
const goodEnough = 1.001

// worthPatterns is how far above the fluid bound a packing must be for the pattern program to be tried.
const worthPatterns = 1.003

// baseSteps is what even the smallest problem may take. A step is a few nanoseconds.
const baseSteps = 5e5

// More steps go to a search when more is at stake.
func polishSteps(items, bins int, share float64) float64 {
	return baseSteps*share + 1e4*math.Sqrt(float64(items)) + 1e3*float64(bins)
}

func patternSteps(bins int) float64 { return min(2e4*float64(bins), 1e8) }

// allow sets the steps for the next search.
func (s *solver) allow(steps float64) { s.allowed = s.steps + int(steps) }
