// Package storage follows claims, volumes and StorageClasses, and works out what a pod's volumes require of its node.
// Table holds the objects. Start reading at Table.Resolve.
package storage

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// User is the caller's handle for a pod that mounts claims.
type User interface {
	comparable
	// Pod returns the pod's current state, or nil before it has one.
	Pod() *cluster.Pod
}

// Table holds claims, volumes and classes, and knows which pods depend on each.
type Table[U User] struct {
	simulateBinding bool
	claims          collections.Store[*corev1.PersistentVolumeClaim]
	volumes         collections.Store[*corev1.PersistentVolume]
	classes         collections.Store[*storagev1.StorageClass]
	// users holds the pods that name each claim, and claimsOf the claims that name each volume.
	users    collections.Index[types.NamespacedName, U]
	claimsOf collections.Index[string, types.NamespacedName]
	// reserved holds the volumes whose claimRef names each claim, and static holds those with no claimRef.
	reserved   collections.Index[types.NamespacedName, string]
	static     staticVolumes
	capacities capacityTable
	drivers    collections.Store[*storagev1.CSIDriver]
	// registrations counts the CSINodes that list each driver.
	registrations map[string]int
	csiNodes      collections.Store[*storagev1.CSINode]
}

// Mount is one of a pod's volumes that affects its placement.
type Mount struct {
	claim types.NamespacedName
	// template is set for a generic ephemeral volume, whose claim is made after the pod.
	template *corev1.PersistentVolumeClaimTemplate
	// ebsVolume is set instead for an EBS volume that the pod names itself.
	ebsVolume string
}

// NewTable returns an empty Table. With simulateBinding, it assumes what the PersistentVolume controller would do.
func NewTable[U User](simulateBinding bool) Table[U] {
	return Table[U]{
		simulateBinding: simulateBinding,
		static:          staticVolumes{drivers: map[string]map[string]int{}},
		registrations:   map[string]int{},
	}
}

// MountsOf returns a pod's mounts. It stops at one more than maxVolumes, which is enough to reject the pod.
func MountsOf(pod *corev1.Pod, podName string) []Mount {
	var mounts []Mount
	named := func(claim string) types.NamespacedName {
		return types.NamespacedName{Namespace: pod.Namespace, Name: claim}
	}
	for i := 0; i < len(pod.Spec.Volumes) && len(mounts) <= maxVolumes; i++ {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			mounts = append(mounts, Mount{claim: named(volume.PersistentVolumeClaim.ClaimName)})
		case volume.Ephemeral != nil:
			mounts = append(mounts, Mount{claim: named(podName + "-" + volume.Name), template: volume.Ephemeral.VolumeClaimTemplate})
		case volume.AWSElasticBlockStore != nil:
			mounts = append(mounts, Mount{ebsVolume: volume.AWSElasticBlockStore.VolumeID})
		}
	}
	return mounts
}

// Apply records an object or its deletion. It returns the pods whose volumes must be resolved again, and whether the
// result of List has changed.
func (s *Table[U]) Apply(object runtime.Object, gone bool) (affected sets.Set[U], listChanged bool) {
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return s.applyClaim(object, gone), false
	case *corev1.PersistentVolume:
		return s.applyVolume(object, gone)
	case *storagev1.CSIStorageCapacity:
		s.capacities.apply(object, gone)
		return nil, true
	case *storagev1.CSINode:
		driversChanged := s.register(object, gone)
		if !driversChanged {
			return nil, false
		}
	case *storagev1.StorageClass:
		s.classes.Apply(object, gone)
	case *storagev1.CSIDriver:
		s.drivers.Apply(object, gone)
	}
	return s.allUsers(), false
}

func (s *Table[U]) applyVolume(object *corev1.PersistentVolume, gone bool) (affected sets.Set[U], listChanged bool) {
	affected = sets.Set[U]{}
	old := s.volumes.Apply(object, gone)
	if old != nil && old.Spec.ClaimRef != nil {
		s.reserved.Remove(claimRefOf(old), old.Name)
		maps.Copy(affected, s.users[claimRefOf(old)])
	}
	if !gone && object.Spec.ClaimRef != nil {
		s.reserved.Add(claimRefOf(object), object.Name)
		maps.Copy(affected, s.users[claimRefOf(object)])
	}
	for claim := range s.claimsOf[object.Name] {
		maps.Copy(affected, s.users[claim])
	}
	listChanged, driversChanged := s.static.apply(object, gone)
	if driversChanged {
		affected = s.allUsers()
	}
	return affected, listChanged
}

// applyClaim returns the pods whose volumes may have changed.
func (s *Table[U]) applyClaim(claim *corev1.PersistentVolumeClaim, gone bool) sets.Set[U] {
	name := collections.NameOf(claim)
	if old := s.claims.Apply(claim, gone); old != nil {
		s.claimsOf.Remove(old.Spec.VolumeName, name)
	}
	if !gone {
		s.claimsOf.Add(claim.Spec.VolumeName, name)
	}
	return s.users[name]
}

func claimRefOf(object *corev1.PersistentVolume) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Spec.ClaimRef.Namespace, Name: object.Spec.ClaimRef.Name}
}

// register records a CSINode, and reports whether a driver has appeared on its first node or left its last.
func (s *Table[U]) register(node *storagev1.CSINode, gone bool) (changed bool) {
	count := func(node *storagev1.CSINode, change int) {
		for _, driver := range node.Spec.Drivers {
			firstOrLast := collections.AddCount(s.registrations, driver.Name, change)
			changed = changed || firstOrLast
		}
	}
	if !gone {
		count(node, 1)
	}
	if old := s.csiNodes.Apply(node, gone); old != nil {
		count(old, -1)
	}
	return changed
}

func (s *Table[U]) allUsers() sets.Set[U] {
	all := sets.Set[U]{}
	for _, users := range s.users {
		maps.Copy(all, users)
	}
	return all
}

// List returns the static volumes and the capacities that unbound claims can use.
func (s *Table[U]) List() cluster.Storage {
	return cluster.Storage{Volumes: s.static.list(), Capacities: s.capacities.list()}
}

// Remount records that a pod's mounts have changed from old to next.
func (s *Table[U]) Remount(user U, old, next []Mount) {
	for _, m := range old {
		s.users.Remove(m.claim, user)
	}
	for _, m := range next {
		if m.ebsVolume == "" {
			s.users.Add(m.claim, user)
		}
	}
}

// CompetingPods returns the pending pods that want any ReadWriteOncePod claim among these mounts.
func (s *Table[U]) CompetingPods(mounts []Mount) sets.Set[U] {
	var rivals sets.Set[U]
	for _, m := range mounts {
		if claim := s.claims[m.claim]; claim == nil || !isExclusive(claim) {
			continue
		}
		if rivals == nil {
			rivals = sets.Set[U]{}
		}
		for user := range s.users[m.claim] {
			if user.Pod().NodeName == "" {
				rivals.Insert(user)
			}
		}
	}
	return rivals
}

func isExclusive(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

func (s *Table[U]) inUseByOther(claim types.NamespacedName, pod *cluster.Pod) bool {
	for user := range s.users[claim] {
		if user.Pod() != nil && user.Pod().NodeName != "" && user.Pod().Name != pod.Name {
			return true
		}
	}
	return false
}
