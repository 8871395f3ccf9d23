package disruption

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

const (
	// The pause between decisions grows with the cluster, so that deciding takes a small share of a core however
	// busy the cluster is.
	leastPause  = 2 * time.Second
	pausePerPod = 200 * time.Microsecond
	// On a busy cluster every pod calls for a decision, and few decisions find anything. Once routineBurst of those have come in quick
	// succession, there is one in each routineInterval.
	routineBurst    = 15
	routineInterval = 10 * time.Second
)

// decisionPace spaces out the decisions. The zero value allows one at once.
type decisionPace struct {
	// earliest is the time for the next decision, and routine the time for it while nothing is in a hurry.
	earliest, routine time.Time
	// hurried is true if the last decision took an action, or saw a node that must go.
	hurried bool
}

// next returns when the next decision may be made.
func (p *decisionPace) next(snapshot *cluster.Snapshot) time.Time {
	if p.hurried || slices.ContainsFunc(snapshot.Nodes, cannotWait) {
		return p.earliest
	}
	return lo.Latest(p.earliest, p.routine)
}

// cannotWait is true for a retired node, which AWS may soon take back, and for an empty one, which may be costing money for nothing.
func cannotWait(node *cluster.Node) bool {
	if node.Machine == nil || node.Phase == cluster.Leaving {
		return false
	}
	return node.Machine.Status.Retirement != nil || (node.Phase == cluster.Open && !slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves))
}

// decided notes a decision that has just ended.
func (p *decisionPace) decided(decision *disruption.Decision, now time.Time) {
	pods := lo.SumBy(decision.Verdicts, func(verdict disruption.Verdict) int { return len(verdict.Node.Pods) })
	p.earliest = now.Add(leastPause + time.Duration(pods)*pausePerPod)
	p.hurried = len(decision.Actions) > 0 || slices.ContainsFunc(decision.Verdicts, func(verdict disruption.Verdict) bool {
		return verdict.Outdated != nil || (verdict.Due != "" && !verdict.Due.SavesMoney())
	})
	if !p.hurried {
		// Decisions that were made early for a node that cannot wait are not made up for later.
		next := lo.Latest(p.routine, now.Add(-routineBurst*routineInterval))
		p.routine = lo.Earliest(next, now).Add(routineInterval)
	}
}
