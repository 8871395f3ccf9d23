package core

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
)

// ID returns an id in EC2's form, such as i-0123456789abcdef0.
func (w *World) ID(prefix string) string { return fmt.Sprintf("%s-0%016x", prefix, w.Rand.Uint64()) }

// UUID returns an id in the other services' form.
func (w *World) UUID() string {
	a, b := w.Rand.Uint64(), w.Rand.Uint64()
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1))
}

// FixedID returns the same id under every seed, for what the account starts with.
func FixedID(prefix, name string) string { return fmt.Sprintf("%s-0%016x", prefix, Hash(name)) }

// Hash spreads texts evenly, even those that differ only in their last letter.
func Hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return rand.NewPCG(h.Sum64(), h.Sum64()).Uint64()
}
