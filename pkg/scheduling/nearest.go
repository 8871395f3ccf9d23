package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A miss is a Supplier's refusal, with how far that Supplier is from running the pod.
type miss struct {
	Refusal
	// unselected counts the pod's requirements that the Supplier's own labels do not meet.
	unselected int
	// mismatches counts the ways in which the pod and the Supplier do not suit each other, whatever else is going on.
	mismatches int
	// progress is higher for a rule that is easier to put right.
	progress progress
	// lacking is the share of a request that the largest type has no room for.
	lacking float64
}

// progress orders the rules that refuse a pod, from the farthest miss to the nearest.
type progress int

const (
	atLabels progress = iota
	atEmptyMenu
	atTypes
	atResources
	atTaints
	atReadiness
	atPurchase
)

// compareMisses puts the nearest first.
func compareMisses(a, b miss) int {
	return cmp.Or(a.unselected-b.unselected, a.mismatches-b.mismatches, int(b.progress-a.progress), cmp.Compare(a.lacking, b.lacking))
}

// unselected counts the pod's requirements that a Supplier does not meet, of those on labels that Suppliers set. It needs no
// offering, so it also tells a broken Provisioner that the pod selects from one that it does not.
func (j *problem) unselected(g *group, supplier *cluster.NodeSource) int {
	unmet := func(r v1alpha1.Requirement) bool {
		isSet := func(other *cluster.NodeSource) bool { return other.Labels.Has(r.Key) || chooses(other, r.Key) }
		return !chooses(supplier, r.Key) && !r.Allows(supplier.Labels.Lookup(r.Key)) && slices.ContainsFunc(j.snapshot.NodeSources, isSet)
	}
	return lo.SumBy(g.node.Selectors, func(selector constraints.Selector) int {
		return lo.Min(lo.Map(selector, func(clause constraints.Clause, _ int) int { return lo.CountBy(clause, unmet) }))
	})
}

func chooses(supplier *cluster.NodeSource, key string) bool {
	return slices.ContainsFunc(supplier.CustomLabels, func(choice cluster.CustomLabel) bool { return choice.Key == key })
}
