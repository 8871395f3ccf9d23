package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// maxBatchSize keeps the writes before a call short.
const maxBatchSize = 250

// A job is the next step for some Machines. It must change or postpone them, or it would be found again at once.
type job struct {
	members []*v1alpha1.Machine
	// batchID is set for a batch that was saved earlier.
	batchID string
	// quota is set for a new batch that may not fit in that quota.
	quota string
	do    func(context.Context) error
}

// keys returns the UIDs, batch id and quota that a job works on. They are busy while it runs, and no other job may take them.
func (j job) keys() []string {
	uids := lo.Map(j.members, func(member *v1alpha1.Machine, _ int) string { return string(member.UID) })
	return lo.Compact(append(uids, j.batchID, j.quota))
}

// jobs returns the jobs that are due, and when the others will be due. It stops adding new batches once the room is used.
func (l *launcher) jobs(ctx context.Context, busy sets.Set[string], room int) ([]job, loop.Result) {
	if ctx.Err() != nil || room <= 0 {
		return nil, loop.Result{}
	}
	snapshot := l.Snapshot()
	var waiting, open, refused, unpriced []*v1alpha1.Machine
	var due loop.Result
	for node := range snapshot.Machines() {
		machine := node.Machine
		var list *[]*v1alpha1.Machine
		switch {
		case busy.Has(string(machine.UID)), !node.OwnsInstance():
			continue
		case machine.AwaitsLaunch():
			list = &open
		case needsBatch(machine):
			list = &waiting
		case wasRefused(machine) && machine.DeletionTimestamp == nil:
			list = &refused
		case machine.Status.Batch != nil && machine.Status.PricePerHour == "" && machines.Price(snapshot, machine) != "":
			list = &unpriced // It was launched before the catalog had loaded.
		default:
			continue
		}
		if wait := l.retries.Remaining(machine.UID); wait > 0 {
			due = loop.Soonest(due, loop.RequeueAfter(wait))
		} else {
			*list = append(*list, machine)
		}
	}
	jobs, nextBatch := l.newBatches(snapshot, withoutHalted(snapshot, waiting), busy, room)
	jobs = append(jobs, l.openBatches(ctx, snapshot, open, busy)...)
	jobs = append(jobs, l.writeJob(refused, func(ctx context.Context, machine *v1alpha1.Machine) error {
		return loop.Delete(ctx, l.Client, machine)
	})...)
	jobs = append(jobs, l.writeJob(unpriced, func(ctx context.Context, machine *v1alpha1.Machine) error {
		_, err := loop.PatchStatus(ctx, l.Client, machine, func(m *v1alpha1.Machine) { machines.SetPrice(m, snapshot) })
		return err
	})...)
	return jobs, loop.Soonest(due, nextBatch)
}

// withoutHalted leaves out the members of atomic launches that lack a member, or are about to be rolled back.
func withoutHalted(snapshot *cluster.Snapshot, waiting []*v1alpha1.Machine) []*v1alpha1.Machine {
	if !slices.ContainsFunc(waiting, (*v1alpha1.Machine).AwaitsAtomicLaunch) {
		return waiting
	}
	starting := map[string]bool{}
	for _, launch := range snapshot.AtomicLaunches() {
		starting[launch.ID] = launch.Phase == cluster.AtomicStarting
	}
	return slices.DeleteFunc(waiting, func(m *v1alpha1.Machine) bool { return m.AwaitsAtomicLaunch() && !starting[m.Spec.Atomic.ID] })
}

// writeJob returns a job that makes one write for each Machine, or none when there are no Machines.
func (l *launcher) writeJob(members []*v1alpha1.Machine, write func(context.Context, *v1alpha1.Machine) error) []job {
	if len(members) == 0 {
		return nil
	}
	return []job{{members: members, do: func(ctx context.Context) error {
		l.postpone(members...)
		return loop.Do(ctx, members, func(machine *v1alpha1.Machine) error { return write(ctx, machine) })
	}}}
}

func (l *launcher) newBatches(
	snapshot *cluster.Snapshot, waiting []*v1alpha1.Machine, busy sets.Set[string], room int,
) (jobs []job, due loop.Result) {
	keys := make(map[types.UID]requestKey, len(waiting))
	batchKey := func(machine *v1alpha1.Machine) requestKey {
		key, known := l.keys[machine.UID]
		if !known {
			key = keyOf(machine.Spec)
		}
		keys[machine.UID] = key
		if l.isolated.Remaining(machine.UID) > 0 {
			return requestKey(machine.UID)
		}
		return key
	}
	groups := lo.PartitionBy(waiting, batchKey)
	l.keys = keys
	slices.SortStableFunc(groups, func(a, b []*v1alpha1.Machine) int {
		_, ofA := tightQuota(snapshot, a[0])
		_, ofB := tightQuota(snapshot, b[0])
		return cmp.Or(ofB-ofA, len(b)-len(a))
	})
	for _, group := range groups {
		if len(jobs) >= room {
			break
		}
		quota, _ := tightQuota(snapshot, group[0])
		if quota != "" && (busy.Has(quota) || slices.ContainsFunc(jobs, func(j job) bool { return j.quota == quota })) {
			continue
		}
		key := batchKey(group[0])
		if wait := l.batchGaps.Remaining(key); wait > 0 {
			due = loop.Soonest(due, loop.RequeueAfter(wait))
			continue
		}
		l.batchGaps.Next(key)
		for members := range slices.Chunk(group, maxBatchSize) {
			jobs = append(jobs, job{members: members, quota: quota, do: func(ctx context.Context) error {
				return l.start(ctx, snapshot, members)
			}})
		}
	}
	return jobs, due
}

// tightQuota names the vCPU quota that a Machine may not fit in, if any, and returns the Machine's vCPUs. Such batches go one at
// a time, largest first, because small nodes that went first would split the room and run fewer pods.
func tightQuota(snapshot *cluster.Snapshot, machine *v1alpha1.Machine) (name string, vCPUs int) {
	for _, quota := range snapshot.Quotas {
		planned := snapshot.Catalog.Type(lo.FirstOrEmpty(machine.Spec.Candidates).InstanceType)
		if planned != nil && quota.Covers(machine.Spec.CapacityType, planned) && !quota.RetryDue && quota.Launched >= quota.Proven {
			return quota.String(), planned.VCPU
		}
	}
	return "", 0
}

func (l *launcher) openBatches(ctx context.Context, snapshot *cluster.Snapshot, open []*v1alpha1.Machine, busy sets.Set[string]) []job {
	var jobs []job
	read := sync.OnceValues(func() (instances.Index, error) {
		all, err := instances.ReadMachines(ctx, l.Env)
		return instances.NewIndex(all), err
	})
	for _, members := range lo.PartitionBy(open, func(m *v1alpha1.Machine) string { return m.Status.Batch.ID }) {
		id := members[0].Status.Batch.ID
		if busy.Has(id) {
			continue
		}
		jobs = append(jobs, job{members: members, batchID: id, do: func(ctx context.Context) error {
			index, err := read()
			if err == nil && index.Open[id] != nil {
				err = l.resume(ctx, snapshot, index.Open[id], index.Owned)
			}
			if err != nil || index.Open[id] == nil { // In the second case the cache is behind.
				l.postpone(members...)
			}
			return err
		}})
	}
	return jobs
}

// postpone keeps Machines out of jobs for a delay that grows each time.
func (l *launcher) postpone(members ...*v1alpha1.Machine) {
	for _, member := range members {
		l.retries.Next(member.UID)
	}
}

func needsBatch(machine *v1alpha1.Machine) bool {
	return machine.Status.Batch == nil && machine.Status.InstanceID == "" && machine.DeletionTimestamp == nil &&
		!wasRefused(machine) && !machine.LostStatus()
}

func wasRefused(machine *v1alpha1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, v1alpha1.ConditionLaunched)
}

// requestKey is equal for Machines that may share a call.
type requestKey string

// keyOf omits only the fields that are known not to reach AWS, so that a new field splits batches and is never lost.
func keyOf(spec v1alpha1.MachineSpec) requestKey {
	spec.Shapes = nil
	spec.Requests = nil
	spec.VolumeDrivers = nil
	spec.Action = ""
	spec.Replaces = nil
	sum := sha256.Sum256(lo.Must(json.Marshal(spec)))
	return requestKey(sum[:])
}
