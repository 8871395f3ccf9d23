package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// NodeSource is somewhere that nodes can be bought.
type NodeSource struct {
	Name string
	// One of Provisioner and Pool is set. A pool is named Kind/name, and has one offering: what all of its
	// instances have. Its zone and capacity type are empty where they may differ.
	Provisioner *v1alpha1.Provisioner
	Pool        v1alpha1.Pool
	Weight      int32
	Limits      corev1.ResourceList
	Used        Usage
	// NotReady says why nothing can be bought from it at present.
	NotReady string
	// WhyEmpty says why its Menu has no offerings, even while NotReady has another reason.
	WhyEmpty string
	// Learned is what its status should record of what its nodes have shown.
	Learned []v1alpha1.LearnedCapacity
	// Menu stays the same pointer for as long as its content does, so what is derived from it can be kept.
	*OfferingSet
}

// OfferingSet is what a Supplier sells.
type OfferingSet struct {
	// Labels go on all of its nodes, and include the one that names the Supplier.
	Labels labels.Set
	// CustomLabels are the custom labels whose value each new node picks, sorted by key.
	CustomLabels []CustomLabel
	Taints       []corev1.Taint
	// MinValues are the requirements that have minValues.
	MinValues []v1alpha1.Requirement
	// Disks are the sizes that the pods' volume may be given, from the smallest. There are none where its size is fixed.
	Disks []Disk
	// Offerings meet the requirements, and have a price, an image and a subnet. They are sorted by type.
	Offerings []Offering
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
	// Sizing is shared by a Menu's offerings of one type.
	*TypeCapacity
	Zone, ZoneID string
	CapacityType v1alpha1.CapacityType
	// Price is the instance's alone, in dollars an hour, after the Provisioner's adjustments.
	Price float64
	// ListPrice is the price before those adjustments.
	ListPrice float64
	// Cost is what plans minimise: the price, the node's volumes and the node fee. A reserved instance is
	// paid for already, so it counts for almost nothing here.
	Cost float64
	// Reservation is the capacity reservation's id. Snapshot.ReservationRoom says how much of it is free.
	Reservation string
	// Unavailable says why it cannot be launched at present, such as a lack of capacity.
	Unavailable string
	// LastResort is set when that is only inferred from the failures of others. It is tried when nothing else will do.
	LastResort bool
}

// TypeCapacity is an instance type as one Supplier sets it up.
type TypeCapacity struct {
	Type *catalog.InstanceType
	// Labels are those that follow from the type and the region, and those that its nodes are known to get later.
	Labels labels.Set
	// Capacity counts against limits, with memory as EC2 advertises it so that no node turns out larger.
	// Allocatable is left for pods, daemons included.
	Capacity, Allocatable catalog.Resources
	// Disk is the one of the Menu's Disks that those figures and the cost are for. It is zero where the size is fixed.
	Disk Disk
	// MaxStorage is the allocatable ephemeral storage with the largest of them. It is 0 where requests do not grow the disk.
	MaxStorage int64
	// VolumeLimits holds the attachment limit of each CSI driver that has one.
	VolumeLimits map[string]int
	Overhead
	// OnlyForResources is set on an accelerator type that no requirement names: it is launched only for pods that
	// request one of these resources.
	OnlyForResources []corev1.ResourceName
	// OnlyByName is set on a high-memory or retired type that no requirement names: it is launched only for pods that name it.
	OnlyByName bool
	// Oversized is set on a type of more than MaxVCPUs when no requirement names a size: it is launched only for
	// pods that need or name such a size, or that request its accelerator.
	Oversized bool
}

// MaxVCPUs is the size that new nodes keep to by default, so that the loss of one takes few pods with it.
const MaxVCPUs = 32
