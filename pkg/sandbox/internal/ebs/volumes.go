package ebs

import (
	"context"
	"hash/crc32"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

func (d *Driver) provision(ctx context.Context, key string) error {
	namespace, name, _ := strings.Cut(key, "/")
	claim, err := d.claims.PersistentVolumeClaims(namespace).Get(name)
	// kube-controller-manager names the provisioner once the claim's turn has come.
	if err != nil || claim.Spec.VolumeName != "" || claim.Annotations[volume.AnnStorageProvisioner] != kubelet.VolumeDriver {
		return client.IgnoreNotFound(err)
	}
	class, err := d.client.StorageV1().StorageClasses().Get(ctx, volume.GetPersistentVolumeClaimClass(claim), metav1.GetOptions{})
	if err != nil {
		return err
	}
	zone, err := d.zoneFor(claim, class)
	if err != nil {
		return err
	}
	_, err = d.client.CoreV1().PersistentVolumes().Create(ctx, newVolume(claim, class, zone), metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

func (d *Driver) zoneFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (string, error) {
	if name := claim.Annotations[volume.AnnSelectedNode]; name != "" {
		node, err := d.nodes.Get(name)
		if err != nil {
			return "", err
		}
		return node.Labels[corev1.LabelTopologyZone], nil
	}
	var zones []string
	for _, term := range class.AllowedTopologies {
		for _, expression := range term.MatchLabelExpressions {
			if strings.HasSuffix(expression.Key, "/zone") {
				zones = append(zones, expression.Values...)
			}
		}
	}
	if len(zones) == 0 {
		zones = []string{d.region + "a", d.region + "b", d.region + "c"}
	}
	return zones[crc32.ChecksumIEEE([]byte(claim.Name))%uint32(len(zones))], nil
}

func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, zone string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "pvc-" + string(claim.UID),
			Annotations: map[string]string{volume.AnnDynamicallyProvisioned: kubelet.VolumeDriver},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: kubelet.VolumeDriver, VolumeHandle: "vol-" + strings.ReplaceAll(string(claim.UID), "-", "")[:17],
			}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
				},
			}}}},
		},
	}
}

func (d *Driver) reclaim(ctx context.Context, name string) error {
	disk, err := d.volumes.Get(name)
	if err == nil && disk.Annotations[volume.AnnDynamicallyProvisioned] == kubelet.VolumeDriver && disk.DeletionTimestamp == nil &&
		disk.Status.Phase == corev1.VolumeReleased && disk.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		err = d.client.CoreV1().PersistentVolumes().Delete(ctx, name, metav1.DeleteOptions{})
	}
	return client.IgnoreNotFound(err)
}
