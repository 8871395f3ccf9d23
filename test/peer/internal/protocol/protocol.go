// Package protocol holds what the benchmark and Karpenter's process tell each other. It imports nothing of
// Fleetwright's, so that the process's CPU and memory are Karpenter's own.
package protocol

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// AnnotationLaunchedAt is on a NodeClaim once its instance has been launched, and holds the time in RFC 3339.
const AnnotationLaunchedAt = "sandbox.fleetwright.sh/launched-at"

// InstanceTypes holds what each NodePool may launch, by the NodePool's name.
type InstanceTypes map[string][]*cloudprovider.InstanceType

// instanceType is needed because Karpenter's own requirements have no JSON form.
type instanceType struct {
	Name         string
	Requirements []karpv1.NodeSelectorRequirementWithMinValues
	Capacity     corev1.ResourceList
	Overhead     *cloudprovider.InstanceTypeOverhead
	Offerings    []offering
}

type offering struct {
	Requirements []karpv1.NodeSelectorRequirementWithMinValues
	Price        float64
}

// Write stores the instance types in a file.
func (types InstanceTypes) Write(path string) error {
	stored := map[string][]instanceType{}
	for pool, offered := range types {
		for _, t := range offered {
			offerings := lo.Map(t.Offerings, func(o *cloudprovider.Offering, _ int) offering {
				return offering{o.Requirements.NodeSelectorRequirements(), o.Price}
			})
			stored[pool] = append(stored[pool], instanceType{
				t.Name, t.Requirements.NodeSelectorRequirements(), t.Capacity, t.Overhead, offerings,
			})
		}
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// ReadInstanceTypes reads what Write has stored.
func ReadInstanceTypes(path string) (InstanceTypes, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var stored map[string][]instanceType
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	types, requirements := InstanceTypes{}, scheduling.NewNodeSelectorRequirementsWithMinValues
	for pool, offered := range stored {
		for _, t := range offered {
			offerings := lo.Map(t.Offerings, func(o offering, _ int) *cloudprovider.Offering {
				return &cloudprovider.Offering{Requirements: requirements(o.Requirements...), Price: o.Price, Available: true}
			})
			types[pool] = append(types[pool], &cloudprovider.InstanceType{
				Name: t.Name, Requirements: requirements(t.Requirements...),
				Capacity: t.Capacity, Overhead: t.Overhead, Offerings: offerings,
			})
		}
	}
	return types, nil
}
