package state

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// offeringLabelReaders give the labels that differ between the offerings of one type.
var offeringLabelReaders = map[string]func(*cluster.Offering) string{
	corev1.LabelTopologyZone:          func(o *cluster.Offering) string { return o.Zone },
	v1alpha1.LabelZoneID:              func(o *cluster.Offering) string { return o.ZoneID },
	v1alpha1.LabelCapacityType:        func(o *cluster.Offering) string { return string(o.CapacityType) },
	v1alpha1.LabelCapacityReservation: func(o *cluster.Offering) string { return o.Reservation },
}

// labelsOf returns an instance type's labels. All OfferingSets share the set.
func (s *Cache) labelsOf(t *catalog.InstanceType) labels.Set {
	if set := s.typeLabels[t]; set != nil {
		return set
	}
	set := t.Labels()
	s.typeLabels[t] = set
	// The set has the first three already, but not their aliases.
	cluster.SetLabel(set, corev1.LabelArchStable, t.Arch)
	cluster.SetLabel(set, corev1.LabelOSStable, string(corev1.Linux))
	cluster.SetLabel(set, corev1.LabelInstanceTypeStable, t.Name)
	cluster.SetLabel(set, corev1.LabelTopologyRegion, s.catalog.Region)
	return set
}
