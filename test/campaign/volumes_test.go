package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/internal/testobjects"
)

const (
	storageClass = "gp3"
	// detachTime is how long a volume stays attached once no pod on the node uses it.
	detachTime = 10 * time.Second
)

// claimOf is empty for a pod without a volume. A claim and its volume have their pod's name.
func claimOf(pod *corev1.Pod) string { return lo.Ternary(len(pod.Spec.Volumes) > 0, pod.Name, "") }

func volumeOf(attachment *storagev1.VolumeAttachment) string {
	return *attachment.Spec.Source.PersistentVolumeName
}

// zoneOf is empty for a claim that is not bound yet.
func (w *world) zoneOf(claim string) string {
	volume := named[*corev1.PersistentVolume](w.store, claim)
	if volume == nil {
		return ""
	}
	return volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
}

// provision binds the claim of a pod that kube-scheduler has found a node for.
func (w *world) provision(pod *corev1.Pod, node *corev1.Node) {
	if name := claimOf(pod); name != "" && w.zoneOf(name) == "" {
		w.store.save(testobjects.Volume(name, node.Labels[corev1.LabelTopologyZone]))
		edit(w.store, named[*corev1.PersistentVolumeClaim](w.store, name), func(claim *corev1.PersistentVolumeClaim) {
			bound := testobjects.BoundClaim(name)
			claim.Annotations, claim.Spec.VolumeName, claim.Status = bound.Annotations, name, bound.Status
		})
	}
}

// attachVolumes is the attach-detach controller. A volume is attached to one node at a time.
func (w *world) attachVolumes() {
	for _, attachment := range all[*storagev1.VolumeAttachment](w.store) {
		switch user := named[*corev1.Pod](w.store, volumeOf(attachment)); {
		case attachment.DeletionTimestamp != nil && !w.clock.Now().Before(attachment.DeletionTimestamp.Time):
			w.count(volumesDetach)
			w.store.deleteWithin(attachment, 0)
		case attachment.DeletionTimestamp == nil && (user == nil || user.Spec.NodeName != attachment.Spec.NodeName):
			w.store.deleteWithin(attachment, int64(detachTime.Seconds()))
		}
	}
	for _, volume := range all[*corev1.PersistentVolume](w.store) {
		if user := named[*corev1.Pod](w.store, volume.Name); user != nil && user.Spec.NodeName != "" && w.attachmentOf(user) == nil {
			w.store.save(testobjects.VolumeAttachment(volume.Name, user.Spec.NodeName))
		}
	}
}

func (w *world) attachmentOf(pod *corev1.Pod) *storagev1.VolumeAttachment {
	attachments := all[*storagev1.VolumeAttachment](w.store)
	return lo.FirstOrEmpty(slices.DeleteFunc(attachments, func(a *storagev1.VolumeAttachment) bool { return volumeOf(a) != claimOf(pod) }))
}

func (w *world) mounted(pod *corev1.Pod) bool {
	if claimOf(pod) == "" {
		return true
	}
	attachment := w.attachmentOf(pod)
	return attachment != nil && attachment.DeletionTimestamp == nil && attachment.Spec.NodeName == pod.Spec.NodeName
}

// isBarredFromItsVolume reports whether a pending pod's required spread keeps it out of its volume's zone, which no new
// node can help. Volumes come to lie unevenly when a zone gets its first node late, or a StatefulSet shrinks.
func (w *world) isBarredFromItsVolume(pod *corev1.Pod) bool {
	zone := w.zoneOf(claimOf(pod))
	if pod.Spec.NodeName != "" || zone == "" {
		return false
	}
	seats := lo.Map(all[*corev1.Node](w.store), func(node *corev1.Node, _ int) *seat {
		return &seat{Node: node, pods: lo.Filter(all[*corev1.Pod](w.store), func(p *corev1.Pod, _ int) bool { return p.Spec.NodeName == node.Name })}
	})
	return slices.ContainsFunc(seats, func(s *seat) bool { return s.Labels[corev1.LabelTopologyZone] == zone && !spreads(pod, s, seats) })
}

// giveUpVolume deletes a pending pod with its claim and volume, so that its successor may run in any zone.
func (w *world) giveUpVolume(pod *corev1.Pod) {
	w.upset(0)
	w.note("user: gives up the volume of %s, which its spread keeps it from", pod.Name)
	w.store.deleteWithin(pod, 0)
	w.store.deleteWithin(named[*corev1.PersistentVolumeClaim](w.store, claimOf(pod)), 0)
	w.store.deleteWithin(named[*corev1.PersistentVolume](w.store, claimOf(pod)), 0)
}
