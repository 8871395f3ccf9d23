package aws_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// The simulator has its own description of AWS's parameters, so this fails if a row of the table is wrong.
func TestEveryBuildOfEveryImageFamilyResolves(t *testing.T) {
	a := newAccountWith(t, awssim.Cluster{Version: "1.34"})
	for _, family := range catalog.ImageFamilies {
		if len(family.Builds) == 0 {
			continue
		}
		found, err := a.Resolve(t.Context(), "web", v1alpha1.Provider{AMIFamily: family.Name}, nothing)
		if err != nil || len(found.AMIs) != len(family.Builds) {
			t.Errorf("%s: got %d images and %v, want %d images", family.Name, len(found.AMIs), err, len(family.Builds))
		}
	}
}
