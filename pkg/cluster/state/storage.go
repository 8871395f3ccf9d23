package state

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// storage holds claims, volumes and classes, and knows which pods depend on each.
type storage struct {
	simulateBinding bool
	claims          store[*corev1.PersistentVolumeClaim]
	volumes         store[*corev1.PersistentVolume]
	classes         store[*storagev1.StorageClass]
	// users holds the pods that name each claim, and claimsOf the claims that name each volume.
	users    index[types.NamespacedName, *podEntry]
	claimsOf index[string, types.NamespacedName]
	// reserved holds the volumes that name each claim, and premade those that name none.
	reserved   index[types.NamespacedName, string]
	static     staticVolumes
	capacities capacityTable
	drivers    store[*storagev1.CSIDriver]
	// registrations counts the CSINodes that list each driver.
	registrations map[string]int
	csiNodes      store[*storagev1.CSINode]
}

const maxVolumes = 256

// mount is one of a pod's volumes that bears on its placement.
type mount struct {
	claim types.NamespacedName
	// template is set for a generic ephemeral volume, whose claim is made after the pod.
	template *corev1.PersistentVolumeClaimTemplate
	// ebsVolume is set instead for an EBS volume that the pod names itself.
	ebsVolume string
}

func newStorage(simulateBinding bool) storage {
	return storage{
		simulateBinding: simulateBinding,
		claims:          store[*corev1.PersistentVolumeClaim]{},
		volumes:         store[*corev1.PersistentVolume]{},
		classes:         store[*storagev1.StorageClass]{},
		users:           index[types.NamespacedName, *podEntry]{},
		claimsOf:        index[string, types.NamespacedName]{},

		reserved:      index[types.NamespacedName, string]{},
		static:        staticVolumes{volumes: store[*corev1.PersistentVolume]{}, drivers: map[string]map[string]int{}},
		capacities:    capacityTable{objects: store[*storagev1.CSIStorageCapacity]{}},
		drivers:       store[*storagev1.CSIDriver]{},
		registrations: map[string]int{},
		csiNodes:      store[*storagev1.CSINode]{},
	}
}

// mountsOf stops at the first that is too many.
func mountsOf(pod *corev1.Pod, podName string) []mount {
	var mounts []mount
	named := func(claim string) types.NamespacedName {
		return types.NamespacedName{Namespace: pod.Namespace, Name: claim}
	}
	for i := 0; i < len(pod.Spec.Volumes) && len(mounts) <= maxVolumes; i++ {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			mounts = append(mounts, mount{claim: named(volume.PersistentVolumeClaim.ClaimName)})
		case volume.Ephemeral != nil:
			mounts = append(mounts, mount{claim: named(podName + "-" + volume.Name), template: volume.Ephemeral.VolumeClaimTemplate})
		case volume.AWSElasticBlockStore != nil:
			mounts = append(mounts, mount{ebsVolume: volume.AWSElasticBlockStore.VolumeID})
		}
	}
	return mounts
}

func (s *Cache) applyStorage(object runtime.Object, gone bool) Change {
	t := &s.storage
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return s.resolveVolumes(t.applyClaim(object, gone))
	case *corev1.PersistentVolume:
		return s.applyVolume(object, gone)
	case *storagev1.CSIStorageCapacity:
		t.capacities.apply(object, gone)
		return Other
	case *storagev1.CSINode:
		if !t.register(object, gone) {
			return 0
		}
	case *storagev1.StorageClass:
		t.classes.apply(object, gone)
	case *storagev1.CSIDriver:
		t.drivers.apply(object, gone)
	}
	return s.resolveVolumes(t.allUsers())
}

// applyClaim returns the pods whose volumes may have changed.
func (s *storage) applyClaim(claim *corev1.PersistentVolumeClaim, gone bool) sets.Set[*podEntry] {
	name := nameOf(claim)
	if old := s.claims.apply(claim, gone); old != nil {
		s.claimsOf.remove(old.Spec.VolumeName, name)
	}
	if !gone {
		s.claimsOf.add(claim.Spec.VolumeName, name)
	}
	return s.users[name]
}

func (s *Cache) applyVolume(object *corev1.PersistentVolume, gone bool) Change {
	t, affected := &s.storage, sets.Set[*podEntry]{}
	if old := t.volumes.apply(object, gone); old != nil && old.Spec.ClaimRef != nil {
		t.reserved.remove(claimRefOf(old), old.Name)
		maps.Copy(affected, t.users[claimRefOf(old)])
	}
	if !gone && object.Spec.ClaimRef != nil {
		t.reserved.add(claimRefOf(object), object.Name)
		maps.Copy(affected, t.users[claimRefOf(object)])
	}
	for claim := range t.claimsOf[object.Name] {
		maps.Copy(affected, t.users[claim])
	}
	changed, driversChanged := t.static.apply(object, gone)
	if driversChanged {
		affected = t.allUsers()
	}
	if changed {
		return Other | s.resolveVolumes(affected)
	}
	return s.resolveVolumes(affected)
}

func claimRefOf(object *corev1.PersistentVolume) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Spec.ClaimRef.Namespace, Name: object.Spec.ClaimRef.Name}
}

// register reports whether a driver has come to its first node, or left its last.
func (s *storage) register(node *storagev1.CSINode, gone bool) (changed bool) {
	count := func(node *storagev1.CSINode, change int) {
		for _, driver := range node.Spec.Drivers {
			changed = addCount(s.registrations, driver.Name, change) || changed
		}
	}
	if !gone {
		count(node, 1)
	}
	if old := s.csiNodes.apply(node, gone); old != nil {
		count(old, -1)
	}
	return changed
}

func (s *storage) allUsers() sets.Set[*podEntry] {
	all := sets.Set[*podEntry]{}
	for _, users := range s.users {
		maps.Copy(all, users)
	}
	return all
}

func (s *storage) list() cluster.Storage {
	return cluster.Storage{Volumes: s.static.list(), Capacities: s.capacities.list()}
}

func (s *storage) remount(entry *podEntry, mounts []mount) {
	for _, m := range entry.mounts {
		s.users.remove(m.claim, entry)
	}
	for _, m := range mounts {
		if m.ebsVolume == "" {
			s.users.add(m.claim, entry)
		}
	}
	entry.mounts = mounts
}

// competingPods returns the pending pods that want one of these claims, where only one pod may use it.
func (s *storage) competingPods(mounts []mount) sets.Set[*podEntry] {
	var rivals sets.Set[*podEntry]
	for _, m := range mounts {
		if claim := s.claims[m.claim]; claim == nil || !isExclusive(claim) {
			continue
		}
		if rivals == nil {
			rivals = sets.Set[*podEntry]{}
		}
		for user := range s.users[m.claim] {
			if user.pod.NodeName == "" {
				rivals.Insert(user)
			}
		}
	}
	return rivals
}

func isExclusive(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

func (s *storage) inUseByOther(claim types.NamespacedName, pod *cluster.Pod) bool {
	for user := range s.users[claim] {
		if user.pod != nil && user.pod.NodeName != "" && user.pod.Name != pod.Name {
			return true
		}
	}
	return false
}
