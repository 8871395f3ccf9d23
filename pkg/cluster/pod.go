package cluster

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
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
	// Hypothetical is true for a pending pod from a file. No scheduler is working on it, however old it is.
	Hypothetical bool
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
	return IsDaemon(p.Owner, p.Annotations) || p.Owner.Kind == KindNode
}

func IsDaemon(owner Owner, annotations map[string]string) bool {
	return owner.Kind == KindDaemonSet || (len(annotations) > 0 && annotations[v1alpha1.AnnotationDaemonPod] == "true")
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

const (
	KindDaemonSet = "DaemonSet"
	KindNode      = "Node"
)
