package scaledown

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// preferredNodes returns the nodes that some pod's node affinity prefers to another node that it may run on. They must get no taint.
//
// kube-scheduler gives up to 200 points for node affinity, and takes up to 300 for taints. It scales the taints by the most that any
// node with room has, so even a single one can cost all 300. Room is ignored here, since it changes faster than taints are written.
func preferredNodes(snapshot *cluster.Snapshot) sets.Set[*cluster.Node] {
	preferences := lo.Reject(snapshot.Preferences, func(rules *cluster.Needs, _ int) bool { return ignoresFillOrder(rules) })
	if len(preferences) == 0 {
		return nil
	}
	// Nodes that have yet to open count, so that the taints are off by the time they do.
	nodes := lo.FilterMap(snapshot.Nodes, func(node *cluster.Node, _ int) (scoredNode, bool) {
		labelled := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
		return scoredNode{Node: node, labelled: labelled}, node.TakesPods()
	})
	preferred := sets.New[*cluster.Node]()
	for _, rules := range preferences {
		preferred.Insert(preferredBy(rules, nodes)...)
	}
	return preferred
}

type scoredNode struct {
	*cluster.Node
	// labelled has the labels that the node will have once it opens.
	labelled *corev1.Node
	score    int64
}

// preferredBy overwrites the nodes' scores.
func preferredBy(rules *cluster.Needs, nodes []scoredNode) []*cluster.Node {
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(cluster.PreferredNodeTerms(rules.Affinity))
	if err != nil {
		return nil // kube-scheduler cannot follow a term that does not parse either.
	}
	for i := range nodes {
		nodes[i].score = terms.Score(nodes[i].labelled)
	}
	if !slices.ContainsFunc(nodes, func(node scoredNode) bool { return node.score != nodes[0].score }) {
		return nil
	}
	required := nodeaffinity.NewRequiredNodeAffinity(rules.NodeSelector, rules.Affinity)
	allowed := lo.Filter(nodes, func(node scoredNode, _ int) bool {
		matches, _ := required.Match(node.labelled) // A selector that does not parse matches nothing, for kube-scheduler too.
		return matches && rules.ToleratesAll(node.Taints)
	})
	least := lo.MinBy(allowed, func(a, b scoredNode) bool { return a.score < b.score }).score
	return lo.FilterMap(allowed, func(node scoredNode, _ int) (*cluster.Node, bool) { return node.Node, node.score > least })
}

func ignoresFillOrder(rules *cluster.Needs) bool {
	return lo.EveryBy(cluster.Surplus.Taints(), func(key string) bool {
		return rules.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	})
}
