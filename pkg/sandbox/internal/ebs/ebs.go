// Package ebs plays the EBS CSI driver's controller: claims get zonal volumes, which attach and detach.
package ebs

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/work"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// Driver is the CSI driver's provisioner and attacher.
type Driver struct {
	region      string
	client      kubernetes.Interface
	nodes       corelisters.NodeLister
	claims      corelisters.PersistentVolumeClaimLister
	volumes     corelisters.PersistentVolumeLister
	attachments storagelisters.VolumeAttachmentLister

	claimQueue, volumeQueue, attachmentQueue *work.Queue
}

// New registers a driver with the informers, which the caller then starts.
func New(region string, client kubernetes.Interface, factory informers.SharedInformerFactory) (*Driver, error) {
	core, attachments := factory.Core().V1(), factory.Storage().V1().VolumeAttachments()
	d := &Driver{
		region: region, client: client, nodes: core.Nodes().Lister(), claims: core.PersistentVolumeClaims().Lister(),
		volumes: core.PersistentVolumes().Lister(), attachments: attachments.Lister(),
	}
	d.claimQueue, d.volumeQueue, d.attachmentQueue = work.NewQueue(d.provision), work.NewQueue(d.reclaim), work.NewQueue(d.attach)
	return d, errors.Join(
		work.OnChange(core.PersistentVolumeClaims().Informer(), d.claimQueue.AddObject),
		work.OnChange(core.PersistentVolumes().Informer(), d.volumeQueue.AddObject),
		work.OnChange(attachments.Informer(), d.attachmentQueue.AddObject),
	)
}

// Install creates the CSIDriver, and the default StorageClass gp3.
func (d *Driver) Install(ctx context.Context) error {
	driver := &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: kubelet.VolumeDriver}}
	if _, err := d.client.StorageV1().CSIDrivers().Create(ctx, driver, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := d.client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name: "gp3", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner:       kubelet.VolumeDriver,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	return err
}

// Run works until the context ends.
func (d *Driver) Run(ctx context.Context, log *slog.Logger) {
	var group sync.WaitGroup
	for _, queue := range []*work.Queue{d.claimQueue, d.volumeQueue, d.attachmentQueue} {
		group.Go(func() { queue.Run(ctx, 2, log) })
	}
	group.Wait()
}

// VolumesOf names a pod's EBS volumes as a Node's status does. bound is false while a claim has no volume.
func (d *Driver) VolumesOf(pod *corev1.Pod) (names []corev1.UniqueVolumeName, bound bool) {
	for _, source := range pod.Spec.Volumes {
		claimName := pod.Name + "-" + source.Name
		if source.PersistentVolumeClaim != nil {
			claimName = source.PersistentVolumeClaim.ClaimName
		} else if source.Ephemeral == nil {
			continue
		}
		claim, err := d.claims.PersistentVolumeClaims(pod.Namespace).Get(claimName)
		if err != nil {
			return names, false
		}
		disk, err := d.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return names, false
		}
		if csi := disk.Spec.CSI; csi != nil && csi.Driver == kubelet.VolumeDriver {
			names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle))
		}
	}
	return names, true
}
