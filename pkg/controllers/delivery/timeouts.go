package delivery

import (
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// longestBacklog is the most that the binder's backlog adds to a hold, so that burst after burst cannot keep a node closed.
const longestBacklog = 15 * time.Minute

// timeouts says when holds run out.
type timeouts struct {
	snapshot *cluster.Snapshot
	config   settings.Settings
	// lastBacklog is when the binder last had a backlog. Holds are timed from then, or a large burst would outlast them.
	lastBacklog time.Time
	// progress is when each action last moved on.
	progress map[*cluster.Action]time.Time
}

func newTimeouts(snapshot *cluster.Snapshot, config settings.Settings, behind time.Time) timeouts {
	t := timeouts{snapshot: snapshot, config: config, lastBacklog: behind, progress: map[*cluster.Action]time.Time{}}
	for _, action := range snapshot.Actions {
		t.progress[action] = lastProgress(action)
	}
	return t
}

// span returns when a node's hold is timed from, and for how long. A replacement's starts over as its action moves on.
func (t timeouts) span(node *cluster.Node) (time.Time, time.Duration) {
	if action := t.snapshot.ActionFor(node); action != nil {
		return t.progress[action], t.config.ReplacementHoldTimeout
	}
	return initializedAt(node), t.config.HoldTimeout
}

// withBacklog is when a node's hold runs out.
func (t timeouts) withBacklog(node *cluster.Node) time.Time {
	start, length := t.span(node)
	return start.Add(length + lo.Clamp(t.lastBacklog.Sub(start), 0, longestBacklog))
}

// latest is when a node's hold runs out whatever the backlog.
func (t timeouts) latest(node *cluster.Node) time.Time {
	start, length := t.span(node)
	return start.Add(length + longestBacklog)
}
