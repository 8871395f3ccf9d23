// Package bitset holds sets of small numbers.
package bitset

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// Set is a set of the numbers below a size. Sets that are combined must have been made with the same size.
type Set []uint64

// New returns an empty set.
func New(size int) Set { return make(Set, (size+63)/64) }

// Full returns the set of all numbers below size.
func Full(size int) Set {
	s := New(size)
	for i := range s {
		s[i] = ^uint64(0) >> max(0, (i+1)*64-size)
	}
	return s
}

// Add puts a number in the set.
func (s Set) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Has reports whether a number is in the set.
func (s Set) Has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// Clone returns a copy.
func (s Set) Clone() Set { return slices.Clone(s) }

// Intersect removes the numbers that other lacks, and returns s.
func (s Set) Intersect(other Set) Set {
	for i := range s {
		s[i] &= other[i]
	}
	return s
}

// Union adds the numbers that other has, and returns s.
func (s Set) Union(other Set) Set {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Subtract removes the numbers that other has, and returns s.
func (s Set) Subtract(other Set) Set {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Filter removes the numbers that fail a test, and returns s.
func (s Set) Filter(test func(int) bool) Set {
	for i := range s.All() {
		if !test(i) {
			s[i>>6] &^= 1 << (i & 63)
		}
	}
	return s
}

// Empty reports whether the set has no number.
func (s Set) Empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// SubsetOf reports whether other has all of the set's numbers.
func (s Set) SubsetOf(other Set) bool {
	for i := range s {
		if s[i]&^other[i] != 0 {
			return false
		}
	}
	return true
}

// Len returns how many numbers the set has.
func (s Set) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// First returns the lowest number of a set that is not empty.
func (s Set) First() int {
	i := slices.IndexFunc(s, func(word uint64) bool { return word != 0 })
	return i<<6 + bits.TrailingZeros64(s[i])
}

// All yields the numbers in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Key returns text that is equal only for equal sets.
func (s Set) Key() string {
	key := make([]byte, 0, 8*len(s))
	for _, word := range s {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	return string(key)
}
