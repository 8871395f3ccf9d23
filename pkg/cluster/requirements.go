package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// NamesTypes reports whether a requirement lists categories, families or types, and so opts in to all that it allows.
func NamesTypes(r v1alpha1.Requirement) bool {
	switch CanonicalLabel(r.Key) {
	case v1alpha1.LabelInstanceCategory, v1alpha1.LabelInstanceFamily, corev1.LabelInstanceTypeStable:
		return r.Operator == v1alpha1.OpIn
	default:
		return false
	}
}

// NamesFamilies reports whether a requirement lists families or types. Only that opts in to a retired one, since
// those who list the category m do not mean m1.
func NamesFamilies(r v1alpha1.Requirement) bool {
	return NamesTypes(r) && CanonicalLabel(r.Key) != v1alpha1.LabelInstanceCategory
}

// NamesSize reports whether a requirement lists or bounds the sizes that it wants, and so replaces MaxVCPUs.
// One that only leaves some out, or that only carries minValues, does not.
func NamesSize(r v1alpha1.Requirement) bool {
	switch CanonicalLabel(r.Key) {
	case corev1.LabelInstanceTypeStable, v1alpha1.LabelInstanceSize, v1alpha1.LabelInstanceCPU, v1alpha1.LabelInstanceMemory:
		return r.Operator != v1alpha1.OpNotIn && r.Operator != v1alpha1.OpExists && r.Operator != v1alpha1.OpDoesNotExist
	default:
		return false
	}
}
