package state

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// pricedType is one of the catalog's types, and the prices that it is wanted with.
type pricedType struct {
	listed  *catalog.InstanceType
	tenancy v1alpha1.Tenancy
	windows bool
}

// priced is InstanceType.PricedFor, with a pointer that is the same for as long as the catalog is.
func (s *Cache) priced(t *catalog.InstanceType, tenancy v1alpha1.Tenancy, windows bool) *catalog.InstanceType {
	if tenancy == v1alpha1.TenancyDefault && !windows {
		return t
	}
	key := pricedType{t, tenancy, windows}
	if s.pricedTypes[key] == nil {
		s.pricedTypes = collections.WithEntry(s.pricedTypes, key, t.PricedFor(tenancy, windows))
	}
	return s.pricedTypes[key]
}

// typeOn returns an instance type at its prices for a node, or nil.
func (s *Cache) typeOn(node *cluster.Node, name string) *catalog.InstanceType {
	return s.priced(s.catalog.Type(name), v1alpha1.TenancyOf(node.Labels), v1alpha1.IsWindows(node.Labels))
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
	cluster.SetLabel(set, corev1.LabelOSStable, string(t.OS()))
	cluster.SetLabel(set, corev1.LabelInstanceTypeStable, t.Name)
	cluster.SetLabel(set, corev1.LabelTopologyRegion, s.catalog.Region)
	return set
}
