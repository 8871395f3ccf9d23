package delivery

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A pod starts only once its resource claims are allocated, and kube-scheduler allocates none for a node that it may not use.
// So we do. A resource version guards one claim, but nothing guards a device against two claims. We therefore allocate only
// what kube-scheduler cannot be giving away at the same moment: the devices of a held node, and only while no pod that
// needs some tolerates the hold.

// An allocation is a claim as the snapshot has it, and the devices that it has or is to get.
type allocation struct {
	claim  *resourcev1.ResourceClaim
	result *resourcev1.AllocationResult
}

// allocate returns the allocations that let a pod run on a node, and false if we may not bind it there now.
func (b *binder) allocate(q *queue, pod *cluster.Pod, node *cluster.Node) ([]allocation, bool) {
	switch {
	case usesDeviceResource(pod.Shape, node): // kube-scheduler makes its claim, and would delete one of ours.
		b.leave(q)
		return nil, false
	case len(pod.Shape.Claims) == 0:
		return nil, true
	case b.isContested(node):
		q.retry = true
		return nil, false
	}
	allocated, err := b.claims().Allocate(pod, node)
	if err != nil {
		return nil, false
	}
	stored, _ := b.snapshot.ResourceClaims.Of(pod)
	allocations := lo.ZipBy2(lo.Uniq(stored), allocated, func(before, after *resourcev1.ResourceClaim) allocation {
		return allocation{before, after.Status.Allocation}
	})
	if slices.ContainsFunc(allocations, func(a allocation) bool { return a.needsScheduler(node) }) {
		b.leave(q)
		return nil, false
	}
	return allocations, lo.EveryBy(allocations, func(a allocation) bool { return a.reaches(node) })
}

// reaches reports whether a node can use the devices, which may have been allocated for another.
func (a allocation) reaches(node *cluster.Node) bool {
	if a.result.NodeSelector == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(a.result.NodeSelector).Match(node.Object) // A broken selector matches nothing.
	return matches
}

// leave gives up a queue's shape to kube-scheduler.
func (b *binder) leave(q *queue) {
	b.unbindable = append(b.unbindable, q.shape)
	q.pods, q.retry = nil, false
}

// usesDeviceResource reports whether a shape requests an extended resource that a DeviceClass serves on a node.
func usesDeviceResource(shape *cluster.Shape, node *cluster.Node) bool {
	return slices.ContainsFunc(node.DeviceResources, func(name corev1.ResourceName) bool { return shape.Requests.Get(name) > 0 })
}

// needsScheduler reports whether a device must be prepared before the binding, or takes some of the node's own resources, which
// kube-scheduler records in the pod's status.
func (a allocation) needsScheduler(node *cluster.Node) bool {
	return slices.ContainsFunc(a.result.Devices.Results, func(result resourcev1.DeviceRequestAllocationResult) bool {
		takesNodeResources := func(slice *resourcev1.ResourceSlice) bool {
			return slice.Spec.Driver == result.Driver && slices.ContainsFunc(slice.Spec.Devices, func(device resourcev1.Device) bool {
				return device.Name == result.Device && len(device.NodeAllocatableResources) > 0
			})
		}
		return len(result.BindingConditions) > 0 || slices.ContainsFunc(node.Published.Slices(), takesNodeResources)
	})
}

// isContested reports whether a scheduler could be allocating some of a held node's devices.
func (b *binder) isContested(node *cluster.Node) bool {
	contested, known := b.contested[node]
	if !known {
		needsDevices := func(shape *cluster.Shape) bool { return len(shape.Claims) > 0 || usesDeviceResource(shape, node) }
		contested = slices.ContainsFunc(node.ExpectedDaemons, func(daemon *cluster.Daemon) bool { return needsDevices(daemon.Shape) }) ||
			slices.ContainsFunc(b.tolerant(), func(pod *cluster.Pod) bool {
				return needsDevices(pod.Shape) && b.asScheduler.Check(pod, node) == nil
			})
		b.contested[node] = contested
	}
	return contested
}

// tolerantPods returns a pending pod of each shape that tolerates the hold's taint or its cordon.
func tolerantPods(snapshot *cluster.Snapshot) []*cluster.Pod {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	ungated := lo.Reject(snapshot.Pending, func(pod *cluster.Pod, _ int) bool { return pod.Gated })
	return lo.Filter(lo.UniqBy(ungated, func(pod *cluster.Pod) *cluster.Shape { return pod.Shape }), func(pod *cluster.Pod, _ int) bool {
		return pod.Shape.Tolerates(holdTaint) || pod.Shape.Tolerates(cordon)
	})
}

// lacksClaim reports whether kube-controller-manager has yet to make one of a pod's claims.
func lacksClaim(snapshot *cluster.Snapshot, pod *cluster.Pod) bool {
	if len(pod.Shape.Claims) == 0 {
		return false
	}
	_, made := snapshot.ResourceClaims.Of(pod)
	return !made
}

// hasDevices reports whether one of a pod's claims is allocated already, which ties it to a node.
func hasDevices(snapshot *cluster.Snapshot, pod *cluster.Pod) bool {
	if len(pod.Shape.Claims) == 0 {
		return false
	}
	claims, _ := snapshot.ResourceClaims.Of(pod)
	return slices.ContainsFunc(claims, func(claim *resourcev1.ResourceClaim) bool { return claim.Status.Allocation != nil })
}
