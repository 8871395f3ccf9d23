package ec2

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// Image is an AMI.
type Image struct {
	resource
	ImageID, Name, Architecture, ImageState, ImageOwnerID, ImageOwnerAlias string
	RootDeviceName                                                         string
	// Platform is windows, or empty.
	Platform           string
	CreationDate       time.Time
	IsPublic           bool
	BlockDeviceMapping []BlockDevice

	Series ImageSeries `xml:"-"`
	// AMIType is the name by which a node group asks for the image's series.
	AMIType string `xml:"-"`
	// Release is as a node group's releaseVersion writes it, and empty for the account's own images.
	Release string `xml:"-"`
}

// ImageSeries identifies the successive releases of one image.
type ImageSeries struct {
	Family, Architecture, Variant string
	// Kubernetes is a minor version.
	Kubernetes string
}

// Image finds an image.
func (s *Service) Image(id string) (*Image, error) { return find(s, s.images, imageKind, id) }

// Copy makes an image of the account's own, which boots as its source does.
func (s *Service) Copy(source *Image, name string, tags core.Tags) *Image {
	image := *source
	image.Name, image.ImageID = name, core.FixedID("ami", name)
	image.Tags = tags
	image.Release = ""
	image.ImageOwnerID, image.ImageOwnerAlias, image.IsPublic = core.Account, "", false
	return register(s, s.images, imageKind, image.ImageID, &image)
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
		alias := cmp.Or(i.ImageOwnerAlias, "self")
		return core.AnyOrAmong(i.ImageOwnerID, in.Owner) || slices.Contains(in.Owner, alias)
	})
	if len(in.ImageID) > 0 {
		owned = lo.PickByKeys(owned, in.ImageID)
	}
	ids := lo.Intersect(in.ImageID, lo.Keys(owned))
	out.ImagesSet, out.NextToken, err = describe(s, c, in.query, owned, imageKind, ids, filters[*Image]{
		"image-id":     func(i *Image) string { return i.ImageID },
		"name":         func(i *Image) string { return i.Name },
		"architecture": func(i *Image) string { return i.Architecture },
	})
	return out, err
}
