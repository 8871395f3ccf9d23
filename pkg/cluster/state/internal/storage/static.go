package storage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// staticVolumes holds the statically provisioned volumes that are available to any claim.
type staticVolumes struct {
	volumes collections.Store[*corev1.PersistentVolume]
	// drivers counts each class's volumes by their CSI driver, which is "" for none.
	drivers map[string]map[string]int
	// sets is nil when it must be made again.
	sets map[string][]*cluster.VolumeSet
}

// apply reports whether the table has changed, and whether a class's drivers have.
func (t *staticVolumes) apply(object *corev1.PersistentVolume, gone bool) (changed, driversChanged bool) {
	available := !gone && object.Spec.ClaimRef == nil && object.DeletionTimestamp == nil && object.Status.Phase == corev1.VolumeAvailable
	old := t.volumes.Apply(object, !available)
	if old == nil && !available {
		return false, false
	}
	t.sets = nil
	if available {
		driversChanged = t.count(object, 1)
	}
	if old != nil {
		lastOfDriver := t.count(old, -1)
		driversChanged = driversChanged || lastOfDriver
	}
	return true, driversChanged
}

func (t *staticVolumes) count(object *corev1.PersistentVolume, change int) bool {
	class := volume.GetPersistentVolumeClass(object)
	if t.drivers[class] == nil {
		t.drivers[class] = map[string]int{}
	}
	changed := collections.AddCount(t.drivers[class], driverOf(object), change)
	if len(t.drivers[class]) == 0 {
		delete(t.drivers, class)
	}
	return changed
}

func (t *staticVolumes) has(class string) bool { return len(t.drivers[class]) > 0 }

// driverOf returns the CSI driver that all of a class's volumes have, or "".
func (t *staticVolumes) driverOf(class string) string {
	if drivers := t.drivers[class]; len(drivers) == 1 {
		return lo.Keys(drivers)[0]
	}
	return ""
}

func volumeSetOf(object *corev1.PersistentVolume) *cluster.VolumeSet {
	spec := &object.Spec
	return &cluster.VolumeSet{Affinity: affinityOf(object), Zones: zonesOf(object), Volumes: []*corev1.PersistentVolume{{
		ObjectMeta: metav1.ObjectMeta{Name: object.Name, Labels: object.Labels, DeletionTimestamp: object.DeletionTimestamp},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: volume.GetPersistentVolumeClass(object), Capacity: spec.Capacity, AccessModes: spec.AccessModes,
			VolumeMode: spec.VolumeMode, VolumeAttributesClassName: spec.VolumeAttributesClassName, ClaimRef: spec.ClaimRef,
		},
		Status: corev1.PersistentVolumeStatus{Phase: object.Status.Phase},
	}}}
}

func (t *staticVolumes) list() map[string][]*cluster.VolumeSet {
	if t.sets != nil {
		return t.sets
	}
	type key struct{ class, affinity, zones string }
	byKey := map[key]*cluster.VolumeSet{}
	t.sets = map[string][]*cluster.VolumeSet{}
	for _, object := range t.volumes.Sorted() {
		own := volumeSetOf(object)
		k := key{volume.GetPersistentVolumeClass(object), own.Affinity.String(), own.Zones.String()}
		if set := byKey[k]; set != nil {
			set.Volumes = append(set.Volumes, own.Volumes...)
			continue
		}
		byKey[k] = own
		t.sets[k.class] = append(t.sets[k.class], own)
	}
	return t.sets
}

// capacityTable holds the CSIStorageCapacity objects.
type capacityTable struct {
	objects collections.Store[*storagev1.CSIStorageCapacity]
	// byClass is nil when it must be made again.
	byClass map[string][]cluster.Capacity
}

func (t *capacityTable) apply(object *storagev1.CSIStorageCapacity, gone bool) {
	t.objects.Apply(object, gone)
	t.byClass = nil
}

func (t *capacityTable) list() map[string][]cluster.Capacity {
	if t.byClass != nil {
		return t.byClass
	}
	t.byClass = map[string][]cluster.Capacity{}
	for _, object := range t.objects.Sorted() {
		if object.NodeTopology == nil {
			continue // No node can use it.
		}
		capacity := cluster.Capacity{Nodes: nodesSelectedBy(object.NodeTopology)}
		if size := cmp.Or(object.MaximumVolumeSize, object.Capacity); size != nil {
			capacity.Size = size.Value()
		}
		t.byClass[object.StorageClassName] = append(t.byClass[object.StorageClassName], capacity)
	}
	return t.byClass
}

// nodesSelectedBy returns nil for a selector that every node matches.
func nodesSelectedBy(selector *metav1.LabelSelector) *corev1.NodeSelector {
	var all []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		values := []string{selector.MatchLabels[key]}
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
	}
	for _, e := range selector.MatchExpressions {
		all = append(all, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
	}
	if len(all) == 0 {
		return nil
	}
	return selectorOf(corev1.NodeSelectorTerm{MatchExpressions: all})
}
