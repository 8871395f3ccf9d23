package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// haltReminder is how often a halt is reported again. Events last an hour.
const haltReminder = 10 * time.Minute

// A listedInstance is an instance with its Node, which is nil if it has none.
type listedInstance struct {
	cloud.Instance
	node *cluster.Node
}

func withNodes(snapshot *cluster.Snapshot, listed []cloud.Instance) []listedInstance {
	nodes := map[string]*cluster.Node{}
	for _, node := range snapshot.Nodes {
		if node.Object != nil {
			nodes[node.Object.Spec.ProviderID] = node
		}
	}
	return lo.Map(listed, func(i cloud.Instance, _ int) listedInstance { return listedInstance{i, nodes[i.ProviderID()]} })
}

// inUse reports whether ending the instance with no drain could cost a pod.
func (i listedInstance) inUse() bool {
	return i.node != nil && (i.node.Ready() || !lo.EveryBy(i.node.Pods, (*cluster.Pod).BelongsToNode))
}

// orphansAmong returns the instances that no Machine owns or is waiting for. A young instance may belong to a batch that is
// still being recorded, so it is skipped unless its Node shows that it once had a Machine.
func orphansAmong(listed []listedInstance, all []*v1alpha1.Machine, launchedBy time.Time) []listedInstance {
	index := instances.NewIndex(all)
	owned := lo.Keyify(lo.Map(all, func(m *v1alpha1.Machine, _ int) string { return instanceIDOf(m) }))
	return lo.Filter(listed, func(i listedInstance, _ int) bool {
		oldEnough := !i.LaunchedAt.After(launchedBy) || (i.inUse() && i.node.Object.Labels[v1alpha1.LabelRegistered] == "true")
		return i.BatchID != "" && !i.State.Ended() && oldEnough && !lo.HasKey(owned, i.ID) && index.Open[i.BatchID] == nil
	})
}

// sweepInstances adopts the orphans that are in use, and terminates the others.
func (c *controller) sweepInstances(ctx context.Context, snapshot *cluster.Snapshot, listed []listedInstance) error {
	launchedBy := snapshot.Now.Add(-c.Settings().OrphanGracePeriod)
	orphans := orphansAmong(listed, machinesIn(snapshot), launchedBy)
	if len(orphans) > 0 {
		all, err := instances.ReadMachines(ctx, c.Env)
		if err != nil {
			return err
		}
		orphans = orphansAmong(orphans, all, launchedBy)
	}
	used, unused := lo.FilterReject(orphans, func(i listedInstance, _ int) bool { return i.inUse() })
	// That many orphans more likely belong to another cluster of the same name, or to this one before it lost its objects.
	halted := len(unused) > 0 && len(orphans) > int(c.Settings().OrphanLimit)
	c.reportOrphans(snapshot, len(orphans), unused, halted)

	err := loop.Do(ctx, used, func(i listedInstance) error { return c.adopt(ctx, snapshot, i) })
	if halted || len(unused) == 0 {
		return err
	}
	return errors.Join(err, c.terminate(ctx, unused))
}

func (c *controller) reportOrphans(snapshot *cluster.Snapshot, count int, unused []listedInstance, halted bool) {
	c.orphans.WithLabelValues().Set(float64(count))
	if !halted {
		c.halted.WithLabelValues().Set(0)
		c.haltReported = time.Time{}
		return
	}
	c.halted.WithLabelValues().Set(1)
	if snapshot.Now.Sub(c.haltReported) < haltReminder {
		return
	}
	c.haltReported = snapshot.Now
	message := fmt.Sprintf("%d instances have no Machine, which is more than orphan-limit (%d), so the sweep terminates none",
		count, c.Settings().OrphanLimit)
	c.Log.Error(nil, message, "instances", idsOf(unused))
	for _, source := range snapshot.NodeSources {
		if slices.ContainsFunc(unused, func(i listedInstance) bool { return i.Provisioner == source.Name }) {
			c.Events.Event(source.Provisioner, corev1.EventTypeWarning, "SweepHalted", message)
		}
	}
}

// terminate first asks the API server, since the cache may lack a Node or its pods. The next pass adopts any such instance.
func (c *controller) terminate(ctx context.Context, orphans []listedInstance) error {
	var list corev1.NodeList
	if err := c.Reader.List(ctx, &list); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	live := lo.KeyBy(lo.ToSlicePtr(list.Items), func(node *corev1.Node) string { return node.Spec.ProviderID })
	var ids []string
	for _, orphan := range orphans {
		unused, err := c.confirmUnused(ctx, orphan, live[orphan.ProviderID()])
		if err != nil {
			return err
		}
		if unused {
			ids = append(ids, orphan.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	c.Log.Info("Terminating instances that have no Machine", "instances", ids)
	failed := c.cloud.Terminate(ctx, ids)
	c.swept.WithLabelValues("instance").Add(float64(len(ids) - len(failed)))
	return errors.Join(lo.Values(failed)...)
}

func (c *controller) confirmUnused(ctx context.Context, orphan listedInstance, live *corev1.Node) (bool, error) {
	if live == nil {
		return true, nil
	}
	if orphan.node == nil || (&cluster.Node{Object: live}).Ready() {
		return false, nil
	}
	pods, err := c.ReadPods(ctx, live.Name)
	cached := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(orphan.node.Pods, func(known *cluster.Pod) bool { return known.UID == pod.UID })
	}
	return lo.EveryBy(pods, cached), err
}

func idsOf(listed []listedInstance) []string {
	return lo.Map(listed, func(i listedInstance, _ int) string { return i.ID })
}

func machinesIn(snapshot *cluster.Snapshot) []*v1alpha1.Machine {
	return lo.FilterMap(snapshot.Nodes, func(node *cluster.Node, _ int) (*v1alpha1.Machine, bool) {
		return node.Machine, node.Machine != nil
	})
}
