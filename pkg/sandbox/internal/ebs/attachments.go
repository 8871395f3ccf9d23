package ebs

import (
	"context"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const (
	attacherFinalizer = "external-attacher/ebs-csi-aws-com"
	detachTakes       = 2 * time.Second
)

func (d *Driver) attach(ctx context.Context, name string) error {
	attachment, err := d.attachments.Get(name)
	if err != nil || attachment.Spec.Attacher != kubelet.VolumeDriver {
		return client.IgnoreNotFound(err)
	}
	attachment, api := attachment.DeepCopy(), d.client.StorageV1().VolumeAttachments()
	held := slices.Contains(attachment.Finalizers, attacherFinalizer)
	switch {
	case attachment.DeletionTimestamp != nil:
		if wait := time.Until(attachment.DeletionTimestamp.Add(detachTakes)); wait > 0 {
			d.attachmentQueue.AddAfter(name, wait)
		} else if held {
			attachment.Finalizers = slices.DeleteFunc(attachment.Finalizers, func(f string) bool { return f == attacherFinalizer })
			_, err = api.Update(ctx, attachment, metav1.UpdateOptions{})
		}
	case !held:
		attachment.Finalizers = append(attachment.Finalizers, attacherFinalizer)
		_, err = api.Update(ctx, attachment, metav1.UpdateOptions{})
	case !attachment.Status.Attached:
		if err = d.checkZone(attachment); err == nil {
			attachment.Status.Attached = true
			_, err = api.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
		}
	}
	return err
}

func (d *Driver) checkZone(attachment *storagev1.VolumeAttachment) error {
	if attachment.Spec.Source.PersistentVolumeName == nil {
		return nil
	}
	disk, err := d.volumes.Get(*attachment.Spec.Source.PersistentVolumeName)
	if err != nil || disk.Spec.NodeAffinity == nil {
		return err
	}
	node, err := d.nodes.Get(attachment.Spec.NodeName)
	if err != nil {
		return err
	}
	if matches, _ := schedulinghelper.MatchNodeSelectorTerms(node, disk.Spec.NodeAffinity.Required); !matches {
		return fmt.Errorf("InvalidVolume.ZoneMismatch: %s is not in the zone of %s", disk.Name, node.Name)
	}
	return nil
}
