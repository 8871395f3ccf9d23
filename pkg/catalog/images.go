package catalog

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Boots reports whether the type can run a family's images.
func (t *InstanceType) Boots(family v1alpha1.AMIFamily) bool {
	return !slices.Contains(FamilyOf(family).CannotBootOn, t.Family())
}

// VariantsOf reads from an image's name which accelerators it has drivers for. For a name that is not one of AWS's own
// it returns the empty variant, which suits every type.
func VariantsOf(image v1alpha1.AMI) []v1alpha1.AMIVariant {
	var variants []v1alpha1.AMIVariant
	for _, family := range ImageFamilies {
		for _, build := range family.Builds {
			match := family.ImageName.FindStringSubmatch(image.Name)
			if match != nil && match[1] == build.VariantName && image.Architecture == build.Architecture {
				variants = append(variants, build.Variant)
			}
		}
	}
	return lo.CoalesceSliceOrEmpty(variants, []v1alpha1.AMIVariant{""})
}

// ImageFor returns the first image that has the type's architecture and drives its accelerators.
func ImageFor(t *InstanceType, images []v1alpha1.AMI) (v1alpha1.AMI, bool) {
	variant := v1alpha1.VariantStandard
	switch {
	case t.GPUManufacturer == "nvidia":
		variant = v1alpha1.VariantNVIDIA
	case t.NeuronCount > 0:
		variant = v1alpha1.VariantNeuron
	}
	for _, image := range images {
		if image.Architecture == t.Arch && (image.Variant == "" || image.Variant == variant) {
			return image, true
		}
	}
	return v1alpha1.AMI{}, false
}
