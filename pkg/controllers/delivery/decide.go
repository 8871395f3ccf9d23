package delivery

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// explainAfter is how long a hold lasts before its reason is written. Most end sooner, and so cost no write.
const explainAfter = 3 * time.Second

// decision is what one pass does.
type decision struct {
	// bindings are valid in this order.
	bindings []binding
	// open are the nodes whose hold has ended, and explain the held ones whose Delivered condition is out of date.
	open, explain []holdStatus
	// cordon and taint are the nodes whose hold is to change to that means.
	cordon, taint []*cluster.Node
	// overdue are the booting nodes that are no longer waited for.
	overdue []*cluster.Node
	again   loop.Result
}

// decide times holds from behind, which is when the binder last had more to bind than one pass takes.
func decide(snapshot *cluster.Snapshot, config settings.Settings, failed failures, behind time.Time) decision {
	var d decision
	var starting, held []*cluster.Node
	for node := range snapshot.Machines() {
		initialized, delivered := node.Machine.Is(v1alpha1.ConditionInitialized), node.Machine.Is(v1alpha1.ConditionDelivered)
		stays := config.PodBinding && node.OnHold() && !delivered && !node.CordonedByOther()
		switch {
		case node.Object == nil || node.Phase == cluster.Leaving:
		case stays && !initialized:
			starting = append(starting, node)
		case stays && node.Phase == cluster.Held:
			held = append(held, node)
		case machines.IsHeld(node.Object), initialized && !delivered:
			d.open = append(d.open, opened(node))
		}
	}
	if len(starting)+len(held) == 0 {
		return d
	}
	daemons := newDaemons(snapshot, failed)
	for _, node := range starting {
		d.keepStarting(node, daemons, config)
	}
	if len(held) > 0 {
		d.deliver(held, daemons, newTimeouts(snapshot, config, behind))
	}
	if len(d.bindings) > 0 {
		d.again = loop.RequeueNow()
	}
	return d
}

// keepStarting lets onto a node the daemons that it may need before it is initialized.
func (d *decision) keepStarting(node *cluster.Node, daemons daemons, config settings.Settings) {
	d.bindDaemons(node, daemons)
	if len(daemons.pending[node.Name]) > 0 {
		d.again = loop.Soonest(d.again, loop.RequeueAfter(daemonBindDelay))
	}
	d.holdBy(node, d.isLate(node, daemons.snapshot.Now, config) || daemons.needCordon(node))
}

// isLate reports whether a node takes so long to initialize that it may need a daemon of some other controller, which
// we cannot foresee.
func (d *decision) isLate(node *cluster.Node, now time.Time, config settings.Settings) bool {
	if !node.Initializing() || !node.Ready() || !node.Machine.Is(v1alpha1.ConditionRegistered) {
		return false
	}
	left := node.Machine.TrueSince(v1alpha1.ConditionRegistered).Add(config.HoldTimeout).Sub(now)
	if left > 0 {
		d.again = loop.Soonest(d.again, loop.RequeueAfter(left))
	}
	return left <= 0
}

func (d *decision) bindDaemons(node *cluster.Node, daemons daemons) {
	if len(d.bindings) < bindingsPerPass {
		d.bindings = append(d.bindings, daemons.bindings(node)...)
	}
}

func (d *decision) holdBy(node *cluster.Node, cordon bool) {
	switch cordoned := node.Object.Spec.Unschedulable; {
	case cordon && !cordoned:
		d.cordon = append(d.cordon, node)
	case cordoned && !cordon:
		d.taint = append(d.taint, node)
	}
}

// deliver binds what it can to the held nodes, and opens those that no rule keeps.
func (d *decision) deliver(held []*cluster.Node, daemons daemons, limits timeouts) {
	snapshot, failed := daemons.snapshot, daemons.failed
	// Shapes that fail slowly or in turn are never all denied at once, and would keep a node closed without end.
	served := lo.Filter(held, func(node *cluster.Node, _ int) bool {
		return len(failed.streaks) == 0 || snapshot.Now.Before(limits.latest(node))
	})
	for _, node := range served {
		d.bindDaemons(node, daemons)
	}
	b := newBinder(snapshot, served, failed)
	b.run()
	d.bindings = append(d.bindings, b.bindings...)

	h := newHolds(daemons, limits, d.bindings, b.queues)
	for _, node := range held {
		status := h.status(node)
		if !status.held {
			d.open = append(d.open, status)
			continue
		}
		d.again = loop.Soonest(d.again, loop.RequeueAfter(status.recheck))
		d.overdue = append(d.overdue, status.overdue...)
		d.holdBy(node, d.isLate(node, snapshot.Now, limits.config) || daemons.needCordon(node))
		d.explainHold(status, snapshot.Now)
	}
	d.overdue = lo.Uniq(d.overdue)
}

// explainHold leaves the API server to the bindings while there are any. Nor does the brief binding of each of a
// drain's successors replace the reason for which its node is held in between.
func (d *decision) explainHold(status holdStatus, now time.Time) {
	shown := meta.FindStatusCondition(status.node.Machine.Status.Conditions, v1alpha1.ConditionDelivered)
	wait := initializedAt(status.node).Add(explainAfter).Sub(now)
	switch {
	case len(d.bindings) > 0, shown != nil && (shown.Reason == status.reason || status.reason == reasonBinding):
	case wait > 0:
		d.again = loop.Soonest(d.again, loop.RequeueAfter(wait))
	default:
		d.explain = append(d.explain, status)
	}
}
