package state

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// store holds the objects of one kind.
type store[T metav1.Object] map[types.NamespacedName]T

// apply records an object or its deletion, and returns the one that was there, or nil.
func (s store[T]) apply(object T, gone bool) T {
	name := nameOf(object)
	old := s[name]
	if gone {
		delete(s, name)
	} else {
		s[name] = object
	}
	return old
}

// named returns a cluster-scoped object, or nil.
func (s store[T]) named(name string) T { return s[types.NamespacedName{Name: name}] }

func compareNames[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// addCount changes a count, and reports whether the key has come or gone with it.
func addCount[K comparable](counts map[K]int, key K, change int) bool {
	before := counts[key]
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
	return before == 0 || before+change == 0
}

// index holds a set of values for each key, and no key without a value.
type index[K, V comparable] map[K]sets.Set[V]

func (i index[K, V]) add(key K, value V) {
	if i[key] == nil {
		i[key] = sets.Set[V]{}
	}
	i[key].Insert(value)
}

func (i index[K, V]) remove(key K, value V) {
	if delete(i[key], value); len(i[key]) == 0 {
		delete(i, key)
	}
}

// sortedList is a sorted slice that snapshots share. Edits wait until it is read, and then make a new slice.
type sortedList[T any] struct {
	compare func(a, b *T) int
	items   []*T
	added   []*T
	removed sets.Set[*T]
}

// maxBacklog is how many removals may wait, so that a list that nobody reads does not grow without end.
const maxBacklog = 16

// replace swaps one item for another. Either may be nil, and an item that was removed never comes back.
func (l *sortedList[T]) replace(old, next *T) {
	if next != nil {
		l.added = append(l.added, next)
	}
	if old == nil {
		return
	}
	if l.removed == nil {
		l.removed = sets.Set[*T]{}
	}
	if l.removed.Insert(old); len(l.removed) > maxBacklog+l.len() {
		l.list()
	}
}

func (l *sortedList[T]) len() int { return len(l.items) + len(l.added) - len(l.removed) }

func (l *sortedList[T]) list() []*T {
	if len(l.added)+len(l.removed) == 0 {
		return l.items
	}
	slices.SortFunc(l.added, l.compare)
	merged, rest := make([]*T, 0, l.len()), l.items
	keep := func(items ...*T) {
		for _, item := range items {
			if !l.removed.Has(item) {
				merged = append(merged, item)
			}
		}
	}
	for _, item := range l.added {
		before, _ := slices.BinarySearchFunc(rest, item, l.compare)
		keep(rest[:before]...)
		keep(item)
		rest = rest[before:]
	}
	keep(rest...)
	l.items, l.added, l.removed = merged, nil, nil
	return merged
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
