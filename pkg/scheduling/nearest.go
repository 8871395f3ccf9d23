package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A miss is a NodeSource's refusal of a pod, with measures of how close it came to running the pod.
type miss struct {
	Refusal
	// unselected counts the pod's requirements that the NodeSource's own labels do not meet.
	unselected int
	// mismatches counts the reasons that would hold even in an empty cluster.
	mismatches int
	// stage is higher for a reason that is easier to fix.
	stage explainStage
	// lacking is the share of a request that the largest type has no room for.
	lacking float64
}

// explainStage groups the reasons for a refusal. The stages are ordered from the farthest miss to the nearest.
type explainStage int

const (
	atLabels explainStage = iota
	atNoOfferings
	atTypes
	atResources
	atTaints
	atReadiness
	// atLaunch and atTopology judge a NodeSource that suits the pod, given what the rest of the plan has taken.
	atLaunch
	atTopology
)

// compareMisses puts the nearest first.
func compareMisses(a, b miss) int {
	return cmp.Or(a.unselected-b.unselected, a.mismatches-b.mismatches, int(b.stage-a.stage), cmp.Compare(a.lacking, b.lacking))
}

// unselected counts the pod's requirements that a NodeSource fails, among those on labels that NodeSources set. It needs no
// offerings, so it also tells whether the pod selects a Provisioner that is broken.
func (p *problem) unselected(g *group, source *cluster.NodeSource) int {
	unmet := func(r v1alpha1.Requirement) bool {
		isSet := func(other *cluster.NodeSource) bool { return other.Labels.Has(r.Key) || hasCustomLabel(other, r.Key) }
		return !hasCustomLabel(source, r.Key) && !r.Allows(source.Labels.Lookup(r.Key)) &&
			slices.ContainsFunc(p.snapshot.NodeSources, isSet)
	}
	return lo.SumBy(g.node.Selectors, func(selector constraints.Selector) int {
		return lo.Min(lo.Map(selector, func(clause constraints.Clause, _ int) int { return lo.CountBy(clause, unmet) }))
	})
}

func hasCustomLabel(source *cluster.NodeSource, key string) bool {
	return slices.ContainsFunc(source.CustomLabels, func(label cluster.CustomLabel) bool { return label.Key == key })
}
