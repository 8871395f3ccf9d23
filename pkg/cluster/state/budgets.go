package state

import (
	policyv1 "k8s.io/api/policy/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// budgetTable holds the PodDisruptionBudgets.
type budgetTable struct {
	objects collections.Store[*policyv1.PodDisruptionBudget]
	sorted  collections.SortedList[policyv1.PodDisruptionBudget]
}

func newBudgetTable() (t budgetTable) {
	t.sorted.Compare = collections.CompareNames[*policyv1.PodDisruptionBudget]
	return t
}

func (t *budgetTable) apply(budget *policyv1.PodDisruptionBudget, gone bool) Change {
	own := *budget // The list identifies items by address, so each version needs its own.
	t.sorted.Replace(t.objects.Apply(&own, gone), unlessGone(&own, gone))
	return Other
}
