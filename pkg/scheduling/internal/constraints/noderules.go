package constraints

import (
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// NodeRules are what a pod asks of a node's labels and taints.
type NodeRules struct {
	// Selectors must all match.
	Selectors   []Selector
	Tolerations []corev1.Toleration
	// AvoidSoftTaints is true when PreferNoSchedule taints keep the pod off a node too.
	AvoidSoftTaints bool
}

// NodeRulesOf returns a pod's node selector, required node affinity and tolerations.
func NodeRulesOf(needs *cluster.Needs) NodeRules {
	rules := NodeRules{Tolerations: needs.Tolerations}
	if len(needs.NodeSelector) > 0 {
		rules.Selectors = append(rules.Selectors, Selector{equalTo(needs.NodeSelector)})
	}
	if needs.Affinity != nil && needs.Affinity.NodeAffinity != nil {
		if required := needs.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			rules.Selectors = append(rules.Selectors, NodeSelector(required.NodeSelectorTerms...))
		}
	}
	return rules
}

var tolerateAll = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

// AnyTaints returns rules that ask only for some labels.
func AnyTaints(selectors ...Selector) NodeRules {
	return NodeRules{Selectors: selectors, Tolerations: tolerateAll}
}

// VolumeSelectors returns what a pod's bound volumes ask of a node's labels.
func VolumeSelectors(volumes *cluster.Volumes) []Selector {
	if volumes == nil {
		return nil
	}
	return lo.Map(volumes.Topology, func(topology *corev1.NodeSelector, _ int) Selector {
		return NodeSelector(topology.NodeSelectorTerms...)
	})
}

// With returns the rules with more selectors.
func (r NodeRules) With(selectors ...Selector) NodeRules {
	r.Selectors = append(slices.Clip(r.Selectors), selectors...)
	return r
}

// CacheKey returns a key that is equal for equal rules.
func (r NodeRules) CacheKey() CacheKey {
	id := CacheKey(nil).Selectors(r.Selectors...).tolerations(r.Tolerations)
	if r.AvoidSoftTaints {
		return id.Number(1)
	}
	return id
}

// Admit reports whether a node's labels and taints satisfy the rules.
func (r NodeRules) Admit(n *NodeInfo) bool {
	_, refused := r.Untolerated(n.Taints)
	return !refused && MatchAll(r.Selectors, n.Node.Name, n.Labels)
}

// MatchAll reports whether every selector matches a node.
func MatchAll(selectors []Selector, name string, set labels.Set) bool {
	return lo.EveryBy(selectors, func(selector Selector) bool { return selector.Matches(name, set) })
}

// Untolerated returns a taint that keeps the pod off a node.
func (r NodeRules) Untolerated(taints []corev1.Taint) (corev1.Taint, bool) {
	// The API server admits Gt and Lt tolerations only where kube-scheduler honours them.
	const comparisons = true
	for i := range taints {
		repels := r.AvoidSoftTaints || taints[i].Effect != corev1.TaintEffectPreferNoSchedule
		if repels && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), r.Tolerations, &taints[i], comparisons) {
			return taints[i], true
		}
	}
	return corev1.Taint{}, false
}
