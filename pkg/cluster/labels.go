package cluster

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// aliases are the older and the drivers' own spellings that nodes carry beside a label.
var aliases = map[string][]string{
	corev1.LabelArchStable:         {"beta.kubernetes.io/arch"},
	corev1.LabelOSStable:           {"beta.kubernetes.io/os"},
	corev1.LabelInstanceTypeStable: {corev1.LabelInstanceType},
	corev1.LabelTopologyRegion:     {corev1.LabelFailureDomainBetaRegion},
	corev1.LabelTopologyZone:       {corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"},
}

var canonicalLabels = func() map[string]string {
	canonical := map[string]string{}
	for key, others := range aliases {
		for _, alias := range others {
			canonical[alias] = key
		}
	}
	return canonical
}()

// CanonicalLabel returns the present spelling of a label's key, such as kubernetes.io/arch for
// beta.kubernetes.io/arch. New nodes have both.
func CanonicalLabel(key string) string { return cmp.Or(canonicalLabels[key], key) }

// NodeLabels returns a new set of the labels of a node bought as this offering, but for its hostname and Choices.
func (m *OfferingSet) NodeLabels(offering *Offering) labels.Set {
	set := make(labels.Set, len(m.Labels)+len(offering.Labels)+6)
	maps.Copy(set, m.Labels)
	maps.Copy(set, offering.Labels)
	AddOfferingLabels(set, offering)
	return set
}

func AddOfferingLabels(set labels.Set, offering *Offering) {
	SetLabel(set, corev1.LabelTopologyZone, offering.Zone)
	SetLabel(set, v1alpha1.LabelZoneID, offering.ZoneID)
	SetLabel(set, v1alpha1.LabelCapacityType, string(offering.CapacityType))
	SetLabel(set, v1alpha1.LabelCapacityReservation, offering.Reservation)
}

// SetLabel sets a label under all of its spellings, unless the value is empty.
func SetLabel(set labels.Set, key, value string) {
	if value == "" {
		return
	}
	set[key] = value
	for _, alias := range aliases[key] {
		set[alias] = value
	}
}

// ExcludeBalancersValue is the value that tells our load balancer label from someone else's.
const ExcludeBalancersValue = "fleetwright"

// InstanceLabelPrefix begins the labels that describe an instance. One that we do not know is absent from every node.
// It is never treated as a custom label, because that would claim something untrue about the instance.
const InstanceLabelPrefix = "karpenter.k8s.aws/"

// LabelEKSCapacityType is where managed node groups put the capacity type.
const LabelEKSCapacityType = "eks.amazonaws.com/capacityType"
