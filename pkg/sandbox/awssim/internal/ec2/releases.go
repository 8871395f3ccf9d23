package ec2

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// releases is the history of the EKS-optimized images. Their names are made up, and the same in every run.
type releases struct {
	series []ImageSeries
	// bySeries is oldest first.
	bySeries map[ImageSeries][]*Image
}

const day = 24 * time.Hour

// SeedImages publishes three releases for these Kubernetes versions: 90, 45 and 14 days old.
func (s *Service) SeedImages(versions []string) {
	s.releases.bySeries = map[ImageSeries][]*Image{}
	for _, version := range versions {
		for _, family := range []string{AL2023, Bottlerocket} {
			for _, arch := range []string{"x86_64", "arm64"} {
				s.releases.series = append(s.releases.series, ImageSeries{family, arch, "standard", version}, ImageSeries{family, arch, "nvidia", version})
			}
		}
		s.releases.series = append(s.releases.series, ImageSeries{AL2023, "x86_64", "neuron", version})
	}
	for _, age := range []time.Duration{90 * day, 45 * day, 14 * day} {
		s.PublishImages(s.World.Now.Add(-age))
	}
}

// Releases returns the images of a flavor, oldest first.
func (s *Service) Releases(series ImageSeries) []*Image { return s.releases.bySeries[series] }

// PublishImages releases the next image of every flavor, moves the SSM parameters to it, and returns the ids.
func (s *Service) PublishImages(created time.Time) []string {
	return lo.Map(s.releases.series, func(series ImageSeries, _ int) string {
		image := &Image{
			Architecture: series.Architecture, ImageState: "available", ImageOwnerAlias: "amazon", IsPublic: true,
			RootDeviceName: "/dev/xvda", RootDeviceType: "ebs", VirtualizationType: "hvm", CreationDate: created, Series: series,
		}
		publish := lo.Ternary(series.Family == AL2023, s.publishAL2023, s.publishBottlerocket)
		publish(image, len(s.Releases(series)))
		s.releases.bySeries[series] = append(s.Releases(series), image)
		return register(s, s.images, imageKind, image.ImageID, image).ImageID
	})
}

func disk(device string, gib int) BlockDevice {
	return BlockDevice{DeviceName: device, Ebs: &Volume{VolumeSize: &gib, VolumeType: "gp3", DeleteOnTermination: new(true)}}
}

func (s *Service) publishAL2023(image *Image, number int) {
	f := image.Series
	date := time.Date(2026, time.Month(1+number), 1, 0, 0, 0, 0, time.UTC).Format("20060102")
	image.Name = fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-v%s", f.Architecture, f.Variant, f.Kubernetes, date)
	image.ImageID, image.ImageOwnerID = core.FixedID("ami", image.Name), "602401143452"
	image.Release = fmt.Sprintf("%s.%d-%s", f.Kubernetes, number, date)
	image.BlockDeviceMapping = []BlockDevice{disk("/dev/xvda", 20)}
	for _, release := range []string{"recommended", image.Name} {
		path := strings.Join([]string{"/aws/service/eks/optimized-ami", f.Kubernetes, "amazon-linux-2023", f.Architecture, f.Variant, release}, "/")
		s.SSM.Set(path+"/image_id", image.ImageID)
		s.SSM.Set(path+"/image_name", image.Name)
		s.SSM.Set(path+"/release_version", image.Release)
	}
}

func (s *Service) publishBottlerocket(image *Image, number int) {
	f := image.Series
	variant := "aws-k8s-" + f.Kubernetes + lo.Ternary(f.Variant == "nvidia", "-nvidia", "")
	version := fmt.Sprintf("1.%d.0", 50+number)
	image.Release = fmt.Sprintf("%s-%08x", version, uint32(core.Hash(version)))
	image.Name = fmt.Sprintf("bottlerocket-%s-%s-v%s", variant, lo.Ternary(f.Architecture == "arm64", "aarch64", f.Architecture), image.Release)
	image.ImageID, image.ImageOwnerID = core.FixedID("ami", image.Name), "092701018921"
	image.BlockDeviceMapping = []BlockDevice{disk("/dev/xvda", 2), disk("/dev/xvdb", 20)}
	for _, release := range []string{"latest", version, image.Release} {
		path := strings.Join([]string{"/aws/service/bottlerocket", variant, f.Architecture, release}, "/")
		s.SSM.Set(path+"/image_id", image.ImageID)
		s.SSM.Set(path+"/image_version", image.Release)
	}
}
