package constraints

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Scope is a set of nodes, defined by rules about labels and taints. A spread constraint counts only the nodes in its scope.
type Scope struct {
	NodeRules
	// AnyTaints is true when a node counts whatever its taints.
	AnyTaints bool
	// Keys are the labels that a node must have.
	Keys       []*TopologyKey
	answers    []answer
	domainSets []*domainSet
}

// Admitting returns the scope of the nodes that satisfy some rules. Equal rules share a scope, and so its cache.
func (s *ClusterState) Admitting(rules NodeRules) *Scope { return s.scope(rules, false, nil) }

func (s *ClusterState) scope(rules NodeRules, anyTaints bool, keys []*TopologyKey) *Scope {
	id := rules.CacheKey()
	if anyTaints {
		id = id.Number(0)
	}
	for _, k := range keys {
		id = id.Text(k.Name)
	}
	scope := s.scopes[string(id)]
	if scope == nil {
		scope = &Scope{NodeRules: rules, AnyTaints: anyTaints, Keys: keys}
		s.scopes[string(id)] = scope
	}
	return scope
}

// answer caches whether a scope has a node.
type answer int8

const (
	unknown answer = iota
	inScope
	outOfScope
)

// Has reports whether a node is in the scope. It evaluates the rules only once for each node.
func (s *Scope) Has(n *NodeInfo) bool {
	cached := at(&s.answers, n.ID)
	if *cached == unknown {
		*cached = outOfScope
		if s.admits(n) {
			*cached = inScope
		}
	}
	return *cached == inScope
}

func (s *Scope) admits(n *NodeInfo) bool {
	for _, k := range s.Keys {
		if k.Of(n) == NoDomain {
			return false
		}
	}
	if s.AnyTaints {
		return MatchAll(s.Selectors, n.Node.Name, n.Labels)
	}
	return s.Admit(n)
}

// domainSet counts a scope's nodes in each domain of a key. size is the number of domains that have any.
type domainSet struct {
	scope *Scope
	key   *TopologyKey
	nodes []int32
	size  int
}

func (s *ClusterState) domainSet(scope *Scope, key *TopologyKey) *domainSet {
	for _, set := range scope.domainSets {
		if set.key == key {
			return set
		}
	}
	set := &domainSet{scope: scope, key: key}
	s.pods.work += len(s.Nodes) / nodesPerWork
	for _, n := range s.Nodes {
		if !n.Removed {
			set.count(n, 1)
		}
	}
	scope.domainSets = append(scope.domainSets, set)
	s.domainSets = append(s.domainSets, set)
	return set
}

func (s *domainSet) count(n *NodeInfo, delta int32) {
	if !s.scope.Has(n) {
		return
	}
	nodes := at(&s.nodes, int(s.key.Of(n)))
	if *nodes == 0 {
		s.size++
	}
	*nodes += delta
	if *nodes == 0 {
		s.size--
	}
}

// scopeOf applies a spread's nodeAffinityPolicy and nodeTaintsPolicy.
func (s *ClusterState) scopeOf(shape *cluster.Shape, spread corev1.TopologySpreadConstraint, keys []*TopologyKey) *Scope {
	rules := NodeRulesOf(shape.Needs)
	if lo.FromPtrOr(spread.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) != corev1.NodeInclusionPolicyHonor {
		rules.Selectors = nil
	}
	anyTaints := lo.FromPtrOr(spread.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) != corev1.NodeInclusionPolicyHonor
	if anyTaints {
		rules.Tolerations = nil
	}
	return s.scope(rules, anyTaints, keys)
}
