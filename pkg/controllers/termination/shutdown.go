package termination

import (
	"context"
	"path"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

const (
	// describeInterval is how often EC2 is asked about instances that are ending. One call serves them all.
	describeInterval = 2 * time.Second
	// shutdownTimeout is the most that a Node waits for its instance. An operating system has long stopped its kubelet by then.
	shutdownTimeout = 10 * time.Minute
)

// instanceStates is EC2's last answer about some instances.
type instanceStates struct {
	asked []string
	// known is by instance id, and nil when the call failed.
	known map[string]cloud.Instance
	at    time.Time
}

func instanceOf(node *cluster.Node) string {
	if node.Machine != nil {
		return node.Machine.Status.InstanceID
	}
	return path.Base(node.Object.Spec.ProviderID)
}

// describe asks EC2 about instances, or returns a recent answer. It waits longer after a failure, since every drain waits for
// the call.
func (t *terminator) describe(ctx context.Context, nodes []*cluster.Node) instanceStates {
	ids := lo.Compact(lo.Map(nodes, func(node *cluster.Node, _ int) string { return instanceOf(node) }))
	last, age := t.described, t.Clock.Since(t.described.at)
	if last.known == nil && age < pollInterval || age < describeInterval && lo.Every(last.asked, ids) {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	known, _ := t.cloud.Describe(ctx, ids) // The sweep uses the same action, and reports its errors.
	t.described = instanceStates{asked: ids, known: known, at: t.Clock.Now()}
	return t.described
}

// halted reports whether a Machine's instance has stopped running. One that is shutting down still has a kubelet, and
// can still write to a volume.
func (d instanceStates) halted(machine *v1alpha1.Machine) bool {
	if instance, found := d.known[machine.Status.InstanceID]; found {
		return instance.State == cloud.Terminated || instance.State == cloud.Stopped
	}
	return d.known != nil && !instances.MayBeInvisible(machine, d.at)
}

// mayStillRun reports whether a Node with no Machine may have an instance that the sweep will adopt, or that is shutting down.
func (d instanceStates) mayStillRun(node *cluster.Node) bool {
	instance := d.known[instanceOf(node)]
	return d.known == nil || instance.BatchID != "" && (instance.State == cloud.Running || instance.State == cloud.ShuttingDown)
}

// removeOnceHalted keeps a Node for as long as its kubelet may run, since a kubelet without a Node creates a Lease that
// nothing removes. Meanwhile the condition Terminated hides the node from every other loop.
func (t *terminator) removeOnceHalted(ctx context.Context, node *cluster.Node, described func() instanceStates) (loop.Result, error) {
	machine := node.Machine
	if backoff.AwaitsEvaluation(machine) {
		return loop.Result{}, nil // Its outcome is about to be written, which wakes the loop.
	}
	if node.Object == nil || described().halted(machine) {
		return loop.Result{}, t.remove(ctx, node)
	}
	waiting := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionTerminated)
	if waiting == nil {
		return loop.RequeueAfter(describeInterval), t.recordShuttingDown(ctx, node)
	}
	if t.Clock.Since(waiting.LastTransitionTime.Time) < shutdownTimeout {
		return loop.RequeueAfter(describeInterval), nil
	}
	t.Events.Eventf(machine, corev1.EventTypeWarning, "ShutdownTimeout",
		"EC2 has not shown instance %s as terminated after %s, so its Node is deleted anyway", machine.Status.InstanceID, shutdownTimeout)
	return loop.Result{}, t.remove(ctx, node)
}

func (t *terminator) recordShuttingDown(ctx context.Context, node *cluster.Node) error {
	// A node whose instance ended by itself was never drained, and would still take pods.
	if err := t.closeNode(ctx, node); err != nil {
		return err
	}
	return t.setConditions(ctx, node, metav1.Condition{
		Type: v1alpha1.ConditionTerminated, Status: metav1.ConditionFalse,
		Reason: "ShuttingDown", Message: "Its Node is kept until EC2 shows the instance as terminated",
	})
}
