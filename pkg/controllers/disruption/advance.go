package disruption

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/internal/machines"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	// taintDelay lets kube-scheduler see a taint and finish the bindings that it had begun. The taint's time is
	// rounded down to a second.
	taintDelay = 3 * time.Second
	// patience is how long a ready action waits for a budget or a PodDisruptionBudget to allow it again.
	patience = 2 * time.Minute
	// cacheDelay is how long the cache is given to show a pod that the API server already has.
	cacheDelay = time.Second
)

// action is one that is under way, as its Machines tell it.
type action struct {
	v1alpha1.MachineDisruption
	// chosen are its nodes that are not being deleted yet.
	chosen []*cluster.Node
	// replacements leaves out any that is being deleted.
	replacements []*cluster.Node
}

// actionsIn returns the actions that have nodes still to delete, or replacements whose nodes are staying after all.
func actionsIn(snapshot *cluster.Snapshot) []*action {
	byID := map[string]*action{}
	staying := map[string]bool{}
	for node := range snapshot.Machines() {
		if node.Phase == cluster.Leaving {
			continue
		}
		staying[node.Machine.Name] = true
		if record := node.Machine.Status.Disruption; record != nil {
			if byID[record.Action] == nil {
				byID[record.Action] = &action{MachineDisruption: *record}
			}
			a := byID[record.Action]
			a.chosen, a.Replacements = append(a.chosen, node), max(a.Replacements, record.Replacements)
		}
	}
	for node := range snapshot.Machines() {
		spec := node.Machine.Spec
		if node.Phase == cluster.Leaving || !slices.ContainsFunc(spec.Replaces, func(name string) bool { return staying[name] }) {
			continue
		}
		if byID[spec.Action] == nil {
			byID[spec.Action] = &action{MachineDisruption: v1alpha1.MachineDisruption{Action: spec.Action}}
		}
		byID[spec.Action].replacements = append(byID[spec.Action].replacements, node)
	}
	// Names, unlike ids, are the same in a rerun.
	return slices.SortedFunc(maps.Values(byID), func(a, b *action) int { return strings.Compare(a.firstName(), b.firstName()) })
}

func (a *action) firstName() string { return lo.CoalesceSliceOrEmpty(a.chosen, a.replacements)[0].Name }

// advance takes each action that is under way a step further, or back.
func (c *controller) advance(ctx context.Context) (time.Duration, error) {
	if len(actionsIn(c.env.Snapshot())) == 0 {
		return 0, nil
	}
	snapshot, done, err := c.snapshotForBuying(ctx)
	if err != nil {
		return 0, err
	}
	defer done()
	review := disruption.NewReview(snapshot)
	var due time.Duration
	var errs []error
	for _, a := range actionsIn(snapshot) {
		wait, err := c.step(ctx, snapshot, review, a)
		if err != nil {
			errs = append(errs, fmt.Errorf("action %s: %w", a.Action, err))
		}
		due = loop.Soonest(due, wait)
	}
	return due, errors.Join(errs...)
}

func (c *controller) step(ctx context.Context, snapshot *cluster.Snapshot, review *disruption.Review, a *action) (time.Duration, error) {
	switch {
	case len(a.chosen) == 0:
		return 0, c.dismiss(ctx, snapshot, a)
	case c.env.Settings().DisruptionDryRun:
		return 0, c.cancel(ctx, snapshot, a, "dry run was turned on")
	case len(a.replacements) < int(a.Replacements) || slices.ContainsFunc(a.replacements, failed):
		return 0, c.fail(ctx, snapshot, a, "a replacement did not become ready")
	}
	objection := review.Objection(a.Reason, a.chosen)
	if objection != nil && objection.Code != disruption.Budget && objection.Code != disruption.PodDisruptionBudget {
		return 0, c.cancel(ctx, snapshot, a, objection.Message)
	}
	readyAt, known := a.readyAt()
	switch {
	case !known:
		return 0, nil // The change that it waits for wakes the loop.
	case snapshot.Now.Before(readyAt):
		return readyAt.Sub(snapshot.Now), nil
	case objection != nil && snapshot.Now.Before(readyAt.Add(patience)):
		return readyAt.Add(patience).Sub(snapshot.Now), nil
	case objection != nil:
		return 0, c.fail(ctx, snapshot, a, objection.Message)
	}
	return c.finish(ctx, snapshot, review, a)
}

func failed(replacement *cluster.Node) bool {
	return replacement.Phase == cluster.Closed && !overdue(replacement)
}

func overdue(node *cluster.Node) bool {
	return node.Machine.Is(v1alpha1.ConditionOverdue) && !node.Machine.Is(v1alpha1.ConditionInitialized)
}

// readyAt returns when evictions may start. That is not known until every node is tainted and every replacement
// is initialized.
func (a *action) readyAt() (at time.Time, known bool) {
	var times []time.Time
	for _, node := range a.chosen {
		if node.Object == nil {
			continue
		}
		taint, tainted := lo.Find(node.Object.Spec.Taints, isOurs)
		if !tainted {
			return time.Time{}, false
		}
		times = append(times, lo.FromPtrOr(taint.TimeAdded, a.Since).Add(taintDelay))
	}
	for _, node := range a.replacements {
		if !node.Machine.Is(v1alpha1.ConditionInitialized) {
			return time.Time{}, false
		}
		times = append(times, machines.Since(node.Machine, v1alpha1.ConditionInitialized))
	}
	return lo.Latest(times...), true
}

// finish makes the last checks, and hands the nodes over to be drained.
func (c *controller) finish(ctx context.Context, snapshot *cluster.Snapshot, review *disruption.Review, a *action) (time.Duration, error) {
	protection, cacheLags, err := c.reread(ctx, a.chosen)
	switch {
	case err != nil:
		return 0, err
	case protection != "":
		return 0, c.cancel(ctx, snapshot, a, protection)
	case cacheLags:
		return cacheDelay, nil
	}
	more, objection := review.Room(a.Reason, a.chosen, a.replacements)
	switch {
	case objection != nil:
		return 0, c.fail(ctx, snapshot, a, objection.Message)
	case len(more) > 0:
		return 0, c.buyMore(ctx, a, more)
	}
	if a.Reason == v1alpha1.ReasonUnderutilized {
		c.relaunches.watch(snapshot, a.chosen)
	}
	if _, err := loop.Each(ctx, c.env, a.chosen, func(ctx context.Context, node *cluster.Node) (time.Duration, error) {
		return 0, loop.Delete(ctx, c.env.Client, node.Machine)
	}); err != nil {
		return 0, err
	}
	c.metrics.carriedOut(a)
	return 0, nil
}

// buyMore makes up for room that other pods have taken. The new count is saved first, so that a failure of one
// of these launches undoes the action too.
func (c *controller) buyMore(ctx context.Context, a *action, more []*scheduling.Machine) error {
	if _, err := loop.PatchStatus(ctx, c.env.Client, a.chosen[0].Machine, func(machine *v1alpha1.Machine) {
		machine.Status.Disruption.Replacements = int32(len(a.replacements) + len(more))
	}); err != nil {
		return err
	}
	return c.buy(ctx, a.Action, a.chosen, more)
}

// reread asks the API server for the nodes' pods. It returns what protects one of them, and whether there is
// one that the cache does not show yet.
func (c *controller) reread(ctx context.Context, nodes []*cluster.Node) (protection string, cacheLags bool, err error) {
	live := make([][]corev1.Pod, len(nodes))
	if err := loop.Do(ctx, c.env, lo.Range(len(nodes)), func(i int) (err error) {
		live[i], err = c.env.ReadPods(ctx, nodes[i].Name)
		return err
	}); err != nil {
		return "", false, err
	}
	for i, node := range nodes {
		cached := lo.Keyify(lo.Map(node.Pods, func(pod *cluster.Pod, _ int) types.UID { return pod.UID }))
		for _, object := range live[i] {
			if object.DeletionTimestamp != nil {
				continue
			}
			pod := &cluster.Pod{Namespace: object.Namespace, Name: object.Name, Created: object.CreationTimestamp.Time, Annotations: object.Annotations}
			if owner := metav1.GetControllerOf(&object); owner != nil {
				pod.Owner = cluster.Owner{Kind: owner.Kind, Name: owner.Name}
			}
			if found := disruption.Protected(pod, c.env.Clock.Now()); found.Message != "" {
				return found.Message, false, nil
			}
			cacheLags = cacheLags || !lo.HasKey(cached, object.UID)
		}
	}
	return "", cacheLags, nil
}
