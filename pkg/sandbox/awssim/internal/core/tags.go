package core

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Tags are shared between resources and replies, so they are replaced and never changed in place.
type Tags map[string]string

// With returns the tags of both, the other's winning.
func (t Tags) With(other Tags) Tags { return lo.Assign(t, other) }

// Without returns the tags but for these keys.
func (t Tags) Without(keys ...string) Tags { return lo.OmitByKeys(t, keys) }

// Keys returns the keys in order.
func (t Tags) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// TagsNamed returns empty tags with these keys, which is how IAM sees a request to remove them.
func TagsNamed(keys []string) Tags {
	return lo.Associate(keys, func(key string) (string, string) { return key, "" })
}

// Add returns the tags with those that a caller sent, if AWS's rules allow them.
func (t Tags) Add(p wire.Protocol, sent Tags) (Tags, error) {
	for _, key := range sent.Keys() {
		switch {
		case key == "" || utf8.RuneCountInString(key) > 127:
			return t, p.Invalid("Tag key '%s' must have 1 to 127 characters", key)
		case utf8.RuneCountInString(sent[key]) > 256:
			return t, p.Invalid("The value of tag '%s' exceeds the maximum length of 256 characters", key)
		case reserved(key):
			return t, p.Invalid("Tag keys starting with 'aws:' are reserved for internal use")
		}
	}
	switch merged := t.With(sent); {
	case len(lo.OmitBy(merged, func(key, _ string) bool { return reserved(key) })) <= 50:
		return merged, nil
	case p == wire.EC2Query:
		return t, wire.Errorf("TagLimitExceeded", "The maximum number of tags for a resource is 50")
	default:
		return t, p.Invalid("The maximum number of tags for a resource is 50")
	}
}

func reserved(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }
