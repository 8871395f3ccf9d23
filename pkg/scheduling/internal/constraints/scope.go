package constraints

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Scope is the nodes that a spread constraint counts.
type Scope struct {
	NodeRules
	// AnyTaints is true when a node counts whatever its taints.
	AnyTaints bool
	// Keys are the labels that a node must have.
	Keys    []*Key
	verdict []int8
	spaces  []*space
}

// Admitting returns the scope of the hosts that some rules admit. It remembers each host's verdict.
func (w *World) Admitting(rules NodeRules) *Scope { return w.scope(rules, false, nil) }

func (w *World) scope(rules NodeRules, anyTaints bool, keys []*Key) *Scope {
	id := rules.Fingerprint()
	if anyTaints {
		id = id.Number(0)
	}
	for _, k := range keys {
		id = id.Text(k.Name)
	}
	s := w.scopes[string(id)]
	if s == nil {
		s = &Scope{NodeRules: rules, AnyTaints: anyTaints, Keys: keys}
		w.scopes[string(id)] = s
	}
	return s
}

// Has reports whether the scope counts a host.
func (s *Scope) Has(h *Host) bool {
	verdict := at(&s.verdict, h.ID)
	if *verdict == 0 {
		*verdict = -1
		if s.admits(h) {
			*verdict = 1
		}
	}
	return *verdict > 0
}

func (s *Scope) admits(h *Host) bool {
	for _, k := range s.Keys {
		if k.Of(h) == NoDomain {
			return false
		}
	}
	if s.AnyTaints {
		return MatchAll(s.Selectors, h.Node.Name, h.Labels)
	}
	return s.Admit(h)
}

// space is the domains of one key that have a host in a scope.
type space struct {
	scope *Scope
	key   *Key
	hosts []int32
	size  int
}

func (w *World) space(scope *Scope, key *Key) *space {
	for _, s := range scope.spaces {
		if s.key == key {
			return s
		}
	}
	s := &space{scope: scope, key: key}
	w.census.work += len(w.Hosts) / hostsPerWork
	for _, h := range w.Hosts {
		if !h.Gone {
			s.count(h, 1)
		}
	}
	scope.spaces, w.spaces = append(scope.spaces, s), append(w.spaces, s)
	return s
}

func (s *space) count(h *Host, delta int32) {
	if !s.scope.Has(h) {
		return
	}
	hosts := at(&s.hosts, int(s.key.Of(h)))
	if *hosts == 0 {
		s.size++
	}
	if *hosts += delta; *hosts == 0 {
		s.size--
	}
}

func (w *World) scopeOf(shape *cluster.Shape, spread corev1.TopologySpreadConstraint, keys []*Key) *Scope {
	rules := NodeRulesOf(shape.Needs)
	if lo.FromPtrOr(spread.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) != corev1.NodeInclusionPolicyHonor {
		rules.Selectors = nil
	}
	anyTaints := lo.FromPtrOr(spread.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) != corev1.NodeInclusionPolicyHonor
	if anyTaints {
		rules.Tolerations = nil
	}
	return w.scope(rules, anyTaints, keys)
}
