package termination

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// bootTimeout is how long after its launch a pool's instance is taken to be booting. Nodes take a minute or so, and
// a longer wait would only keep the instances of a broken template.
const bootTimeout = 3 * time.Minute

// need is the next step for a node that is being removed.
type need int

const (
	needsWait need = iota
	needsDrain
	needsTermination
)

// nodeLister asks the API server for Nodes, once in a pass.
type nodeLister func() ([]corev1.Node, error)

// prepareAll sorts nodes by what they need. It returns copies, so that the pass can store the objects that it writes in them.
func (t *terminator) prepareAll(ctx context.Context, leaving []*cluster.Node) (map[need][]*cluster.Node, loop.Result) {
	unadopted := sync.OnceValues(func() ([]corev1.Node, error) {
		var list corev1.NodeList
		err := t.Reader.List(ctx, &list, client.MatchingLabelsSelector{Selector: lo.Must(labels.Parse("!" + v1alpha1.LabelRegistered))})
		return list.Items, err
	})
	nodes := lo.Map(leaving, func(node *cluster.Node, _ int) *cluster.Node { return new(*node) })
	needs := make([]need, len(leaving))
	due := t.each(ctx, nodes, func(i int) (wait loop.Result, err error) {
		needs[i], wait, err = t.prepare(ctx, nodes[i], unadopted)
		return wait, err
	})
	sorted := map[need][]*cluster.Node{}
	for i, node := range nodes {
		sorted[needs[i]] = append(sorted[needs[i]], node)
	}
	return sorted, due
}

// prepare does what comes before a drain. unadopted lists the Nodes that have no Machine yet.
func (t *terminator) prepare(ctx context.Context, node *cluster.Node, unadopted nodeLister) (need, loop.Result, error) {
	switch machine := node.Machine; {
	case machine == nil:
		return t.prepareForOthers(ctx, node)
	case lostItsInstance(node):
		gone := machine.Condition(v1alpha1.ConditionInstanceGone)
		return needsWait, loop.RequeueNow(), instances.DeleteMachine(ctx, t.Env, machine, gone.Reason, gone.Message)
	case lostItsNode(node):
		return needsWait, loop.RequeueAfter(time.Second), t.deleteIfNodeGone(ctx, machine)
	case machine.DeletionTimestamp == nil:
		return needsWait, loop.RequeueNow(), loop.Delete(ctx, t.Client, machine) // The Node was deleted or annotated.
	case machine.AwaitsLaunch():
		return needsWait, loop.Result{}, nil
	case machine.Is(v1alpha1.ConditionInstanceGone), node.Object == nil && (node.OwnsInstance() || machine.Status.InstanceID == ""):
		return needsTermination, loop.Result{}, nil
	case node.Object == nil:
		return t.confirmNoNode(ctx, node, unadopted)
	}
	if err := t.catchUpWith(ctx, node); err != nil {
		return needsWait, loop.Result{}, err
	}
	if err := t.closeNode(ctx, node); err != nil {
		return needsWait, loop.Result{}, err
	}
	return needsDrain, loop.Result{}, nil
}

// closeNode keeps new pods and load balancers' traffic off a Node.
func (t *terminator) closeNode(ctx context.Context, node *cluster.Node) (err error) {
	node.Object, err = loop.Patch(ctx, t.Client, node.Object, func(object *corev1.Node) {
		machines.PrepareForDrain(object, node.Machine.Name, t.Clock.Now())
	})
	return err
}

// catchUpWith finds the evictions that the previous controller process made on a node, since the cache may not show them yet.
func (t *terminator) catchUpWith(ctx context.Context, node *cluster.Node) error {
	record := t.records.of(node)
	if record.caughtUp {
		return nil
	}
	live, err := t.ReadPods(ctx, node.Name)
	if err != nil {
		return err
	}
	for _, pod := range node.Pods {
		running := slices.ContainsFunc(live, func(o corev1.Pod) bool { return o.UID == pod.UID && o.DeletionTimestamp == nil })
		if !running && !pod.Terminating() && !pod.Assumed {
			t.records.noteGone(pod, t.Clock.Now())
		}
	}
	t.recoverEvictions(node, live)
	record.caughtUp = true
	return nil
}

// confirmNoNode makes sure that a pool's Machine has no Node to drain. Such a Node lacks our unregistered taint, so it may run
// pods before the cache shows it, or register and take some while AWS is ending the instance. An instance that is still
// booting is therefore waited for.
func (t *terminator) confirmNoNode(ctx context.Context, node *cluster.Node, unadopted nodeLister) (need, loop.Result, error) {
	machine, now := node.Machine, t.Clock.Now()
	if machine.Is(v1alpha1.ConditionDrained) {
		return needsTermination, loop.Result{}, nil
	}
	bootEnds := machine.TrueSince(v1alpha1.ConditionLaunched).Add(min(bootTimeout, t.Settings().RegistrationTimeout))
	if now.Before(bootEnds) && !machine.Is(v1alpha1.ConditionRegistered) {
		return needsWait, loop.RequeueAfter(bootEnds.Sub(now)), t.setConditions(ctx, node, metav1.Condition{
			Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse,
			Reason: "Terminating", Message: "Waiting for its Node, which must be closed first",
		})
	}
	fresh, err := unadopted()
	if err != nil || slices.ContainsFunc(fresh, func(o corev1.Node) bool { return o.Spec.ProviderID == machine.Status.ProviderID }) {
		return needsWait, loop.RequeueAfter(time.Second), err
	}
	drained := metav1.Condition{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue, Reason: "NoNode"}
	if err := t.setConditions(ctx, node, drained); err != nil {
		return needsWait, loop.Result{}, err
	}
	return needsTermination, loop.Result{}, nil
}

// deleteIfNodeGone deletes a Machine whose Node was removed without waiting for our finalizer, since a kubelet does not register twice.
func (t *terminator) deleteIfNodeGone(ctx context.Context, machine *v1alpha1.Machine) error {
	var node corev1.Node
	err := t.Reader.Get(ctx, client.ObjectKey{Name: machine.Status.NodeName}, &node)
	if client.IgnoreNotFound(err) != nil || node.Spec.ProviderID == machine.Status.ProviderID {
		return err
	}
	return instances.DeleteMachine(ctx, t.Env, machine, "NodeGone", "Node "+machine.Status.NodeName+" no longer exists")
}

func (t *terminator) setConditions(ctx context.Context, node *cluster.Node, conditions ...metav1.Condition) (err error) {
	node.Machine, err = loop.PatchStatus(ctx, t.Client, node.Machine, func(m *v1alpha1.Machine) {
		for _, c := range conditions {
			machines.SetCondition(m, c.Type, c.Status, c.Reason, c.Message, t.Clock.Now())
		}
	})
	return err
}
