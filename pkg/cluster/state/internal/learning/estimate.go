package learning

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

func imageID(provisioner *v1alpha1.Provisioner, t *catalog.InstanceType) string {
	image, _ := catalog.ImageFor(t, provisioner.Status.AMIs)
	return image.ID
}

// SetupOf returns the settings of a Provisioner from which the catalog estimates a node's size.
func SetupOf(provisioner *v1alpha1.Provisioner) catalog.Setup {
	return catalog.Setup{
		Kubelet:    provisioner.Spec.Kubelet,
		Provider:   provisioner.Spec.Provider,
		IPv6:       provisioner.Status.IPv6,
		RootDevice: lo.FirstOrEmpty(provisioner.Status.AMIs).RootDevice,
	}
}

// Declared returns the extra resources that the Provisioner states for a type. The first entry to name one decides.
func Declared(provisioner *v1alpha1.Provisioner, t *catalog.InstanceType) []catalog.Amount {
	var amounts []catalog.Amount
	for _, entry := range provisioner.Spec.ExtraResources {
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
