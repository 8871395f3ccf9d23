package storage

import (
	"cmp"
	"fmt"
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

const (
	inTreeEBSProvisioner = "kubernetes.io/aws-ebs"
	defaultClassKey      = "storageclass.kubernetes.io/is-default-class"
	waitingForVolume     = "is waiting for its volume"
)

func newClaim(object *corev1.PersistentVolumeClaim, class string) *cluster.Claim {
	request := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, UID: object.UID}, Spec: object.Spec,
	}
	request.Spec.StorageClassName = &class
	size := object.Spec.Resources.Requests.Storage().Value()
	return &cluster.Claim{Name: collections.NameOf(object), Class: class, Size: size, Request: request}
}

// addUnbound adds the requirements of a claim that has no volume, and returns what is wrong with it, if anything.
func (s *Table[U]) addUnbound(volumes *cluster.Volumes, object *corev1.PersistentVolumeClaim) string {
	volumes.Unbound = true
	name, class := s.classOf(object)
	claim := newClaim(object, name)
	reserved := s.reservedFor(claim)
	if reserved != nil && s.simulateBinding {
		addVolume(volumes, reserved, true) // Kubernetes binds the two at once, whatever their classes.
		return ""
	}
	if class == nil && s.simulateBinding {
		class = s.assumeClass(object, name)
	}
	switch {
	case class == nil && name != "":
		return fmt.Sprintf("names the StorageClass %q, which does not exist", name)
	case class == nil:
		return "has no StorageClass and no volume"
	case lo.FromPtr(class.VolumeBindingMode) != storagev1.VolumeBindingWaitForFirstConsumer:
		return waitingForVolume
	}
	driver := s.static.driverOf(name)
	if reserved != nil && volume.GetPersistentVolumeClass(reserved) == name {
		claim.Reserved = volumeSetOf(reserved)
		driver = driverOf(reserved)
	}
	if class.Provisioner != volume.NotSupportedProvisioner {
		claim.Provisioning = s.provisioningOf(class)
		driver = s.csiDriverOf(class)
	}
	if driver != "" {
		attach(volumes, driver, claim.Name.String())
	}
	if node, selected := object.Annotations[volume.AnnSelectedNode]; selected {
		claim.NodeSelected = true
		volumes.Topology = append(volumes.Topology, selectorOf(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}))
	}
	volumes.Claims = append(volumes.Claims, claim)
	return ""
}

// reservedFor returns a volume that suits a claim and names it in its claimRef, or nil.
func (s *Table[U]) reservedFor(claim *cluster.Claim) *corev1.PersistentVolume {
	for _, name := range slices.Sorted(maps.Keys(s.reserved[claim.Name])) {
		if reserved := s.volumes.Named(name); claim.Match(volumeSetOf(reserved), nil) != nil {
			return reserved
		}
	}
	return nil
}

// classOf returns the name of a claim's class, and the class if it exists.
func (s *Table[U]) classOf(claim *corev1.PersistentVolumeClaim) (string, *storagev1.StorageClass) {
	if volume.PersistentVolumeClaimHasClass(claim) {
		name := volume.GetPersistentVolumeClaimClass(claim)
		return name, s.classes.Named(name)
	}
	if class := s.defaultClass(); class != nil {
		return class.Name, class
	}
	return "", nil
}

// defaultClass picks the newest, as Kubernetes does.
func (s *Table[U]) defaultClass() *storagev1.StorageClass {
	defaults := lo.Filter(lo.Values(s.classes), func(class *storagev1.StorageClass, _ int) bool {
		return class.Annotations[defaultClassKey] == "true"
	})
	return lo.MaxBy(defaults, func(a, b *storagev1.StorageClass) bool {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), collections.CompareNames(b, a)) > 0
	})
}

// assumeClass invents a class that the input files lack.
func (s *Table[U]) assumeClass(claim *corev1.PersistentVolumeClaim, name string) *storagev1.StorageClass {
	mode := new(storagev1.VolumeBindingWaitForFirstConsumer)
	stated := volume.PersistentVolumeClaimHasClass(claim)
	switch {
	case stated && s.static.has(name):
		return &storagev1.StorageClass{Provisioner: volume.NotSupportedProvisioner, VolumeBindingMode: mode}
	case stated && name == "":
		return nil
	default:
		// Charts seldom come with their class, and on EKS it is most likely this one.
		return &storagev1.StorageClass{Provisioner: cluster.EBSDriver, VolumeBindingMode: mode}
	}
}

// csiDriverOf returns "" for a provisioner that is not known as a CSI driver, since no node will register it.
func (s *Table[U]) csiDriverOf(class *storagev1.StorageClass) string {
	switch name := class.Provisioner; {
	case name == cluster.EBSDriver || name == inTreeEBSProvisioner:
		return cluster.EBSDriver
	case s.drivers.Named(name) != nil || s.registrations[name] > 0:
		return name
	default:
		return ""
	}
}

func (s *Table[U]) provisioningOf(class *storagev1.StorageClass) *cluster.Provisioning {
	provisioning := &cluster.Provisioning{Zonal: s.csiDriverOf(class) == cluster.EBSDriver}
	if driver := s.drivers.Named(class.Provisioner); driver != nil {
		provisioning.ChecksCapacity = lo.FromPtr(driver.Spec.StorageCapacity)
	}
	if len(class.AllowedTopologies) > 0 {
		provisioning.Topology = selectorOf(lo.Map(class.AllowedTopologies, nodeTermOf)...)
	}
	return provisioning
}

func nodeTermOf(term corev1.TopologySelectorTerm, _ int) corev1.NodeSelectorTerm {
	var result corev1.NodeSelectorTerm
	for _, label := range term.MatchLabelExpressions {
		result.MatchExpressions = append(result.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
	}
	return result
}
