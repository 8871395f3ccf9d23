package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

const (
	// urgentBefore is how long before a deadline a node is replaced whatever keeps it, and drainBefore how long before
	// it the node is drained even with no replacement.
	urgentBefore, drainBefore = time.Hour, 30 * time.Minute
	// idlePatience is how long a ready successor waits for a node that it may replace.
	idlePatience = 10 * time.Minute
)

// Progress says whether a roll goes on, and if not, why. The zero value is a pool with nothing to replace.
type Progress struct{ Reason, Message string }

// ToReplace returns the ids of the instances that are outdated, or that a notice from AWS calls to go.
func (v View) ToReplace() map[string]bool {
	ids := v.Outdated()
	for _, node := range v.staying() {
		if node.Machine.Status.Retirement != nil {
			ids[instanceOf(node)] = true
		}
	}
	return ids
}

func (c *counter) isDue(node *cluster.Node) bool { return c.due[instanceOf(node)] }

// deadlineWithin reports whether AWS ends a node's instance that soon.
func (c *counter) deadlineWithin(node *cluster.Node, length time.Duration) bool {
	retirement := node.Machine.Status.Retirement
	return retirement != nil && retirement.Deadline != nil && retirement.Deadline.Sub(c.Now) <= length
}

func (c *counter) isUrgent(node *cluster.Node) bool { return c.deadlineWithin(node, urgentBefore) }

func (c *counter) byUrgency(a, b *cluster.Node) int {
	return cmp.Or(trueFirst(c.isUrgent(a), c.isUrgent(b)), trueFirst(c.holdsUpADrain(a), c.holdsUpADrain(b)))
}

func (c *counter) retireForDeadlines() {
	for _, node := range filter(c.kept, func(node *cluster.Node) bool { return c.deadlineWithin(node, drainBefore) }) {
		c.retireDue(node, nil)
	}
}

func (c *counter) retireDue(node, successor *cluster.Node) {
	reason, message := "Outdated", "The pool's template changed"
	if retirement := node.Machine.Status.Retirement; retirement != nil {
		reason, message = retirement.Reason, retirement.Message
	}
	c.Retire = append(c.Retire, Retirement{Node: node, Successor: successor, Reason: reason, Message: message})
	c.kept = lo.Without(c.kept, node)
}

// surging returns the Machines that stand beside one which they are to succeed.
func (c *counter) surging() []*cluster.Node {
	old := names(filter(c.kept, c.isDue))
	return filter(c.kept, func(node *cluster.Node) bool { return old[node.Machine.Spec.Succeeds] && !lo.HasKey(c.succeeds, node) })
}

func predecessors(successors []*cluster.Node) map[string]bool {
	return lo.Associate(successors, func(node *cluster.Node) (string, bool) { return node.Machine.Spec.Succeeds, true })
}

// isParked reports whether a drain waits for something that may take hours, and so must hold up no other.
func isParked(node *cluster.Node) bool {
	reason := machines.DrainWaitsFor(node.Machine)
	return reason == v1alpha1.DrainBlocked || reason == v1alpha1.DrainWaitingForJobs
}

// going returns the nodes that count against the budgets: those that are chosen or draining, also by this census.
func (c *counter) going() []*cluster.Node {
	kept := lo.Keyify(c.kept)
	return filter(c.Nodes, func(node *cluster.Node) bool {
		return isInitialized(node) && !isParked(node) && (node.Phase == cluster.Chosen || !lo.HasKey(kept, node))
	})
}

// budget leaves successors out of the pool's size, so that they do not widen a percentage.
func (c *counter) budget() (nodes int, exhausted string) {
	known := names(c.Nodes)
	size := lo.CountBy(c.Nodes, func(node *cluster.Node) bool { return isInitialized(node) && !known[node.Machine.Spec.Succeeds] })
	return disruption.RollBudget(c.Pool, size, c.Now)
}

// obstacle says what keeps a node from being drained now, when so many more are about to be. The zero value is nothing.
func (c *counter) obstacle(node *cluster.Node, ahead int) Progress {
	if c.isUrgent(node) {
		return Progress{}
	}
	if c.halt.Reason != "" {
		return c.halt
	}
	if node.Phase == cluster.Chosen {
		return Progress{Reason: v1alpha1.RollReplacing}
	}
	if c.allowed == 0 {
		return Progress{v1alpha1.RollBudget, c.exhausted}
	}
	if c.room <= ahead && !c.holdsUpADrain(node) {
		return Progress{Reason: v1alpha1.RollReplacing}
	}
	if why := c.Guard(node); why != "" {
		return Progress{v1alpha1.RollBlocked, fmt.Sprintf("node %s stays: %s", node.Name, why)}
	}
	return Progress{}
}

// beginRoll works out what bears on every node of a roll.
func (c *counter) beginRoll() {
	if len(c.due) == 0 {
		return
	}
	c.succeeds = map[*cluster.Node]string{}
	c.allowed, c.exhausted = c.budget()
	c.room = c.allowed - len(c.going())
	c.halt = c.unreadySuccessor()
}

// drainSucceeded gives up a node for each successor that is ready.
func (c *counter) drainSucceeded() {
	for _, successor := range c.surging() {
		if !isInitialized(successor) || !successor.Ready() || !slices.Contains(c.kept, successor) {
			continue
		}
		old, found := lo.Find(c.predecessorsFor(successor), func(old *cluster.Node) bool {
			return c.obstacle(old, 0) == Progress{} && (c.isUrgent(old) || c.keepsBaseWithout(old, successor))
		})
		if found {
			c.retireDue(old, successor)
			c.succeeds[successor] = old.Machine.Name
			c.room--
		} else if c.isIdle(successor) {
			c.retire(func(node *cluster.Node) bool { return node == successor }, "NotNeeded", "No node could be drained in its place")
		}
	}
}

// predecessorsFor lists the nodes that a successor could replace, the best first. One in its own zone may have
// pods that cannot leave that.
func (c *counter) predecessorsFor(successor *cluster.Node) []*cluster.Node {
	surging := c.surging()
	taken := predecessors(surging)
	planned := func(node *cluster.Node) bool { return node.Machine.Name == successor.Machine.Spec.Succeeds }
	near := func(node *cluster.Node) bool { return zoneOf(node) == zoneOf(successor) }
	candidates := filter(lo.Without(c.kept, surging...), func(node *cluster.Node) bool {
		return c.isDue(node) && (planned(node) || !taken[node.Machine.Name])
	})
	last := c.lastToGo()
	slices.SortStableFunc(candidates, func(a, b *cluster.Node) int {
		return cmp.Or(c.byUrgency(a, b), trueFirst(!last[a], !last[b]), trueFirst(near(a), near(b)), trueFirst(planned(a), planned(b)))
	})
	return candidates
}

func zoneOf(node *cluster.Node) string { return node.Machine.Status.Zone }

// lastToGo returns the only old node of each of the fullest zones. A group launches into its emptiest zone, and picks
// any in a tie. Keeping these for last avoids the ties, after which a roll could end with a zone that has no node.
func (c *counter) lastToGo() map[*cluster.Node]bool {
	sizes := lo.CountValuesBy(lo.Reject(c.kept, func(node *cluster.Node, _ int) bool { return isRequest(node) }), zoneOf)
	fullest := lo.Max(lo.Values(sizes))
	last := map[*cluster.Node]bool{}
	for zone, due := range lo.GroupBy(filter(c.kept, c.isDue), zoneOf) {
		last[due[0]] = len(due) == 1 && sizes[zone] == fullest
	}
	return last
}

// isIdle reports whether a successor has long been of no use: it runs nothing, or is spot where on-demand is needed.
func (c *counter) isIdle(successor *cluster.Node) bool {
	if c.Now.Sub(machines.Since(successor.Machine, v1alpha1.ConditionInitialized)) < idlePatience {
		return false
	}
	unfit := func(old *cluster.Node) bool { return !c.keepsBaseWithout(old, successor) }
	return lo.EveryBy(successor.Pods, (*cluster.Pod).BelongsToNode) || lo.EveryBy(c.predecessorsFor(successor), unfit)
}

// maxSurge is 1 for a node group, of which we replace only the instances that AWS is to end.
func (v View) maxSurge() int {
	if pool, isOwn := v.Pool.(*v1alpha1.MachinePool); isOwn {
		return int(pool.Spec.MaxSurge)
	}
	return 1
}

// requestSuccessors asks for as many as the surge and the budgets allow. One counts against the surge until the old
// instance has gone, or its drain is parked and the pool has room below maxSize.
func (c *counter) requestSuccessors() {
	if backoff := c.Pool.PoolStatus().Backoff; c.Census.Failure != "" || backoff != nil {
		c.note(Progress{v1alpha1.RollHalted, "new instances fail: " + cmp.Or(c.Census.Failure, lo.FromPtr(backoff).Message)})
		return
	}
	surging, succeeded := c.surging(), predecessors(c.kept)
	for _, name := range c.succeeds {
		succeeded[name] = true
	}
	leaving := filter(lo.Without(c.Nodes, c.kept...), func(node *cluster.Node) bool { return succeeded[node.Machine.Name] })
	parked := lo.CountBy(leaving, isParked)
	headroom := max(int(c.Pool.PoolSpec().MaxSize-c.Desired), 0)
	slots := c.maxSurge() + min(parked, headroom) - len(surging) - len(leaving)

	ahead, taken := len(surging), predecessors(surging)
	waiting := filter(lo.Without(c.kept, surging...), func(node *cluster.Node) bool { return c.isDue(node) && !taken[node.Machine.Name] })
	slices.SortStableFunc(waiting, c.byUrgency)
	for _, node := range waiting {
		found := c.obstacle(node, ahead)
		c.note(found)
		if found.Reason == "" && (slots > 0 || (ahead == 0 && c.holdsUpADrain(node))) {
			c.Add = append(c.Add, node.Machine.Name)
			c.advancing = true
			ahead++
			slots--
		}
	}
	c.noteSuccessors(surging)
}

// rollInPlace replaces one instance at a time without a surge, which would change the size.
func (c *counter) rollInPlace() {
	whole := c.Group != nil && len(c.kept) == len(c.Nodes) && len(c.kept) >= int(c.Group.Desired) &&
		lo.EveryBy(c.kept, func(node *cluster.Node) bool { return isInitialized(node) || c.isDue(node) })
	for _, node := range filter(c.kept, c.isDue) {
		found := c.obstacle(node, 0)
		c.note(found)
		if found.Reason == "" && (whole || c.holdsUpADrain(node)) {
			c.retireDue(node, nil)
			return
		}
	}
	for _, node := range c.kept {
		if !isInitialized(node) && node.Machine.Is(v1alpha1.ConditionOverdue) && !c.isDue(node) {
			c.note(Progress{v1alpha1.RollHalted, fmt.Sprintf("the new instance %s has not become a ready node", instanceOf(node))})
		}
	}
}
