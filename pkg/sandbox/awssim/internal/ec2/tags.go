package ec2

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// tagSpecification gives tags to the resources of one type that a call makes.
type tagSpecification struct {
	ResourceType string
	Tags         core.Tags `query:"Tag" xml:"tagSet"`
}

// tagsByType checks specifications against the types that the call can tag.
func tagsByType(specifications []tagSpecification, taggable ...string) (map[string]core.Tags, error) {
	byType := map[string]core.Tags{}
	for _, spec := range specifications {
		if !slices.Contains(taggable, spec.ResourceType) {
			return nil, invalid("'%s' is not a valid taggable resource type for this operation.", spec.ResourceType)
		}
		if _, repeated := byType[spec.ResourceType]; repeated {
			return nil, invalid("The same resource type may not be specified more than once in tag specifications")
		}
		if len(spec.Tags) == 0 {
			return nil, invalid("Tag specification must have at least one tag")
		}
		tags, err := core.Tags{}.Add(wire.EC2Query, spec.Tags)
		if err != nil {
			return nil, err
		}
		byType[spec.ResourceType] = tags
	}
	return byType, nil
}

// openAll finds resources of any kind, for a caller who changes these tags on them.
func (s *Service) openAll(c *core.Call, ids []string, changed core.Tags) ([]*resource, error) {
	if len(ids) == 0 {
		return nil, missing("resourceIdSet")
	}
	var resources []*resource
	var accesses []core.Access
	for _, id := range ids {
		k, known := lo.Find(kinds, func(k kind) bool { return strings.HasPrefix(id, k.prefix+"-") })
		if !known {
			return nil, wire.Errorf("InvalidID", "The ID '%s' is not valid", id)
		}
		r, err := find(s, s.resources, k, id)
		if err != nil {
			return nil, err
		}
		access := r.access("")
		access.RequestTags = changed
		resources, accesses = append(resources, r), append(accesses, access)
	}
	return resources, c.Authorize(accesses...)
}

type tagsInput struct {
	IDs  []string  `query:"ResourceId"`
	Tags core.Tags `query:"Tag"`
}

func (s *Service) createTags(c *core.Call, in tagsInput) (done, error) {
	resources, err := s.openAll(c, in.IDs, in.Tags)
	if err != nil {
		return done{}, err
	}
	updated := make([]core.Tags, len(resources))
	for i, r := range resources {
		if updated[i], err = r.Tags.Add(wire.EC2Query, in.Tags); err != nil {
			return done{}, err
		}
	}
	for i, r := range resources {
		r.Tags = updated[i]
	}
	return done{true}, nil
}

// deleteTags removes the named keys, or with none named every tag that is not AWS's own.
func (s *Service) deleteTags(c *core.Call, in tagsInput) (done, error) {
	resources, err := s.openAll(c, in.IDs, in.Tags)
	if err != nil {
		return done{}, err
	}
	for _, r := range resources {
		r.Tags = lo.OmitBy(r.Tags, func(key, _ string) bool {
			return !strings.HasPrefix(key, "aws:") && core.AnyOrAmong(key, in.Tags.Keys())
		})
	}
	return done{true}, nil
}

type tagRow struct{ ResourceID, ResourceType, Key, Value string }

type tagsOutput struct {
	Rows      []tagRow `xml:"tagSet"`
	NextToken string
}

func (s *Service) describeTags(c *core.Call, in query) (out tagsOutput, err error) {
	var rows []tagRow
	for _, r := range visible(s, s.resources) {
		for key, value := range r.Tags {
			rows = append(rows, tagRow{r.id, r.kind.name, key, value})
		}
	}
	out.Rows, out.NextToken, err = listing[tagRow]{
		most: 1000, defaultPage: 1000,
		key:  func(t tagRow) string { return t.ResourceID + t.Key },
		tags: func(t tagRow) core.Tags { return core.Tags{t.Key: t.Value} },
		filters: filters[tagRow]{
			"resource-id":   func(t tagRow) string { return t.ResourceID },
			"resource-type": func(t tagRow) string { return t.ResourceType },
			"key":           func(t tagRow) string { return t.Key },
			"value":         func(t tagRow) string { return t.Value },
		},
	}.page(s, c, in, rows)
	return out, err
}
