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

func (i listedInstance) hasLabel(key string) bool {
	return i.node != nil && i.node.Object.Labels[key] == "true"
}

// orphansAmong returns the instances that no Machine owns, awaits or has lost with its status. A young one may be a
// launch that is still being settled, unless its Node shows that it once had a Machine.
func orphansAmong(listed []listedInstance, all []*v1alpha1.Machine, launchedBy time.Time) []listedInstance {
	ledger := instances.NewLedger(all)
	claimed := lo.Keyify(lo.Map(all, func(m *v1alpha1.Machine, _ int) string { return claimOf(m) }))
	return lo.Filter(listed, func(i listedInstance, _ int) bool {
		settled := !i.LaunchedAt.After(launchedBy) || (i.inUse() && i.hasLabel(v1alpha1.LabelRegistered))
		return i.BatchID != "" && !i.State.Ended() && settled && !lo.HasKey(claimed, i.ID) && ledger.Open[i.BatchID] == nil
	})
}

// sweepInstances adopts the orphans that are in use, and terminates the others.
func (s *sweeper) sweepInstances(ctx context.Context, snapshot *cluster.Snapshot, listed []listedInstance) error {
	launchedBy := snapshot.Now.Add(-s.Settings().OrphanGracePeriod)
	orphans := orphansAmong(listed, machinesIn(snapshot), launchedBy)
	if len(orphans) > 0 {
		all, err := instances.ReadMachines(ctx, s.Env)
		if err != nil {
			return err
		}
		orphans = orphansAmong(orphans, all, launchedBy)
	}
	used, unused := lo.FilterReject(orphans, func(i listedInstance, _ int) bool { return i.inUse() })
	// So many more likely belong to another cluster of the same name, or to this one before its objects were lost.
	halted := len(unused) > 0 && len(orphans) > int(s.Settings().OrphanLimit)
	s.reportOrphans(snapshot, len(orphans), unused, halted)

	err := loop.Do(ctx, s.Env, used, func(i listedInstance) error { return s.adopt(ctx, snapshot, i) })
	if halted || len(unused) == 0 {
		return err
	}
	return errors.Join(err, s.terminate(ctx, unused))
}

func (s *sweeper) reportOrphans(snapshot *cluster.Snapshot, count int, unused []listedInstance, halted bool) {
	s.orphans.WithLabelValues().Set(float64(count))
	if !halted {
		s.halted.WithLabelValues().Set(0)
		s.haltReported = time.Time{}
		return
	}
	s.halted.WithLabelValues().Set(1)
	if snapshot.Now.Sub(s.haltReported) < haltReminder {
		return
	}
	s.haltReported = snapshot.Now
	message := fmt.Sprintf("%d instances have no Machine, which is more than orphan-limit (%d), so the sweep terminates none",
		count, s.Settings().OrphanLimit)
	s.Log.Error(nil, message, "instances", idsOf(unused))
	for _, supplier := range snapshot.NodeSources {
		if slices.ContainsFunc(unused, func(i listedInstance) bool { return i.Provisioner == supplier.Name }) {
			s.Events.Event(supplier.Provisioner, corev1.EventTypeWarning, "SweepHalted", message)
		}
	}
}

// terminate first asks the API server, since the cache may lack a Node or its pods. The next pass adopts any such instance.
func (s *sweeper) terminate(ctx context.Context, orphans []listedInstance) error {
	var list corev1.NodeList
	if err := s.Reader.List(ctx, &list); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	live := lo.KeyBy(lo.ToSlicePtr(list.Items), func(node *corev1.Node) string { return node.Spec.ProviderID })
	var ids []string
	for _, orphan := range orphans {
		unused, err := s.confirmUnused(ctx, orphan, live[orphan.ProviderID()])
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
	s.Log.Info("Terminating instances that have no Machine", "instances", ids)
	failed := s.cloud.Terminate(ctx, ids)
	s.swept.WithLabelValues("instance").Add(float64(len(ids) - len(failed)))
	return errors.Join(lo.Values(failed)...)
}

func (s *sweeper) confirmUnused(ctx context.Context, orphan listedInstance, live *corev1.Node) (bool, error) {
	if live == nil {
		return true, nil
	}
	if orphan.node == nil || (&cluster.Node{Object: live}).Ready() {
		return false, nil
	}
	pods, err := s.ReadPods(ctx, live.Name)
	cached := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(orphan.node.Pods, func(known *cluster.Pod) bool { return known.UID == pod.UID })
	}
	return lo.EveryBy(pods, cached), err
}

func idsOf(listed []listedInstance) []string {
	return lo.Map(listed, func(i listedInstance, _ int) string { return i.ID })
}

func machinesIn(snapshot *cluster.Snapshot) []*v1alpha1.Machine {
	var all []*v1alpha1.Machine
	for node := range snapshot.Machines() {
		all = append(all, node.Machine)
	}
	return all
}
