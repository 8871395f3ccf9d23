package cluster

import (
	"cmp"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// aliases lists, for each label, the deprecated and driver-specific keys under which nodes carry the same value.
var aliases = map[string][]string{
	corev1.LabelArchStable:         {"beta.kubernetes.io/arch"},
	corev1.LabelOSStable:           {"beta.kubernetes.io/os"},
	corev1.LabelInstanceTypeStable: {corev1.LabelInstanceType},
	corev1.LabelTopologyRegion:     {corev1.LabelFailureDomainBetaRegion},
	corev1.LabelTopologyZone:       {corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"},

	v1alpha1.LabelCapacityReservation: {v1alpha1.LabelReservationID},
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

// CanonicalLabel returns the current key for an alias, such as kubernetes.io/arch for beta.kubernetes.io/arch. New nodes
// have both.
func CanonicalLabel(key string) string { return cmp.Or(canonicalLabels[key], key) }

// NodeLabels returns the labels of a node launched from this offering, except for its hostname and CustomLabels. The
// caller owns the set.
func (s *OfferingSet) NodeLabels(offering *Offering) labels.Set {
	set := make(labels.Set, len(s.Labels)+len(offering.Labels)+6)
	maps.Copy(set, s.Labels)
	maps.Copy(set, offering.Labels)
	AddOfferingLabels(set, offering)
	return set
}

// AddOfferingLabels sets the labels for an offering's zone, capacity type and reservation.
func AddOfferingLabels(set labels.Set, offering *Offering) {
	SetLabel(set, corev1.LabelTopologyZone, offering.Zone)
	SetLabel(set, v1alpha1.LabelZoneID, offering.ZoneID)
	SetLabel(set, v1alpha1.LabelCapacityType, string(offering.CapacityType))
	SetLabel(set, v1alpha1.LabelCapacityReservation, offering.Reservation)
	SetLabel(set, v1alpha1.LabelReservationType, offering.ReservationTypeLabel())
	SetLabel(set, v1alpha1.LabelReservationInterruptible, offering.InterruptibleLabel())
}

// ReservationTypeLabel returns the value of LabelReservationType, which only a reserved offering has.
func (o *Offering) ReservationTypeLabel() string {
	switch {
	case o.Reservation == "":
		return ""
	case o.ReservationType == v1alpha1.CapacityBlock:
		return string(v1alpha1.CapacityBlock)
	default:
		return "default"
	}
}

// InterruptibleLabel returns the value of LabelReservationInterruptible, which only a reserved offering has.
func (o *Offering) InterruptibleLabel() string {
	if o.Reservation == "" {
		return ""
	}
	return strconv.FormatBool(o.ReservationType == v1alpha1.Interruptible)
}

// SetLabel sets a label and all of its aliases, unless the value is empty.
func SetLabel(set labels.Set, key, value string) {
	if value == "" {
		return
	}
	set[key] = value
	for _, alias := range aliases[key] {
		set[alias] = value
	}
}

// ExcludeBalancersValue is the value that we give the exclude-from-external-load-balancers label, so that we can tell it
// from one that someone else set.
const ExcludeBalancersValue = "fleetwright"

// InstanceLabelPrefix begins the labels that describe an instance. One that we do not know is absent from every node.
// It is never treated as a custom label, because that would claim something untrue about the instance.
const InstanceLabelPrefix = "karpenter.k8s.aws/"

// LabelEKSCapacityType is where managed node groups put the capacity type.
const LabelEKSCapacityType = "eks.amazonaws.com/capacityType"

// OfferingKey names one instance type in one zone, paid for in one way.
type OfferingKey struct {
	InstanceType, Zone string
	CapacityType       v1alpha1.CapacityType
}

// OfferingKeyOf reads a node's labels. A node that states no capacity type is on-demand.
func OfferingKeyOf(set labels.Set) OfferingKey {
	unstated := v1alpha1.OnDemand
	if set[LabelEKSCapacityType] == "SPOT" {
		unstated = v1alpha1.Spot
	}
	return OfferingKey{
		InstanceType: cmp.Or(set[corev1.LabelInstanceTypeStable], set[corev1.LabelInstanceType]),
		Zone:         cmp.Or(set[corev1.LabelTopologyZone], set[corev1.LabelFailureDomainBetaZone]),
		CapacityType: cmp.Or(v1alpha1.CapacityType(set[v1alpha1.LabelCapacityType]), unstated),
	}
}
