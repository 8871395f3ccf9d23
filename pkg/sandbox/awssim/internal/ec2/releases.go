package ec2

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// releases is the history of the EKS-optimized images. Their names are made up, and the same in every run.
type releases struct {
	series []ImageSeries
	// bySeries is oldest first.
	bySeries map[ImageSeries][]*Image
}

// These are the families that the simulator describes by itself, from AWS's documentation, so that a
// mistake in catalog.ImageFamilies fails a test. Any other Linux family in that table is published as the table describes it.
const (
	AL2023           = "AL2023"
	Bottlerocket     = "Bottlerocket"
	BottlerocketFIPS = "BottlerocketFIPS"
)

const day = 24 * time.Hour

// SeedImages publishes three releases for these Kubernetes versions: 90, 45 and 14 days old.
func (s *Service) SeedImages(versions []string) {
	s.releases.bySeries = map[ImageSeries][]*Image{}
	add := func(series ...ImageSeries) { s.releases.series = append(s.releases.series, series...) }
	described := []string{AL2023, Bottlerocket, BottlerocketFIPS}
	for _, version := range versions {
		for _, family := range described {
			for _, arch := range []string{"x86_64", "arm64"} {
				add(ImageSeries{family, arch, "standard", version}, ImageSeries{family, arch, "nvidia", version})
			}
		}
		add(ImageSeries{AL2023, "x86_64", "neuron", version})
		for _, family := range windowsFamilies {
			add(ImageSeries{family, "x86_64", "standard", version})
		}
		for _, family := range catalog.ImageFamilies {
			if !slices.Contains(described, string(family.Name)) && !family.IsWindows() {
				for _, build := range family.Builds {
					add(seriesOf(family, build, version))
				}
			}
		}
	}
	for _, age := range []time.Duration{90 * day, 45 * day, 14 * day} {
		s.PublishImages(s.World.Now.Add(-age))
	}
}

// Releases returns the images of a series, oldest first.
func (s *Service) Releases(series ImageSeries) []*Image { return s.releases.bySeries[series] }

// PublishImages releases the next image of every series, points the SSM parameters at it, and returns the ids.
func (s *Service) PublishImages(created time.Time) []string {
	return lo.Map(s.releases.series, func(series ImageSeries, _ int) string {
		image := &Image{
			Architecture: series.Architecture, ImageState: "available", ImageOwnerAlias: "amazon", IsPublic: true,
			RootDeviceName: "/dev/xvda", CreationDate: created, Series: series,
		}
		switch number := len(s.Releases(series)); series.Family {
		case AL2023:
			s.publishAL2023(image, number)
		case Bottlerocket, BottlerocketFIPS:
			s.publishBottlerocket(image, number)
		default:
			if slices.Contains(windowsFamilies, series.Family) {
				s.publishWindows(image, number)
			} else {
				s.publishFromCatalog(image, number)
			}
		}
		s.releases.bySeries[series] = append(s.Releases(series), image)
		return register(s, s.images, imageKind, image.ImageID, image).ImageID
	})
}

// ReleasesOfAMIType returns the images that a node group of this AMI type and Kubernetes version can run, oldest first.
func (s *Service) ReleasesOfAMIType(amiType, kubernetes string) []*Image {
	for _, series := range s.releases.series {
		if images := s.Releases(series); series.Kubernetes == kubernetes && images[0].AMIType == amiType {
			return images
		}
	}
	return nil
}

var eksArchitectures = map[string]string{"x86_64": "x86_64", "arm64": "ARM_64"}

func disk(device string, gib int) BlockDevice {
	return BlockDevice{DeviceName: device, Ebs: &Volume{VolumeSize: &gib, VolumeType: "gp3", DeleteOnTermination: new(true)}}
}

func (s *Service) publishAL2023(image *Image, number int) {
	series := image.Series
	date := time.Date(2026, time.Month(1+number), 1, 0, 0, 0, 0, time.UTC).Format("20060102")
	image.Name = fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-v%s", series.Architecture, series.Variant, series.Kubernetes, date)
	image.ImageID, image.ImageOwnerID = core.FixedID("ami", image.Name), "602401143452"
	image.Release = fmt.Sprintf("%s.%d-%s", series.Kubernetes, number, date)
	image.AMIType = "AL2023_" + eksArchitectures[series.Architecture] + "_" + strings.ToUpper(series.Variant)
	image.BlockDeviceMapping = []BlockDevice{disk("/dev/xvda", 20)}
	for _, release := range []string{"recommended", image.Name} {
		path := strings.Join([]string{
			"/aws/service/eks/optimized-ami", series.Kubernetes, "amazon-linux-2023", series.Architecture, series.Variant, release,
		}, "/")
		s.SSM.Set(path+"/image_id", image.ImageID)
		s.SSM.Set(path+"/image_name", image.Name)
		s.SSM.Set(path+"/release_version", image.Release)
	}
}

func (s *Service) publishBottlerocket(image *Image, number int) {
	series := image.Series
	variant := "aws-k8s-" + series.Kubernetes
	image.AMIType = "BOTTLEROCKET_" + eksArchitectures[series.Architecture]
	if series.Variant == "nvidia" {
		variant += "-nvidia"
		image.AMIType += "_NVIDIA"
	}
	if series.Family == BottlerocketFIPS {
		variant += "-fips"
		image.AMIType += "_FIPS"
	}
	version := fmt.Sprintf("1.%d.0", 50+number)
	image.Release = fmt.Sprintf("%s-%08x", version, uint32(core.Hash(version)))
	image.Name = fmt.Sprintf("bottlerocket-%s-%s-v%s", variant, strings.Replace(series.Architecture, "arm64", "aarch64", 1), image.Release)
	image.ImageID, image.ImageOwnerID = core.FixedID("ami", image.Name), "092701018921"
	image.BlockDeviceMapping = []BlockDevice{disk("/dev/xvda", 2), disk("/dev/xvdb", 20)}
	for _, release := range []string{"latest", version, image.Release} {
		path := strings.Join([]string{"/aws/service/bottlerocket", variant, series.Architecture, release}, "/")
		s.SSM.Set(path+"/image_id", image.ImageID)
		s.SSM.Set(path+"/image_version", image.Release)
	}
}

func seriesOf(family *catalog.ImageFamily, build catalog.ImageBuild, kubernetes string) ImageSeries {
	return ImageSeries{string(family.Name), ec2Architecture(build.Architecture), string(build.Variant), kubernetes}
}

func (s *Service) publishFromCatalog(image *Image, number int) {
	series := image.Series
	family := catalog.FamilyOf(v1alpha1.AMIFamily(series.Family))
	build, _ := lo.Find(family.Builds, func(b catalog.ImageBuild) bool { return seriesOf(family, b, series.Kubernetes) == series })
	image.Release = fmt.Sprintf("1.%d.0", number)
	image.Name = fmt.Sprintf("%s-%s-%s-%s-v%s", family.Alias, series.Architecture, series.Variant, series.Kubernetes, image.Release)
	image.ImageID, image.ImageOwnerID = core.FixedID("ami", image.Name), "602401143452"
	image.AMIType = build.AMIType
	image.BlockDeviceMapping = lo.Map(family.Volumes, func(v catalog.Volume, _ int) BlockDevice { return disk(v.Device, int(v.GiB)) })
	for _, release := range []string{catalog.LatestRelease, image.Release} {
		s.SSM.Set(family.Parameter(build, series.Kubernetes, release), image.ImageID)
	}
}
