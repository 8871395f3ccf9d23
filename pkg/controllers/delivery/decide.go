package delivery

import (
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/operator/settings"
)

// decision is what one pass does.
type decision struct {
	// bindings are valid in this order.
	bindings []binding
	// open are the nodes whose hold has ended.
	open []*cluster.Node
	// overdue are the booting nodes that are no longer waited for.
	overdue []*cluster.Node
	again   time.Duration
}

// decide times holds from behind, which is when the binder last had more to bind than one pass takes.
func decide(snapshot *cluster.Snapshot, config settings.Settings, failed failures, behind time.Time) decision {
	var d decision
	var held []*cluster.Node
	for node := range snapshot.Machines() {
		switch {
		case node.Phase == cluster.Held && config.PodBinding:
			held = append(held, node)
		case node.Phase != cluster.Leaving && node.Object != nil &&
			node.Machine.Is(v1alpha1.ConditionInitialized) && !node.Machine.Is(v1alpha1.ConditionDelivered):
			d.open = append(d.open, node)
		}
	}
	if len(held) == 0 {
		return d
	}

	// Shapes that fail slowly or in turn are never all denied at once, and would keep a node closed without end.
	served := lo.Filter(held, func(node *cluster.Node, _ int) bool {
		return len(failed.streaks) == 0 || snapshot.Now.Before(holdEnd(node, config).Add(longestBacklog))
	})
	b := newBinder(snapshot, served, failed)
	b.run()
	if d.bindings = b.bindings; len(d.bindings) > 0 {
		d.again = time.Millisecond
	}
	h := newHolds(snapshot, config, b, behind)
	for _, node := range held {
		wait, late := h.remaining(node)
		if wait == 0 {
			d.open = append(d.open, node)
		}
		d.again, d.overdue = loop.Soonest(d.again, wait), append(d.overdue, late...)
	}
	d.overdue = lo.Uniq(d.overdue)
	return d
}
