package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// MachineSync holds the changes that make the Machines match the group's instances.
type MachineSync struct {
	Adopt []Adoption
	// Gone have an instance that no longer runs, and Terminating have one that the group is terminating by itself.
	Gone, Terminating []*cluster.Node
	// Forget have an instance that runs on outside the group, or have lost their status and have no instance to get back.
	Forget []*cluster.Node
}

// Adoption gives an instance to a placeholder, or to a new Machine when that is nil.
type Adoption struct {
	Instance    cloud.Instance
	Placeholder *v1alpha1.Machine
}

// Match pairs instances with Machines.
func Match(v View) MachineSync {
	var result MachineSync
	members, known := v.members(), map[string]bool{}
	for _, node := range v.Nodes {
		id := instanceOf(node)
		known[id] = true
		member, inGroup := members[id]
		instance, listed := v.Instances[id]
		switch {
		case isPlaceholder(node), node.Machine.Is(v1alpha1.ConditionInstanceGone):
		case listed && !instance.State.Runs(), !listed && !inGroup && !node.Ready():
			result.Gone = append(result.Gone, node)
		case !inGroup:
			result.Forget = append(result.Forget, node)
		case member.Leaving && node.Machine.DeletionTimestamp == nil:
			result.Terminating = append(result.Terminating, node)
		}
	}
	lost, placeholders := lo.FilterReject(filter(v.staying(), isPlaceholder), func(node *cluster.Node, _ int) bool {
		return node.Machine.LostStatus()
	})
	serving := lo.KeyBy(v.Serving(), func(instance cloud.Instance) string { return instance.ID })
	for _, node := range lost {
		if instance, found := serving[node.Machine.Annotations[v1alpha1.AnnotationInstanceID]]; found && !known[instance.ID] {
			known[instance.ID] = true
			result.Adopt = append(result.Adopt, Adoption{instance, node.Machine})
		} else {
			result.Forget = append(result.Forget, node)
		}
	}
	unknown := lo.Reject(v.Serving(), func(instance cloud.Instance, _ int) bool { return known[instance.ID] })
	result.Adopt = append(result.Adopt, assign(unknown, placeholders)...)
	return result
}

// assign gives instances to placeholders. Those that pods wait for go first, and then the oldest.
func assign(instances []cloud.Instance, placeholders []*cluster.Node) []Adoption {
	slices.SortStableFunc(placeholders, func(a, b *cluster.Node) int {
		return cmp.Or(trueFirst(len(a.ExpectedPods) > 0, len(b.ExpectedPods) > 0), trueFirst(!isStalled(a), !isStalled(b)), byAge(a, b))
	})
	return lo.Map(instances, func(instance cloud.Instance, i int) Adoption {
		return Adoption{instance, lo.FromPtr(lo.NthOrEmpty(placeholders, i)).Machine}
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func byAge(a, b *cluster.Node) int {
	return a.Machine.CreationTimestamp.Compare(b.Machine.CreationTimestamp.Time)
}
