package state

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/storage"
)

type podTable struct {
	entries map[types.NamespacedName]*podEntry
	// pending leaves out the pods of DaemonSets, which are in pendingDaemons.
	pending, pendingDaemons collections.SortedList[cluster.Pod]
	// workloads are expanded at the next Snapshot, when every object that affects their admission has been read.
	workloads []workload
	// pendingByReplicaSet is nil until it is asked for, and again whenever a pending pod changes.
	pendingByReplicaSet map[types.NamespacedName][]*cluster.Pod
}

type podEntry struct {
	// pod is replaced, never changed, since snapshots share it.
	pod    *cluster.Pod
	shape  *internedShape
	mounts []storage.Mount
	// unadmitted is the object or template, for a pod that no API server has seen.
	unadmitted *corev1.Pod
	// object is nil for the replicas of a workload in a file.
	object *corev1.Pod
	// created is the pod's shape straight after admission. It is nil unless we saw the pod before it had a node.
	created   *cluster.Shape
	successor *internedShape
}

// Pod implements storage.User.
func (e *podEntry) Pod() *cluster.Pod { return e.pod }

func newPodTable() podTable {
	empty := collections.SortedList[cluster.Pod]{Compare: comparePods}
	return podTable{entries: map[types.NamespacedName]*podEntry{}, pending: empty, pendingDaemons: empty}
}

func comparePods(a, b *cluster.Pod) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}

func podName(p *cluster.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// Assume counts a pending pod as bound to a node, until the informer confirms it or Forget is called.
func (s *Cache) Assume(pod *cluster.Pod, node string) {
	s.rebind(pod, node, func(stored *cluster.Pod) bool { return stored.NodeName == "" })
}

// Forget undoes Assume. It does nothing once the informer has confirmed the binding.
func (s *Cache) Forget(pod *cluster.Pod) {
	s.rebind(pod, "", func(stored *cluster.Pod) bool { return stored.Assumed })
}

func (s *Cache) rebind(pod *cluster.Pod, node string, applies func(stored *cluster.Pod) bool) {
	s.change(func() Change {
		entry := s.pods.entries[podName(pod)]
		if entry == nil || entry.pod.UID != pod.UID || !applies(entry.pod) {
			return 0
		}
		next := *entry.pod
		next.NodeName, next.Assumed = node, node != ""
		next.Volumes = s.storage.Resolve(&next, entry.mounts)
		return s.publishPod(entry, &next) | s.resolveVolumes(s.storage.CompetingPods(entry.mounts))
	})
}

func (s *Cache) applyPod(object *corev1.Pod, gone bool) Change {
	name := collections.NameOf(object)
	entry := s.pods.entries[name]
	if gone || !occupiesOrNeedsNode(object) {
		if entry == nil {
			return 0
		}
		delete(s.pods.entries, name)
		s.recordPodEnd(entry.pod, object)
		return s.removePod(entry)
	}
	if entry == nil {
		entry = &podEntry{}
		s.pods.entries[name] = entry
	}
	entry.unadmitted = nil
	if s.options.Offline && object.UID == "" {
		entry.unadmitted = object
		object = s.admitFromFile(object)
	}
	pod := podOf(object, s.options.Offline)
	if stored := entry.pod; stored != nil && stored.Assumed && stored.UID == pod.UID && pod.NodeName == "" {
		pod.NodeName, pod.Assumed = stored.NodeName, true
	}
	shape := s.shapeOf(object, pod.Owner)
	if entry.pod == nil || entry.pod.UID != pod.UID {
		entry.created = nil
		if pod.UID != "" && pod.NodeName == "" {
			entry.created = shape.Shape
		}
	}
	entry.object = object
	return s.setPod(entry, pod, shape, storage.MountsOf(object, pod.Name))
}

// occupiesOrNeedsNode reports whether a pod belongs in Snapshots. A pending daemon pod is kept only so that it can be
// bound to its target node. Its room is counted through its DaemonSet.
func occupiesOrNeedsNode(pod *corev1.Pod) bool {
	if phase := pod.Status.Phase; phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		return false
	}
	if pod.Spec.NodeName != "" {
		return true
	}
	return pod.DeletionTimestamp == nil && (!cluster.IsDaemon(ownerOf(pod), pod.Annotations) || targetNodeOf(pod) != "")
}

func (s *Cache) shapeOf(pod *corev1.Pod, owner cluster.Owner) *internedShape {
	needs := cluster.NeedsOf(pod)
	if cluster.IsDaemon(owner, pod.Annotations) && needs.Affinity != nil {
		// Its node affinity names its node, which would give every one of them a shape of its own.
		needs.Affinity = &corev1.Affinity{PodAffinity: needs.Affinity.PodAffinity, PodAntiAffinity: needs.Affinity.PodAntiAffinity}
	}
	return s.shapes.acquire(pod.Namespace, pod.Labels, &needs)
}

// setPod publishes a pod with its shape and volumes. It takes over the caller's reference to the shape.
func (s *Cache) setPod(entry *podEntry, pod *cluster.Pod, shape *internedShape, mounts []storage.Mount) Change {
	s.shapes.release(entry.shape)
	stored := entry.storedMounts()
	var next []storage.Mount
	if pod.NodeName != "" {
		next = mounts
	}
	s.storage.Remount(entry, entry.mounts, mounts)
	entry.mounts = mounts
	entry.shape, pod.Shape = shape, shape.Shape
	pod.Volumes = s.storage.Resolve(pod, mounts)
	s.followOwner(entry, entry.pod, pod)
	s.setSuccessor(entry, pod)
	change := s.publishPod(entry, pod)
	if slices.Equal(stored, next) {
		return change
	}
	return change | s.resolveVolumes(s.storage.CompetingPods(slices.Concat(stored, next)))
}

func (s *Cache) removePod(entry *podEntry) Change {
	stored := entry.storedMounts()
	s.shapes.release(entry.shape, entry.successor)
	s.storage.Remount(entry, entry.mounts, nil)
	s.followOwner(entry, entry.pod, nil)
	return s.publishPod(entry, nil) | s.resolveVolumes(s.storage.CompetingPods(stored))
}

// storedMounts returns the mounts that could block other pods. A pod holds none until it is bound.
func (e *podEntry) storedMounts() []storage.Mount {
	if e.pod == nil || e.pod.NodeName == "" {
		return nil
	}
	return e.mounts
}

func (s *Cache) applyStorage(object runtime.Object, gone bool) Change {
	affected, listChanged := s.storage.Apply(object, gone)
	change := s.resolveVolumes(affected)
	if listChanged {
		change |= Other
	}
	return change
}

func (s *Cache) resolveVolumes(entries sets.Set[*podEntry]) Change {
	var change Change
	for entry := range entries {
		next := *entry.pod
		next.Volumes = s.storage.Resolve(&next, entry.mounts)
		change |= s.publishPod(entry, &next)
	}
	return change
}

// publishPod replaces the pod that Snapshots show for an entry. A nil pod removes it.
func (s *Cache) publishPod(entry *podEntry, next *cluster.Pod) Change {
	old := entry.pod
	if old != nil && next != nil && samePod(old, next) {
		return 0
	}
	entry.pod = next
	moved := old == nil || next == nil || old.NodeName != next.NodeName || old.UID != next.UID
	moved = moved || old.Terminating() != next.Terminating()
	var change Change
	if next != nil {
		change |= s.relist(next, nil, next, moved)
	}
	if old != nil {
		change |= s.relist(old, old, nil, moved)
	}
	s.trackPendingDaemon(old, next)
	s.requests.followPod(entry, old, next)
	return change | s.preferences.followPod(old, next)
}

// relist edits the list that the pod belongs in: a pending list, or its node's.
func (s *Cache) relist(pod, remove, add *cluster.Pod, moved bool) Change {
	if pod.NodeName == "" {
		list := &s.pods.pending
		if pod.TargetNode != "" {
			list = &s.pods.pendingDaemons
		}
		list.Replace(remove, add)
		s.pods.pendingByReplicaSet = nil
		return PendingPods
	}
	s.nodes.edit(pod.NodeName, func(entry *nodeEntry) {
		entry.pods.Replace(remove, add)
		entry.podsMoved = entry.podsMoved || moved && !pod.BelongsToNode()
	})
	return BoundPods
}

func samePod(p *cluster.Pod, other *cluster.Pod) bool {
	return p.UID == other.UID && p.Shape == other.Shape && p.NodeName == other.NodeName && p.Assumed == other.Assumed &&
		p.Unschedulable == other.Unschedulable && p.Gated == other.Gated && p.NominatedNode == other.NominatedNode &&
		p.Ready == other.Ready && p.Starting == other.Starting && p.Owner == other.Owner && p.Released == other.Released &&
		p.Disrupted == other.Disrupted && slices.Equal(p.ClaimNames, other.ClaimNames) &&
		p.Created.Equal(other.Created) && p.DeletedAt.Equal(other.DeletedAt) && p.GracePeriod == other.GracePeriod &&
		p.Successor == other.Successor && maps.Equal(p.Annotations, other.Annotations) && reflect.DeepEqual(p.Volumes, other.Volumes)
}
