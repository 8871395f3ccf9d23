package cluster

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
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
	addOfferingLabels(set, offering)
	return set
}

func addOfferingLabels(set labels.Set, offering *Offering) {
	setLabel(set, corev1.LabelTopologyZone, offering.Zone)
	setLabel(set, v1alpha1.LabelZoneID, offering.ZoneID)
	setLabel(set, v1alpha1.LabelCapacityType, string(offering.CapacityType))
	setLabel(set, v1alpha1.LabelCapacityReservation, offering.Reservation)
}

// offeringLabelReaders give the labels that differ between the offerings of one type.
var offeringLabelReaders = map[string]func(*Offering) string{
	corev1.LabelTopologyZone:          func(o *Offering) string { return o.Zone },
	v1alpha1.LabelZoneID:              func(o *Offering) string { return o.ZoneID },
	v1alpha1.LabelCapacityType:        func(o *Offering) string { return string(o.CapacityType) },
	v1alpha1.LabelCapacityReservation: func(o *Offering) string { return o.Reservation },
}

// labelsOf returns a set that all menus share.
func (s *State) labelsOf(t *catalog.InstanceType) labels.Set {
	if set := s.typeLabels[t]; set != nil {
		return set
	}
	set := t.Labels()
	s.typeLabels[t] = set
	// The set has the first three already, but not under their older spellings.
	setLabel(set, corev1.LabelArchStable, t.Arch)
	setLabel(set, corev1.LabelOSStable, string(corev1.Linux))
	setLabel(set, corev1.LabelInstanceTypeStable, t.Name)
	setLabel(set, corev1.LabelTopologyRegion, s.catalog.Region)
	return set
}

// setLabel sets a label under all of its spellings, unless the value is empty.
func setLabel(set labels.Set, key, value string) {
	if value == "" {
		return
	}
	set[key] = value
	for _, alias := range aliases[key] {
		set[alias] = value
	}
}
