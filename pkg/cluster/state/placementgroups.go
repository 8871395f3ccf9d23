package state

import (
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
)

// placementGroup returns the group that plans must take account of, or nil. A pool's Auto Scaling group places its own instances.
func (src *sourceEntry) placementGroup() *v1alpha1.PlacementGroup {
	if src.pool != nil {
		return nil
	}
	return src.provisioner.Status.PlacementGroup
}

// placementGroupOf returns the id of the source's group, unless the Machine was launched when the source named another.
func (src *sourceEntry) placementGroupOf(machine *v1alpha1.Machine) string {
	group := src.placementGroup()
	if group == nil || slices.Contains(fingerprint.Changed(machine.Spec.Fingerprint, src.fingerprint), "spec.provider.placementGroup") {
		return ""
	}
	return group.ID
}

// partitionRequirement returns the values that the partition label can have, if the Provisioner's nodes get one.
func partitionRequirement(provisioner *v1alpha1.Provisioner, group *v1alpha1.PlacementGroup) (v1alpha1.Requirement, bool) {
	count := lo.FromPtr(group).Partitions
	namesPartition := func(r v1alpha1.Requirement) bool { return r.Key == v1alpha1.LabelPartition }
	spec := &provisioner.Spec
	if group == nil && spec.Provider.PlacementGroup != "" && slices.ContainsFunc(spec.Requirements, namesPartition) {
		count = v1alpha1.MaxPartitions // It is from a file, so the group has not been looked up.
	}
	values := lo.Times(int(count), func(i int) string { return strconv.Itoa(i + 1) })
	return v1alpha1.Requirement{Key: v1alpha1.LabelPartition, Operator: v1alpha1.OpIn, Values: values}, count > 0
}
