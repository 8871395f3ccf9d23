package eks

import (
	"net/http"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type tagsInput struct {
	ResourceArn string
	Tags        core.Tags
	TagKeys     []string
}

// openTags points at the tags of the cluster, node group or Fargate profile with an ARN.
func (s *Service) openTags(c *core.Call, in tagsInput) (*core.Tags, error) {
	byARN := map[string]*core.Tags{}
	for _, cluster := range s.clusters {
		byARN[cluster.Arn] = &cluster.Tags
		for _, g := range cluster.groups {
			byARN[g.Arn] = &g.Tags
		}
		for _, p := range cluster.profiles {
			byARN[p.Arn] = &p.Tags
		}
	}
	tags := byARN[in.ResourceArn]
	if tags == nil {
		return nil, wire.StatusErrorf(http.StatusNotFound, "NotFoundException", "The resource %s was not found.", in.ResourceArn)
	}
	return tags, c.Authorize(core.Access{
		Resource: in.ResourceArn, ResourceTags: *tags, RequestTags: core.TagsNamed(in.TagKeys).With(in.Tags),
	})
}

func (s *Service) changeTags(c *core.Call, in tagsInput) (core.None, error) {
	tags, err := s.openTags(c, in)
	if err != nil {
		return core.None{}, err
	}
	changed, err := tags.Without(in.TagKeys...).Add(wire.RESTJSON, in.Tags)
	if err != nil || len(in.Tags)+len(in.TagKeys) == 0 {
		return core.None{}, wire.Errorf("BadRequestException", "The request needs at least one tag, and each must be valid.")
	}
	*tags = changed
	return core.None{}, nil
}
