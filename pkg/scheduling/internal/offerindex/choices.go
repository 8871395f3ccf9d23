package offerindex

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// The combinations of a Supplier's Choices can be far too many to list, so a shelf is made only for those that
// some pod asks for.

// LabelRequest is what a pod says about labels.
type LabelRequest struct {
	Selectors []constraints.Selector
	// Keys are the topology keys of its rules, of which it may need every value.
	Keys []string
}

const (
	// mostValues is how many of a Choice's values are tried for a pod that would take any of them.
	mostValues = 8
	// mostPicks bounds the combinations that are tried for one clause.
	mostPicks = 256
)

// HasCustomLabels reports whether any Supplier has a Choice.
func (m *Index) HasCustomLabels() bool {
	return slices.ContainsFunc(m.sellers, func(s *seller) bool { return len(s.CustomLabels) > 0 })
}

// AddTemplates adds the shelves that some pods need. Picks that agree share a shelf, so that their pods can share a node.
func (m *Index) AddTemplates(wishes []LabelRequest) {
	wishes = slices.DeleteFunc(wishes, func(wish LabelRequest) bool {
		id := string(constraints.CacheKey(nil).Selectors(wish.Selectors...).Text(wish.Keys...))
		done := m.prepared[id]
		m.prepared[id] = true
		return done
	})
	for _, s := range m.sellers {
		if len(s.CustomLabels) == 0 {
			continue
		}
		var merged []labels.Set
		for _, wish := range wishes {
			for _, pick := range s.picks(wish) {
				if slices.ContainsFunc(s.shelves, func(shelf *nodeTemplate) bool { return shelf.has(pick) }) {
					continue
				}
				if i := slices.IndexFunc(merged, func(other labels.Set) bool { return !labels.Conflicts(pick, other) }); i >= 0 {
					maps.Copy(merged[i], pick)
				} else {
					merged = append(merged, pick)
				}
			}
		}
		for _, pick := range merged {
			m.addShelf(s, pick)
		}
	}
}

// absent is the pick of no value at all.
const absent = "(absent)"

func (s *nodeTemplate) has(pick labels.Set) bool {
	for key, value := range pick {
		if chosen, present := s.chosen[key]; present && chosen != value || !present && value != absent {
			return false
		}
	}
	return true
}

func (m *Index) addShelf(s *seller, pick labels.Set) {
	shelf := &nodeTemplate{seller: s, id: len(m.shelves)}
	for _, choice := range s.CustomLabels {
		value, picked := pick[choice.Key]
		if !picked && len(choice.Values) > 0 {
			value, picked = choice.Values[0], true
		}
		if picked && value != absent {
			shelf.chosen = labels.Merge(shelf.chosen, labels.Set{choice.Key: value})
		}
	}
	for _, daemon := range m.daemons {
		shelf.runs = append(shelf.runs, shelf.running(daemon))
	}
	m.shelves, s.shelves = append(m.shelves, shelf), append(s.shelves, shelf)
	clear(m.named)
}

// picks returns values, for the Choices that a wish is about, that would meet it.
func (s *seller) picks(wish LabelRequest) []labels.Set {
	clauses := constraints.Selector{nil}
	for _, selector := range wish.Selectors {
		var joined constraints.Selector
		for _, before := range clauses {
			for _, clause := range selector[:min(len(selector), mostPicks-len(joined))] {
				joined = append(joined, slices.Concat(before, clause))
			}
		}
		clauses = joined
	}
	var all []labels.Set
	for _, clause := range clauses {
		picks := []labels.Set{{}}
		for _, choice := range s.CustomLabels {
			if values, matters := valuesFor(choice, clause, slices.Contains(wish.Keys, choice.Key)); matters {
				picks = extend(picks, choice.Key, values)
			}
		}
		all = append(all, picks...)
	}
	return all
}

func extend(picks []labels.Set, key string, values []string) []labels.Set {
	var extended []labels.Set
	for _, pick := range picks {
		for _, value := range values[:min(len(values), mostPicks-len(extended))] {
			extended = append(extended, labels.Merge(pick, labels.Set{key: value}))
		}
	}
	return extended
}

// valuesFor returns the values that both a Choice and a clause allow, if the Choice matters to the pod.
func valuesFor(choice cluster.CustomLabel, clause constraints.Clause, everyValue bool) (values []string, matters bool) {
	asked := slices.DeleteFunc(slices.Clone(clause), func(r v1alpha1.Requirement) bool { return r.Key != choice.Key })
	if len(asked) == 0 && !everyValue {
		return nil, false
	}
	if values = slices.Clone(choice.Values); len(values) == 0 {
		for _, r := range asked {
			if r.Operator == v1alpha1.OpIn {
				values = append(values, r.Values...)
			}
		}
	}
	both := slices.Concat(asked, choice.Requirements)
	values = slices.DeleteFunc(values, func(value string) bool { return !both.Matches("", labels.Set{choice.Key: value}) })
	if both.Matches("", nil) {
		values = append(values, absent)
	}
	if !everyValue {
		values = values[:min(len(values), mostValues)]
	}
	return values, true
}
