// Package prefix matches the keys of labels, annotations and taints against lists of prefixes.
package prefix

import (
	"slices"
	"strings"
)

// HasAny reports whether a key begins with one of the prefixes.
func HasAny(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
