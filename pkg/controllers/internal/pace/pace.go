// Package pace spaces out attempts object by object, so that one that keeps failing slows no other.
package pace

import (
	"maps"
	"sync"
	"time"
)

// Pacer keeps a gap between the attempts for each key. The gap doubles while attempts keep coming, and starts
// over after a quiet spell. It is safe for concurrent use.
type Pacer[K comparable] struct {
	first, longest, quiet time.Duration

	mutex  sync.Mutex
	gaps   map[K]gap
	pruned time.Time
}

type gap struct {
	length time.Duration
	end    time.Time
}

// New returns a Pacer whose gaps grow from first to longest.
func New[K comparable](first, longest time.Duration) *Pacer[K] {
	return &Pacer[K]{first: first, longest: longest, quiet: longest, gaps: map[K]gap{}}
}

// ResetAfter sets how long after the end of its gap a key counts as quiet, unless that gap was longer.
// The default is the longest gap.
func (p *Pacer[K]) ResetAfter(quiet time.Duration) *Pacer[K] {
	p.quiet = quiet
	return p
}

// Remaining returns how long the next attempt must wait, or 0 when it is due.
func (p *Pacer[K]) Remaining(key K, now time.Time) time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return max(p.gaps[key].end.Sub(now), 0)
}

// Next records an attempt, and returns the wait for the next one.
func (p *Pacer[K]) Next(key K, now time.Time) time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	quiet := func(_ K, g gap) bool { return now.Sub(g.end) > max(p.quiet, g.length) }
	if now.Sub(p.pruned) > p.longest {
		maps.DeleteFunc(p.gaps, quiet)
		p.pruned = now
	}
	length := p.first
	if last := p.gaps[key]; !quiet(key, last) {
		length = min(2*last.length, p.longest)
	}
	p.gaps[key] = gap{length: length, end: now.Add(length)}
	return length
}
