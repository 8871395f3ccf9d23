// Package collections has the small generic containers that the cluster cache is built from.
package collections

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Store holds the objects of one kind. The zero value is ready to use.
type Store[T metav1.Object] map[types.NamespacedName]T

// Apply records an object or its deletion, and returns the one that was there, or nil.
func (s *Store[T]) Apply(object T, gone bool) T {
	name := NameOf(object)
	old := (*s)[name]
	if gone {
		delete(*s, name)
	} else {
		*s = WithEntry(*s, name, object)
	}
	return old
}

// Sorted returns the objects by namespace and name.
func (s Store[T]) Sorted() []T { return slices.SortedFunc(maps.Values(s), CompareNames) }

// Named returns a cluster-scoped object, or nil.
func (s Store[T]) Named(name string) T { return s[types.NamespacedName{Name: name}] }

// CompareNames orders objects by namespace and name.
func CompareNames[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// AddCount adds to a key's count, and reports whether that created or removed the key.
func AddCount[K comparable](counts map[K]int, key K, change int) bool {
	before := counts[key]
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
	return before == 0 || before+change == 0
}

// Index holds a set of values for each key, and no key without a value. The zero value is ready to use.
type Index[K, V comparable] map[K]sets.Set[V]

// Add puts a value in a key's set.
func (i *Index[K, V]) Add(key K, value V) {
	if (*i)[key] == nil {
		*i = WithEntry(*i, key, sets.Set[V]{})
	}
	(*i)[key].Insert(value)
}

// Remove takes a value out of a key's set.
func (i Index[K, V]) Remove(key K, value V) {
	delete(i[key], value)
	if len(i[key]) == 0 {
		delete(i, key)
	}
}

// SortedList is a sorted slice that snapshots share. Edits are queued, and the next List applies them to a new slice.
type SortedList[T any] struct {
	Compare func(a, b *T) int
	items   []*T
	added   []*T
	removed sets.Set[*T]
}

// maxBacklog is how many removals may wait, so that a list that nobody reads does not grow without end.
const maxBacklog = 16

// Replace swaps one item for another. Either may be nil. A pointer that was removed must not be added again.
func (l *SortedList[T]) Replace(old, next *T) {
	if next != nil {
		l.added = append(l.added, next)
	}
	if old == nil {
		return
	}
	if l.removed == nil {
		l.removed = sets.Set[*T]{}
	}
	l.removed.Insert(old)
	if len(l.removed) > maxBacklog+l.Len() {
		l.List()
	}
}

// Len returns the number of items, counting queued edits.
func (l *SortedList[T]) Len() int { return len(l.items) + len(l.added) - len(l.removed) }

// List applies the queued edits and returns the items. The slice must not be modified.
func (l *SortedList[T]) List() []*T {
	if len(l.added)+len(l.removed) == 0 {
		return l.items
	}
	slices.SortFunc(l.added, l.Compare)
	merged := make([]*T, 0, l.Len())
	rest := l.items
	keep := func(items ...*T) {
		for _, item := range items {
			if !l.removed.Has(item) {
				merged = append(merged, item)
			}
		}
	}
	for _, item := range l.added {
		before, _ := slices.BinarySearchFunc(rest, item, l.Compare)
		keep(rest[:before]...)
		keep(item)
		rest = rest[before:]
	}
	keep(rest...)
	l.items, l.added, l.removed = merged, nil, nil
	return merged
}

// NameOf returns an object's namespace and name.
func NameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// WithEntry sets a key, in a new map if there is none yet.
func WithEntry[M ~map[K]V, K comparable, V any](entries M, key K, value V) M {
	if entries == nil {
		entries = M{}
	}
	entries[key] = value
	return entries
}
