package aws

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

func sharedImage(types []*catalog.InstanceType, images []v1alpha1.AMI) (shared v1alpha1.AMI, _ error) {
	for _, t := range types {
		switch image, suited := catalog.ImageFor(t, images); {
		case !suited:
			return shared, configError("spec.instanceTypes: none of the images suits %s", t.Name)
		case shared.ID != "" && image.ID != shared.ID:
			return shared, configError("spec.instanceTypes: %s and %s need different images, so they need a pool each", types[0].Name, t.Name)
		default:
			shared = image
		}
	}
	return shared, nil
}

// amiTypeFor picks among EKS's images as among any others, with their AMI types for ids.
func amiTypeFor(family v1alpha1.AMIFamily, types []*catalog.InstanceType) (string, error) {
	var images []v1alpha1.AMI
	for architecture, name := range map[string]string{"amd64": "x86_64", "arm64": "ARM_64"} {
		for _, variant := range []v1alpha1.AMIVariant{v1alpha1.VariantStandard, v1alpha1.VariantNVIDIA, v1alpha1.VariantNeuron} {
			id := fmt.Sprintf("AL2023_%s_%s", name, strings.ToUpper(string(variant)))
			if family == v1alpha1.Bottlerocket {
				id = "BOTTLEROCKET_" + name + lo.Ternary(variant == v1alpha1.VariantNVIDIA, "_NVIDIA", "")
			}
			images = append(images, v1alpha1.AMI{ID: id, Architecture: architecture, Variant: variant})
		}
	}
	image, err := sharedImage(types, images)
	return image.ID, err
}
