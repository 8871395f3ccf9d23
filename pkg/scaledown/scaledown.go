// Package scaledown lets a cluster's own churn empty the nodes that it no longer needs, so that they go with no eviction.
// It gives Kubernetes two hints, and neither can keep a pod from running:
//
//   - fillorder.go puts the nodes in an order with PreferNoSchedule taints, so that kube-scheduler fills the fullest first. The last
//     are those whose pods the others have room for (surplus.go), which deploys and finished Jobs then empty.
//     stacking.go keeps that order from drawing all of a service's replicas to one node, and preferences.go from
//     outweighing a pod's preferred node affinity.
//   - deletioncost.go has a scale-in take its pods from the last nodes of that order, with pod-deletion-cost, so that it empties
//     whole nodes and does not leave a gap on each.
//
// It is pure. A node that has emptied is removed by package disruption, like any other.
package scaledown

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// Changes are the writes that bring a cluster's hints up to date. Each list has the most urgent first.
type Changes struct {
	Nodes []NodeOrder
	Pods  []PodCost
}

// NodeOrder is the step in the fill order that a node should be at.
type NodeOrder struct {
	Node  *cluster.Node
	Order cluster.FillOrder
}

// PodCost is the deletion cost that a pod should have. It is 0 to take our annotations off.
type PodCost struct {
	Pod  *cluster.Pod
	Cost int32
}

// Decide returns the changes that a cluster needs.
func Decide(snapshot *cluster.Snapshot) Changes {
	sources := lo.KeyBy(snapshot.NodeSources, func(source *cluster.NodeSource) string { return source.Name })
	removable := sets.New[*cluster.Node]()
	for node := range snapshot.Machines() {
		source := sources[node.Source]
		if node.Phase == cluster.Open && source != nil && disruption.GoesWhenEmpty(source, node) {
			removable.Insert(node)
		}
	}
	workloads := cluster.NewWorkloads(snapshot)
	scaling := scalingWorkloads(workloads)
	orders, ranked := fillOrders(snapshot, workloads, scaling, removable)
	return changesTo(snapshot, orders, deletionCosts(snapshot, scaling, nodeCosts(removable, ranked, orders)))
}

// Clear returns the changes that take all hints away.
func Clear(snapshot *cluster.Snapshot) Changes { return changesTo(snapshot, nil, nil) }

func changesTo(snapshot *cluster.Snapshot, orders map[*cluster.Node]cluster.FillOrder, costs map[*cluster.Pod]int32) Changes {
	var changes Changes
	var onSurplus, later []PodCost
	for _, node := range snapshot.Nodes {
		if isGoing(node) {
			continue
		}
		if !hasTaintsOf(node, orders[node]) {
			changes.Nodes = append(changes.Nodes, NodeOrder{node, orders[node]})
		}
		for _, pod := range node.Pods {
			current, ours := cluster.OurDeletionCost(pod.Annotations)
			staleCopy := !ours && lo.HasKey(pod.Annotations, v1alpha1.AnnotationDeletionCost)
			switch {
			case (current == costs[pod] && !staleCopy) || pod.Terminating():
			case costs[pod] == 0: // It may be a replica that a scale-in must keep.
				changes.Pods = append(changes.Pods, PodCost{pod, 0})
			case orders[node] == cluster.Surplus:
				onSurplus = append(onSurplus, PodCost{pod, costs[pod]})
			default:
				later = append(later, PodCost{pod, costs[pod]})
			}
		}
	}
	steps := func(change NodeOrder) cluster.FillOrder {
		return max(change.Order, change.Node.FillOrder()) - min(change.Order, change.Node.FillOrder())
	}
	slices.SortStableFunc(changes.Nodes, func(a, b NodeOrder) int { return cmp.Compare(steps(b), steps(a)) })
	changes.Pods = slices.Concat(changes.Pods, onSurplus, later)
	return changes
}

func hasTaintsOf(node *cluster.Node, order cluster.FillOrder) bool {
	return node.FillOrder() == order && lo.EveryBy(order.Taints(), func(key string) bool {
		_, tainted := node.TaintedAt(key)
		return tainted
	})
}

func isGoing(node *cluster.Node) bool {
	return node.Phase == cluster.Chosen || node.Phase == cluster.Leaving
}
