package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// offers returns the offerings that can be launched now for a group's pods, whatever their size.
func (j *problem) offers(g *group, node constraints.NodeRules, terms []constraints.Term, backfill bool) *offerindex.Set {
	set := j.suitable(g, node, terms, backfill).And(j.index.Available()).And(j.index.WithinLimits()).Without(j.overStorageLimit(g))
	if g.restriction == nil {
		return set
	}
	return set.Without(j.backedOff(g))
}

// suitable returns the offerings whose nodes would take a group's pods, whatever their size. With backfill, pods that could
// have an ordinary node may also use the accelerator types that other pods of the plan need.
func (j *problem) suitable(g *group, node constraints.NodeRules, terms []constraints.Term, backfill bool) *offerindex.Set {
	set := newNodeQuery{j, g.shape, terms}.passing(node).Without(j.unnamed(node))
	own := set.And(j.index.UsableBy(g.shape.Requests))
	if backfill {
		if _, found := j.space.Cheapest(own, g.size); found {
			return set.And(j.index.UsableBy(j.devices))
		}
	}
	return own
}

// unnamed returns the offerings that are launched only when a requirement names them, and that neither the Provisioner nor
// the pod names.
func (j *problem) unnamed(node constraints.NodeRules) *offerindex.Set {
	if len(node.Selectors) == 0 {
		return j.index.OnlyByName()
	}
	byCategory := j.namedBy(node, cluster.NamesTypes).Without(j.index.Retired())
	return j.index.OnlyByName().Without(byCategory).Without(j.namedBy(node, cluster.NamesFamilies))
}

// namedBy returns the offerings that match a node selector term in which some requirement passes the names test.
func (j *problem) namedBy(node constraints.NodeRules, names func(v1alpha1.Requirement) bool) *offerindex.Set {
	named := j.index.None()
	for _, selector := range node.Selectors {
		for _, clause := range selector {
			if slices.ContainsFunc(clause, names) {
				named = named.Or(j.index.Matching(constraints.Selector{clause}))
			}
		}
	}
	return named
}

// counted returns the offerings whose nodes would be in a spread's scope.
func (j *problem) counted(scope *constraints.Scope) *offerindex.Set {
	set := j.index.Admitting(scope.NodeRules)
	if scope.AnyTaints {
		set = j.index.Matching(scope.Selectors...)
	}
	for _, key := range scope.Keys {
		if pieces := set.Split(key.Name); len(pieces) > 0 && !pieces[0].Present {
			set = set.Without(pieces[0].Set)
		}
	}
	return set
}
