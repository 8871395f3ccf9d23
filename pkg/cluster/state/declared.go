package state

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// declared returns the extra resources that the Provisioner states for a type. The first entry to name one decides.
func (f *sourceEntry) declared(t *catalog.InstanceType) []catalog.Amount {
	var amounts []catalog.Amount
	for _, entry := range f.provisioner.Spec.ExtraResources {
		if !selectsType(entry.Selector, t) {
			continue
		}
		for name, amount := range entry.Capacity {
			if !slices.ContainsFunc(amounts, func(earlier catalog.Amount) bool { return earlier.Name == name }) {
				amounts = append(amounts, catalog.Amount{Name: name, Value: catalog.ValueOf(name, amount.Quantity)})
			}
		}
	}
	return amounts
}

func selectsType(selector []v1alpha1.Requirement, t *catalog.InstanceType) bool {
	return !slices.ContainsFunc(selector, func(requirement v1alpha1.Requirement) bool {
		var value string
		if read := catalog.LabelReader(requirement.Key); read != nil {
			value = read(t)
		}
		return !requirement.Allows(value, value != "")
	})
}

// counted returns what a type counts for against limits. What nodes show has no part in it, so that learning never
// moves a Supplier past a limit.
func (f *sourceEntry) counted(t *catalog.InstanceType, setup catalog.Setup) catalog.Resources {
	setup.Extra = f.declared(t)
	counted, _ := catalog.Size(t, setup)
	counted.Memory = t.MemoryMiB << 20
	return counted
}
