package scheduler

import (
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// filter returns the test of whether a pod can go on a node.
func (s *Scheduler) filter(p *pod) func(*node) bool {
	selects := selectorOf(p)
	// Most pods that fail find no room anywhere, so pods are counted only once some node has it.
	var spreads, affine func(*node) bool
	return func(n *node) bool {
		if !n.fits(p.group.requests) || !Tolerates(p.Spec.Tolerations, n.Node) || !selects(n) {
			return false
		}
		if spreads == nil {
			spreads, affine = s.spreadFilter(p), s.affinityFilter(p.group)
		}
		return spreads(n) && affine(n)
	}
}

func selectorOf(p *pod) func(*node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(p.Pod)
	return func(n *node) bool {
		matches, _ := required.Match(n.Node) // A term that is not valid matches nothing.
		return matches
	}
}

func (n *node) fits(asked resources) bool {
	if n.requested.cpu+asked.cpu > n.allocatable.cpu || n.requested.memory+asked.memory > n.allocatable.memory ||
		n.requested.pods >= n.allocatable.pods {
		return false
	}
	for name, amount := range asked.others {
		if n.requested.others[name]+amount > n.allocatable.others[name] {
			return false
		}
	}
	return true
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Tolerates reports whether neither a node's hard taints nor its cordon keep a pod off it.
func Tolerates(tolerations []corev1.Toleration, n *corev1.Node) bool {
	for i := range n.Spec.Taints {
		if taint := &n.Spec.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerated(tolerations, taint) {
			return false
		}
	}
	return !n.Spec.Unschedulable || tolerated(tolerations, &cordon)
}

func tolerated(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, false)
}

func (n *node) hasKeys(constraints []constraint) bool {
	return !slices.ContainsFunc(constraints, func(c constraint) bool { return !lo.HasKey(n.Labels, c.topologyKey) })
}

// countsFor returns the test of whether a node takes part in a constraint. It must have the keys of all that are required.
func countsFor(p *pod, c constraint, required []constraint) func(*node) bool {
	selects := selectorOf(p)
	return func(n *node) bool {
		return n.Node != nil && n.hasKeys(required) && (!c.honorsAffinity || selects(n)) &&
			(!c.honorsTaints || Tolerates(p.Spec.Tolerations, n.Node))
	}
}

// podsByDomain counts the pods that a constraint selects, without those that are terminating.
func (s *Scheduler) podsByDomain(c constraint, counts func(*node) bool) map[string]int64 {
	pods := map[string]int64{}
	for _, other := range s.groups {
		if !c.matches(other) {
			continue
		}
		for n, placed := range other.placed {
			if counts(n) {
				pods[n.Labels[c.topologyKey]] += placed.staying
			}
		}
	}
	return pods
}

func (s *Scheduler) spreadFilter(p *pod) func(*node) bool {
	constraints := p.group.hardSpread
	pods, most := make([]map[string]int64, len(constraints)), make([]int64, len(constraints))
	for i, c := range constraints {
		counts := countsFor(p, c, constraints)
		pods[i] = s.podsByDomain(c, counts)
		for _, n := range s.nodes {
			if domain := n.Labels[c.topologyKey]; !lo.HasKey(pods[i], domain) && counts(n) {
				pods[i][domain] = 0
			}
		}
		most[i] = c.maxSkew
		if int64(len(pods[i])) >= c.minDomains {
			most[i] += lo.Min(lo.Values(pods[i]))
		}
		if c.matches(p.group) {
			most[i]--
		}
	}
	return func(n *node) bool {
		for i, c := range constraints {
			if domain, has := n.Labels[c.topologyKey]; !has || pods[i][domain] > most[i] {
				return false
			}
		}
		return true
	}
}

// tally holds a sum for each topology key and domain.
type tally map[string]map[string]int64

// add counts each pod of a group, terminating or not, in its domain.
func (t tally) add(g *group, topologyKey string, weight int64) {
	for n, placed := range g.placed {
		if n.Node == nil || !lo.HasKey(n.Labels, topologyKey) {
			continue
		}
		if t[topologyKey] == nil {
			t[topologyKey] = map[string]int64{}
		}
		t[topologyKey][n.Labels[topologyKey]] += weight * placed.all
	}
}

func (t tally) at(n *node) (sum int64) {
	for key, domains := range t {
		sum += domains[n.Labels[key]]
	}
	return sum
}

func (s *Scheduler) affinityFilter(g *group) func(*node) bool {
	repelled, attracted := tally{}, tally{}
	matchesAll := func(other *group) bool { return lo.EveryBy(g.affinity, func(t term) bool { return t.matches(other) }) }
	for _, other := range s.groups {
		for _, t := range g.antiAffinity {
			if t.matches(other) {
				repelled.add(other, t.topologyKey, 1)
			}
		}
		for _, t := range other.antiAffinity {
			if t.matches(g) {
				repelled.add(other, t.topologyKey, 1)
			}
		}
		for _, t := range g.affinity {
			if matchesAll(other) {
				attracted.add(other, t.topologyKey, 1)
			}
		}
	}
	isFirst := len(attracted) == 0 && matchesAll(g)
	return func(n *node) bool {
		return repelled.at(n) == 0 && lo.EveryBy(g.affinity, func(t term) bool {
			domain, has := n.Labels[t.topologyKey]
			return has && (isFirst || attracted[t.topologyKey][domain] > 0)
		})
	}
}
