package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Kind is the kind of a rule between pods.
type Kind int8

// The kinds of term.
const (
	Spread Kind = iota
	Affinity
	AntiAffinity
	// ExistingAntiAffinity is another pod's required anti-affinity against this one.
	ExistingAntiAffinity
)

// Term is one topology spread constraint, pod affinity term or pod anti-affinity term.
type Term struct {
	Kind    Kind
	Counter *TopologyCounter
	// Self is true when the term's selector matches the pod itself.
	Self                bool
	MaxSkew, MinDomains int32
	// Offered are domains where a node could be launched. They count toward a spread even if they have no node yet.
	Offered []Domain
	// ZeroMinimum is true when a spread measures skew against zero, as if an empty domain always existed.
	ZeroMinimum bool
	// peers are the counters of all the affinity terms that another pod must match together.
	peers []*TopologyCounter
	// Weight is 0 for a required term.
	Weight int32
	// Slack is the number of extra pods that a relaxed preference allows in a domain.
	Slack int32
}

// Allows reports whether the pod may go to a domain now.
func (t *Term) Allows(d Domain) bool {
	switch t.Kind {
	case Spread:
		return d != NoDomain && t.Skew(d) <= t.MaxSkew+t.Slack
	case Affinity:
		return d != NoDomain && (t.Counter.Count(d) > 0 || t.IsFirstOfGroup())
	default:
		return t.Counter.Count(d) <= t.Slack
	}
}

// SatisfiedInPlace is like Allows, for a pod that is already in the domain and counted there.
func (t *Term) SatisfiedInPlace(d Domain) bool {
	others := t.Counter.Count(d)
	if t.Self {
		others--
	}
	switch t.Kind {
	case Spread:
		counted := *t
		counted.Self = false
		return d != NoDomain && counted.Skew(d) <= t.MaxSkew
	case Affinity:
		return d != NoDomain && (others > 0 || (t.Self && t.Counter.occupied == 1))
	default:
		return others <= 0
	}
}

// IsFirstOfGroup reports whether the pod has affinity to pods like itself and none exists yet, so that it may go anywhere.
func (t *Term) IsFirstOfGroup() bool {
	return t.Self && !slices.ContainsFunc(t.peers, func(peer *TopologyCounter) bool { return peer.occupied > 0 })
}

// Skew returns a spread's skew once the pod is in a domain.
func (t *Term) Skew(d Domain) int32 {
	count := t.Counter.Count(d)
	if t.Self {
		count++
	}
	if t.ZeroMinimum {
		return count
	}
	if lowest, domains := t.Counter.minimum(t.Offered); domains >= int(t.MinDomains) {
		return count - lowest
	}
	return count
}

// SpansNodes reports whether a pod has a required rule between pods over a key other than the hostname.
func SpansNodes(needs *cluster.Needs) bool {
	wide := func(term corev1.PodAffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname }
	return slices.ContainsFunc(requiredAffinity(needs), wide) || slices.ContainsFunc(requiredAntiAffinity(needs), wide) ||
		slices.ContainsFunc(needs.Spread, func(spread corev1.TopologySpreadConstraint) bool {
			return spread.WhenUnsatisfiable == corev1.DoNotSchedule && spread.TopologyKey != corev1.LabelHostname
		})
}

func requiredAntiAffinity(needs *cluster.Needs) []corev1.PodAffinityTerm {
	if needs.Affinity == nil || needs.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return needs.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func requiredAffinity(needs *cluster.Needs) []corev1.PodAffinityTerm {
	if needs.Affinity == nil || needs.Affinity.PodAffinity == nil {
		return nil
	}
	return needs.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
