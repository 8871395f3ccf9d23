package scheduling

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Where a Provisioner leaves the disk's size to us, machines are packed as if it were the largest, and each then gets
// the size that its pods need. Storage costs about the same on any machine, so this does not change which plan is cheapest.

// sizeDisks gives each machine its disk. It takes out the pods whose storage would pass a limit.
func (a *attempt) sizeDisks(bought []purchase) []purchase {
	kept := bought[:0]
	for _, p := range bought {
		if own := nodeDisk(p.Machine); own.GiB > 0 {
			a.sizeDisk(&p, own)
		}
		if len(p.Pods) > 0 {
			kept = append(kept, p)
		}
	}
	return kept
}

// nodeDisk returns the disk that a machine has for its size alone. One that is planned with local disks needs it too, if
// it may be launched without them.
func nodeDisk(machine *Machine) cluster.Disk {
	if machine.Offering.Disk.GiB > 0 || len(machine.Source.Disks) == 0 {
		return machine.Offering.Disk
	}
	other, found := lo.Find(machine.Source.Offerings, func(o cluster.Offering) bool {
		isIt := func(c v1alpha1.Candidate) bool { return c.InstanceType == o.Type.Name }
		return o.Disk.GiB > 0 && slices.ContainsFunc(machine.Candidates, isIt)
	})
	if !found {
		return cluster.Disk{}
	}
	return other.Disk
}

func (a *attempt) sizeDisk(p *purchase, own cluster.Disk) {
	limits := a.storageLimits(p.Source)
	sizes := p.Source.Disks[slices.Index(p.Source.Disks, own):]
	for _, id := range limits {
		for len(sizes) > 1 && sizes[len(sizes)-1].Capacity-own.Capacity > a.budgetsLeft[id] {
			sizes = sizes[:len(sizes)-1]
		}
	}
	largest := sizes[len(sizes)-1]
	if p.Offering.MaxStorage > 0 {
		a.shedStorage(p, largest.Allocatable)
	}
	if len(p.Pods) == 0 {
		return
	}
	disk := own // It stays so for DaemonSets that no size would hold.
	if requested := storageOf(p.Machine); requested <= largest.Allocatable {
		// Images are stored on the same volume, and no pod requests room for them.
		wanted := requested + own.Allocatable/2
		disk = lo.FindOrElse(sizes, largest, func(disk cluster.Disk) bool { return disk.Allocatable >= wanted })
	}
	for _, id := range limits {
		a.budgetsLeft[id] -= disk.Capacity - own.Capacity
	}
	p.Offering = p.Source.WithDisk(p.Offering, disk)
}

func storageOf(machine *Machine) int64 {
	return lo.SumBy(machine.Pods, func(pod *cluster.Pod) int64 { return pod.Shape.Requests.Storage }) +
		lo.SumBy(machine.Daemons, func(daemon *cluster.Daemon) int64 { return daemon.Shape.Requests.Storage })
}

// shedStorage takes pods that request storage off a machine until the rest fit in some room.
// The least important go first.
func (a *attempt) shedStorage(p *purchase, room int64) {
	for storageOf(p.Machine) > room {
		asking := lo.Filter(lo.Range(len(p.Pods)), func(i, _ int) bool { return p.Pods[i].Shape.Requests.Storage > 0 })
		if len(asking) == 0 {
			return
		}
		at := lo.MaxBy(asking, func(i, j int) bool { return p.tasks[i].rank >= p.tasks[j].rank })
		p.tasks[at].drop(p.Pods[at])
		p.Pods = slices.Delete(p.Pods, at, at+1)
		p.tasks = slices.Delete(p.tasks, at, at+1)
		a.doubtful = true
	}
}

// storageLimits returns the budgets for ephemeral storage that a Supplier's machines count against.
func (j *problem) storageLimits(supplier *cluster.NodeSource) []int {
	var ids []int
	for id, budget := range j.index.Limits {
		if budget.Resource == corev1.ResourceEphemeralStorage && (budget.Source == "" || budget.Source == supplier.Name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// diskObstacle returns a limit that leaves a Supplier too little for the disk that a request needs, with that disk.
func (j *problem) diskObstacle(supplier *cluster.NodeSource, storage int64, left []int64) (offerindex.Limit, cluster.Disk, bool) {
	disk, _ := lo.Find(supplier.Disks, func(disk cluster.Disk) bool { return disk.Allocatable >= storage })
	for _, id := range j.storageLimits(supplier) {
		if disk.Capacity > left[id] {
			budget := j.index.Limits[id]
			budget.Used = max(budget.Used, budget.Max-left[id])
			return budget, disk, true
		}
	}
	return offerindex.Limit{}, disk, false
}

// overStorageLimit returns the offerings whose disk cannot grow enough for a group's pod.
func (j *problem) overStorageLimit(g *group) *offerindex.Set {
	over := j.index.None()
	if g.shape.Requests.Storage == 0 || len(j.index.Limits) == 0 {
		return over
	}
	left := j.index.Remaining()
	for _, supplier := range j.snapshot.NodeSources {
		if supplier.OfferingSet == nil {
			continue
		}
		if _, _, found := j.diskObstacle(supplier, g.shape.Requests.Storage, left); found {
			over = over.Or(j.index.FromSource(supplier))
		}
	}
	return over
}

// diskLimit refuses a pod whose disk would pass a limit on ephemeral storage.
func (e *explainer) diskLimit() *Refusal {
	storage := e.group.shape.Requests.Storage
	if storage == 0 {
		return nil
	}
	budget, disk, found := e.diskObstacle(e.source, storage, e.leftOfBudgets())
	if !found {
		return nil
	}
	return refuseLimit(budget, disk.Capacity)
}
