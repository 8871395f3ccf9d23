package scheduling

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// nodeAffinity enforces a pod's node selector and required node affinity.
var nodeAffinity = filter{
	inNodeRules: true,
	usedBy:      func(pod *cluster.Pod) bool { return len(pod.Shape.NodeSelector) > 0 || pod.Shape.Affinity != nil },
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		return constraints.MatchAll(p.nodeRules.Selectors, node.Node.Name, node.Labels)
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		return refuseLabels(RuleLabel, "needs", p.nodeRules.Selectors, node)
	},
	stage: atLabels,
	explain: func(e *explainer) *Refusal {
		return e.labels(RuleLabel, "needs", constraints.NodeRulesOf(e.group.shape.Needs).Selectors)
	},
}

const emptyTerm = "%s a node that matches an empty term, and none does"

// refuseLabels names the first requirement that a node's labels fail. The message begins with subject.
func refuseLabels(rule Rule, subject string, selectors []constraints.Selector, node *constraints.NodeInfo) *Refusal {
	failed, _ := lo.Find(selectors, func(s constraints.Selector) bool { return !s.Matches(node.Node.Name, node.Labels) })
	if len(failed) == 0 {
		return refuse(rule, emptyTerm, subject)
	}
	unmet, _ := lo.Find(failed[0], func(r v1alpha1.Requirement) bool {
		return !constraints.Clause{r}.Matches(node.Node.Name, node.Labels)
	})
	has := "no such label"
	if value, present := node.Labels[unmet.Key]; present {
		has = value
	} else if unmet.Key == constraints.NameField {
		has = node.Node.Name
	}
	return refuse(rule, "%s %s; the node has %s", subject, constraints.Describe(unmet), has)
}

// labels keeps the offerings that match some selectors, or names the requirement that removes the last of them.
func (e *explainer) labels(rule Rule, subject string, selectors []constraints.Selector) *Refusal {
	for _, selector := range selectors {
		if kept := e.narrow(e.left.And(e.problem.index.Matching(selector))); kept {
			continue
		}
		for _, r := range e.nearestClause(selector) {
			if kept := e.narrow(e.meeting(r)); !kept {
				return refuse(rule, "%s %s; %s", subject, constraints.Describe(r), e.offered(r.Key))
			}
		}
		return refuse(rule, emptyTerm, subject)
	}
	return nil
}

// meeting returns the remaining offerings that meet one requirement.
func (e *explainer) meeting(r v1alpha1.Requirement) *offerindex.Set {
	return e.left.And(e.problem.index.Matching(constraints.Selector{{r}}))
}

// nearestClause returns the alternative with the fewest requirements that no remaining offering meets.
func (e *explainer) nearestClause(selector constraints.Selector) constraints.Clause {
	const maxCompared = 8
	unmet := func(clause constraints.Clause) int {
		return lo.CountBy(clause, func(r v1alpha1.Requirement) bool { return e.meeting(r).Empty() })
	}
	return lo.MinBy(selector[:min(len(selector), maxCompared)], func(a, b constraints.Clause) bool { return unmet(a) < unmet(b) })
}

// offered says which values of a label the remaining offerings have.
func (e *explainer) offered(key string) string {
	if key == corev1.LabelHostname || key == constraints.NameField {
		return "a new node cannot be given that name"
	}
	if (key == corev1.LabelOSStable || key == corev1.LabelWindowsBuild) && !e.source.IsWindows() && e.group.shape.AsksForWindows() {
		return e.source.Name + " offers Linux nodes, and Windows ones need a Provisioner with an amiFamily such as Windows2022"
	}
	values := lo.FilterMap(e.left.Split(key), func(part offerindex.LabelGroup, _ int) (string, bool) { return part.Value, part.Present })
	for _, choice := range e.source.CustomLabels {
		if choice.Key == key && len(choice.Values) > 0 {
			values = choice.Values
		}
	}
	if why, withheld := e.source.WithheldLabels[key]; withheld {
		return e.source.Name + " gives no node that label, since " + why
	}
	if len(values) == 0 {
		return e.source.Name + " offers no node with that label"
	}
	return e.source.Name + " offers " + constraints.Describe(v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: values})
}
