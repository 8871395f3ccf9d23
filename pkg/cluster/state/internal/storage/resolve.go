package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// zoneSeparator joins the zones in a volume's zone label.
const zoneSeparator = "__"

// maxVolumes is the most persistent volumes that a pod may have and still get a node planned for it.
const maxVolumes = 256

// sharedAccess are the modes in which several nodes may use a volume.
var sharedAccess = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany, corev1.ReadOnlyMany}

// Resolve works out what a pod's volumes require of its node. It returns nil for a pod with no mounts.
func (s *Table[U]) Resolve(pod *cluster.Pod, mounts []Mount) *cluster.Volumes {
	if len(mounts) == 0 {
		return nil
	}
	volumes := &cluster.Volumes{}
	if len(mounts) > maxVolumes {
		volumes.Problem = fmt.Sprintf("it has more than the %d persistent volumes that are planned for", maxVolumes)
		return volumes
	}
	for _, m := range mounts {
		if m.ebsVolume != "" {
			attach(volumes, cluster.EBSDriver, m.ebsVolume)
			volumes.SingleNode = true
			continue
		}
		problem := s.addClaim(volumes, pod, m)
		if problem != "" && volumes.Problem == "" {
			volumes.Problem = fmt.Sprintf("its PersistentVolumeClaim %q %s", m.claim.Name, problem)
		}
	}
	slices.SortStableFunc(volumes.Claims, func(a, b *cluster.Claim) int { return cmp.Compare(a.Size, b.Size) })
	return volumes
}

// addClaim adds a claim's requirements, and returns what is wrong with it, if anything.
func (s *Table[U]) addClaim(volumes *cluster.Volumes, pod *cluster.Pod, m Mount) string {
	claim := s.claims[m.claim]
	switch {
	case claim == nil && m.template == nil:
		return "does not exist"
	case claim == nil:
		return s.addUnbound(volumes, m.ephemeralClaim())
	case m.template == nil && !lo.Some(claim.Spec.AccessModes, sharedAccess):
		volumes.SingleNode = true
	}
	if m.template == nil && isExclusive(claim) {
		volumes.Exclusive = append(volumes.Exclusive, m.claim)
	}
	var problem string
	if claim.Spec.VolumeName != "" {
		problem = s.addBound(volumes, pod, m)
	} else {
		problem = s.addUnbound(volumes, claim)
	}
	switch {
	case claim.DeletionTimestamp != nil:
		return "is being deleted"
	case claim.Status.Phase == corev1.ClaimLost:
		return "has lost its volume"
	case pod.NodeName != "":
		return problem
	case m.template != nil && pod.UID != "" && !metav1.IsControlledBy(claim, &metav1.ObjectMeta{UID: pod.UID}):
		return "was not made for this pod, whose ephemeral volume needs that name"
	case isExclusive(claim) && s.inUseByOther(m.claim, pod):
		return "is ReadWriteOncePod, and another pod uses it"
	default:
		return problem
	}
}

// ephemeralClaim returns the claim that Kubernetes makes for a generic ephemeral volume.
func (m Mount) ephemeralClaim() *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: m.template.ObjectMeta, Spec: m.template.Spec}
	claim.Namespace, claim.Name = m.claim.Namespace, m.claim.Name
	return claim
}

func (s *Table[U]) addBound(volumes *cluster.Volumes, pod *cluster.Pod, m Mount) string {
	claim := s.claims[m.claim]
	bound := s.volumes.Named(claim.Spec.VolumeName)
	if bound == nil {
		return fmt.Sprintf("is bound to the PersistentVolume %q, which does not exist", claim.Spec.VolumeName)
	}
	if m.template != nil && pod.NodeName != "" {
		follows := s.addSuccessorClaim(volumes, m)
		if follows {
			attachVolume(volumes, bound)
			return ""
		}
	}
	addVolume(volumes, bound, m.template == nil)
	if claim.Status.Phase == corev1.ClaimBound || metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
		return ""
	}
	volumes.Unbound = true
	switch holder := bound.Spec.ClaimRef; {
	case holder != nil && claimRefOf(bound) != m.claim:
		return fmt.Sprintf("names the PersistentVolume %q, which belongs to the claim %s", bound.Name, claimRefOf(bound))
	case !s.simulateBinding:
		return waitingForVolume
	default:
		return ""
	}
}

// addSuccessorClaim adds the new claim that a running pod's successor will get for an ephemeral volume. It reports
// whether that claim can follow the successor to its node.
func (s *Table[U]) addSuccessorClaim(volumes *cluster.Volumes, m Mount) bool {
	claim := m.ephemeralClaim()
	claim.Name += "-successor" // The running pod's volume is reserved under the present name.
	var next cluster.Volumes
	problem := s.addUnbound(&next, claim)
	if problem != "" {
		return false
	}
	volumes.Claims = append(volumes.Claims, next.Claims...)
	return true
}

// addVolume adds the requirements of a volume that the pod is sure to use. byLabels is false for an ephemeral volume,
// whose zone labels kube-scheduler ignores.
func addVolume(volumes *cluster.Volumes, object *corev1.PersistentVolume, byLabels bool) {
	attachVolume(volumes, object)
	if affinity := affinityOf(object); affinity != nil {
		volumes.Topology = append(volumes.Topology, affinity)
	}
	if zones := zonesOf(object); zones != nil && byLabels {
		volumes.Topology = append(volumes.Topology, zones)
	}
}

// driverOf returns a volume's CSI driver, or "".
func driverOf(object *corev1.PersistentVolume) string {
	switch {
	case object.Spec.CSI != nil:
		return object.Spec.CSI.Driver
	case object.Spec.AWSElasticBlockStore != nil:
		return cluster.EBSDriver
	default:
		return ""
	}
}

// affinityOf returns a volume's node affinity, or nil if any node can use it. Kubernetes matches it against a node's
// labels alone, so its matchFields always hold.
func affinityOf(object *corev1.PersistentVolume) *corev1.NodeSelector {
	required := lo.FromPtr(object.Spec.NodeAffinity).Required
	if required == nil {
		return nil
	}
	terms := required.DeepCopy().NodeSelectorTerms
	for i := range terms {
		if len(terms[i].MatchExpressions) == 0 && len(terms[i].MatchFields) > 0 {
			return nil
		}
		terms[i].MatchFields = nil
	}
	return selectorOf(terms...)
}

var zoneLabels = []string{
	corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion,
}

// zonesOf returns the selector implied by a volume's zone and region labels, or nil. A node with none of those labels
// matches.
func zonesOf(object *corev1.PersistentVolume) *corev1.NodeSelector {
	var labelled, unlabelled corev1.NodeSelectorTerm
	for _, key := range zoneLabels {
		if values := object.Labels[key]; values != "" {
			labelled.MatchExpressions = append(labelled.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(values, zoneSeparator)})
		}
	}
	if len(labelled.MatchExpressions) == 0 {
		return nil
	}
	for _, key := range zoneLabels {
		unlabelled.MatchExpressions = append(unlabelled.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	selector := selectorOf(labelled)
	selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, unlabelled)
	return selector
}

func attachVolume(v *cluster.Volumes, object *corev1.PersistentVolume) {
	if driver := driverOf(object); driver != "" {
		attach(v, driver, object.Name)
	}
}

func attach(v *cluster.Volumes, driver, id string) {
	if attachment := (cluster.Attachment{Driver: driver, ID: id}); !slices.Contains(v.Attachments, attachment) {
		v.Attachments = append(v.Attachments, attachment)
	}
}

// selectorOf rewrites the terms' keys in place to the canonical labels, which every node has from the start.
func selectorOf(terms ...corev1.NodeSelectorTerm) *corev1.NodeSelector {
	for _, term := range terms {
		for i := range term.MatchExpressions {
			term.MatchExpressions[i].Key = cluster.CanonicalLabel(term.MatchExpressions[i].Key)
		}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}
