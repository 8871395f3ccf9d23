package delivery

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// Only a hold keeps kube-scheduler out of some room. So a node is held, even one that had opened or whose delivery is Scheduler,
// while its atomic launch may be rolled back and while it has room that is booked for a ProvisioningRequest.

const (
	reasonBooked  = "Booked"
	messageBooked = "It has room that is booked for a ProvisioningRequest"
)

// bookings tells which nodes are held for their booked room.
type bookings struct {
	snapshot *cluster.Snapshot
	// bindable has the shapes of the pods that could use booked room now. It is false for those that only kube-scheduler may bind.
	bindable map[string]bool
}

func newBookings(snapshot *cluster.Snapshot, failed failures) bookings {
	b := bookings{snapshot: snapshot, bindable: map[string]bool{}}
	for _, request := range snapshot.Requests {
		for _, set := range request.PodSets {
			for _, pod := range set.Pending {
				if id := pod.Shape.ID; request.Phase == cluster.RequestBooked && !pod.Gated {
					b.bindable[id] = lo.ValueOr(b.bindable, id, true) && failed.mayBind(pod)
				}
			}
		}
	}
	return b
}

// holds reports whether a node has booked room, and no pod that it is booked for needs kube-scheduler to get there.
func (b bookings) holds(node *cluster.Node) bool {
	return len(node.Booked) > 0 && !slices.ContainsFunc(node.ExpectedPods, func(expected cluster.ExpectedPods) bool {
		bindable, pending := b.bindable[expected.ShapeID]
		return expected.Booked && pending && (!bindable || !b.snapshot.BindsTo(node))
	})
}

// holdAgain holds a node that has opened. It no longer expects the pods that it was launched for, since others may have their room.
func (c *controller) holdAgain(ctx context.Context, node *cluster.Node) error {
	now := c.env.Clock.Now()
	if node.Machine.Is(v1alpha1.ConditionDelivered) {
		present := lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool { return pod.Moves() })
		machine, err := loop.Patch(ctx, c.env.Client, node.Machine, func(m *v1alpha1.Machine) { machines.Assign(m, present) })
		if err != nil {
			return err
		}
		_, err = instances.SetCondition(ctx, c.env, machine, v1alpha1.ConditionDelivered, metav1.ConditionFalse,
			reasonBooked, messageBooked)
		if err != nil {
			return err
		}
	}
	return c.patchNode(ctx, node, func(object *corev1.Node) { machines.Hold(object, now) })
}
