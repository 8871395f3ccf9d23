package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

const (
	ebsDriver            = "ebs.csi.aws.com"
	inTreeEBSProvisioner = "kubernetes.io/aws-ebs"
	noProvisioner        = "kubernetes.io/no-provisioner"
	defaultClassKey      = "storageclass.kubernetes.io/is-default-class"
	// zoneSeparator joins the zones in a volume's zone label.
	zoneSeparator = "__"
)

// sharedAccess are the modes in which several nodes may use a volume.
var sharedAccess = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany, corev1.ReadOnlyMany}

// resolve works out what a pod's volumes ask of a node.
func (s *storage) resolve(pod *Pod, mounts []mount) *Volumes {
	if len(mounts) == 0 {
		return nil
	}
	volumes := &Volumes{}
	if len(mounts) > maxVolumes {
		volumes.Problem = fmt.Sprintf("it has more than the %d persistent volumes that are planned for", maxVolumes)
		return volumes
	}
	for _, m := range mounts {
		if m.ebsVolume != "" {
			volumes.attach(ebsDriver, m.ebsVolume)
			volumes.SingleNode = true
		} else if problem := s.addClaim(volumes, pod, m); problem != "" && volumes.Problem == "" {
			volumes.Problem = fmt.Sprintf("its PersistentVolumeClaim %q %s", m.claim.Name, problem)
		}
	}
	return volumes
}

// addClaim returns what is wrong with the claim, if anything is.
func (s *storage) addClaim(volumes *Volumes, pod *Pod, m mount) string {
	claim := s.claims[m.claim]
	if claim == nil && m.template != nil {
		claim = &corev1.PersistentVolumeClaim{ObjectMeta: m.template.ObjectMeta, Spec: m.template.Spec}
		claim.Namespace, claim.Name = m.claim.Namespace, m.claim.Name
	}
	if claim == nil {
		return "does not exist"
	}
	if m.template == nil && !lo.Some(claim.Spec.AccessModes, sharedAccess) {
		volumes.SingleNode = true
	}
	var problem string
	if claim.Spec.VolumeName != "" {
		problem = s.addBound(volumes, claim)
	} else {
		problem = s.addUnbound(volumes, claim)
	}
	switch {
	case claim.DeletionTimestamp != nil:
		return "is being deleted"
	case claim.Status.Phase == corev1.ClaimLost:
		return "has lost its volume"
	case pod.NodeName == "" && isExclusive(claim) && s.inUseByOther(m.claim, pod):
		return "is ReadWriteOncePod, and another pod uses it"
	default:
		return problem
	}
}

func (s *storage) addBound(volumes *Volumes, claim *corev1.PersistentVolumeClaim) string {
	bound := s.volumes.named(claim.Spec.VolumeName)
	if bound == nil {
		return fmt.Sprintf("is bound to the PersistentVolume %q, which does not exist", claim.Spec.VolumeName)
	}
	volumes.Unbound = volumes.Unbound || claim.Status.Phase == corev1.ClaimPending
	switch {
	case bound.Spec.CSI != nil:
		volumes.attach(bound.Spec.CSI.Driver, bound.Name)
	case bound.Spec.AWSElasticBlockStore != nil:
		volumes.attach(ebsDriver, bound.Name)
	}
	if affinity := bound.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		volumes.require(affinity.Required.DeepCopy().NodeSelectorTerms...)
	}
	if zones := cmp.Or(bound.Labels[corev1.LabelTopologyZone], bound.Labels[corev1.LabelFailureDomainBetaZone]); zones != "" {
		volumes.require(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, zoneSeparator)},
		}})
	}
	return ""
}

func (s *storage) addUnbound(volumes *Volumes, claim *corev1.PersistentVolumeClaim) string {
	volumes.Unbound = true
	className, stated := classOf(claim)
	class := s.classes.named(className)
	if !stated {
		class = s.defaultClass()
	}
	refusesClass := stated && className == ""
	switch {
	case class == nil && s.offline && !refusesClass:
		// Charts seldom come with their class, and on EKS it is most likely this one.
		class = &storagev1.StorageClass{Provisioner: ebsDriver}
	case class == nil && className != "":
		return fmt.Sprintf("names the StorageClass %q, which does not exist", className)
	case class == nil:
		return "has no StorageClass and no volume"
	case class.Provisioner == noProvisioner:
		return fmt.Sprintf("has the StorageClass %q, which makes no volumes", class.Name)
	case !s.offline && lo.FromPtr(class.VolumeBindingMode) != storagev1.VolumeBindingWaitForFirstConsumer:
		return "is waiting for its volume"
	}
	volumes.attach(lo.Ternary(class.Provisioner == inTreeEBSProvisioner, ebsDriver, class.Provisioner), nameOf(claim).String())
	if len(class.AllowedTopologies) > 0 {
		volumes.require(lo.Map(class.AllowedTopologies, nodeTermOf)...)
	}
	return ""
}

// classOf goes by the old annotation first, as Kubernetes does.
func classOf(claim *corev1.PersistentVolumeClaim) (name string, stated bool) {
	if name, stated = claim.Annotations[corev1.BetaStorageClassAnnotation]; stated {
		return name, true
	}
	return lo.FromPtr(claim.Spec.StorageClassName), claim.Spec.StorageClassName != nil
}

// defaultClass picks the newest, as Kubernetes does.
func (s *storage) defaultClass() *storagev1.StorageClass {
	defaults := lo.Filter(lo.Values(s.classes), func(class *storagev1.StorageClass, _ int) bool {
		return class.Annotations[defaultClassKey] == "true"
	})
	return lo.MaxBy(defaults, func(a, b *storagev1.StorageClass) bool {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), compareNames(b, a)) > 0
	})
}

func nodeTermOf(term corev1.TopologySelectorTerm, _ int) corev1.NodeSelectorTerm {
	var result corev1.NodeSelectorTerm
	for _, label := range term.MatchLabelExpressions {
		result.MatchExpressions = append(result.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
	}
	return result
}

func (v *Volumes) attach(driver, id string) {
	if attachment := (Attachment{driver, id}); !slices.Contains(v.Attachments, attachment) {
		v.Attachments = append(v.Attachments, attachment)
	}
}

// require takes over the terms, and respells their keys as every node has them from its start.
func (v *Volumes) require(terms ...corev1.NodeSelectorTerm) {
	for _, term := range terms {
		for i := range term.MatchExpressions {
			term.MatchExpressions[i].Key = CanonicalLabel(term.MatchExpressions[i].Key)
		}
	}
	v.Topology = append(v.Topology, &corev1.NodeSelector{NodeSelectorTerms: terms})
}
