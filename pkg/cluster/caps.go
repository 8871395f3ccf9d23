package cluster

import (
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// No node is planned for a pod that is past one of these, so that it cannot stall the planning of others.
const (
	// maxTerms caps a pod's affinity terms and spread constraints together, and maxOperands the keys and values
	// in them, its node selector and its tolerations.
	maxTerms    = 100
	maxOperands = 5000

	maxHostPorts = 1000
)

// ordinaryWeight is the largest weight of rules for which a pod has an empty Complexity.
const ordinaryWeight = 24

// ruleCount measures a pod's placement rules.
type ruleCount struct {
	// foreign counts those of the terms that may look into several namespaces.
	terms, foreign int
	keys, values   int
}

func (n *Needs) countRules() ruleCount {
	c := ruleCount{terms: len(n.Spread), keys: len(n.NodeSelector), values: len(n.Tolerations)}
	for i := range n.Spread {
		c.addSelector(n.Spread[i].LabelSelector)
		c.keys += len(n.Spread[i].MatchLabelKeys)
	}
	eachPodTerm(n.Affinity, func(term *corev1.PodAffinityTerm) {
		if c.terms++; term.NamespaceSelector != nil || len(term.Namespaces) > 1 {
			c.foreign++
		}
		c.addSelector(term.LabelSelector)
		c.addSelector(term.NamespaceSelector)
		c.keys += len(term.MatchLabelKeys) + len(term.MismatchLabelKeys)
		c.values += len(term.Namespaces)
	})
	for _, term := range RequiredNodeTerms(n.Affinity) {
		c.addNodeTerm(term)
	}
	for _, term := range PreferredNodeTerms(n.Affinity) {
		c.addNodeTerm(term.Preference)
	}
	return c
}

func (c *ruleCount) addSelector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	c.keys += len(selector.MatchLabels) + len(selector.MatchExpressions)
	for _, expression := range selector.MatchExpressions {
		c.values += len(expression.Values)
	}
}

func (c *ruleCount) addNodeTerm(term corev1.NodeSelectorTerm) {
	c.terms++
	c.keys += len(term.MatchFields) + len(term.MatchExpressions)
	for _, expression := range term.MatchExpressions {
		c.values += len(expression.Values)
	}
}

// excess says which cap the rules are past, if any.
func (c ruleCount) excess() string {
	switch {
	case c.terms > maxTerms:
		return fmt.Sprintf("it has %d affinity terms and spread constraints, and at most %d are planned for", c.terms, maxTerms)
	case c.keys+c.values > maxOperands:
		return fmt.Sprintf("its placement rules have %d keys and values, and at most %d are planned for", c.keys+c.values, maxOperands)
	default:
		return ""
	}
}

// dropExcessiveRules does without rules that are past a cap. A required anti-affinity bears on other pods once this one is
// bound, so that stays unless it is past a cap by itself.
func (n *Needs) dropExcessiveRules() {
	excess := n.countRules().excess()
	if excess == "" {
		return
	}
	apart := lo.FromPtr(lo.FromPtr(n.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	n.NodeSelector, n.Spread, n.Tolerations, n.Unsupported = nil, nil, nil, excess
	n.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart}}
	if len(apart) == 0 || n.countRules().excess() != "" {
		n.Affinity = nil
	}
}

func (n *Needs) complexity() Complexity {
	c := n.countRules()
	// The factors are rough costs of planning, with one simple term as the unit.
	weight := c.terms + 3*c.foreign + (c.keys+len(n.HostPorts))/4 + c.values/100
	if weight <= ordinaryWeight {
		return Complexity{}
	}
	rules := Needs{NodeSelector: n.NodeSelector, Affinity: n.Affinity, Spread: n.Spread, Tolerations: n.Tolerations, HostPorts: n.HostPorts}
	var e encoder
	rules.encode(&e)
	return Complexity{Weight: weight, Rules: digest(e.bytes)}
}
