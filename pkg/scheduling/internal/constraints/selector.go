package constraints

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// NameField is the key under which a Clause tests a node's name. No label can have it.
const NameField = "(" + metav1.ObjectNameField + ")"

// A Clause holds when all of its requirements do.
type Clause []v1alpha1.Requirement

// A Selector holds when any of its clauses does.
type Selector []Clause

// Matches reports whether the clause holds for an object with this name and these labels.
func (c Clause) Matches(name string, set labels.Set) bool {
	for i := range c {
		value, present := name, true
		if c[i].Key != NameField {
			value, present = set[c[i].Key]
		}
		if !c[i].Allows(value, present) {
			return false
		}
	}
	return true
}

// Matches reports whether the selector holds for a node with this name and these labels.
func (s Selector) Matches(name string, set labels.Set) bool {
	return slices.ContainsFunc(s, func(c Clause) bool { return c.Matches(name, set) })
}

// NewNode stands for the name of a node that does not exist yet. No user's selector can name it.
const NewNode = "(new node)"

// everywhere is a selector that always holds.
var everywhere = Selector{{}}

// Everywhere reports whether the selector matches every node, because one of its clauses is empty.
func (s Selector) Everywhere() bool {
	return slices.ContainsFunc(s, func(c Clause) bool { return len(c) == 0 })
}

// And returns a selector that holds where both do.
func (s Selector) And(other Selector) Selector {
	var both Selector
	for _, a := range s {
		for _, b := range other {
			both = append(both, slices.Concat(a, b))
		}
	}
	return both
}

// In returns a selector that holds where a label has one of some values.
func In(key string, values ...string) Selector {
	return Selector{{{Key: key, Operator: v1alpha1.OpIn, Values: values}}}
}

// NodeSelector converts a node selector. An empty term matches no node, so it is left out.
func NodeSelector(terms ...corev1.NodeSelectorTerm) Selector {
	selector := make(Selector, 0, len(terms))
	for _, term := range terms {
		var clause Clause
		for _, e := range term.MatchExpressions {
			clause = append(clause, v1alpha1.Requirement{Key: e.Key, Operator: v1alpha1.Operator(e.Operator), Values: e.Values})
		}
		for _, e := range term.MatchFields {
			clause = append(clause, v1alpha1.Requirement{Key: NameField, Operator: v1alpha1.Operator(e.Operator), Values: e.Values})
		}
		if len(clause) > 0 {
			selector = append(selector, clause)
		}
	}
	return selector
}

func equalTo(set map[string]string) Clause {
	clause := make(Clause, 0, len(set))
	for _, key := range slices.Sorted(maps.Keys(set)) {
		clause = append(clause, v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: []string{set[key]}})
	}
	return clause
}

// nothing is a clause that never holds.
var nothing = Clause{{Operator: v1alpha1.OpIn}}

// labelClause converts a label selector. A nil one selects nothing, and an empty one everything.
func labelClause(selector *metav1.LabelSelector) Clause {
	if selector == nil {
		return nothing
	}
	clause := equalTo(selector.MatchLabels)
	for _, e := range selector.MatchExpressions {
		clause = append(clause, v1alpha1.Requirement{Key: e.Key, Operator: v1alpha1.Operator(e.Operator), Values: e.Values})
	}
	return clause
}

// maxDescribed is how many values or requirements a message lists.
const maxDescribed = 5

// Describe writes a requirement as a label selector would.
func Describe(r v1alpha1.Requirement) string {
	switch {
	case r.Key == "":
		return "nothing"
	case r.Operator == v1alpha1.OpIn && len(r.Values) == 1:
		return r.Key + "=" + r.Values[0]
	case len(r.Values) == 0:
		return r.Key + " " + string(r.Operator)
	case len(r.Values) > maxDescribed:
		r.Values = append(r.Values[:maxDescribed:maxDescribed], "...")
	}
	return r.Key + " " + string(r.Operator) + " (" + strings.Join(r.Values, ", ") + ")"
}

// String writes the clause as a label selector would.
func (c Clause) String() string {
	if len(c) == 0 {
		return "any label"
	}
	parts := lo.Map(c[:min(len(c), maxDescribed)], func(r v1alpha1.Requirement, _ int) string { return Describe(r) })
	if len(c) > maxDescribed {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}
