package campaign

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const (
	storageClass = "gp3"
	// driverlessClass has a provisioner that is no CSI driver, and orphanedClass a driver that nobody has installed.
	driverlessClass = "nfs"
	orphanedClass   = "san"
	// classLabel has the class of a pod's claim, unless that is storageClass.
	classLabel      = "class"
	selectedNodeKey = "volume.kubernetes.io/selected-node"
	// detachTime is how long a volume stays attached once no pod on the node uses it.
	detachTime = 10 * time.Second
)

func (w *world) addStorageClasses() {
	for _, pair := range [][2]string{
		{storageClass, testobjects.EBS}, {driverlessClass, "example.com/nfs"}, {orphanedClass, "san.csi.example.com"},
	} {
		class := testobjects.StorageClass(pair[0])
		class.Provisioner = pair[1]
		w.store.Save(class)
	}
}

func classOf(pod *corev1.Pod) string { return cmp.Or(pod.Labels[classLabel], storageClass) }

// attaches reports whether a pod has an EBS volume.
func attaches(pod *corev1.Pod) bool { return claimOf(pod) != "" && classOf(pod) == storageClass }

// volumeLimit is unbounded for a node whose driver has not registered.
func (w *world) volumeLimit(node string) int32 {
	driver := store.Named[*storagev1.CSINode](w.store, node)
	if driver == nil {
		return math.MaxInt32
	}
	return *driver.Spec.Drivers[0].Allocatable.Count
}

// selectedNode is the only node that kube-scheduler still allows a pod whose volume has not been made. It is otherwise empty.
func (w *world) selectedNode(pod *corev1.Pod) string {
	claim := store.Named[*corev1.PersistentVolumeClaim](w.store, claimOf(pod))
	if claim == nil {
		return ""
	}
	return claim.Annotations[selectedNodeKey]
}

// claimOf is empty for a pod without a volume. A claim and its volume have their pod's name.
func claimOf(pod *corev1.Pod) string {
	if len(pod.Spec.Volumes) == 0 {
		return ""
	}
	return pod.Name
}

func volumeOf(attachment *storagev1.VolumeAttachment) string {
	return *attachment.Spec.Source.PersistentVolumeName
}

// zoneOf is empty for a claim that is not bound yet.
func (w *world) zoneOf(claim string) string {
	volume := store.Named[*corev1.PersistentVolume](w.store, claim)
	if volume == nil {
		return ""
	}
	return volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
}

// provision binds the claim of a pod that kube-scheduler has found a node for, and reports whether the pod may be bound.
func (w *world) provision(pod *corev1.Pod, node *corev1.Node) bool {
	name := claimOf(pod)
	if name == "" || w.zoneOf(name) != "" {
		return true
	}
	claim := store.Named[*corev1.PersistentVolumeClaim](w.store, name)
	if classOf(pod) == orphanedClass {
		store.Edit(w.store, claim, func(c *corev1.PersistentVolumeClaim) { c.Annotations = map[string]string{selectedNodeKey: node.Name} })
		return false
	}
	volume := testobjects.Volume(name, node.Labels[corev1.LabelTopologyZone])
	if classOf(pod) == driverlessClass {
		volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
			NFS: &corev1.NFSVolumeSource{Server: "nfs.invalid", Path: "/" + name},
		}
	}
	w.store.Save(volume)
	store.Edit(w.store, claim, func(c *corev1.PersistentVolumeClaim) {
		bound := testobjects.BoundClaim(name)
		c.Annotations, c.Spec.VolumeName, c.Status = bound.Annotations, name, bound.Status
	})
	return true
}

// attachVolumes is the attach-detach controller. A volume is attached to one node at a time.
func (w *world) attachVolumes() {
	for _, attachment := range store.All[*storagev1.VolumeAttachment](w.store) {
		switch user := store.Named[*corev1.Pod](w.store, volumeOf(attachment)); {
		case attachment.DeletionTimestamp != nil && !w.clock.Now().Before(attachment.DeletionTimestamp.Time):
			w.count(volumesDetach)
			w.store.DeleteWithin(attachment, 0)
		case attachment.DeletionTimestamp == nil && (user == nil || user.Spec.NodeName != attachment.Spec.NodeName):
			w.store.DeleteWithin(attachment, int64(detachTime.Seconds()))
		}
	}
	for _, volume := range store.All[*corev1.PersistentVolume](w.store) {
		user := store.Named[*corev1.Pod](w.store, volume.Name)
		if user != nil && attaches(user) && user.Spec.NodeName != "" && w.attachmentOf(user) == nil {
			w.store.Save(testobjects.VolumeAttachment(volume.Name, user.Spec.NodeName))
		}
	}
}

func (w *world) attachmentOf(pod *corev1.Pod) *storagev1.VolumeAttachment {
	attachments := store.All[*storagev1.VolumeAttachment](w.store)
	return lo.FirstOrEmpty(slices.DeleteFunc(attachments, func(a *storagev1.VolumeAttachment) bool { return volumeOf(a) != claimOf(pod) }))
}

func (w *world) mounted(pod *corev1.Pod) bool {
	if !attaches(pod) {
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
	nodes := lo.Map(store.All[*corev1.Node](w.store), func(node *corev1.Node, _ int) *nodeInfo {
		return &nodeInfo{
			Node: node,
			pods: lo.Filter(store.All[*corev1.Pod](w.store), func(p *corev1.Pod, _ int) bool { return p.Spec.NodeName == node.Name }),
		}
	})
	return slices.ContainsFunc(nodes, func(s *nodeInfo) bool {
		return s.Labels[corev1.LabelTopologyZone] == zone && !spreads(pod, s, nodes)
	})
}

// giveUpVolume deletes a pending pod with its claim and volume, so that its successor may run in any zone.
func (w *world) giveUpVolume(pod *corev1.Pod) {
	w.noteDisturbance(0)
	w.note("user: gives up the volume of %s, which its spread keeps it from", pod.Name)
	w.store.DeleteWithin(pod, 0)
	w.store.DeleteWithin(store.Named[*corev1.PersistentVolumeClaim](w.store, claimOf(pod)), 0)
	w.store.DeleteWithin(store.Named[*corev1.PersistentVolume](w.store, claimOf(pod)), 0)
}
