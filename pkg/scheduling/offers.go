package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// offers returns the offerings that can be bought now for a group's pods, whatever their size.
func (j *problem) offers(g *group, node constraints.NodeRules, terms []constraints.Term, riding bool) *offerindex.Set {
	set := j.suitable(g, node, terms, riding).And(j.index.Available()).And(j.index.WithinLimits()).Without(j.overStorageLimit(g))
	if g.restriction == nil {
		return set
	}
	return set.Without(j.backedOff(g))
}

// suitable returns the offerings whose nodes would take a group's pods, whatever their size. Pods that could have a
// machine of their own, and are riding, also get the types that the job's other pods open.
func (j *problem) suitable(g *group, node constraints.NodeRules, terms []constraints.Term, riding bool) *offerindex.Set {
	if _, unsold := j.space.MissingResource(g.shape.Requests); unsold {
		return j.index.None()
	}
	set := j.index.Admitting(node).Without(j.unnamed(node))
	for _, c := range j.clashes(g, terms) {
		set = set.Without(j.index.RunningDaemon(c.daemon))
	}
	own := set.And(j.index.UsableBy(g.shape.Requests))
	if riding {
		if _, found := j.space.Cheapest(own, g.size); found {
			return set.And(j.index.UsableBy(j.devices))
		}
	}
	return own
}

// unnamed returns the offerings that must be named, and that neither their Provisioner nor a pod's rules name.
func (j *problem) unnamed(node constraints.NodeRules) *offerindex.Set {
	if len(node.Selectors) == 0 {
		return j.index.OnlyByName()
	}
	byCategory := j.namedBy(node, cluster.NamesTypes).Without(j.index.Retired())
	return j.index.OnlyByName().Without(byCategory).Without(j.namedBy(node, cluster.NamesFamilies))
}

// namedBy returns the offerings that match one of a pod's node selector terms which has a requirement of some kind.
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

// A clash is a daemon that a pod cannot share a node with.
type clash struct {
	daemon int
	rule   Rule
}

func (j *problem) clashes(g *group, terms []constraints.Term) []clash {
	var clashes []clash
	for i, daemon := range j.snapshot.Daemons {
		if _, taken := constraints.PortClash(g.shape.HostPorts, daemon.Shape.HostPorts); taken {
			clashes = append(clashes, clash{i, RuleHostPort})
		}
	}
	for _, term := range terms {
		if term.Kind == constraints.AntiAffinity || term.Kind == constraints.ExistingAntiAffinity {
			for _, daemon := range j.daemonsIn[term.Counter] {
				clashes = append(clashes, clash{daemon, RuleAntiAffinity})
			}
		}
	}
	return clashes
}

// counted returns the offerings whose nodes a spread would count.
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
