package scheduling

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// limitOnDisk returns a limit that leaves a source too little for the disk that a request needs, with that disk.
func (p *problem) limitOnDisk(source *cluster.NodeSource, storage int64, left []int64) (offerindex.Limit, cluster.Disk, bool) {
	disk, _ := lo.Find(source.Disks, func(disk cluster.Disk) bool { return disk.Allocatable >= storage })
	for _, id := range p.storageLimits(source) {
		if disk.Capacity > left[id] {
			limit := p.index.Limits[id]
			limit.Used = max(limit.Used, limit.Max-left[id])
			return limit, disk, true
		}
	}
	return offerindex.Limit{}, disk, false
}

// overStorageLimit returns the offerings whose disk cannot grow enough for a group's pod.
func (p *problem) overStorageLimit(g *group) *offerindex.Set {
	over := p.index.None()
	if g.shape.Requests.Storage == 0 || len(p.index.Limits) == 0 {
		return over
	}
	left := p.index.Remaining()
	for _, source := range p.snapshot.NodeSources {
		if source.OfferingSet == nil {
			continue
		}
		if _, _, found := p.limitOnDisk(source, g.shape.Requests.Storage, left); found {
			over = over.Or(p.index.FromSource(source))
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
	limit, disk, found := e.problem.limitOnDisk(e.source, storage, e.limitsLeft)
	if !found {
		return nil
	}
	return refuseLimit(limit, disk.Capacity)
}
