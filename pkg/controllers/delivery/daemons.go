package delivery

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/fleetwright/fleetwright/internal/machines"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// A node is held by our taint, which leaves the cordon to operators: `kubectl cordon` writes nothing on a node that has
// one. But a DaemonSet makes no pod for a node with a taint that it does not tolerate, and they all tolerate a cordon.
// So the cordon stands in for the taint for as long as a DaemonSet needs that.

// daemonPatience is how long a DaemonSet's pod is left to kube-scheduler.
const daemonPatience = 3 * time.Second

var holdTaint = corev1.Taint{Key: v1alpha1.TaintHeld, Effect: corev1.TaintEffectNoSchedule}

// daemons gets DaemonSets' pods onto the nodes that are on hold.
type daemons struct {
	snapshot *cluster.Snapshot
	failed   failures
	// pending holds their pods by the node that each can go to.
	pending map[string][]*cluster.Pod
}

func newDaemons(snapshot *cluster.Snapshot, failed failures) daemons {
	return daemons{snapshot, failed, lo.GroupBy(snapshot.PendingDaemons, func(pod *cluster.Pod) string { return pod.MadeFor })}
}

// ours reports whether it is for us to bind a pod. In a burst it is queued behind thousands of others, to which
// kube-scheduler would give its room if the node opened first.
func (d daemons) ours(pod *cluster.Pod) bool {
	return d.snapshot.Now.Sub(pod.Created) >= daemonPatience && bindable(pod) &&
		!scheduling.SpansNodes(pod.Shape) && !dependsOnOthers(pod.Shape) && !lo.HasKey(d.failed.denied, pod.Shape.ID)
}

// bindings returns the pods to bind to a node. Until it is initialized, those are only the ones that our taint keeps off.
func (d daemons) bindings(node *cluster.Node) []binding {
	pods := lo.Filter(d.pending[node.Name], func(pod *cluster.Pod, _ int) bool {
		wanted := node.Phase == cluster.Held || !tolerates(pod.Shape, holdTaint)
		return wanted && d.ours(pod) && !lo.HasKey(d.failed.passedOver, pod.UID)
	})
	if len(pods) == 0 {
		return nil
	}
	// These pods have no rule that reaches beyond their node, so the filter needs no other.
	unheld := withoutHold(node)
	alone := &cluster.Snapshot{Nodes: []*cluster.Node{unheld}, Namespaces: d.snapshot.Namespaces}
	filter := scheduling.NewFilter(alone, scheduling.AsScheduler)
	var bindings []binding
	for _, pod := range pods {
		if filter.Check(pod, unheld) == nil {
			filter.Place(pod, unheld)
			bindings = append(bindings, binding{pod, node})
		}
	}
	return bindings
}

func withoutHold(node *cluster.Node) *cluster.Node {
	unheld := *node
	unheld.Object = node.Object.DeepCopy()
	machines.Open(unheld.Object)
	return &unheld
}

// needCordon reports whether our taint alone would keep a DaemonSet off a node.
func (d daemons) needCordon(node *cluster.Node) bool {
	others := lo.Filter(node.Object.Spec.Taints, func(taint corev1.Taint, _ int) bool {
		return taint.Key != v1alpha1.TaintHeld && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
	return slices.ContainsFunc(node.DaemonsToCome, func(daemon *cluster.Daemon) bool {
		if tolerates(daemon.Shape, holdTaint) || !tolerates(daemon.Shape, others...) {
			return false
		}
		pod, made := lo.Find(d.pending[node.Name], func(pod *cluster.Pod) bool {
			return pod.Owner.Name == daemon.Name && pod.Namespace == daemon.Shape.Namespace
		})
		return !made || (!pod.Gated && !d.ours(pod))
	})
}

func tolerates(shape *cluster.Shape, taints ...corev1.Taint) bool {
	_, repelled := helpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, shape.Tolerations, nil, true)
	return !repelled
}
