package disruption

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// moveWindow is how long after a drain a new pod of the same controller, or a launch for one, is put down to it.
const moveWindow = time.Minute

// moves remembers the pods that actions have just displaced, by their controller, since a successor need not be like
// its predecessor. What comes of it is stored, so a restart loses at most the last minute.
type moves map[owner]move

type owner struct {
	namespace string
	cluster.Owner
}

func ownerOf(pod *cluster.Pod) owner { return owner{pod.Namespace, pod.Owner} }

type move struct {
	from, until time.Time
	// shapes are the IDs of the pods' shapes.
	shapes []string
	// pod is one of them, and drained is when its action began.
	pod     *cluster.Pod
	drained time.Time
	// reason is that of the action, and attempt says which one in a row it is.
	reason  v1alpha1.DisruptionReason
	attempt int32
	// replaced is true when the action bought a replacement for their one node.
	replaced bool
	// forced names the Machines that have been put down to it.
	forced []string
	// rolledBy names the Provisioner whose roll displaced pods that were Ready.
	rolledBy string
}

// watch notes the pods of nodes that an action drains.
func (m moves) watch(snapshot *cluster.Snapshot, drained []*cluster.Node) {
	if len(drained) == 0 {
		return
	}
	gate := backoff.ForActions(snapshot)
	for _, node := range drained {
		reason, action := node.Machine.Status.Disruption.Reason, snapshot.ActionOf(node)
		replaced := len(action.Replacements) > 0 && len(action.Replacements[0].Machine.Spec.Replaces) == 1
		for _, pod := range node.Pods {
			if pod.BelongsToNode() || pod.IsJob() || pod.Owner.Kind == "" {
				continue
			}
			entry, known := m[ownerOf(pod)]
			if !known {
				entry.from = snapshot.Now.Truncate(time.Second)
			}
			if id := pod.NextShape().ID; !slices.Contains(entry.shapes, id) {
				entry.shapes = append(entry.shapes, id)
			}
			entry.until = snapshot.Now.Add(moveWindow)
			entry.pod, entry.drained = pod, action.Since.Time
			entry.reason, entry.attempt, entry.replaced = reason, gate.Attempt(node), replaced
			if reason.IsRoll() && pod.Ready {
				entry.rolledBy = node.Source
			}
			m[ownerOf(pod)] = entry
		}
	}
}

// expire forgets the moves that are over. A roll's lasts until its successors have nodes.
func (m moves) expire(snapshot *cluster.Snapshot) {
	if len(m) == 0 {
		return
	}
	for _, pod := range snapshot.Pending {
		if entry, isSuccessor := m.of(pod); isSuccessor && entry.rolledBy != "" {
			entry.until = snapshot.Now.Add(moveWindow)
			m[ownerOf(pod)] = entry
		}
	}
	maps.DeleteFunc(m, func(_ owner, entry move) bool { return snapshot.Now.After(entry.until) })
}

// of returns the move that made a pod's controller create it, if one did.
func (m moves) of(pod *cluster.Pod) (move, bool) {
	entry, displaced := m[ownerOf(pod)]
	return entry, displaced && !pod.Created.Before(entry.from)
}

// successorsOn returns what a node's Machine should record.
func (m moves) successorsOn(node *cluster.Node) *v1alpha1.Successors {
	stored := node.Machine.Status.Successors
	if len(m) == 0 && len(lo.FromPtr(stored).Unready) == 0 {
		return stored
	}
	record, unready := lo.FromPtr(stored), disruption.UnreadySuccessors(node)
	for _, pod := range node.Pods {
		entry, isSuccessor := m.of(pod)
		if !isSuccessor || !pod.Moves() {
			continue
		}
		if pod.Created.Sub(record.Arrived.Time) > moveWindow { // Not every arrival is worth a write.
			record.Arrived = metav1.NewTime(pod.Created)
		}
		if entry.rolledBy != "" && !pod.Ready {
			unready, record.From = append(unready, pod), entry.rolledBy
		}
	}
	if record.Arrived.IsZero() {
		return nil
	}
	keys := lo.Map(unready, func(pod *cluster.Pod, _ int) string { return pod.Key() })
	record.Unready = slices.Compact(slices.Sorted(slices.Values(keys)))
	return &record
}

// followMoves records on Machines where displaced pods have gone, and what they forced.
func (c *controller) followMoves(ctx context.Context) (loop.Result, error) {
	snapshot := c.env.Snapshot()
	c.moves.expire(snapshot)
	c.moves.watch(snapshot, lo.FlatMap(snapshot.Actions, func(action *cluster.Action, _ int) []*cluster.Node { return action.Leaving }))
	var receiving []*cluster.Node
	var errs []error
	for node := range snapshot.Machines() {
		causes := c.moves.blame(node.Machine)
		stored, wanted := node.Machine.Status.Successors, c.moves.successorsOn(node)
		switch {
		case node.Phase == cluster.Leaving:
		case len(causes) > 0:
			errs = append(errs, c.noteRelaunch(ctx, node, causes))
		case wanted != stored && !equality.Semantic.DeepEqual(wanted, stored):
			receiving = append(receiving, node)
		}
	}
	return loop.Result{}, errors.Join(append(errs, loop.Do(ctx, receiving, func(node *cluster.Node) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, node.Machine, func(machine *v1alpha1.Machine) {
			machine.Status.Successors = c.moves.successorsOn(node)
		})
		return err
	}))...)
}
