// Package plan compares what a pool should be with what was observed (a View), and returns the next step. It is pure and has no
// memory, so any step may be repeated after a crash.
//
// A pool's Machines determine the size of its group. A Machine with no instance is a placeholder for one. The steps are Match, which
// pairs instances with Machines; Scale, which adds and deletes Machines and rolls outdated ones; and SizeOf, which gives the
// group's size.
package plan

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// View is what was observed of one pool.
type View struct {
	Now  time.Time
	Pool v1alpha1.Pool
	// Nodes are those with one of the pool's Machines. There are none unless KeepsMachines.
	Nodes         []*cluster.Node
	KeepsMachines bool
	// DrainsOnly is true without the gate MachinePoolMachines. The pool then has Machines only to drain the nodes that go,
	// and neither rolls nor autoscales.
	DrainsOnly bool
	// Contents holds the cloud.PoolResources.Content of the template versions in use.
	Contents map[v1alpha1.TemplateVersion]string
	// Group is nil while there is none.
	Group *cloud.Group
	// Instances holds, by id, what EC2 shows of the group's. It was read after the group.
	Instances map[string]cloud.Instance
	// Failure is set while the group lacks instances and its latest launch has failed.
	Failure *cloud.LaunchFailure
	// Frozen is true while the size is not ours to change, as during an update by EKS.
	Frozen bool
	Shifts cluster.ZonalShifts
}

func (v View) members() map[string]cloud.Member {
	return lo.KeyBy(lo.FromPtr(v.Group).Members, func(m cloud.Member) string { return m.ID })
}

// Serving returns the instances that run and that the group means to keep.
func (v View) Serving() []cloud.Instance {
	return lo.FilterMap(lo.FromPtr(v.Group).Members, func(m cloud.Member, _ int) (cloud.Instance, bool) {
		instance := v.Instances[m.ID]
		return instance, !m.Leaving && instance.State.Runs()
	})
}

// SameNodes reports whether two template versions differ in their tags at most.
func (v View) SameNodes(a, b v1alpha1.TemplateVersion) bool {
	return a == b || v.Contents[a] != "" && v.Contents[a] == v.Contents[b]
}

// Shrinks reports whether nodes are to go, or are going. The nodes are those that have one of the pool's Machines.
func (v View) Shrinks(nodes []*cluster.Node) bool {
	if slices.ContainsFunc(nodes, isLeaving) {
		return true
	}
	if v.Group == nil || v.Frozen || v.sizedElsewhere() {
		return false
	}
	staying := lo.CountBy(v.Group.Members, func(m cloud.Member) bool { return !m.Leaving })
	return max(v.Group.Desired, int32(staying)) > v.Target()
}

// Outdated returns the ids of the instances that a MachinePool's group would no longer launch.
func (v View) Outdated() map[string]bool {
	outdated, members := map[string]bool{}, v.members()
	if v.Pool.Ref().Kind != v1alpha1.KindMachinePool {
		return outdated
	}
	for _, instance := range v.Serving() {
		template := members[instance.ID].Template
		oldTemplate := template.Version != 0 && !v.SameNodes(template, v.Group.Template)
		stillAllowed := slices.Contains(v.Group.InstanceTypes, instance.Type) && v.keepsSubnet(instance.SubnetID) &&
			slices.Contains(v.Group.Spot.CapacityTypes(), CapacityTypeOf(instance))
		if oldTemplate || !stillAllowed {
			outdated[instance.ID] = true
		}
	}
	return outdated
}

// Undrained returns the nodes whose workloads would end, or whose volumes would be cut off, if the group were deleted now.
// An empty node is among them, since it can take a pod while AWS deletes the group.
func (v View) Undrained() []*cluster.Node {
	return filter(v.Nodes, func(node *cluster.Node) bool {
		return node.Object != nil && !Drained(node) && !node.Machine.Is(v1alpha1.ConditionInstanceGone)
	})
}

// Invisible holds, by id, since when the group has been seen to have an instance that EC2 does not show. Such an instance
// has no Machine to be drained by, though its node may run pods already.
type Invisible map[string]time.Time

// Invisible updates the previous result from this observation.
func (v View) Invisible(before Invisible) Invisible {
	invisible := Invisible{}
	for id, member := range v.members() {
		if v.KeepsMachines && !member.Leaving && !lo.HasKey(v.Instances, id) {
			invisible[id] = lo.CoalesceOrEmpty(before[id], v.Now)
		}
	}
	return invisible
}

// MayShow reports whether EC2 may yet show one of the instances, so that the group's deletion must wait.
func (i Invisible) MayShow(now time.Time) bool {
	return slices.ContainsFunc(lo.Values(i), func(since time.Time) bool { return now.Sub(since) < cloud.VisibilityDelay })
}

// Target returns the size that the pool is heading for, before its Machines are counted.
func (v View) Target() int32 {
	spec := v.Pool.PoolSpec()
	switch {
	case v.sizedElsewhere():
		return lo.Clamp(lo.FromPtr(v.Group).Desired, spec.MinSize, spec.MaxSize)
	case spec.Replicas != nil:
		return *spec.Replicas
	default:
		return lo.Clamp(v.Pool.PoolStatus().DesiredReplicas, spec.MinSize, spec.MaxSize)
	}
}

func (v View) sizedElsewhere() bool {
	return v1alpha1.SizedElsewhere(v.Pool) || v1alpha1.Autoscales(v.Pool) && v.DrainsOnly
}

// ControlsScaleIn reports whether every instance that goes is picked and drained by us.
func (v View) ControlsScaleIn() bool { return v.KeepsMachines && !v.sizedElsewhere() }

// CapacityTypeOf counts a reserved instance as on-demand, as a group does.
func CapacityTypeOf(instance cloud.Instance) v1alpha1.CapacityType {
	if instance.CapacityType == v1alpha1.Spot {
		return v1alpha1.Spot
	}
	return v1alpha1.OnDemand
}

func instanceOf(node *cluster.Node) string { return node.Machine.Status.InstanceID }

func isPlaceholder(node *cluster.Node) bool { return instanceOf(node) == "" }

func isLeaving(node *cluster.Node) bool { return node.Phase == cluster.Leaving }

func isInitialized(node *cluster.Node) bool { return node.Machine.Is(v1alpha1.ConditionInitialized) }

// Drained reports whether a Machine has been deleted, and nothing on its node is waited for.
func Drained(node *cluster.Node) bool {
	machine := node.Machine
	// An instance may have a Node with pods that the cache does not show yet, which termination finds out.
	noNode := node.Object == nil && (machine.Status.InstanceID == "" || machine.Is(v1alpha1.ConditionInstanceGone))
	return machine.DeletionTimestamp != nil && (noNode || machine.Is(v1alpha1.ConditionDrained))
}

func filter(nodes []*cluster.Node, keep func(*cluster.Node) bool) []*cluster.Node {
	return lo.Filter(nodes, func(node *cluster.Node, _ int) bool { return keep(node) })
}

func (v View) staying() []*cluster.Node { return slices.DeleteFunc(slices.Clone(v.Nodes), isLeaving) }
