package eks

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// pinTemplate names the spec's template, if it has one, by id, name and number, and returns what it holds.
func (s *Service) pinTemplate(spec *GroupSpec) (ec2.LaunchData, error) {
	ref := spec.LaunchTemplate
	if ref == nil {
		return ec2.LaunchData{}, nil
	}
	version, err := s.EC2.Version(ec2.TemplateRef{LaunchTemplateID: ref.ID, Version: ref.Version})
	if err != nil {
		return ec2.LaunchData{}, invalid("%s", wire.AsError(err).Message)
	}
	pinned, data := version.Ref(), version.LaunchTemplateData
	spec.LaunchTemplate = &templateRef{pinned.LaunchTemplateID, pinned.LaunchTemplateName, pinned.Version}
	switch {
	case spec.DiskSize != nil || spec.RemoteAccess != nil:
		return data, invalid("Disk size and remote access must be specified within the launch template.")
	case data.IamInstanceProfile != nil:
		return data, invalid("Launch template %s should not specify an instance profile. The noderole in your request "+
			"will be used to construct an instance profile.", pinned.LaunchTemplateName)
	case data.InstanceType != "":
		return data, invalid("The simulator takes instance types only in the request, and not in the launch template.")
	}
	return data, nil
}

// pinImage settles the spec's version and release. Left out, they are the cluster's version and its latest release.
func (s *Service) pinImage(cluster *Cluster, spec *GroupSpec, base ec2.LaunchData) error {
	if (spec.AmiType == customAMI) != (base.ImageID != "") {
		return invalid("A launch template version cannot add or remove the image id of a node group.")
	}
	if spec.AmiType == customAMI {
		if spec.Version != "" || spec.ReleaseVersion != "" {
			return invalid("You cannot specify the fields kubernetesVersion and releaseVersion " +
				"when specifying an image id in your launch template.")
		}
		spec.ReleaseVersion = base.ImageID
	}
	spec.Version = cmp.Or(spec.Version, cluster.Version)
	image, err := s.imageOf(*spec)
	if err != nil {
		return err
	}
	if spec.AmiType != customAMI {
		spec.ReleaseVersion = image.Release
	}
	for _, name := range spec.InstanceTypes {
		if t := s.EC2.Catalog.Type(name); t == nil || (t.Arch == "arm64") != (image.Architecture == "arm64") {
			return invalid("[%s] is not a valid instance type for requested amiType %s", name, spec.AmiType)
		}
	}
	return nil
}

func (s *Service) imageOf(spec GroupSpec) (*ec2.Image, error) {
	if spec.AmiType == customAMI {
		image, err := s.EC2.Image(spec.ReleaseVersion)
		if err != nil {
			return nil, invalid("%s", wire.AsError(err).Message)
		}
		return image, nil
	}
	releases := s.EC2.ReleasesOfAMIType(spec.AmiType, spec.Version)
	if len(releases) == 0 {
		return nil, invalid("AMI Type %s is not supported for Kubernetes version %s", spec.AmiType, spec.Version)
	}
	image, _, found := lo.FindLastIndexOf(releases, func(i *ec2.Image) bool { return cmp.Or(spec.ReleaseVersion, i.Release) == i.Release })
	if !found {
		return nil, invalid("Requested release version %s is not valid for kubernetes version %s.", spec.ReleaseVersion, spec.Version)
	}
	return image, nil
}
