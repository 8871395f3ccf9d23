package scheduling

import (
	"slices"
	"testing"
)

// An explanation at a stage that the explainer never runs would be skipped silently.
func TestEveryFilterIsComplete(t *testing.T) {
	stages := []explainStage{atTaints, atLabels, atTypes, atResources, atLaunch, atTopology}
	for i, f := range filters {
		if f.fits == nil || f.refusal == nil {
			t.Errorf("filter %d needs both fits and refusal", i)
		}
		if (f.offerings != nil || f.inNodeRules) && f.explain == nil {
			t.Errorf("filter %d rules out offerings, but cannot explain why", i)
		}
		if f.explain != nil && !slices.Contains(stages, f.stage) {
			t.Errorf("filter %d explains at stage %d, which runs no filters", i, f.stage)
		}
	}
}
