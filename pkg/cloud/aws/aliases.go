package aws

import (
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// imageParameter is an SSM parameter that holds an image's id.
type imageParameter struct {
	parameter string
	// source is the alias or parameter that the user wrote.
	source string
	// architecture and variant are empty when only the image can tell.
	architecture string
	variant      v1alpha1.AMIVariant
}

func (p imageParameter) isLatest() bool {
	return strings.HasSuffix(p.source, "@"+catalog.LatestRelease)
}

// aliasParameters lists the public parameters behind an alias, for one Kubernetes version.
func aliasParameters(alias, kubernetes string) []imageParameter {
	family, release := catalog.ParseAlias(alias)
	if family == nil {
		return nil
	}
	return lo.Map(family.Builds, func(build catalog.ImageBuild, _ int) imageParameter {
		return imageParameter{family.Parameter(build, kubernetes, release), alias, build.Architecture, build.Variant}
	})
}

var releaseSuffix = regexp.MustCompile(`-v[0-9][0-9a-z.-]*$`)

// otherReleases turns the name of one of AWS's images into a pattern for all of its releases.
func otherReleases(name string) string { return releaseSuffix.ReplaceAllString(name, "-v*") }
