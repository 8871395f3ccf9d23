package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Disk is one size of the volume that holds the pods' ephemeral storage.
type Disk struct {
	GiB int32
	// Capacity and Allocatable are the node's ephemeral storage with it, in bytes.
	Capacity, Allocatable int64
	// Cost is that of all the node's volumes with it, in dollars an hour.
	Cost float64
}

// disks returns the sizes that its nodes' volume may have. A pool has one launch template, and so no choice.
func (f *sourceEntry) disks() []Disk {
	if f.pool != nil {
		return nil
	}
	var disks []Disk
	setup := f.setup()
	for _, setup.DiskGiB = range catalog.DiskSizes(setup.Provider, f.provisioner.Status.AMIs) {
		// The type does not bear on the storage that a volume gives.
		capacity, allocatable := catalog.Size(&catalog.InstanceType{}, setup)
		disks = append(disks, Disk{setup.DiskGiB, capacity.Storage, allocatable.Storage, f.pricing.diskCost(setup.DiskGiB)})
	}
	return disks
}

// diskOf returns the disk that a type has unless its pods need more. It is zero where the size is fixed.
func (b *offeringBuilder) diskOf(t *catalog.InstanceType) Disk {
	at := slices.IndexFunc(b.set.Disks, func(disk Disk) bool { return disk.GiB == catalog.NodeDiskGiB(t) })
	if at < 0 || t.UsesLocalDisks(b.source.provisioner.Spec.Provider) {
		return Disk{}
	}
	return b.set.Disks[at]
}

// allowGrowth lets plans count on the largest disk. A Provisioner that offers local disks for ephemeral storage is meant
// to use those for large requests.
func (m *OfferingSet) allowGrowth() {
	if slices.ContainsFunc(m.Offerings, func(o Offering) bool { return o.Disk.GiB == 0 }) {
		return
	}
	for _, offering := range m.Offerings {
		offering.MaxStorage = m.Disks[len(m.Disks)-1].Allocatable
	}
}

// MaxAllocatable returns how much of a resource a new node can be given for pods.
func (s *TypeCapacity) MaxAllocatable(name corev1.ResourceName) int64 {
	if name == corev1.ResourceEphemeralStorage {
		return max(s.Allocatable.Storage, s.MaxStorage)
	}
	return s.Allocatable.Get(name)
}

// WithDisk returns the offering as it is with another of its Menu's Disks.
func (m *OfferingSet) WithDisk(offering *Offering, disk Disk) *Offering {
	if disk == offering.Disk {
		return offering
	}
	changed, sizing := *offering, *offering.TypeCapacity
	changed.TypeCapacity = &sizing
	changed.Cost += disk.Cost - max(offering.Disk.Cost, m.Disks[0].Cost)
	if offering.Disk.GiB > 0 {
		sizing.Capacity.Storage, sizing.Allocatable.Storage = disk.Capacity, disk.Allocatable
	}
	sizing.Disk = disk
	return &changed
}

// diskGiB is 0 for a node whose volume has the size that its settings give.
func (n *Node) diskGiB() int32 {
	if n.Machine == nil {
		return 0
	}
	return n.Machine.Spec.DiskSize
}
