package random

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	objects "github.com/fleetwright/fleetwright/internal/testobjects"
)

// Metered is a CSI driver that publishes its capacity. It has no limit on attachments.
const Metered = "metered.example.com"

// MeteredDriver returns the CSIDriver of Metered.
func MeteredDriver() *storagev1.CSIDriver {
	return &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: Metered}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}}
}

// StorageClass draws a class, which may make no volumes or have a provisioner that is no CSI driver.
func (s Source) StorageClass(name string) *storagev1.StorageClass {
	class := objects.StaticClass(name)
	if s.Chance(50) {
		class = objects.StorageClass(name, One(s, nil, Some(s, Zones...))...)
		class.Provisioner = One(s, objects.EBS, Metered, Metered, "example.com/local-path")
	}
	if s.Chance(8) {
		class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	}
	return class
}

// size is seldom drawn twice, since kube-scheduler breaks ties in size by chance.
func (s Source) size(gibs ...int) corev1.ResourceList {
	return objects.Resources("storage", fmt.Sprintf("%dKi", One(s, gibs...)<<20+s.IntN(1<<19)))
}

func (s Source) accessMode() corev1.PersistentVolumeAccessMode {
	if s.Chance(15) {
		return One(s, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
	}
	return corev1.ReadWriteOnce
}

// Claim draws an unbound claim.
func (s Source) Claim(name, class string) *corev1.PersistentVolumeClaim {
	claim := objects.Claim(name, class)
	claim.Spec.Resources.Requests = s.size(1, 1, 4)
	claim.Spec.AccessModes[0] = s.accessMode()
	switch s.IntN(14) {
	case 0:
		claim.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 1:
		claim.Spec.VolumeAttributesClassName = new("fast")
	case 2, 3:
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{Team: One(s, Teams...)}}
	}
	return claim
}

// Volume draws a pre-made volume, which may be local to one of some nodes.
func (s Source) Volume(name, class string, nodes []string) *corev1.PersistentVolume {
	volume := objects.AvailableVolume(name, class, One(s, Zones...))
	volume.Spec.CSI.Driver, volume.Spec.Capacity = Metered, s.size(2, 2, 8)
	volume.Spec.AccessModes[0] = s.accessMode()
	volume.Labels = map[string]string{Team: One(s, Teams...)}
	switch term := &volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0]; s.IntN(10) {
	case 0:
		volume.Spec.NodeAffinity = nil
	case 1, 2:
		term.MatchExpressions[0].Key, term.MatchExpressions[0].Values = corev1.LabelHostname, []string{One(s, nodes...)}
	case 3:
		term.MatchExpressions[0] = s.nodeExpression()
	case 4:
		term.MatchFields = []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: nodes[:1]},
		}
	}
	switch s.IntN(16) {
	case 0:
		volume.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 1:
		volume.Spec.VolumeAttributesClassName = new("fast")
	case 2:
		volume.Status.Phase = One(s, corev1.VolumeReleased, corev1.VolumePending)
	}
	return volume
}

// Capacity draws what a driver publishes for a zone, or for one of some nodes.
func (s Source) Capacity(name, class string, nodes []string) *storagev1.CSIStorageCapacity {
	zonal := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: One(s, Zones...)}}
	local := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: One(s, nodes...)}}
	return &storagev1.CSIStorageCapacity{
		ObjectMeta:        metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		StorageClassName:  class,
		NodeTopology:      One(s, zonal, zonal, zonal, local, local, &metav1.LabelSelector{}, nil),
		Capacity:          new(resource.MustParse(One(s, "0", "2Gi", "100Gi"))),
		MaximumVolumeSize: One(s, nil, nil, new(resource.MustParse("2Gi"))),
	}
}
