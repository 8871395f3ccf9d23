package binpack

// tuning holds the constants that trade a packing's cost against the time to find it, and is never written to. They are
// empirical: no packing's validity depends on them. After a change, run TestPlanPrices in test/planner and BenchmarkPlan
// in pkg/scheduling. Steps are given for the effort Thorough, and one takes a few nanoseconds.
var tuning = struct {
	exactSteps, baseSteps, optimalGap, boundGap                                         float64
	maxRowGroups, maxBuckets, sliceItems, sliceCarry, minTypesTried, takeDivisor        int
	dualFloorShare, dualFloorPower, counterPower                                        float64
	roundSteps, allRoundsSteps, typeGain, largeBinShare, maxCostOverMean                float64
	strictBalance, looseBalance, urgentShare, criticalShare                             float64
	minBinsPerItem, maxMasterItems, firstNodes, maxNodes, patternsPerSolve, maxVariants int
	columnGenerationGap, masterStepsPerBin, maxMasterSteps, patternGain                 float64
	searchStepsPerRootItem, searchStepsPerBin, repackExactSteps                         float64
	fewBins, patiencePerBin, basePatience, pairBranches, deepBranches, maxRepacks       int
	binsPerRepack                                                                       []int
	bucketGrains, smoothing, limitPenalties                                             []float64
}{
	// The choice of method, and when to stop.
	exactSteps: 1e6,   // A component that the dynamic program can solve in this many steps is solved exactly.
	baseSteps:  5e5,   // Even the smallest problem may search for this long. Its components share the steps.
	optimalGap: 1.001, // A search ends once the cost is within this factor of a lower bound.
	boundGap:   0.98,  // LowerBound stops tightening once it has reached this share of a known packing's cost.

	// The LP relaxation.
	maxRowGroups:   12,   // The most sets of classes that get rows of their own. Components with more are decomposed.
	dualFloorShare: 0.25, // A dimension that is used up is valued at no less than this share of the whole cost.
	dualFloorPower: 4,    // That floor falls with this power of the dimension's utilisation.
	counterPower:   8,    // The higher, the more of a bin's own dual value goes to the counters that need the most bins.

	// Greedy rounding.
	sliceItems:      2500,   // A round looks at about this many distinct items, so that time grows linearly with them.
	sliceCarry:      312,    // This many items of a slice are carried into the next, so that only the last has a poor tail.
	roundSteps:      1e5,    // One round tries bin types for at most this long.
	allRoundsSteps:  1.5e6,  // Rounds are shorter when many are to come: each gets an equal share of this.
	minTypesTried:   2,      // A round may try this many types even when it is out of steps.
	typeGain:        1.0002, // A further type is tried only if it could beat the best bin by this factor.
	largeBinShare:   0.05,   // A bin that costs this share of all that is left is judged by solving the LP again without it.
	maxCostOverMean: 1.5,    // When counters set the number of bins, those above this multiple of the mean cost wait.

	// Filling one bin.
	maxBuckets:    48,                              // The most items that one pick compares.
	bucketGrains:  []float64{1000, 12, 8, 5, 3, 1}, // Proportions are rounded to the first of these that gives few enough buckets.
	strictBalance: 24,                              // The penalty on stranded capacity with which every type is filled.
	looseBalance:  4,                               // The penalty with which the best type is filled once more.
	urgentShare:   0.5,                             // An item goes in early if its counters need this share of the remaining bins.
	criticalShare: 0.99,                            // It goes in first if they need this share.
	takeDivisor:   8,                               // One pick takes the copies that would fit divided by this, and at least one.

	// Column generation.
	minBinsPerItem:      2,                  // It needs this many bins for each distinct item, or rounding would undo its gain.
	columnGenerationGap: 1.003,              // It runs only if the greedy packing costs this factor more than the LP relaxation.
	maxMasterItems:      256,                // The most rows of the master problem, whose basis inverse is dense.
	masterStepsPerBin:   2e4,                // It gets more steps when more bins are at stake.
	maxMasterSteps:      1e8,                // It never gets more than this.
	smoothing:           []float64{0.25, 1}, // Pricing looks this far from the best feasible duals toward the master's, in turn.
	firstNodes:          100,                // A pricing problem's first allowance of branch-and-bound nodes.
	maxNodes:            6400,               // The allowance is quadrupled whenever pricing finds nothing, up to this.
	patternGain:         1.0001,             // A new pattern's value must exceed its cost by this factor.
	patternsPerSolve:    3,                  // The best so many patterns of one pricing problem are added.
	maxVariants:         12,                 // A round also adds about this many variants, which each leave out an item.

	// Local search.
	searchStepsPerRootItem: 1e4,                     // Its steps grow by this times the square root of the number of items.
	searchStepsPerBin:      1e3,                     // They also grow by this for each bin.
	binsPerRepack:          []int{2, 2, 2, 3, 3, 4}, // How many bins one move repacks is drawn from this list.
	repackExactSteps:       1e4,                     // A move that can be solved exactly in this many steps is.
	pairBranches:           3,                       // Any other tries this many types that leave items for one more bin.
	deepBranches:           2,                       // It also tries this many that leave items for several.
	fewBins:                64,                      // Up to this many bins, the search gives up by patiencePerBin.
	patiencePerBin:         60,                      // That is the moves in a row, for each bin, that may save nothing.
	basePatience:           40,                      // With more bins, it gives up after this many plus a quarter of the bins.

	// Packing within limits.
	limitPenalties: []float64{0, 1, 100}, // How much a bin's use of the limits adds to its cost, in each attempt in turn.
	maxRepacks:     4,                    // How often the items that were chosen by rank are packed again together.
}

// epsilon is a relative difference in cost that is only rounding error.
const epsilon = 1e-9
