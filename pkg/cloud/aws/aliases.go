package aws

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

const latest = "latest"

// imageParameter is an SSM parameter that holds an image's id.
type imageParameter struct {
	parameter string
	// source is the alias or parameter that the user wrote.
	source string
	// architecture and variant are empty when only the image can tell.
	architecture string
	variant      v1alpha1.AMIVariant
}

func (p imageParameter) isLatest() bool { return strings.HasSuffix(p.source, "@"+latest) }

func defaultAlias(family v1alpha1.AMIFamily) string {
	if family == v1alpha1.Bottlerocket {
		return "bottlerocket@" + latest
	}
	return "al2023@" + latest
}

// aliasParameters lists the public parameters behind an alias, for one Kubernetes version.
func aliasParameters(alias, kubernetes string) []imageParameter {
	family, release, _ := strings.Cut(alias, "@")
	var parameters []imageParameter
	for _, build := range []struct {
		architecture, awsName string
		variant               v1alpha1.AMIVariant
	}{
		{"amd64", "x86_64", v1alpha1.VariantStandard},
		{"amd64", "x86_64", v1alpha1.VariantNVIDIA},
		{"amd64", "x86_64", v1alpha1.VariantNeuron},
		{"arm64", "arm64", v1alpha1.VariantStandard},
		{"arm64", "arm64", v1alpha1.VariantNVIDIA},
	} {
		parameter := al2023Parameter(kubernetes, build.awsName, build.variant, release)
		if family == "bottlerocket" {
			parameter = bottlerocketParameter(kubernetes, build.awsName, build.variant, release)
		}
		parameters = append(parameters, imageParameter{parameter, alias, build.architecture, build.variant})
	}
	return parameters
}

func al2023Parameter(kubernetes, architecture string, variant v1alpha1.AMIVariant, release string) string {
	name := "recommended"
	if release != latest {
		name = fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-%s", architecture, variant, kubernetes, release)
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/%s/image_id", kubernetes, architecture, variant, name)
}

// bottlerocketParameter gives Neuron the standard image, which has its driver.
func bottlerocketParameter(kubernetes, architecture string, variant v1alpha1.AMIVariant, release string) string {
	if variant == v1alpha1.VariantNVIDIA {
		kubernetes += "-nvidia"
	}
	return fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s/%s/%s/image_id", kubernetes, architecture, strings.TrimPrefix(release, "v"))
}

var (
	al2023Name       = regexp.MustCompile(`^amazon-eks-node-al2023-\w+-(standard|nvidia|neuron)-`)
	bottlerocketName = regexp.MustCompile(`^bottlerocket-aws-k8s-[0-9.]+-(nvidia-)?`)
	releaseSuffix    = regexp.MustCompile(`-v[0-9][0-9a-z.-]*$`)
)

// variantsOf reads from an image's name which accelerators it drives. Only AWS's own names tell.
func variantsOf(name, architecture string) []v1alpha1.AMIVariant {
	if match := al2023Name.FindStringSubmatch(name); match != nil {
		return []v1alpha1.AMIVariant{v1alpha1.AMIVariant(match[1])}
	}
	switch match := bottlerocketName.FindStringSubmatch(name); {
	case match == nil:
		return []v1alpha1.AMIVariant{""}
	case match[1] != "":
		return []v1alpha1.AMIVariant{v1alpha1.VariantNVIDIA}
	case architecture == "amd64":
		return []v1alpha1.AMIVariant{v1alpha1.VariantStandard, v1alpha1.VariantNeuron}
	default:
		return []v1alpha1.AMIVariant{v1alpha1.VariantStandard}
	}
}

// otherReleases turns the name of one of AWS's images into a pattern for all of its releases.
func otherReleases(name string) string { return releaseSuffix.ReplaceAllString(name, "-v*") }
