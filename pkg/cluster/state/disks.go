package state

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// disks returns the sizes that a node's volume may be given. A pool has one launch template, so its size is fixed.
func (src *sourceEntry) disks() []cluster.Disk {
	if src.pool != nil {
		return nil
	}
	var disks []cluster.Disk
	setup := src.setup()
	for _, setup.DiskGiB = range catalog.DiskSizes(setup.Provider, src.provisioner.Status.AMIs) {
		// The storage that a volume provides does not depend on the instance type.
		capacity, allocatable := catalog.Size(&catalog.InstanceType{}, setup)
		disks = append(disks, cluster.Disk{
			GiB:         setup.DiskGiB,
			Capacity:    capacity.Storage,
			Allocatable: allocatable.Storage,
			Cost:        src.costs.DiskCost(setup.DiskGiB),
		})
	}
	return disks
}

// diskOf returns the disk that a type has unless its pods need more. It is zero where the size is fixed.
func (b *offeringBuilder) diskOf(t *catalog.InstanceType) cluster.Disk {
	at := slices.IndexFunc(b.set.Disks, func(disk cluster.Disk) bool { return disk.GiB == catalog.NodeDiskGiB(t) })
	if at < 0 || t.UsesLocalDisks(b.source.provisioner.Spec.Provider) {
		return cluster.Disk{}
	}
	return b.set.Disks[at]
}

// allowGrowth lets plans use up to the largest disk. It does nothing if some type keeps ephemeral storage on local
// disks, because large requests are then meant to go to those types.
func allowGrowth(set *cluster.OfferingSet) {
	if slices.ContainsFunc(set.Offerings, func(o cluster.Offering) bool { return o.Disk.GiB == 0 }) {
		return
	}
	for _, offering := range set.Offerings {
		offering.MaxStorage = set.Disks[len(set.Disks)-1].Allocatable
	}
}

// diskGiBOf returns the disk size that the plan chose for a node, or 0 if its settings fix the size.
func diskGiBOf(n *cluster.Node) int32 {
	if n.Machine == nil {
		return 0
	}
	return n.Machine.Spec.DiskSize
}
