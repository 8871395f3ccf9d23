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
	// ExistingAntiAffinity is the other side of another pod's required anti-affinity.
	ExistingAntiAffinity
)

// Term is one rule between a pod and others.
type Term struct {
	Kind    Kind
	Counter *TopologyCounter
	// Self is true when the tally counts the pod itself.
	Self                bool
	MaxSkew, MinDomains int32
	// Offered are the domains that count toward a spread although they may have no node yet.
	Offered []Domain
	// ZeroMinimum is true for a spread whose emptiest domain is taken to have no pods.
	ZeroMinimum bool
	// peers are the tallies of all the affinity terms that a pod must match together.
	peers []*TopologyCounter
	// Weight is 0 for a required term.
	Weight int32
	// Slack is how many pods more than it should a preferred spread or anti-affinity lets a domain have.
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

// SatisfiedInPlace reports whether the term is met for a pod that is in a domain already, and is counted there.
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

// IsFirstOfGroup reports whether the pod is the first of a set that has affinity to itself, and so may go anywhere.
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
	if least, domains := t.Counter.emptiest(t.Offered); domains >= int(t.MinDomains) {
		return count - least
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
