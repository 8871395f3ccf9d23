package cluster

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Pod is what decisions need to know of a pod. Finished pods are left out of snapshots.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Shape           *Shape
	// Successor is the shape of the pod that its controller would make in its place. It is nil when that is its own.
	Successor *Shape
	// Volumes is nil for a pod with no persistent volume.
	Volumes *Volumes
	Created time.Time
	// NodeName is empty while it is pending. It is set as soon as a binding is assumed.
	NodeName string
	// Assumed is true while our binding has not shown in the cache.
	Assumed bool
	// Unschedulable is true once kube-scheduler has found no node for it, and for any pending pod in a file.
	Unschedulable bool
	// Gated is true while it has scheduling gates.
	Gated bool
	// TargetNode is the node that a DaemonSet's pod can go to, while it is pending or assumed.
	TargetNode string
	// NominatedNode is where it is preempting other pods.
	NominatedNode string
	Ready         bool
	// Starting is true while its phase is Pending, in which no disruption budget protects it.
	Starting bool
	// DeletedAt is when its grace period ends, and zero unless it is terminating.
	DeletedAt   time.Time
	GracePeriod time.Duration
	// Disrupted is true while it terminates because it was evicted or preempted, and not because it was deleted.
	Disrupted bool
	// Owner is its controller, and zero when it has none. A static pod's is the Node.
	Owner Owner
	// CustomOwner is true when that controller is a custom resource, whose kind may be named like a built-in one.
	CustomOwner bool
	// RunsOnce is true when its restart policy lets it end by itself.
	RunsOnce bool
	// Released is true once its ReplicaSet has been made to let it go, so that its successor starts. Owner still names it.
	Released bool
	// Annotations holds only the ones that bear on disruption.
	Annotations map[string]string
}

// Owner names a pod's controller.
type Owner struct{ Kind, Name string }

// Key returns namespace/name.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Terminating reports whether the pod has been deleted and has not gone yet.
func (p *Pod) Terminating() bool { return !p.DeletedAt.IsZero() }

// BelongsToNode reports whether it is a daemon or a static pod, which goes with its node.
func (p *Pod) BelongsToNode() bool {
	return isDaemon(p.Owner, p.Annotations) || p.Owner.Kind == kindNode
}

func isDaemon(owner Owner, annotations map[string]string) bool {
	return owner.Kind == kindDaemonSet || (len(annotations) > 0 && annotations[v1alpha1.AnnotationDaemonPod] == "true")
}

// NextShape returns the shape that needs room if the pod is to go somewhere: a running pod's successor's, or its own.
func (p *Pod) NextShape() *Shape {
	if p.Successor != nil {
		return p.Successor
	}
	return p.Shape
}

// AsSuccessor returns the pod with its NextShape. That is a copy only if the two differ.
func (p *Pod) AsSuccessor() *Pod {
	if p.Successor == nil {
		return p
	}
	next := *p
	next.Shape, next.Successor = p.Successor, nil
	return &next
}

// Moves reports whether the pod needs another node when its own goes.
func (p *Pod) Moves() bool { return !p.BelongsToNode() && !p.Terminating() && !p.Released }

// IsJob reports whether the pod runs to completion, under a Job or another batch controller.
func (p *Pod) IsJob() bool {
	return p.Owner.Kind == "Job" || p.Owner.Kind == "CronJob" || (p.RunsOnce && !p.BelongsToNode())
}

// SafeToEvict reports whether the pod's owner lets it go though it is a Job's, a lone replica or has no controller.
func (p *Pod) SafeToEvict() bool {
	return strings.EqualFold(p.Annotations[v1alpha1.AnnotationSafeToEvict], "true")
}

// Shape is what pods that schedule alike have in common. Within a snapshot, equal shapes are one pointer.
type Shape struct {
	// ID is a hash of the rest, but for the zone and region labels that Kubernetes adds as it binds a pod.
	// Machines store it, so it must not change between releases.
	ID        string
	Namespace string
	Labels    labels.Set
	// Needs is shared by shapes that differ only in their namespace or labels.
	*Needs
}

// Needs is what a pod asks of a node. Within a snapshot, equal needs are one pointer.
type Needs struct {
	// Requests is counted as kube-scheduler counts it, with Pods at 1.
	Requests     catalog.Resources
	NodeSelector map[string]string
	// Affinity and Spread are as the pod has them, with matchLabelKeys merged into the selectors.
	Affinity    *corev1.Affinity
	Spread      []corev1.TopologySpreadConstraint
	Tolerations []corev1.Toleration
	// HostPorts is sorted.
	HostPorts []HostPort
	Priority  int32
	// OtherScheduler is the scheduler's name, when that is not the default one.
	OtherScheduler string
	// Unsupported says why no node can be planned for the pod, such as a resource claim.
	Unsupported string
	// Complexity is zero for all but very elaborate rules.
	Complexity Complexity
}

// AnyAddress is the IP of a HostPort that takes all of a node's addresses.
const AnyAddress = "0.0.0.0"

// HostPort is a port that a pod takes on its node.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// Compare orders ports by number, protocol and address.
func (p HostPort) Compare(other HostPort) int {
	return cmp.Or(cmp.Compare(p.Port, other.Port), cmp.Compare(p.Protocol, other.Protocol), cmp.Compare(p.IP, other.IP))
}

// Volumes is what a pod's persistent volumes ask of a node.
type Volumes struct {
	// Topology must all match the node: it is what the bound volumes ask, and the node that a claim is being provisioned for.
	Topology []*corev1.NodeSelector
	// Claims are the ones that wait for the pod's node, smallest first. For a running pod they include its successor's
	// ephemeral volumes.
	Claims []*Claim
	// Exclusive names the claims that are ReadWriteOncePod.
	Exclusive []types.NamespacedName
	// Attachments are the volumes of CSI drivers. They count against a node's limit for their driver, once for each ID.
	Attachments []Attachment
	// Unbound is true when a claim waits for its first consumer, so only kube-scheduler may bind the pod.
	Unbound bool
	// SingleNode is true when one of them outlives the pod, and cannot be used from two nodes at once.
	SingleNode bool
	// Problem says why no node would help, such as a missing claim.
	Problem string
}

// Attachment is one volume of a CSI driver. Its ID is the PersistentVolume's name, where there is one.
type Attachment struct{ Driver, ID string }

// Daemon is a DaemonSet, or a static pod or other daemon that nodes of some kind have been seen to run.
type Daemon struct {
	Name string
	// Shape has the tolerations that the DaemonSet controller adds, and the namespace's default requests.
	Shape *Shape
	// MakesNoPods is true for one in a file whose status says that it should have pods, and has none.
	MakesNoPods bool
	// CustomNetworking is true for a VPC CNI that gives pods the addresses of other subnets than their node's.
	CustomNetworking bool
}

// Owns reports whether a pod is one of the daemon's.
func (d *Daemon) Owns(pod *Pod) bool {
	return pod.Owner.Name == d.Name && pod.Namespace == d.Shape.Namespace
}
