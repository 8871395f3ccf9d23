package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/devices"
)

// OfferingSet describes the nodes that a NodeSource can launch.
type OfferingSet struct {
	// Labels go on all of its nodes, and include the one that names the NodeSource.
	Labels labels.Set
	// CustomLabels are the custom labels whose value each new node picks, sorted by key.
	CustomLabels []CustomLabel
	// WithheldLabels says, by key, why a custom label is not given at present.
	WithheldLabels map[string]string
	Taints         []corev1.Taint
	// MinValues are the requirements that have minValues.
	MinValues []v1alpha1.Requirement
	// Disks are the sizes that the volume for pods' ephemeral storage may have, smallest first. It is empty if the size
	// is fixed.
	Disks []Disk
	// PlacementGroup is the one that its nodes join, or nil. It is nil for a pool, whose group places its own instances.
	PlacementGroup *v1alpha1.PlacementGroup
	// Offerings meet the requirements, and have a price, an image and a subnet. They are sorted by type.
	Offerings []Offering
	// CheapestFirst has the indexes of the Offerings in order of Cost. Whoever sets those calls SortByCost.
	CheapestFirst []int32
}

// SortByCost sets CheapestFirst. It breaks ties by memory, and then keeps the order.
func (s *OfferingSet) SortByCost() {
	s.CheapestFirst = lo.RangeFrom[int32](0, len(s.Offerings))
	slices.SortFunc(s.CheapestFirst, func(i, j int32) int {
		a, b := &s.Offerings[i], &s.Offerings[j]
		return cmp.Or(cmp.Compare(a.Cost, b.Cost), cmp.Compare(b.Allocatable.Memory, a.Allocatable.Memory), cmp.Compare(i, j))
	})
}

// Find returns one of the Offerings, or nil. The set may be nil.
func (s *OfferingSet) Find(instanceType, zone string, capacityType v1alpha1.CapacityType, tenancy v1alpha1.Tenancy) *Offering {
	if s == nil {
		return nil
	}
	all := s.Offerings
	at, _ := slices.BinarySearchFunc(all, instanceType, func(o Offering, name string) int { return strings.Compare(o.Type.Name, name) })
	for ; at < len(all) && all[at].Type.Name == instanceType; at++ {
		if all[at].Zone == zone && all[at].CapacityType == capacityType && all[at].Type.Tenancy() == tenancy {
			return &all[at]
		}
	}
	return nil
}

// CustomLabel is a custom label that a node may have with any value that all of the requirements allow.
type CustomLabel struct {
	Key          string
	Requirements []v1alpha1.Requirement
	// Values lists the allowed values when an In requirement does. Otherwise pods must name one.
	Values []string
}

// Offering is one instance type in one zone, paid for in one way.
type Offering struct {
	// TypeCapacity is shared by the set's offerings of one instance type.
	*TypeCapacity
	Zone, ZoneID string
	CapacityType v1alpha1.CapacityType
	// Price is the instance's alone, in dollars an hour, after the Provisioner's adjustments.
	Price float64
	// ListPrice is the price before those adjustments.
	ListPrice float64
	// Cost is what plans minimise: the price, its risk premium, the node's volumes and the node fee. A reserved instance is
	// paid for already, so it counts for almost nothing here.
	Cost float64
	// Reservation is the capacity reservation's id. Snapshot.ReservationSlots says how much of it is free.
	Reservation     string
	ReservationType v1alpha1.ReservationType
	// Unavailable says why it cannot be launched at present, such as a lack of capacity.
	Unavailable string
	// LastResort is set when Unavailable is only inferred from similar offerings. It is tried when nothing else will do.
	LastResort bool
}

// TypeCapacity is what a node of one instance type provides, given one NodeSource's settings.
type TypeCapacity struct {
	Type *catalog.InstanceType
	// Labels follow from the type and the region, or have been seen to be added to such nodes later.
	Labels labels.Set
	// Capacity is what counts against limits. Its memory is EC2's advertised figure, so no node turns out larger.
	// Allocatable is what is left for pods, daemons included.
	Capacity, Allocatable catalog.Resources
	// Disk is the entry of the set's Disks that these figures and the cost assume. It is zero if the size is fixed.
	Disk Disk
	// MaxStorage is the allocatable ephemeral storage with the largest disk. It is 0 if requests cannot grow the disk.
	MaxStorage int64
	// VolumeLimits holds the attachment limit of each CSI driver that has one.
	VolumeLimits map[string]int
	// Devices and DeviceResources are what a Node's will be.
	Devices         *devices.Set
	DeviceResources []corev1.ResourceName
	Overhead
	// OnlyForResources is set on an accelerator type that no requirement names: it is launched only for pods that
	// request one of these resources, or claim that hardware.
	OnlyForResources []corev1.ResourceName
	// OnlyByName is set on a high-memory, retired or fractional-GPU type that no requirement names: it is launched only for pods
	// that name it.
	OnlyByName bool
	// OnlyIfDedicatedAsked is set on a dedicated type where the default tenancy is allowed too: it is launched only for pods that
	// rule that one out. The first dedicated node starts a fee that is far above its price.
	OnlyIfDedicatedAsked bool
	// Oversized is set on a type of more than MaxVCPUs when no requirement names a size: it is launched only for
	// pods that need or name such a size, or that request its accelerator.
	Oversized bool
}

// MaxVCPUs is the default limit on a new node's size, so that losing one node affects few pods.
const MaxVCPUs = 32

// Disk is one size of the volume that holds the pods' ephemeral storage.
type Disk struct {
	GiB int32
	// Capacity and Allocatable are the node's ephemeral storage with it, in bytes.
	Capacity, Allocatable int64
	// Cost is that of all the node's volumes with it, in dollars an hour.
	Cost float64
}

// MaxAllocatable returns the most of a resource that a new node can offer to pods, using the largest disk if need be.
func (c *TypeCapacity) MaxAllocatable(name corev1.ResourceName) int64 {
	if name == corev1.ResourceEphemeralStorage {
		return max(c.Allocatable.Storage, c.MaxStorage)
	}
	return c.Allocatable.Get(name)
}

// WithDisk returns the offering's sizes and cost with another of the set's Disks.
func (s *OfferingSet) WithDisk(offering *Offering, disk Disk) *Offering {
	if disk == offering.Disk {
		return offering
	}
	changed, sized := *offering, *offering.TypeCapacity
	changed.TypeCapacity = &sized
	changed.Cost += disk.Cost - max(offering.Disk.Cost, s.Disks[0].Cost)
	if offering.Disk.GiB > 0 {
		sized.Capacity.Storage, sized.Allocatable.Storage = disk.Capacity, disk.Allocatable
	}
	sized.Disk = disk
	return &changed
}

// Shortage is a launch failure that is remembered for a while. It covers the offerings that match every
// field of its scope that is set.
type Shortage struct {
	Scope Scope
	// Reason is AWS's error code.
	Reason string
	Until  time.Time
}

// Scope says which launches a failure affects. An empty field matches all.
type Scope struct {
	CapacityType v1alpha1.CapacityType
	InstanceType string
	Zone         string
	Tenancy      v1alpha1.Tenancy
	// Subnet makes a zone unavailable to a Provisioner only when all of its subnets in that zone have a shortage.
	Subnet      string
	Reservation string
	Provisioner string
}

// Covers reports whether a launch, described by all of its fields, is within the scope.
func (s Scope) Covers(launch Scope) bool {
	return within(s.CapacityType, launch.CapacityType) && within(s.InstanceType, launch.InstanceType) &&
		within(s.Zone, launch.Zone) && within(s.Subnet, launch.Subnet) && within(s.Tenancy, launch.Tenancy) &&
		within(s.Reservation, launch.Reservation) && within(s.Provisioner, launch.Provisioner)
}

func within[T ~string](scope, value T) bool { return scope == "" || scope == value }
