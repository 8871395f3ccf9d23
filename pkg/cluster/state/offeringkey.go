package state

import (
	"cmp"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// offeringKey is the offering that a node runs in or, before its launch, is planned for.
type offeringKey struct {
	instanceType, zone string
	capacityType       v1alpha1.CapacityType
}

func offeringKeyOf(node *cluster.Node) offeringKey {
	if node.Machine == nil {
		return offeringKeyFromLabels(node.Labels)
	}
	spec, status := &node.Machine.Spec, &node.Machine.Status
	planned := lo.FirstOrEmpty(spec.Candidates)
	labelled := offeringKeyFromLabels(lo.FromPtr(node.Object).Labels)
	return offeringKey{
		instanceType: cmp.Or(status.InstanceType, labelled.instanceType, planned.InstanceType),
		zone:         cmp.Or(status.Zone, labelled.zone, lo.FirstOrEmpty(planned.Zones)),
		capacityType: cmp.Or(status.CapacityType, spec.CapacityType, labelled.capacityType),
	}
}

func offeringKeyFromLabels(set labels.Set) offeringKey {
	unstated := v1alpha1.OnDemand
	if set[cluster.LabelEKSCapacityType] == "SPOT" {
		unstated = v1alpha1.Spot
	}
	return offeringKey{
		instanceType: cmp.Or(set[corev1.LabelInstanceTypeStable], set[corev1.LabelInstanceType]),
		zone:         cmp.Or(set[corev1.LabelTopologyZone], set[corev1.LabelFailureDomainBetaZone]),
		capacityType: cmp.Or(v1alpha1.CapacityType(set[v1alpha1.LabelCapacityType]), unstated),
	}
}
