// Package work is a controller's work queue on a virtual clock.
package work

import (
	"slices"
	"time"
)

// Queue holds the names of what must be synced, now or later. The zero value is ready.
type Queue struct {
	ready []string
	// later is sorted by time.
	later []delayed
}

type delayed struct {
	at   time.Time
	name string
}

// Add asks for a sync at once.
func (q *Queue) Add(name string) { q.ready = append(q.ready, name) }

// AddAt asks for a sync at a moment.
func (q *Queue) AddAt(name string, at time.Time) {
	i, _ := slices.BinarySearchFunc(q.later, at, func(d delayed, at time.Time) int { return d.at.Compare(at) })
	for ; i < len(q.later) && q.later[i].at.Equal(at); i++ {
		if q.later[i].name == name {
			return
		}
	}
	q.later = slices.Insert(q.later, i, delayed{at, name})
}

// Take removes the names that are due, and returns each once. They are sorted, so that a run can be repeated.
func (q *Queue) Take(now time.Time) []string {
	due := q.ready
	for q.ready = nil; len(q.later) > 0 && !q.later[0].at.After(now); q.later = q.later[1:] {
		due = append(due, q.later[0].name)
	}
	slices.Sort(due)
	return slices.Compact(due)
}

// Next returns the moment of the first delayed sync, or the limit if that is sooner.
func (q *Queue) Next(limit time.Time) time.Time {
	if len(q.later) > 0 && q.later[0].at.Before(limit) {
		return q.later[0].at
	}
	return limit
}

// Empty reports whether no sync has been asked for at once.
func (q *Queue) Empty() bool { return len(q.ready) == 0 }
