package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// offers returns the offerings that can be launched now for a group's pods, whatever their size.
func (p *problem) offers(g *group, node constraints.NodeRules, terms []constraints.Term, backfill bool) *offerindex.Set {
	set := p.suitable(g, node, terms, backfill).And(p.index.Available()).And(p.index.WithinLimits()).Without(p.overStorageLimit(g))
	if g.restriction == nil {
		return set
	}
	return set.Without(p.backedOff(g))
}

// suitable returns the offerings whose nodes would take a group's pods, whatever their size. With backfill, pods that could
// have an ordinary node may also use the accelerator types that other pods of the plan need.
func (p *problem) suitable(g *group, node constraints.NodeRules, terms []constraints.Term, backfill bool) *offerindex.Set {
	set := newNodeQuery{p, g.shape, terms, g.devices}.passing(node).Without(p.unnamed(node))
	own := set.And(p.index.UsableBy(g.wants))
	if backfill && p.fitsSome(own, g.size) {
		return set.And(p.index.UsableBy(p.wants))
	}
	return own
}

// unnamed returns the offerings that are launched only when a requirement names them, and that neither the Provisioner nor
// the pod names.
func (p *problem) unnamed(node constraints.NodeRules) *offerindex.Set {
	dedicated := p.index.OnlyIfDedicatedAsked()
	if dedicated.Empty() {
		return p.unnamedTypes(node)
	}
	return p.unnamedTypes(node).Or(dedicated.Without(p.namedBy(node, cluster.AsksForDedicated)))
}

func (p *problem) unnamedTypes(node constraints.NodeRules) *offerindex.Set {
	if len(node.Selectors) == 0 {
		return p.index.OnlyByName()
	}
	byCategory := p.namedBy(node, cluster.NamesTypes).Without(p.index.OnlyByFamily())
	return p.index.OnlyByName().Without(byCategory).Without(p.namedBy(node, cluster.NamesFamilies))
}

// namedBy returns the offerings that match a node selector term in which some requirement passes the names test.
func (p *problem) namedBy(node constraints.NodeRules, names func(v1alpha1.Requirement) bool) *offerindex.Set {
	named := p.index.None()
	for _, selector := range node.Selectors {
		for _, clause := range selector {
			if slices.ContainsFunc(clause, names) {
				named = named.Or(p.index.Matching(constraints.Selector{clause}))
			}
		}
	}
	return named
}

// counted returns the offerings whose nodes would be in a spread's scope.
func (p *problem) counted(scope *constraints.Scope) *offerindex.Set {
	set := p.index.Admitting(scope.NodeRules)
	if scope.AnyTaints {
		set = p.index.Matching(scope.Selectors...)
	}
	for _, key := range scope.Keys {
		if parts := set.Split(key.Name); len(parts) > 0 && !parts[0].Present {
			set = set.Without(parts[0].Set)
		}
	}
	return set
}

// fitsSome reports whether a node with room for some size can be launched from some offerings.
func (p *problem) fitsSome(offers *offerindex.Set, size []int64) bool {
	_, found := p.space.Cheapest(offers, size)
	return found
}
