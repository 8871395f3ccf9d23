package ec2

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Image is an AMI.
type Image struct {
	resource
	ImageID, Name, Architecture, ImageState, ImageOwnerID, ImageOwnerAlias string
	RootDeviceName, RootDeviceType, VirtualizationType                     string
	CreationDate                                                           time.Time
	IsPublic                                                               bool
	BlockDeviceMapping                                                     []BlockDevice

	Series ImageSeries `xml:"-"`
	// Release is as a node group's releaseVersion writes it, and empty for the account's own images.
	Release string `xml:"-"`
}

// ImageSeries is a series of images.
type ImageSeries struct {
	Family, Architecture, Variant string
	// Kubernetes is a minor version.
	Kubernetes string
}

// The families of images.
const (
	AL2023       = "AL2023"
	Bottlerocket = "Bottlerocket"
)

// Image finds an image.
func (s *Service) Image(id string) (*Image, error) { return find(s, s.images, imageKind, id) }

// Copy makes an image of the account's own, which boots as its source does.
func (s *Service) Copy(source *Image, name string, tags core.Tags) *Image {
	image := *source
	image.Tags, image.Name, image.ImageID, image.Release = tags, name, core.FixedID("ami", name), ""
	image.ImageOwnerID, image.ImageOwnerAlias, image.IsPublic = core.Account, "", false
	return register(s, s.images, imageKind, image.ImageID, &image)
}

type copyInput struct {
	Name, SourceImageID string
	TagSpecification    []tagSpecification
}

func (s *Service) copyImage(_ *core.Call, in copyInput) (out struct{ ImageID string }, _ error) {
	source, err := s.Image(in.SourceImageID)
	if err != nil {
		return out, err
	}
	tags, err := tagsByType(in.TagSpecification, "image", "snapshot")
	if err != nil {
		return out, err
	}
	if s.images[core.FixedID("ami", in.Name)] != nil {
		return out, wire.Errorf("InvalidAMIName.Duplicate", "AMI name %s is already in use", in.Name)
	}
	image := s.Copy(source, in.Name, tags["image"])
	image.CreationDate = s.World.Now
	out.ImageID = image.ImageID
	return out, nil
}

func (s *Service) deregisterImage(c *core.Call, in struct{ ImageID string }) (done, error) {
	image, err := open(s, c, s.images, imageKind, in.ImageID)
	if err != nil {
		return done{}, err
	}
	if image.ImageOwnerID != core.Account {
		return done{}, wire.Errorf("AuthFailure", "Not authorized for image:%s", in.ImageID)
	}
	forget(s, s.images, in.ImageID)
	return done{true}, nil
}

type imagesInput struct {
	query
	ImageID, Owner []string
}

type imagesOutput struct {
	ImagesSet []*Image
	NextToken string
}

func (s *Service) describeImages(c *core.Call, in imagesInput) (out imagesOutput, err error) {
	if _, err := named(s, s.images, imageKind, in.ImageID); err != nil {
		return out, err
	}
	owned := lo.PickBy(s.images, func(_ string, i *Image) bool {
		alias := lo.Ternary(i.ImageOwnerID == core.Account, "self", i.ImageOwnerAlias)
		return core.AnyOrAmong(i.ImageOwnerID, in.Owner) || slices.Contains(in.Owner, alias)
	})
	if len(in.ImageID) > 0 {
		owned = lo.PickByKeys(owned, in.ImageID)
	}
	out.ImagesSet, out.NextToken, err = describe(s, c, in.query, owned, imageKind, lo.Intersect(in.ImageID, lo.Keys(owned)), filters[*Image]{
		"image-id":            func(i *Image) string { return i.ImageID },
		"name":                func(i *Image) string { return i.Name },
		"architecture":        func(i *Image) string { return i.Architecture },
		"state":               func(i *Image) string { return i.ImageState },
		"owner-id":            func(i *Image) string { return i.ImageOwnerID },
		"owner-alias":         func(i *Image) string { return i.ImageOwnerAlias },
		"root-device-type":    func(i *Image) string { return i.RootDeviceType },
		"virtualization-type": func(i *Image) string { return i.VirtualizationType },
		"is-public":           func(i *Image) string { return fmt.Sprint(i.IsPublic) },
	})
	return out, err
}
