// Package pace keeps an exponential backoff for each object, so that one which keeps failing slows no other.
package pace

import (
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
)

// Pacer is client-go's Backoff plus the time at which each delay ends, which a loop needs in order to requeue.
// It is safe for concurrent use.
type Pacer[K ~string] struct {
	backoff    *flowcontrol.Backoff
	resetAfter time.Duration

	mutex  sync.Mutex
	ends   map[K]time.Time
	pruned time.Time
}

// New returns a Pacer whose delays double from first up to longest.
func New[K ~string](clock clock.Clock, first, longest time.Duration) *Pacer[K] {
	backoff := flowcontrol.NewBackOff(first, longest)
	backoff.Clock = clock
	return &Pacer[K]{backoff: backoff, resetAfter: longest, ends: map[K]time.Time{}}
}

// ResetAfter sets how long a key must be idle after its delay for its backoff to start over. It must also be idle for
// as long as that delay was. The default is the longest delay.
func (p *Pacer[K]) ResetAfter(idle time.Duration) *Pacer[K] {
	p.resetAfter = idle
	return p
}

// Remaining returns how long the next attempt must still wait.
func (p *Pacer[K]) Remaining(key K) time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return max(p.ends[key].Sub(p.backoff.Clock.Now()), 0)
}

// Next records an attempt, and returns the delay before the next one.
func (p *Pacer[K]) Next(key K) time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	now := p.backoff.Clock.Now()
	isIdle := func(key K, end time.Time) bool { return now.Sub(end) > max(p.resetAfter, p.backoff.Get(string(key))) }
	if now.Sub(p.pruned) > p.resetAfter {
		maps.DeleteFunc(p.ends, isIdle)
		p.backoff.GC()
		p.pruned = now
	}
	if isIdle(key, p.ends[key]) {
		p.backoff.Reset(string(key))
	}
	p.backoff.Next(string(key), now)
	delay := p.backoff.Get(string(key))
	p.ends[key] = now.Add(delay)
	return delay
}
