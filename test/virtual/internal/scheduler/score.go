package scheduler

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

const maxScore = 100

// plugins each give every feasible node from 0 to maxScore. ImageLocality is left out, as simulated nodes hold no images.
var plugins = []struct {
	weight int64
	score  func(s *Scheduler, p *pod, nodes []*node) []int64
}{
	{3, (*Scheduler).taintToleration},
	{2, (*Scheduler).nodeAffinity},
	{2, (*Scheduler).podTopologySpread},
	{2, (*Scheduler).interPodAffinity},
	{1, (*Scheduler).leastAllocated},
	{1, (*Scheduler).balancedAllocation},
}

func (s *Scheduler) score(p *pod, nodes []*node) []int64 {
	totals := make([]int64, len(nodes))
	for _, plugin := range plugins {
		for i, score := range plugin.score(s, p, nodes) {
			totals[i] += plugin.weight * score
		}
	}
	return totals
}

func each[T any](items []T, score func(T) int64) []int64 {
	return lo.Map(items, func(item T, _ int) int64 { return score(item) })
}

func (*Scheduler) taintToleration(p *pod, nodes []*node) []int64 {
	taints := each(nodes, func(n *node) int64 {
		return int64(lo.CountBy(n.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerated(p.Spec.Tolerations, &taint)
		}))
	})
	most := max(slices.Max(taints), 1)
	return each(taints, func(count int64) int64 { return maxScore - maxScore*count/most })
}

func (*Scheduler) nodeAffinity(p *pod, nodes []*node) []int64 {
	preferred := lo.FromPtr(lo.FromPtr(p.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(preferred)
	if err != nil || len(preferred) == 0 {
		return nil
	}
	sums := each(nodes, func(n *node) int64 { return terms.Score(n.Node) })
	most := max(slices.Max(sums), 1)
	return each(sums, func(sum int64) int64 { return maxScore * sum / most })
}

// podTopologySpread weighs a constraint's pods by the logarithm of how many domains the feasible nodes are in. A node that
// lacks the key of one of the pod's own constraints gets 0.
func (s *Scheduler) podTopologySpread(p *pod, nodes []*node) []int64 {
	required := p.group.softSpread
	if p.group.defaultSpread {
		required = nil
	}
	scored := lo.Filter(nodes, func(n *node, _ int) bool { return n.hasKeys(required) })
	if len(p.group.softSpread) == 0 || len(scored) == 0 {
		return nil
	}
	sums := make(map[*node]float64, len(scored))
	for _, c := range p.group.softSpread {
		pods := s.podsByDomain(c, countsFor(p, c, required))
		domains := len(lo.UniqBy(scored, func(n *node) string { return n.Labels[c.topologyKey] }))
		weight := math.Log(float64(domains + 2))
		for _, n := range scored {
			if domain, has := n.Labels[c.topologyKey]; has {
				sums[n] += float64(pods[domain])*weight + float64(c.maxSkew-1)
			}
		}
	}
	rounded := func(n *node) int64 { return int64(math.Round(sums[n])) }
	all := each(scored, rounded)
	least, most := slices.Min(all), slices.Max(all)
	return each(nodes, func(n *node) int64 {
		switch {
		case !n.hasKeys(required):
			return 0
		case most == 0:
			return maxScore
		}
		return maxScore * (most + least - rounded(n)) / most
	})
}

// interPodAffinity counts the pod's preferences about others, and theirs about it.
func (s *Scheduler) interPodAffinity(p *pod, nodes []*node) []int64 {
	weights := tally{}
	weigh := func(terms []term, subject, placed *group) {
		for i := range terms {
			if t := &terms[i]; t.matches(subject) {
				weights.add(placed, t.topologyKey, t.weight)
			}
		}
	}
	for _, other := range s.groups {
		weigh(p.group.preferences, other, other)
		weigh(other.preferences, p.group, other)
		weigh(other.affinity, p.group, other)
	}
	sums := each(nodes, weights.at)
	least, most := slices.Min(sums), slices.Max(sums)
	return each(sums, func(sum int64) int64 { return maxScore * (sum - least) / max(most-least, 1) })
}

func (*Scheduler) leastAllocated(p *pod, nodes []*node) []int64 {
	free := func(used, allocatable int64) int64 { return maxScore * max(allocatable-used, 0) / max(allocatable, 1) }
	asked := p.group.scored
	return each(nodes, func(n *node) int64 {
		return (free(n.scored.cpu+asked.cpu, n.allocatable.cpu) + free(n.scored.memory+asked.memory, n.allocatable.memory)) / 2
	})
}

func (*Scheduler) balancedAllocation(p *pod, nodes []*node) []int64 {
	asked := p.group.requests
	if asked.cpu == 0 && asked.memory == 0 {
		return nil
	}
	share := func(used, allocatable int64) float64 { return min(float64(used)/float64(allocatable), 1) }
	return each(nodes, func(n *node) int64 {
		gap := share(n.requested.cpu+asked.cpu, n.allocatable.cpu) - share(n.requested.memory+asked.memory, n.allocatable.memory)
		return int64(maxScore * (1 - math.Abs(gap)/2))
	})
}
