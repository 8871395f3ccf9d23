package termination

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/internal/machines"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// bootPatience is how long after its launch a pool's instance is taken to be booting. Nodes take a minute or so, and
// a longer wait would only keep the instances of a broken template.
const bootPatience = 3 * time.Minute

// round holds what the drains of one pass share.
type round struct {
	*terminator
	snapshot *cluster.Snapshot
	// refusal foretells what the eviction API will say of pods.
	refusal  func(...*cluster.Pod) string
	backlogs map[string]int
	// unadopted asks the API server, once, for the Nodes that have not been matched to a Machine.
	unadopted func() ([]corev1.Node, error)
	// started is when the pass's turn at evicting began.
	started time.Time
}

func (t *terminator) newRound(ctx context.Context, snapshot *cluster.Snapshot) *round {
	var mutex sync.Mutex
	budgets := disruption.NewPodBudgets(snapshot.DisruptionBudgets)
	return &round{
		terminator: t,
		snapshot:   snapshot,
		backlogs:   backlogs(snapshot),
		started:    t.Clock.Now(),
		unadopted: sync.OnceValues(func() ([]corev1.Node, error) {
			var list corev1.NodeList
			err := t.Reader.List(ctx, &list, client.MatchingLabelsSelector{Selector: lo.Must(labels.Parse("!" + v1alpha1.LabelRegistered))})
			return list.Items, err
		}),
		refusal: func(pods ...*cluster.Pod) string {
			mutex.Lock()
			defer mutex.Unlock()
			return budgets.Refusal(pods...)
		},
	}
}

// advance takes a node one step further, and reports whether its instance may be ended.
func (r *round) advance(ctx context.Context, node *cluster.Node) (done bool, wait time.Duration, err error) {
	switch machine := node.Machine; {
	case lostItsInstance(node):
		gone := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionInstanceGone)
		return false, time.Millisecond, instances.Retire(ctx, r.Env, machine, gone.Reason, gone.Message)
	case lostItsNode(node):
		return false, time.Second, r.followNode(ctx, machine)
	case machine.DeletionTimestamp == nil:
		return false, time.Millisecond, loop.Delete(ctx, r.Client, machine) // It was the Node that was deleted.
	case machine.AwaitsLaunch():
		return false, 0, nil
	case machine.Is(v1alpha1.ConditionInstanceGone), node.Object == nil && (machine.Spec.Pool == nil || machine.Status.InstanceID == ""):
		return true, 0, nil
	case node.Object == nil:
		return r.confirmNoNode(ctx, node)
	}
	if node.Object, err = loop.Patch(ctx, r.Client, node.Object, func(object *corev1.Node) { machines.Close(object, node.Machine.Name, r.Clock.Now()) }); err != nil {
		return false, 0, err
	}
	held, err := r.drain(ctx, node)
	if err != nil {
		return false, 0, err
	}
	if held == nil {
		err := r.setCondition(ctx, node, v1alpha1.ConditionDrained, metav1.ConditionTrue, "Drained", "")
		return err == nil, 0, err
	}
	before := node.Machine
	err = r.setCondition(ctx, node, v1alpha1.ConditionDrained, metav1.ConditionFalse, held.reason, held.message)
	if held.reason == reasonBlocked && node.Machine != before {
		r.Events.Event(node.Machine, corev1.EventTypeWarning, "DrainBlocked", held.message)
	}
	return false, held.wait, err
}

// confirmNoNode is for a pool's Machine. Its Node lacks our unregistered taint, so it may run pods before the cache
// shows it, or turn up and take some while AWS is ending the instance. One that is still booting is therefore awaited.
func (r *round) confirmNoNode(ctx context.Context, node *cluster.Node) (done bool, wait time.Duration, err error) {
	machine := node.Machine
	if machine.Is(v1alpha1.ConditionDrained) {
		return true, 0, nil
	}
	bootEnds := machines.Since(machine, v1alpha1.ConditionLaunched).Add(min(bootPatience, r.Settings().RegistrationTimeout))
	if wait := bootEnds.Sub(r.snapshot.Now); wait > 0 && !machine.Is(v1alpha1.ConditionRegistered) {
		_, err := loop.PatchStatus(ctx, r.Client, machine, func(m *v1alpha1.Machine) {
			machines.SetCondition(m, v1alpha1.ConditionReady, metav1.ConditionFalse, "Terminating", "Waiting for its Node, which must be closed first", r.Clock.Now())
		})
		return false, wait, err
	}
	fresh, err := r.unadopted()
	if err != nil || slices.ContainsFunc(fresh, func(object corev1.Node) bool { return object.Spec.ProviderID == machine.Status.ProviderID }) {
		return false, time.Second, err
	}
	err = r.setCondition(ctx, node, v1alpha1.ConditionDrained, metav1.ConditionTrue, "NoNode", "")
	return err == nil, 0, err
}

// followNode deletes a Machine whose Node went without our finalizer, since a kubelet does not register twice.
func (r *round) followNode(ctx context.Context, machine *v1alpha1.Machine) error {
	var node corev1.Node
	err := r.Reader.Get(ctx, client.ObjectKey{Name: machine.Status.NodeName}, &node)
	if client.IgnoreNotFound(err) != nil || node.Spec.ProviderID == machine.Status.ProviderID {
		return err
	}
	return instances.Retire(ctx, r.Env, machine, "NodeGone", "Node "+machine.Status.NodeName+" no longer exists")
}

// holdup is what a drain waits for. Its message changes seldom, since each change is a write.
type holdup struct {
	reason, message string
	wait            time.Duration
}

const (
	reasonBlocked  = v1alpha1.DrainBlocked
	reasonEvicting = "Evicting"
	reasonVolumes  = "VolumesAttached"
	reasonTimedOut = "VolumeDetachTimeout"
)

// drain returns nil once nothing is left to wait for.
func (r *round) drain(ctx context.Context, node *cluster.Node) (*holdup, error) {
	d := newDrain(r.snapshot, node)
	if next := d.workloads(); next.waiting {
		return r.take(ctx, node, next, "Waiting for pods to leave")
	}
	if next := d.returned(r.refusal); next.waiting {
		return r.take(ctx, node, next, "")
	}
	if held, err := r.awaitVolumes(ctx, node, d); held != nil || err != nil {
		return held, err
	}
	if next := d.daemons(); next.waiting {
		return r.take(ctx, node, next, "Waiting for daemons to leave")
	}
	if held, err := r.confirmEmpty(ctx, node, d); held != nil || err != nil {
		return held, err
	}
	return r.charge(ctx, node, d), nil
}

// awaitVolumes keeps the CSI driver running until volumes have detached. Otherwise their pods would wait for
// six minutes on their next node.
func (r *round) awaitVolumes(ctx context.Context, node *cluster.Node, d drain) (*holdup, error) {
	const name = v1alpha1.ConditionVolumesDetached
	condition := meta.FindStatusCondition(node.Machine.Status.Conditions, name)
	awaited := d.awaitedVolumes(node.Attached)
	switch {
	case len(awaited) == 0 && condition != nil:
		return nil, r.setCondition(ctx, node, name, metav1.ConditionTrue, "Detached", "")
	case len(awaited) == 0, d.down(), d.overdue(), condition != nil && condition.Reason == reasonTimedOut:
		return nil, nil
	}
	since, timeout := d.now, r.Settings().VolumeDetachTimeout
	if condition != nil && condition.Status == metav1.ConditionFalse {
		since = condition.LastTransitionTime.Time
	}
	if d.now.Sub(since) >= timeout {
		message := fmt.Sprintf("Volume %s was still attached after %s", awaited[0].ID, timeout)
		r.Events.Event(node.Machine, corev1.EventTypeWarning, reasonTimedOut, message)
		return nil, r.setCondition(ctx, node, name, metav1.ConditionFalse, reasonTimedOut, message)
	}
	held := &holdup{reasonVolumes, "Waiting for volume " + awaited[0].ID + " to detach", loop.Until(since.Add(timeout), d.now)}
	if !d.deadline.IsZero() {
		held.wait = min(held.wait, loop.Until(d.deadline, d.now))
	}
	return held, r.setCondition(ctx, node, name, metav1.ConditionFalse, held.reason, held.message)
}

// confirmEmpty asks the API server for pods that were bound just before the taint, and that the cache lacks.
func (r *round) confirmEmpty(ctx context.Context, node *cluster.Node, d drain) (*holdup, error) {
	if d.overdue() || d.down() {
		return nil, nil
	}
	live, err := r.ReadPods(ctx, node.Name)
	if err != nil {
		return nil, err
	}
	for _, pod := range live {
		if pod.DeletionTimestamp == nil && !slices.ContainsFunc(node.Pods, func(known *cluster.Pod) bool { return known.UID == pod.UID }) {
			return &holdup{reasonEvicting, "Waiting for pods to leave", r.retries.Note(node.Name, d.now)}, nil
		}
	}
	return nil, nil
}

func (r *round) setCondition(ctx context.Context, node *cluster.Node, name string, status metav1.ConditionStatus, reason, message string) (err error) {
	node.Machine, err = loop.PatchStatus(ctx, r.Client, node.Machine, func(m *v1alpha1.Machine) {
		machines.SetCondition(m, name, status, reason, message, r.Clock.Now())
	})
	return err
}
