package plan

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// terminationRetryDelay is how long a group gets to show a termination that it may have accepted. The call is not idempotent, so
// it must not be repeated because of a stale view.
const terminationRetryDelay = 15 * time.Second

// Size is what brings a group to the size that its Machines call for.
type Size struct {
	Min, Max, Desired int32
	// Terminate is carried out after a change of the bounds and before a change of the desired size, which it may make
	// unnecessary.
	Terminate []Termination
}

// Termination is a drained Machine whose instance is to be terminated.
type Termination struct {
	Node *cluster.Node
	// Decrement is false when the group is to replace the instance.
	Decrement bool
}

// SizeOf works out the group's size. Where we pick the instances that go, it is never below what the group has,
// so the group picks none. A group whose zones are all shifted does not grow.
func SizeOf(v View) Size {
	size := v.wantedSize()
	if v.onlyShiftedZones() {
		size.Desired = min(size.Desired, max(lo.FromPtr(v.Group).Desired, size.Min))
	}
	return size
}

func (v View) wantedSize() Size {
	spec := v.Pool.PoolSpec()
	group := lo.FromPtr(v.Group)
	members := v.members()
	size := Size{Min: spec.MinSize, Max: spec.MaxSize, Desired: v.Target()}
	leaving := filter(v.Nodes, func(node *cluster.Node) bool {
		member, inGroup := members[instanceOf(node)]
		return isLeaving(node) && inGroup && !member.Leaving && v.Instances[member.ID].State.Runs()
	})
	staying := v.staying()
	if !v.ControlsScaleIn() || v.Frozen || v.Group == nil {
		// While the size is frozen, an instance that is not to be replaced waits for its decrement.
		if !v.ControlsScaleIn() || len(staying)-lo.CountBy(staying, isPlaceholder) < int(size.Desired) {
			size.Terminate = lo.Map(filter(leaving, v.mayTerminate), func(node *cluster.Node, _ int) Termination {
				return Termination{Node: node}
			})
		}
		return size
	}
	surge := v.surgeAboveMax(staying)
	counted := v.leastDesired()
	needed, desired := int32(len(staying)+len(leaving)), group.Desired
	for _, node := range filter(leaving, v.mayTerminate) {
		// A replacement above the maximum would be called off while it launches, and the group would then pick an instance to terminate.
		decrement := desired >= needed || desired > spec.MaxSize+surge
		if decrement && desired <= group.Min {
			continue // The minimum must be lowered, or a replacement asked for, first.
		}
		size.Terminate = append(size.Terminate, Termination{node, decrement})
		needed--
		counted--
		if decrement {
			desired--
		}
	}
	size.Desired = max(min(needed, spec.MaxSize+surge), counted, spec.MinSize)
	// Lower the desired size before the maximum. EKS applies bounds late, and by then the group may have launched
	// more instances, and would pick one to terminate.
	if most := max(size.Desired, group.Desired, counted+int32(len(size.Terminate))); most > spec.MaxSize {
		size.Max = max(most, group.Max)
	}
	return size
}

// leastDesired is the size below which the group would pick an instance to terminate. One that protects all its instances picks
// none, so the dead ones are left out. It would otherwise replace them, needed or not.
func (v View) leastDesired() int32 {
	active := lo.Reject(v.Group.Members, func(m cloud.Member, _ int) bool { return m.Leaving })
	protected := v.Group.Protected && lo.EveryBy(active, func(m cloud.Member) bool { return m.Protected })
	return int32(lo.CountBy(active, func(m cloud.Member) bool {
		instance, listed := v.Instances[m.ID]
		return !protected || !listed || instance.State.Runs()
	}))
}

// surgeAboveMax returns how far a roll may take the group above maxSize. Successors past maxSurge were asked for in the
// room below maxSize, so that room does not count again.
func (v View) surgeAboveMax(staying []*cluster.Node) int32 {
	known := names(v.Nodes)
	successors := int32(lo.CountBy(staying, func(node *cluster.Node) bool { return known[node.Machine.Spec.Succeeds] }))
	room := max(v.Pool.PoolSpec().MaxSize-v.Target(), 0)
	return max(min(successors, int32(v.maxSurge())), successors-room)
}

func (v View) mayTerminate(node *cluster.Node) bool {
	asked := meta.FindStatusCondition(node.Machine.Status.Conditions, v1alpha1.ConditionEnding)
	return Drained(node) && (asked == nil || v.Now.Sub(asked.LastTransitionTime.Time) >= terminationRetryDelay)
}

// WronglyProtected returns the instances whose protection from scale-in is not as the group's settings say.
func WronglyProtected(group *cloud.Group) []string {
	return lo.FilterMap(group.Members, func(m cloud.Member, _ int) (string, bool) {
		return m.ID, m.InService && m.Protected != group.Protected
	})
}
