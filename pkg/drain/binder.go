package drain

import (
	"math"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A drain that a held replacement serves moves smallStep pods every stepInterval while the binder keeps up, and
// every slowStepInterval while it does not.
const (
	smallStep        = 10
	stepInterval     = 250 * time.Millisecond
	slowStepInterval = 5 * time.Second
)

// roomFor returns how many of a node's pods may be moved now.
func (p *planner) roomFor(node Node) int {
	backlog, served := p.backlogs[node.Machine.Name]
	switch sinceLast := p.now.Sub(node.LastStep); {
	case !served:
		return math.MaxInt
	case sinceLast >= slowStepInterval:
		return smallStep
	case sinceLast >= stepInterval:
		return max(smallStep-backlog, 0)
	}
	return 0
}

// backlogs has an entry for each Machine that a held replacement serves: the number of pods that wait to be bound
// to its replacements.
func backlogs(snapshot *cluster.Snapshot) map[string]int {
	shapes := map[string][]string{}
	for node := range snapshot.Machines() {
		if node.Phase != cluster.Held {
			continue
		}
		for _, name := range node.Machine.Spec.Replaces {
			shapes[name] = append(shapes[name], lo.Map(node.ExpectedPods, func(a cluster.ExpectedPods, _ int) string { return a.ShapeID })...)
		}
	}
	if len(shapes) == 0 {
		return nil
	}
	pending := lo.CountValuesBy(snapshot.Pending, func(pod *cluster.Pod) string { return pod.Shape.ID })
	return lo.MapValues(shapes, func(ids []string, _ string) int {
		return lo.SumBy(lo.Uniq(ids), func(id string) int { return pending[id] })
	})
}
