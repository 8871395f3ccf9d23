package ec2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// query is what every Describe action takes.
type query struct {
	Filters    []filter `query:"Filter"`
	MaxResults int
	NextToken  string
}

type filter struct {
	Name   string
	Values []string `query:"Value"`
}

func (f filter) accepts(value string) bool {
	return slices.ContainsFunc(f.Values, func(pattern string) bool { return core.Glob(pattern, value) })
}

// filters reads the attribute that each filter's name stands for.
type filters[T any] map[string]func(T) string

// listing is how one Describe action filters and pages.
type listing[T any] struct {
	filters filters[T]
	key     func(T) string
	// tags is nil for things that have none.
	tags func(T) core.Tags
	// least (5 by default) and most bound the page size. defaultPage applies if the caller gives no size, and 0 means
	// everything.
	least, most, defaultPage int
}

func (l listing[T]) page(s *Service, c *core.Call, q query, items []T) ([]T, string, error) {
	values := lo.FlatMap(q.Filters, func(f filter, _ int) []string { return f.Values })
	if len(values) > 200 || slices.ContainsFunc(values, func(value string) bool { return len(value) > 255 }) {
		return nil, "", wire.Errorf("FilterLimitExceeded", "A call takes at most 200 filter values, of at most 255 characters")
	}
	for _, f := range q.Filters {
		passes := l.test(f)
		if passes == nil {
			return nil, "", invalid("The filter '%s' is invalid", f.Name)
		}
		items = lo.Filter(items, func(item T, _ int) bool { return passes(item) })
	}
	paging := core.Paging{Requested: q.MaxResults, Token: q.NextToken, Min: cmp.Or(l.least, 5), Max: l.most, Default: l.defaultPage}
	return core.UnorderedPage(s.World, c, paging, items, l.key)
}

// test returns nil for a filter that the listing does not have.
func (l listing[T]) test(f filter) func(T) bool {
	key, byTag := strings.CutPrefix(f.Name, "tag:")
	switch read := l.filters[f.Name]; {
	case read != nil:
		return func(item T) bool { return f.accepts(read(item)) }
	case l.tags == nil:
		return nil
	case byTag:
		return func(item T) bool {
			value, tagged := l.tags(item)[key]
			return tagged && f.accepts(value)
		}
	case f.Name == "tag-key":
		return func(item T) bool { return slices.ContainsFunc(lo.Keys(l.tags(item)), f.accepts) }
	}
	return nil
}

// resourceListing lists things that have an id and tags.
func resourceListing[T identified](byName filters[T]) listing[T] {
	return listing[T]{
		filters: byName, most: 1000,
		key:  func(item T) string { return item.common().id },
		tags: func(item T) core.Tags { return item.common().Tags },
	}
}

// visible returns the resources that callers can see, in no particular order.
func visible[T identified](s *Service, byID map[string]T) []T {
	return lo.Filter(lo.Values(byID), func(item T, _ int) bool { return !item.common().visibleAt.After(s.World.Now) })
}

// named returns the resources with these ids, or all of them for none. One unknown id fails the call.
func named[T identified](s *Service, byID map[string]T, k kind, ids []string) ([]T, error) {
	if len(ids) == 0 {
		return visible(s, byID), nil
	}
	var items []T
	for _, id := range lo.Uniq(ids) {
		item, err := find(s, byID, k, id)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// describe is the whole of a plain Describe action.
func describe[T identified](
	s *Service, c *core.Call, q query, byID map[string]T, k kind, ids []string, byName filters[T],
) ([]T, string, error) {
	if len(ids) > 0 && q.MaxResults != 0 {
		return nil, "", badCombination("A list of ids cannot be used with the parameter maxResults")
	}
	items, err := named(s, byID, k, ids)
	if err != nil {
		return nil, "", err
	}
	return resourceListing(byName).page(s, c, q, items)
}
