package disruption

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// LeaveBalancers returns the Chosen nodes that should leave their load balancers now, so that their connections drain
// while their replacements boot. The others leave when their drain begins: half of the nodes must go on serving, and a
// Service with a Local traffic policy is reached only through the nodes that run its pods.
func LeaveBalancers(snapshot *cluster.Snapshot) []*cluster.Node {
	balanced := func(node *cluster.Node) bool {
		return node.Ready() && !lo.HasKey(node.Object.Labels, corev1.LabelNodeExcludeBalancers)
	}
	var chosen []*cluster.Node
	for _, action := range snapshot.Actions {
		chosen = append(chosen, lo.Filter(action.Chosen, func(node *cluster.Node, _ int) bool { return balanced(node) })...)
	}
	if len(chosen) == 0 {
		return nil
	}
	workloads := cluster.NewWorkloads(snapshot)
	servesElsewhere := func(pod *cluster.Pod) bool {
		node := snapshot.Node(pod.NodeName)
		return pod.Ready && pod.Moves() && node.Phase == cluster.Open && balanced(node)
	}
	chosen = slices.DeleteFunc(chosen, func(node *cluster.Node) bool {
		return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
			return pod.Ready && pod.Moves() && !pod.IsJob() && !slices.ContainsFunc(workloads.Of(pod).Pods, servesElsewhere)
		})
	})
	spare := lo.CountBy(snapshot.Nodes, balanced) - (lo.CountBy(snapshot.Nodes, (*cluster.Node).Ready)+1)/2
	return chosen[:lo.Clamp(spare, 0, len(chosen))]
}
