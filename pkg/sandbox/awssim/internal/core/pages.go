package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Paging is a request for one page.
type Paging struct {
	// Requested is the caller's page size, or 0.
	Requested int
	Token     string
	// Min and Max bound Requested. Default applies if no size is requested, and 0 means everything.
	Min, Max, Default int
}

func (p Paging) size(c *Call, items int) (int, error) {
	if p.Requested != 0 && (p.Requested < max(p.Min, 1) || p.Requested > p.Max) {
		return 0, c.API.Protocol.Invalid("Value ( %d ) for the page size is invalid. Expecting a value from %d to %d.",
			p.Requested, max(p.Min, 1), p.Max)
	}
	return cmp.Or(p.Requested, p.Default, items), nil
}

// UnorderedPage returns one page, and the token of the next. Each listing has its own order, and a page may be
// empty although more follow. An item that exists throughout a listing is returned exactly once.
func UnorderedPage[T any](w *World, c *Call, p Paging, items []T, key func(T) string) ([]T, string, error) {
	size, err := p.size(c, len(items))
	if err != nil {
		return nil, "", err
	}
	const tokenFormat = "page-%x-%x-%t"
	salt, from, wasEmpty := w.Rand.Uint64(), uint64(0), false
	if p.Token != "" {
		if _, err := fmt.Sscanf(p.Token, tokenFormat, &salt, &from, &wasEmpty); err != nil {
			return nil, "", badToken(c, p.Token)
		}
	}
	if paged := p.Requested > 0 || len(items) > size; paged && !wasEmpty && w.Rand.IntN(8) == 0 {
		return []T{}, fmt.Sprintf(tokenFormat, salt, from, true), nil
	}
	type placed struct {
		place uint64
		item  T
	}
	var rest []placed
	for _, item := range items {
		if place := (Hash(key(item)) ^ salt) * 0x9e3779b97f4a7c15; place >= from {
			rest = append(rest, placed{place, item})
		}
	}
	slices.SortFunc(rest, func(a, b placed) int { return cmp.Compare(a.place, b.place) })
	page := make([]T, min(size, len(rest)))
	for i := range page {
		page[i] = rest[i].item
	}
	if len(page) == len(rest) {
		return page, "", nil
	}
	return page, fmt.Sprintf(tokenFormat, salt, rest[size].place, false), nil
}

// OrderedPage returns one page of a list whose order AWS promises.
func OrderedPage[T any](c *Call, p Paging, items []T) ([]T, string, error) {
	size, err := p.size(c, len(items))
	if err != nil {
		return nil, "", err
	}
	from, err := strconv.Atoi(cmp.Or(p.Token, "0"))
	if err != nil || from < 0 {
		return nil, "", badToken(c, p.Token)
	}
	rest := items[min(from, len(items)):]
	if len(rest) <= size {
		return rest, "", nil
	}
	return rest[:size], strconv.Itoa(from + size), nil
}

func badToken(c *Call, token string) error {
	code := "InvalidNextToken"
	if c.API.Protocol == wire.EC2Query {
		code = "InvalidPaginationToken"
	}
	return wire.Errorf(code, "The token '%s' is invalid.", token)
}
