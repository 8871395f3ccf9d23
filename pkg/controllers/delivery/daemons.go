package delivery

import (
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// A node is held with a taint, not a cordon, because `kubectl cordon` writes nothing on a node that is already cordoned,
// and an operator's cordon would be lost. But a DaemonSet creates no pod for a node with a taint that it does not tolerate,
// while every DaemonSet tolerates a cordon. So a cordon replaces the taint for as long as some DaemonSet needs that.

// daemonBindDelay is how long kube-scheduler has to bind a DaemonSet's pod before we do.
const daemonBindDelay = 3 * time.Second

// daemonCreationTimeout is how long to wait for a DaemonSet to create a pod. A quota or a policy may deny it for good.
const daemonCreationTimeout = 10 * time.Second

var holdTaint = corev1.Taint{Key: v1alpha1.TaintHeld, Effect: corev1.TaintEffectNoSchedule}

// daemons gets DaemonSets' pods onto the nodes that are on hold.
type daemons struct {
	snapshot *cluster.Snapshot
	failed   failures
	// pending holds their pods by the node that each can go to.
	pending map[string][]*cluster.Pod
	// created scans every pod in the cluster, so it is called only when a daemon is late.
	created func() daemonPods
}

func newDaemons(snapshot *cluster.Snapshot, failed failures) daemons {
	return daemons{
		snapshot: snapshot, failed: failed,
		pending: snapshot.PendingDaemonsByNode(),
		created: sync.OnceValue(func() daemonPods { return daemonPodsIn(snapshot) }),
	}
}

// daemonPods is what the DaemonSet controller has made so far.
type daemonPods struct {
	// owners are the DaemonSets that have a pod.
	owners sets.Set[types.NamespacedName]
	newest time.Time
}

func daemonPodsIn(snapshot *cluster.Snapshot) daemonPods {
	made := daemonPods{owners: sets.New[types.NamespacedName]()}
	note := func(pods []*cluster.Pod) {
		for _, pod := range pods {
			if pod.BelongsToNode() {
				made.owners.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Owner.Name})
				made.newest = lo.Latest(made.newest, pod.Created)
			}
		}
	}
	note(snapshot.PendingDaemons)
	for _, node := range snapshot.Nodes {
		note(node.Pods)
	}
	return made
}

// isComing reports whether a daemon has a pending pod for a node, or may yet get one. In a burst the DaemonSet
// controller is minutes behind, so a DaemonSet that has pods elsewhere is waited for while any are being created.
func (d daemons) isComing(daemon *cluster.Daemon, node *cluster.Node) bool {
	recent := func(at time.Time) bool { return d.snapshot.Now.Sub(at) < daemonCreationTimeout }
	if slices.ContainsFunc(d.pending[node.Name], daemon.Owns) || recent(initializedAt(node)) {
		return true
	}
	created := d.created()
	return created.owners.Has(types.NamespacedName{Namespace: daemon.Shape.Namespace, Name: daemon.Name}) && recent(created.newest)
}

// mayBind reports whether we should bind a daemon pod ourselves. In a burst it is queued behind thousands of other pods,
// and kube-scheduler would give them its room if the node opened first.
func (d daemons) mayBind(pod *cluster.Pod) bool {
	return !d.snapshot.Policy.NoBinding && d.snapshot.Now.Sub(pod.Created) >= daemonBindDelay && d.failed.mayBind(pod) &&
		len(pod.Shape.Claims) == 0 && !d.usesDeviceResource(pod) && !scheduling.SpansNodes(pod.Shape) && !dependsOnOthers(pod.Shape)
}

func (d daemons) usesDeviceResource(pod *cluster.Pod) bool {
	node := d.snapshot.Node(pod.TargetNode)
	return node != nil && usesDeviceResource(pod.Shape, node)
}

// bindings returns the pods to bind to a node. Until it is initialized, those are only the ones that our taint keeps off.
func (d daemons) bindings(node *cluster.Node) []binding {
	pods := lo.Filter(d.pending[node.Name], func(pod *cluster.Pod, _ int) bool {
		wanted := node.Phase == cluster.Held || !pod.Shape.Tolerates(holdTaint)
		return wanted && d.mayBind(pod) && !lo.HasKey(d.failed.skipped, pod.UID)
	})
	if len(pods) == 0 {
		return nil
	}
	// These pods have no rule that involves other nodes, so a snapshot of this one node is enough.
	unheld := withoutHold(node)
	alone := &cluster.Snapshot{Nodes: []*cluster.Node{unheld}, Namespaces: d.snapshot.Namespaces}
	checker := scheduling.NewFitChecker(alone, scheduling.AsScheduler)
	var bindings []binding
	for _, pod := range pods {
		if checker.Check(pod, unheld) == nil {
			checker.Place(pod, unheld)
			bindings = append(bindings, binding{pod: pod, node: node})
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
	others := lo.Reject(node.Object.Spec.Taints, func(taint corev1.Taint, _ int) bool { return taint.Key == v1alpha1.TaintHeld })
	return slices.ContainsFunc(node.ExpectedDaemons, func(daemon *cluster.Daemon) bool {
		if daemon.Shape.Tolerates(holdTaint) || !daemon.Shape.ToleratesAll(others) {
			return false
		}
		pod, created := lo.Find(d.pending[node.Name], daemon.Owns)
		return !created || (!pod.Gated && !d.mayBind(pod))
	})
}
