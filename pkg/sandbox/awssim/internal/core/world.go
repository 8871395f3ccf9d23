// Package core holds what the simulated services share: time, randomness, faults, calls, tags and paging. Nothing in it
// takes a lock, because the simulator runs one call at a time.
package core

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

// Account is the one account's id.
const Account = "111122223333"

// World holds the region, the clock, the random source and the faults that all services share.
type World struct {
	Region Region
	// Strikes counts how often each kind of lasting fault has struck.
	Strikes map[fault.Kind]int
	// Now is the time of the call or of the scheduled step that is running.
	Now time.Time
	// Transition is how long a transitional state, such as pending, lasts.
	Transition time.Duration
	Rand       *rand.Rand

	// steps is in reverse order, since most new steps are due soon and are then cheap to insert.
	steps  []step
	faults []*lastingFault
}

// NewWorld starts a world at a moment.
func NewWorld(region Region, now time.Time, seed uint64, transition time.Duration) *World {
	return &World{Region: region, Strikes: map[fault.Kind]int{}, Now: now, Transition: transition, Rand: rand.New(rand.NewPCG(seed, 0))}
}

// After schedules a step. It runs once the clock is seen to have passed that moment.
func (w *World) After(delay time.Duration, run func()) {
	at := w.Now.Add(delay)
	// It goes before the steps of the same moment, and so runs after them.
	place, _ := slices.BinarySearchFunc(w.steps, at, func(s step, at time.Time) int { return at.Compare(s.at) })
	w.steps = slices.Insert(w.steps, place, step{at, run})
}

// Soon schedules a step to run after one Transition.
func (w *World) Soon(run func()) { w.After(w.Transition, run) }

// Advance runs the steps that are due, each at its own time, so one large jump of the clock has the same result as many
// small ones.
func (w *World) Advance(to time.Time) {
	for last := len(w.steps) - 1; last >= 0 && !w.steps[last].at.After(to); last = len(w.steps) - 1 {
		next := w.steps[last]
		w.steps = slices.Delete(w.steps, last, last+1)
		w.Now = next.at
		next.run()
	}
	if to.After(w.Now) {
		w.Now = to
	}
}

type step struct {
	at  time.Time
	run func()
}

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
