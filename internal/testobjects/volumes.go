package testobjects

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EBS is the CSI driver of every volume that is built here.
const EBS = "ebs.csi.aws.com"

// StorageClass returns an EBS class that waits for the first consumer, in the given zones or else in any.
func StorageClass(name string, zones ...string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{ObjectMeta: named("", name), Provisioner: EBS, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	if len(zones) > 0 {
		class.AllowedTopologies = []corev1.TopologySelectorTerm{
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones}}},
		}
	}
	return class
}

// StaticClass returns a class that makes no volumes, and waits for the first consumer.
func StaticClass(name string) *storagev1.StorageClass {
	class := StorageClass(name)
	class.Provisioner = "kubernetes.io/no-provisioner"
	return class
}

// AvailableVolume returns a Volume of a class that no claim has yet.
func AvailableVolume(name, class, zone string) *corev1.PersistentVolume {
	volume := Volume(name, zone)
	volume.Spec.StorageClassName, volume.Status.Phase = class, corev1.VolumeAvailable
	return volume
}

// Claim returns an unbound claim of a class.
func Claim(name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: named(metav1.NamespaceDefault, name),
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: Resources("storage", "1Gi")},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
}

// BoundClaim returns a claim that is bound to the Volume of the same name.
func BoundClaim(name string) *corev1.PersistentVolumeClaim {
	claim := Claim(name, "")
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	claim.Spec.VolumeName, claim.Status.Phase = name, corev1.ClaimBound
	return claim
}

// Volume returns an EBS volume in a zone.
func Volume(name, zone string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: named("", name), Spec: corev1.PersistentVolumeSpec{
		Capacity:               Resources("storage", "1Gi"),
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: EBS, VolumeHandle: "vol-" + name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
		}}}},
	}}
}

// CSINode returns the record of the EBS driver on a node, with its attachment limit.
func CSINode(node string, limit int32) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: named("", node), Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: EBS, NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}},
	}}}
}

// VolumeAttachment returns the record that a Volume is attached to a node.
func VolumeAttachment(volume, node string) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: named("", volume+"-"+node), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: EBS, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
	}}
}
