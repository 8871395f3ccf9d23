package cluster

import (
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// FillOrder says how late kube-scheduler should choose a node for a new pod. It prefers the nodes that have the fewest
// PreferNoSchedule taints, so each step in the order is one more taint.
type FillOrder int

// The steps of the fill order.
const (
	FillFirst FillOrder = iota
	FillSecond
	FillThird
	// Surplus is for a node that should empty.
	Surplus
)

func (o FillOrder) String() string { return [...]string{"first", "second", "third", "surplus"}[o] }

var fillTaints = []string{v1alpha1.TaintFillSecond, v1alpha1.TaintFillThird, v1alpha1.TaintSurplus}

// Taints returns the keys of the taints that put a node at this step. The caller must not modify them.
func (o FillOrder) Taints() []string { return fillTaints[:o:o] }

// FillOrder returns the latest step whose own taint the node has.
func (n *Node) FillOrder() FillOrder {
	for order := Surplus; order > FillFirst; order-- {
		if _, tainted := n.TaintedAt(order.Taints()[order-1]); tainted {
			return order
		}
	}
	return FillFirst
}
