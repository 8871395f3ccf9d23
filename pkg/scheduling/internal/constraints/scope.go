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
	Keys       []*TopologyKey
	answers    []int8
	domainSets []*domainSet
}

// Admitting returns the scope of the hosts that some rules admit. It remembers each host's verdict.
func (w *ClusterState) Admitting(rules NodeRules) *Scope { return w.scope(rules, false, nil) }

func (w *ClusterState) scope(rules NodeRules, anyTaints bool, keys []*TopologyKey) *Scope {
	id := rules.CacheKey()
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
func (s *Scope) Has(h *NodeInfo) bool {
	verdict := at(&s.answers, h.ID)
	if *verdict == 0 {
		*verdict = -1
		if s.admits(h) {
			*verdict = 1
		}
	}
	return *verdict > 0
}

func (s *Scope) admits(h *NodeInfo) bool {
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

// domainSet is the domains of one key that have a host in a scope.
type domainSet struct {
	scope *Scope
	key   *TopologyKey
	nodes []int32
	size  int
}

func (w *ClusterState) domainSet(scope *Scope, key *TopologyKey) *domainSet {
	for _, s := range scope.domainSets {
		if s.key == key {
			return s
		}
	}
	s := &domainSet{scope: scope, key: key}
	w.pods.work += len(w.Nodes) / nodesPerWork
	for _, h := range w.Nodes {
		if !h.Removed {
			s.count(h, 1)
		}
	}
	scope.domainSets, w.domainSets = append(scope.domainSets, s), append(w.domainSets, s)
	return s
}

func (s *domainSet) count(h *NodeInfo, delta int32) {
	if !s.scope.Has(h) {
		return
	}
	nodes := at(&s.nodes, int(s.key.Of(h)))
	if *nodes == 0 {
		s.size++
	}
	if *nodes += delta; *nodes == 0 {
		s.size--
	}
}

func (w *ClusterState) scopeOf(shape *cluster.Shape, spread corev1.TopologySpreadConstraint, keys []*TopologyKey) *Scope {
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
