package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// failurePatience lets a group try its other zones and types before a request is given up.
const failurePatience = 20 * time.Second

// Rules is what a census goes by, beside the View.
type Rules struct {
	LaunchTimeout time.Duration
	// Guard says what keeps a node from being drained, or "".
	Guard func(*cluster.Node) string
	// Workloads is called only during a roll, as it visits every pod.
	Workloads func() cluster.Workloads
}

// Census is what brings a pool's Machines to its size.
type Census struct {
	// Desired is to be saved before the rest is done.
	Desired int32
	// Add has an entry for each new request: the Machine that it succeeds, or "".
	Add    []string
	Retire []Retirement
	// Stall are the requests that pods stop waiting for. Failure says what went wrong with them, or with a node.
	Stall    []*cluster.Node
	Failure  string
	Progress Progress
}

// Retirement is a Machine to delete.
type Retirement struct {
	Node *cluster.Node
	// Successor is the one that takes its place in a roll, and must be made to name it first.
	Successor       *cluster.Node
	Reason, Message string
}

type counter struct {
	View
	Rules
	Census
	// outdated and due hold instance ids. Due are the outdated ones and those that AWS is to end.
	outdated, due map[string]bool
	// kept are the Machines that stay, in the order in which they would be given up.
	kept []*cluster.Node

	// succeeds names the Machine that this census has given up for each successor.
	succeeds map[*cluster.Node]string
	// allowed is what the budgets let a roll drain at once, and room how much of that is left.
	allowed, room int
	exhausted     string
	// halt is what keeps every node from being drained, and advancing is true while some replacement is under way.
	halt      Progress
	advancing bool
}

// Count decides which Machines to add and to delete.
func Count(v View, rules Rules) Census {
	c := &counter{View: v, Rules: rules, Census: Census{Desired: v.Target()}, outdated: v.Outdated(), due: v.ToReplace(), kept: v.staying()}
	if !v.KeepsMachines {
		return c.Census
	}
	if v.DrainsOnly {
		c.outdated, c.due = nil, nil
	}
	c.rank()
	c.stall()
	c.retireForDeadlines()
	c.beginRoll()
	switch {
	case v.sizedElsewhere():
		c.retire(isRequest, "SizedElsewhere", "Another tool manages the pool's size")
		c.dropStillborn()
		c.rollInPlace()
	case v.Group == nil:
	case v.Frozen:
		c.add(int(min(c.Desired, v.Group.Desired)) - len(c.kept))
	default:
		c.dropFailed()
		c.dropStillborn()
		c.drainSucceeded()
		c.resize()
		c.requestSuccessors()
	}
	c.noteDrains()
	return c.Census
}

// rank puts first the Machines whose loss hurts least.
func (c *counter) rank() {
	blocked := lo.Keyify(filter(c.kept, func(node *cluster.Node) bool { return c.Guard(node) != "" }))
	workloads := func(node *cluster.Node) int {
		return len(node.Pods) - lo.CountBy(node.Pods, (*cluster.Pod).BelongsToNode)
	}
	slices.SortStableFunc(c.kept, func(a, b *cluster.Node) int {
		return cmp.Or(
			trueFirst(isStalled(a), isStalled(b)), trueFirst(isRequest(a), isRequest(b)), trueFirst(!a.Ready(), !b.Ready()),
			trueFirst(!lo.HasKey(blocked, a), !lo.HasKey(blocked, b)), trueFirst(c.isDue(a), c.isDue(b)),
			cmp.Compare(workloads(a), workloads(b)), byAge(b, a))
	})
}

func isStalled(node *cluster.Node) bool {
	return meta.IsStatusConditionFalse(node.Machine.Status.Conditions, v1alpha1.ConditionLaunched)
}

func (c *counter) isOutdated(node *cluster.Node) bool { return c.outdated[instanceOf(node)] }

func (c *counter) stall() {
	for _, node := range filter(c.kept, isRequest) {
		asked := node.Machine.CreationTimestamp.Time
		switch failure, waited := c.View.Failure, c.Now.Sub(asked); {
		case isStalled(node):
			continue
		case failure != nil && !failure.At.Before(asked) && waited >= min(failurePatience, c.LaunchTimeout):
			c.Census.Failure = failure.Message
		case waited >= c.LaunchTimeout:
			c.Census.Failure = fmt.Sprintf("the group launched no instance within %s", c.LaunchTimeout)
		default:
			continue
		}
		c.Stall = append(c.Stall, node)
	}
}

func (c *counter) retire(goes func(*cluster.Node) bool, reason, message string) {
	for _, node := range filter(c.kept, goes) {
		c.Retire = append(c.Retire, Retirement{Node: node, Reason: reason, Message: message})
	}
	c.kept = slices.DeleteFunc(c.kept, goes)
}

func (c *counter) add(count int) {
	c.Add = append(c.Add, make([]string, max(count, 0))...)
}

// dropFailed gives up the instances that did not become nodes in time.
func (c *counter) dropFailed() {
	for _, node := range slices.Clone(c.kept) {
		overdue := lo.FromPtr(meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionOverdue))
		if !isInitialized(node) && (overdue.Reason == machines.RegistrationTimeout || overdue.Reason == machines.InitializationTimeout) {
			c.Census.Failure = overdue.Message
			c.retire(func(other *cluster.Node) bool { return other == node }, overdue.Reason, overdue.Message)
		}
	}
}

// dropStillborn lets the correction of a broken template take effect at once.
func (c *counter) dropStillborn() {
	c.retire(func(node *cluster.Node) bool { return c.isOutdated(node) && node.Object == nil }, "Outdated", "The pool's template changed before its node joined")
}

func names(nodes []*cluster.Node) map[string]bool {
	return lo.Associate(nodes, func(node *cluster.Node) (string, bool) { return node.Machine.Name, true })
}

// resize counts a Machine and its successor once.
func (c *counter) resize() {
	counted := lo.Without(c.kept, c.surging()...)
	if spec := c.Pool.PoolSpec(); spec.Autoscaling != nil {
		c.Desired = lo.Clamp(c.demand(counted), spec.MinSize, spec.MaxSize)
	}
	c.add(int(c.Desired) - len(counted))
	surplus := lo.Keyify(c.surplus(counted))
	c.retire(func(node *cluster.Node) bool { return lo.HasKey(surplus, node) }, "ScaleIn", fmt.Sprintf("The pool's size is %d", c.Desired))
}

// demand grows with the requests that plans make. It falls only when capacity was given up on purpose: an
// instance that a user or AWS takes away is replaced.
func (c *counter) demand(counted []*cluster.Node) int32 {
	stalled := lo.CountBy(counted, func(node *cluster.Node) bool { return isStalled(node) || slices.Contains(c.Stall, node) })
	wanted := int32(len(counted) - stalled)
	if stalled > 0 || c.Census.Failure != "" || slices.ContainsFunc(c.Nodes, givenUp) {
		return wanted
	}
	return max(wanted, c.Desired)
}

func givenUp(node *cluster.Node) bool {
	machine := node.Machine
	withdrawn := isRequest(node) || machine.Spec.Action != "" && !machine.Is(v1alpha1.ConditionDelivered)
	return isLeaving(node) && (withdrawn || machine.Status.Disruption != nil)
}
