package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// View is a way of seeing the cluster's nodes.
type View int

const (
	// AsScheduler sees what kube-scheduler does: the registered Nodes, with their cordons and taints.
	AsScheduler View = iota
	// AsBinder sees nodes as they will be once they open. It ignores our own hold, keeps room for the daemons that have
	// not arrived, and counts every node of the snapshot as a topology domain, even one that is still booting.
	AsBinder
)

// FitChecker runs the filters for one pod and one existing node at a time. It is not safe for concurrent use.
type FitChecker struct {
	view  View
	state *constraints.ClusterState
	// nominated lists, by node name, the pending pods that are preempting others there.
	nominated map[string][]*cluster.Pod
	nodeRules map[*cluster.Needs]constraints.NodeRules
	// scratch is reused, so that a check does not allocate a podInfo.
	scratch podInfo
}

// NewFitChecker returns a checker for a snapshot. It is cheap, since pods are counted only when a check needs them.
func NewFitChecker(snapshot *cluster.Snapshot, view View) *FitChecker {
	c := &FitChecker{
		view:      view,
		state:     constraints.NewClusterState(snapshot),
		nominated: map[string][]*cluster.Pod{},
		nodeRules: map[*cluster.Needs]constraints.NodeRules{},
	}
	for _, node := range snapshot.Nodes {
		if view == AsBinder {
			c.state.AddExpected(node)
		} else if node.Object != nil {
			c.state.AddObserved(node)
		}
	}
	for _, pod := range snapshot.Pending {
		if pod.NominatedNode != "" {
			c.nominated[pod.NominatedNode] = append(c.nominated[pod.NominatedNode], pod)
		}
	}
	return c
}

// SpansNodes reports whether a shape has a required spread, affinity or anti-affinity over a key other than the hostname.
// Whether such a pod fits a node depends on the pods of other nodes.
func SpansNodes(shape *cluster.Shape) bool { return constraints.SpansNodes(shape.Needs) }

// Check returns the first rule that keeps a pod off a node, or nil when it fits.
func (c *FitChecker) Check(pod *cluster.Pod, node *cluster.Node) *Refusal {
	info := c.state.Node(node.Name)
	if info == nil {
		return refuse(RuleNotReady, "the node has not registered")
	}
	if !c.state.WithinAllowance(pod.Shape) {
		return refuse(RuleAllowance, overAllowance)
	}
	if refusal := c.checkOpen(pod, info.Node); refusal != nil {
		return refusal
	}
	c.scratch = c.podInfo(pod, node.Name)
	return c.scratch.firstRefusal(info)
}

// Place counts a pod as being on a node from now on, whether or not it fits.
func (c *FitChecker) Place(pod *cluster.Pod, node *cluster.Node) {
	if info := c.state.Node(node.Name); info != nil {
		c.state.Place(pod, info)
		c.state.Commit()
	}
	if name := pod.NominatedNode; name != "" {
		c.nominated[name] = slices.DeleteFunc(c.nominated[name], func(other *cluster.Pod) bool { return other == pod })
	}
}

// checkOpen does the work of kube-scheduler's NodeUnschedulable plugin. It is not in the table of filters, because
// each view has its own idea of which nodes are open.
func (c *FitChecker) checkOpen(pod *cluster.Pod, node *cluster.Node) *Refusal {
	if c.view == AsBinder {
		if node.Shift != nil {
			return refuse(RuleNotReady, "the node takes no new pods: %s", cluster.DescribeShift(node.Shift))
		}
		if !node.TakesPods() {
			return refuse(RuleNotReady, "the node takes no new pods: it is %s", node.Phase)
		}
		return nil
	}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if node.Object.Spec.Unschedulable && !pod.Shape.Tolerates(cordon) {
		return refuse(RuleNotReady, "the node is cordoned")
	}
	return nil
}

func (c *FitChecker) podInfo(pod *cluster.Pod, node string) podInfo {
	rules, cached := c.nodeRules[pod.Shape.Needs]
	if !cached {
		rules = constraints.NodeRulesOf(pod.Shape.Needs)
		c.nodeRules[pod.Shape.Needs] = rules
	}
	p := podInfo{Pod: pod, state: c.state, nodeRules: rules, terms: c.state.Required(pod.Shape)}
	for _, other := range c.nominated[node] {
		if other.Key() != pod.Key() && other.Shape.Priority >= pod.Shape.Priority {
			p.nominated = append(p.nominated, other)
		}
	}
	if pod.Volumes != nil {
		p.claims = pod.Volumes.Claims
		p.volumeProblem = pod.Volumes.Problem
		if claim, inUse := c.state.ClaimInUse(pod); inUse && p.volumeProblem == "" {
			p.volumeProblem = fmt.Sprintf(claimInUse, claim.Name)
		}
	}
	return p
}
