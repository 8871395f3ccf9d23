package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// ImageFamily holds all that Fleetwright knows about one kind of node image.
type ImageFamily struct {
	Name v1alpha1.AMIFamily
	// KarpenterName is the amiFamily of an EC2NodeClass that converts to this family.
	KarpenterName string
	UserData      UserDataFormat
	// WindowsBuild is the value of the nodes' label node.kubernetes.io/windows-build. It is empty for Linux.
	WindowsBuild string
	// ReservedMiB and ReservedMiBPerPod make up the memory that the kubelet sets aside for Kubernetes.
	ReservedMiB, ReservedMiBPerPod int64
	// Volumes are those of a Provisioner that has no blockDeviceMappings. With none, the image keeps its own.
	Volumes []Volume
	// PodDevice is the volume that holds the pods' ephemeral storage. It is empty if that is the image's root volume.
	PodDevice string
	// CannotBootOn lists the instance families that the images do not support.
	CannotBootOn []string

	// The fields below describe the images that AWS publishes. They are empty if it publishes none.

	// Alias is the part before the @ in an alias such as al2023@latest.
	Alias  string
	Builds []ImageBuild
	// LatestParameter and ReleaseParameter are the SSM parameters that hold an image's id. See Parameter.
	LatestParameter, ReleaseParameter string
	// ImageName matches the start of an image's name. Its first group is the build's VariantName.
	ImageName *regexp.Regexp
	// GPULabelSince is the first release that is known to label its GPU nodes, or empty for none. See LabelsGPUNodes.
	GPULabelSince string
}

// ImageBuild is the image that a family has for one architecture and one kind of accelerator.
type ImageBuild struct {
	Architecture string
	Variant      v1alpha1.AMIVariant
	// VariantName is how AWS writes the variant in parameters and in image names.
	VariantName string
	// AMIType is EKS's name for the build in a managed node group.
	AMIType string
}

// Volume is one of a family's default EBS volumes.
type Volume struct {
	Device string
	GiB    int64
}

// UserDataFormat is the form in which an image reads its settings. Package userdata has a writer for each.
type UserDataFormat int

// The formats of user data.
const (
	// VerbatimUserData is the user's own, with nothing added.
	VerbatimUserData UserDataFormat = iota
	// NodeadmUserData is a MIME document that holds nodeadm's NodeConfig.
	NodeadmUserData
	// BottlerocketUserData is Bottlerocket's TOML settings.
	BottlerocketUserData
	// PowerShellUserData is a script that calls the Windows images' bootstrap script.
	PowerShellUserData
)

// LatestRelease is the release in an alias that follows AWS's newest image.
const LatestRelease = "latest"

// ImageFamilies has a row for each value of v1alpha1.AMIFamily, with the default first. It must not be modified.
var ImageFamilies = []*ImageFamily{
	{
		Name: v1alpha1.AL2023, KarpenterName: "AL2023", Alias: "al2023", UserData: NodeadmUserData,
		ReservedMiB: 255, ReservedMiBPerPod: 11,
		Volumes:      []Volume{{firstDevice, defaultDiskGiB}},
		CannotBootOn: []string{"a1"}, // AL2023 needs Graviton2 or later.
		Builds: []ImageBuild{
			{"amd64", v1alpha1.VariantStandard, "standard", "AL2023_x86_64_STANDARD"},
			{"amd64", v1alpha1.VariantNVIDIA, "nvidia", "AL2023_x86_64_NVIDIA"},
			{"amd64", v1alpha1.VariantNeuron, "neuron", "AL2023_x86_64_NEURON"},
			{"arm64", v1alpha1.VariantStandard, "standard", "AL2023_ARM_64_STANDARD"},
			{"arm64", v1alpha1.VariantNVIDIA, "nvidia", "AL2023_ARM_64_NVIDIA"},
		},
		LatestParameter: "/aws/service/eks/optimized-ami/{kubernetes}/amazon-linux-2023/{arch}/{variant}/recommended/image_id",
		ReleaseParameter: "/aws/service/eks/optimized-ami/{kubernetes}/amazon-linux-2023/{arch}/{variant}/" +
			"amazon-eks-node-al2023-{arch}-{variant}-{kubernetes}-v{release}/image_id",
		ImageName:     regexp.MustCompile(`^amazon-eks-node-al2023-\w+-(standard|nvidia|neuron)-`),
		GPULabelSince: "20260301",
	},
	bottlerocketFamily(v1alpha1.Bottlerocket, ""),
	bottlerocketFamily(v1alpha1.BottlerocketFIPS, "-fips"),
	windowsFamily(v1alpha1.Windows2019, "10.0.17763"),
	windowsFamily(v1alpha1.Windows2022, "10.0.20348"),
	windowsFamily(v1alpha1.Windows2025, "10.0.26100"),
	{
		Name: v1alpha1.Custom, KarpenterName: "Custom", UserData: VerbatimUserData,
		ReservedMiB: 255, ReservedMiBPerPod: 11,
	},
}

// bottlerocketFamily returns the row for Bottlerocket's ordinary builds, or for those whose variants end in a suffix.
func bottlerocketFamily(name v1alpha1.AMIFamily, suffix string) *ImageFamily {
	build := func(arch string, variant v1alpha1.AMIVariant, variantName, amiType string) ImageBuild {
		return ImageBuild{arch, variant, variantName + suffix, amiType + strings.ToUpper(strings.ReplaceAll(suffix, "-", "_"))}
	}
	return &ImageFamily{
		Name: name, KarpenterName: string(name), Alias: "bottlerocket" + suffix, UserData: BottlerocketUserData,
		ReservedMiB: 255, ReservedMiBPerPod: 11,
		Volumes:   []Volume{{firstDevice, 4}, {secondDevice, defaultDiskGiB}},
		PodDevice: secondDevice,
		Builds: []ImageBuild{
			build("amd64", v1alpha1.VariantStandard, "", "BOTTLEROCKET_x86_64"),
			build("amd64", v1alpha1.VariantNVIDIA, "-nvidia", "BOTTLEROCKET_x86_64_NVIDIA"),
			build("amd64", v1alpha1.VariantNeuron, "", "BOTTLEROCKET_x86_64"), // The standard image has the Neuron driver.
			build("arm64", v1alpha1.VariantStandard, "", "BOTTLEROCKET_ARM_64"),
			build("arm64", v1alpha1.VariantNVIDIA, "-nvidia", "BOTTLEROCKET_ARM_64_NVIDIA"),
		},
		LatestParameter:  "/aws/service/bottlerocket/aws-k8s-{kubernetes}{variant}/{arch}/latest/image_id",
		ReleaseParameter: "/aws/service/bottlerocket/aws-k8s-{kubernetes}{variant}/{arch}/{release}/image_id",
		ImageName:        regexp.MustCompile(`^bottlerocket-aws-k8s-[0-9.]+((?:-nvidia)?(?:-fips)?)-`),
		GPULabelSince:    "1.57.0",
	}
}

// FamilyOf returns the family with this name. An empty or unknown name gives the default family.
func FamilyOf(name v1alpha1.AMIFamily) *ImageFamily {
	return lo.FindOrElse(ImageFamilies, ImageFamilies[0], func(f *ImageFamily) bool { return f.Name == name })
}

// ParseAlias splits an alias such as al2023@v20251103 into its family and its release, without the v. The family is
// nil if none has that alias.
func ParseAlias(alias string) (family *ImageFamily, release string) {
	name, release, _ := strings.Cut(alias, "@")
	family, _ = lo.Find(ImageFamilies, func(f *ImageFamily) bool { return name != "" && f.Alias == name })
	return family, strings.TrimPrefix(release, "v")
}

// Parameter returns the SSM parameter that holds the id of one build and release, for a minor version of Kubernetes.
func (f *ImageFamily) Parameter(build ImageBuild, kubernetes, release string) string {
	pattern := f.ReleaseParameter
	if release == LatestRelease {
		pattern = f.LatestParameter
	}
	arch := strings.Replace(build.Architecture, "amd64", "x86_64", 1)
	return strings.NewReplacer("{kubernetes}", kubernetes, "{arch}", arch, "{variant}", build.VariantName, "{release}", release).
		Replace(pattern)
}

// AMITypes returns the family's builds as images whose ids are EKS's AMI types, so that ImageFor can choose among them.
func (f *ImageFamily) AMITypes() []v1alpha1.AMI {
	return lo.Map(f.Builds, func(build ImageBuild, _ int) v1alpha1.AMI {
		return v1alpha1.AMI{ID: build.AMIType, Architecture: build.Architecture, Variant: build.Variant}
	})
}

// Boots reports whether the type can run a family's images.
func (t *InstanceType) Boots(family v1alpha1.AMIFamily) bool {
	images := FamilyOf(family)
	return !slices.Contains(images.CannotBootOn, t.Family()) && (!images.IsWindows() || t.runsWindows())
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

// imageVersions matches the Kubernetes version and the release in the name of one of AWS's Linux images.
var imageVersions = regexp.MustCompile(`-(1\.\d+)-(?:.*-)?v([0-9.]+)`)

// LabelsGPUNodes reads from an image's name whether it gives a node with NVIDIA GPUs the label nvidia.com/gpu.present. AWS's images
// for Kubernetes 1.34 and earlier never do.
func LabelsGPUNodes(image v1alpha1.AMI) bool {
	atLeast := func(text, least string) bool {
		parsed, err := version.ParseGeneric(text + ".0") // A date alone would not parse.
		return err == nil && parsed.AtLeast(version.MustParseGeneric(least+".0"))
	}
	match := imageVersions.FindStringSubmatch(image.Name)
	return match != nil && atLeast(match[1], "1.35") && slices.ContainsFunc(ImageFamilies, func(f *ImageFamily) bool {
		return f.GPULabelSince != "" && f.ImageName.MatchString(image.Name) && atLeast(match[2], f.GPULabelSince)
	})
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
	return lo.Find(images, func(image v1alpha1.AMI) bool {
		return image.Architecture == t.Arch && (image.Variant == "" || image.Variant == variant)
	})
}
