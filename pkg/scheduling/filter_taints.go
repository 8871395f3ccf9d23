package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// taintToleration keeps a pod off the nodes with a taint that it does not tolerate.
var taintToleration = filter{
	inNodeRules: true,
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		_, untolerated := p.nodeRules.Untolerated(node.Taints)
		return !untolerated
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal { return refuseTaints(p.nodeRules, node.Taints) },
	stage:   atTaints,
	explain: func(e *explainer) *Refusal { return refuseTaints(e.group.node, e.source.Taints) },
}

func refuseTaints(rules constraints.NodeRules, taints []corev1.Taint) *Refusal {
	if taint, found := rules.Untolerated(taints); found {
		return refuse(RuleTaint, "does not tolerate the taint %s", taint.ToString())
	}
	return nil
}
