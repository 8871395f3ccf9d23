package disruption

import (
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// mergeSeveral repacks more nodes than a tight budget lets drain at once, if no other action was found for their source.
// Review then drains them in turn, within the budget.
func mergeSeveral(d *decider, ranked []*candidate, propose func(proposal)) {
	for _, own := range bySource(ranked) {
		source := own[0].source
		allowed := source.mayChoose(v1alpha1.ReasonUnderutilized)
		if source.chosen == 0 && allowed > 0 && allowed < min(maxMergeNodes, len(own)) {
			source.beyondBudget = maxMergeNodes - allowed
			repackEachSource(d, own, propose)
			source.beyondBudget = 0
		}
	}
}
