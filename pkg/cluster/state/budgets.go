package state

import policyv1 "k8s.io/api/policy/v1"

// budgetTable holds the PodDisruptionBudgets.
type budgetTable struct {
	objects store[*policyv1.PodDisruptionBudget]
	sorted  sortedList[policyv1.PodDisruptionBudget]
}

func newBudgetTable() budgetTable {
	return budgetTable{
		objects: store[*policyv1.PodDisruptionBudget]{},
		sorted:  sortedList[policyv1.PodDisruptionBudget]{compare: compareNames[*policyv1.PodDisruptionBudget]},
	}
}

func (t *budgetTable) apply(budget *policyv1.PodDisruptionBudget, gone bool) Change {
	if gone {
		t.sorted.replace(t.objects.apply(budget, true), nil)
	} else {
		own := *budget // The list tells its items apart by their addresses.
		t.sorted.replace(t.objects.apply(&own, false), &own)
	}
	return Other
}
