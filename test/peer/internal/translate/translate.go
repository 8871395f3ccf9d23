// Package translate gives Karpenter the node sources and offerings that Fleetwright has.
package translate

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	karpscheduling "sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// LabelsInUse returns the labels of instance types that matter to this workload. Karpenter compares every label
// that a type has with every pod, so it is spared the rest.
func LabelsInUse(snapshot *cluster.Snapshot) sets.Set[string] {
	keys, needs := sets.New(corev1.LabelInstanceTypeStable), sets.Set[*cluster.Needs]{}
	for _, pod := range snapshot.Pending {
		needs.Insert(pod.Shape.Needs)
	}
	for _, daemon := range snapshot.Daemons {
		needs.Insert(daemon.Shape.Needs)
	}
	for n := range needs {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: n.NodeSelector, Affinity: n.Affinity.DeepCopy()}}
		keys = keys.Union(karpscheduling.NewPodRequirements(pod).Keys())
		for _, spread := range n.Spread {
			keys.Insert(spread.TopologyKey)
		}
	}
	for _, source := range snapshot.NodeSources {
		for _, requirement := range source.MinValues {
			keys.Insert(requirement.Key)
		}
	}
	return sets.New(lo.Filter(keys.UnsortedList(), func(key string, _ int) bool { return catalog.LabelReader(key) != nil })...)
}

// NodePool leaves out the requirements on the type, which the node source's offerings meet already.
func NodePool(source *cluster.NodeSource) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: source.Name}}
	pool.Spec.Weight, pool.Spec.Limits = lo.EmptyableToPtr(source.Weight), karpv1.Limits(source.Limits)
	template := &pool.Spec.Template
	template.Labels, template.Spec.Taints = source.Labels, source.Taints
	template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: "default"}
	custom := lo.FlatMap(source.CustomLabels, func(label cluster.CustomLabel, _ int) []v1alpha1.Requirement {
		return label.Requirements
	})
	for _, requirement := range append(custom, source.MinValues...) {
		template.Spec.Requirements = append(template.Spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{
			Key: requirement.Key, Operator: corev1.NodeSelectorOperator(requirement.Operator), Values: requirement.Values,
			MinValues: lo.EmptyableToPtr(int(requirement.MinValues)),
		})
	}
	return pool
}

// InstanceTypes gives Karpenter exactly our offerings, prices and allocatable.
func InstanceTypes(source *cluster.NodeSource, keys sets.Set[string]) []*cloudprovider.InstanceType {
	var types []*cloudprovider.InstanceType
	byType := lo.PartitionBy(source.Offerings, func(o cluster.Offering) *cluster.TypeCapacity { return o.TypeCapacity })
	for _, offerings := range byType {
		typeCapacity := offerings[0].TypeCapacity
		if typeCapacity.OnlyByName {
			continue
		}
		t := &cloudprovider.InstanceType{
			Name:         typeCapacity.Type.Name,
			Capacity:     typeCapacity.Capacity.List(),
			Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: typeCapacity.Capacity.Sub(typeCapacity.Allocatable).List()},
			Requirements: karpscheduling.NewRequirements(),
		}
		var zones, capacityTypes []string
		for _, offering := range offerings {
			zones, capacityTypes = append(zones, offering.Zone), append(capacityTypes, string(offering.CapacityType))
			requirements := karpscheduling.NewRequirements(
				oneOf(corev1.LabelTopologyZone, offering.Zone), oneOf(karpv1.CapacityTypeLabelKey, string(offering.CapacityType)),
			)
			t.Offerings = append(t.Offerings, &cloudprovider.Offering{Price: offering.Price, Available: true, Requirements: requirements})
		}
		t.Requirements.Add(oneOf(corev1.LabelTopologyZone, zones...), oneOf(karpv1.CapacityTypeLabelKey, capacityTypes...))
		for key := range keys {
			if value, present := typeCapacity.Labels[key]; present {
				t.Requirements.Add(oneOf(key, value))
			} else {
				t.Requirements.Add(karpscheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
			}
		}
		types = append(types, t)
	}
	return types
}

func oneOf(key string, values ...string) *karpscheduling.Requirement {
	return karpscheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}
