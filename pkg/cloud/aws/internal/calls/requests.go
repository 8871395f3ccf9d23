package calls

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// All returns the items of every page, or else an error: never a part of the list.
func All[Page, Options, Item any](ctx context.Context, pages Pager[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// Filter matches EC2 resources that have any of the values.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// Pairs converts a map's entries in the order of their keys, so that the same map always makes the same request.
func Pairs[T any](byKey map[string]string, convert func(key, value *string) T) []T {
	return lo.Map(slices.Sorted(maps.Keys(byKey)), func(key string, _ int) T { return convert(&key, new(byKey[key])) })
}

// TagSpecifications puts the tags on each kind of resource.
func TagSpecifications(tags map[string]string, kinds ...types.ResourceType) []types.TagSpecification {
	if len(tags) == 0 {
		return nil
	}
	sorted := Pairs(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
	return lo.Map(kinds, func(kind types.ResourceType, _ int) types.TagSpecification {
		return types.TagSpecification{ResourceType: kind, Tags: sorted}
	})
}

// Tag returns the value of one of an EC2 resource's tags, or "".
func Tag(tags []types.Tag, key string) string {
	tag, _ := lo.Find(tags, func(tag types.Tag) bool { return lo.FromPtr(tag.Key) == key })
	return lo.FromPtr(tag.Value)
}
