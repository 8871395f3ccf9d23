package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

// Volumes is what a pod's persistent volumes ask of a node.
type Volumes struct {
	// Topology holds selectors that must all match the node. They come from the bound volumes, and from any node that a
	// claim is already being provisioned for.
	Topology []*corev1.NodeSelector
	// Claims are those that wait for the pod's node, smallest first. For a running pod they include its successor's
	// ephemeral volumes.
	Claims []*Claim
	// Exclusive names the claims that are ReadWriteOncePod.
	Exclusive []types.NamespacedName
	// Attachments are the volumes of CSI drivers. They count against a node's limit for their driver, once for each ID.
	Attachments []Attachment
	// Unbound is true when a claim waits for its first consumer, so only kube-scheduler may bind the pod.
	Unbound bool
	// SingleNode is true when a volume outlives the pod and cannot be used from two nodes at once.
	SingleNode bool
	// Problem says why no node would help, such as a missing claim.
	Problem string
}

// Attachment is one volume of a CSI driver. Its ID is the PersistentVolume's name, where there is one.
type Attachment struct{ Driver, ID string }

// Claim is a PersistentVolumeClaim that gets its volume once its pod has a node. It takes a static volume if one matches
// there, and otherwise a newly provisioned one.
type Claim struct {
	Name  types.NamespacedName
	Class string
	// Size is the request in bytes.
	Size int64
	// Reserved is the volume whose claimRef names the claim, or nil. If it is set, the claim takes no other static
	// volume.
	Reserved *VolumeSet
	// Provisioning is nil when the class does not provision volumes.
	Provisioning *Provisioning
	// NodeSelected is true once kube-scheduler has chosen a node to provision it for. It then takes no static volume.
	NodeSelected bool

	// Request is the claim with only the fields that Match reads.
	Request *corev1.PersistentVolumeClaim
}

// Provisioning says where a StorageClass can provision volumes.
type Provisioning struct {
	// Topology is its allowedTopologies, and nil for anywhere.
	Topology *corev1.NodeSelector
	// ChecksCapacity is true when its driver publishes CSIStorageCapacity objects, one of which must have room.
	ChecksCapacity bool
	// Zonal is true when its volumes are known to serve only the zone that they are made in.
	Zonal bool
}

// Match returns the smallest volume of a set that suits the claim and is not taken, or nil.
func (c *Claim) Match(set *VolumeSet, taken map[string]*corev1.PersistentVolume) *corev1.PersistentVolume {
	const delayBinding, attributesClasses = true, true
	// A set's volumes have no node affinity of their own, so any node will do. A selector that is not valid matches nothing.
	match, _ := volume.FindMatchingVolume(c.Request, set.Volumes, anyNode, taken, delayBinding, attributesClasses)
	return match
}

var anyNode = &corev1.Node{}

// Storage is what unbound claims can be bound to, by StorageClass name.
type Storage struct {
	// Volumes holds the static volumes that are available to any claim.
	Volumes    map[string][]*VolumeSet
	Capacities map[string][]Capacity
}

// VolumeSet is a group of static volumes that the same nodes can use.
type VolumeSet struct {
	// Affinity is nil for any node.
	Affinity *corev1.NodeSelector
	// Zones is the selector implied by their zone and region labels, or nil. kube-scheduler applies it only to a bound
	// volume.
	Zones *corev1.NodeSelector
	// Volumes have only the fields that matching reads, and are sorted by name.
	Volumes []*corev1.PersistentVolume
}

// Capacity is a CSIStorageCapacity.
type Capacity struct {
	// Nodes is nil for any node.
	Nodes *corev1.NodeSelector
	// Size is the largest volume that can be made for them, in bytes.
	Size int64
}

// EBSDriver is the name of the CSI driver for EBS.
const EBSDriver = "ebs.csi.aws.com"
