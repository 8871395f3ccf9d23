package loop

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
)

const (
	firstRetry   = 50 * time.Millisecond
	longestRetry = 30 * time.Second
	// longestFailurePause is the most that one object which keeps failing holds up the others.
	longestFailurePause = time.Second
)

// Runner decides when a loop's passes run. It has no goroutine or timer, so it works alike on a real clock and on
// a virtual one. Only Wake may be called concurrently.
type Runner struct {
	Loop
	// Woken receives after any number of calls to Wake, for a caller that sleeps.
	Woken chan struct{}

	env     Env
	changed atomic.Bool
	// due is when the last pass asked for the next, or zero for never.
	due, notBefore time.Time
	retry          time.Duration
}

// NewRunners returns a Runner for each loop, which is due at once and is woken by the changes that it asks for.
func NewRunners(env Env, loops []Loop) []*Runner {
	runners := lo.Map(loops, func(l Loop, _ int) *Runner {
		r := &Runner{Loop: l, Woken: make(chan struct{}, 1), env: env}
		r.Wake()
		return r
	})
	env.State.OnChange(func(change state.Change) {
		for _, r := range runners {
			if r.Wakes&change != 0 {
				r.Wake()
			}
		}
	})
	return runners
}

// Wake asks for a pass. Any number of calls during a pass make one more.
func (r *Runner) Wake() {
	r.changed.Store(true)
	select {
	case r.Woken <- struct{}{}:
	default:
	}
}

// Next returns when the next pass is due, and false if none is until the loop is woken.
func (r *Runner) Next() (time.Time, bool) {
	if r.changed.Load() {
		return r.notBefore, true
	}
	return lo.Latest(r.due, r.notBefore), !r.due.IsZero()
}

// RunIfDue runs a pass if one is due. It logs and returns the error of one that failed, which losing a race or
// being stopped is not.
func (r *Runner) RunIfDue(ctx context.Context) (failure error) {
	now := r.env.Clock.Now()
	if next, wanted := r.Next(); !wanted || next.After(now) {
		return nil
	}
	r.changed.Store(false)
	r.due = now // A pass that panics stays due.
	wait, err := r.Pass(ctx)
	pause := r.Pause
	switch {
	case err == nil || ctx.Err() != nil:
		r.retry = 0
		if wait > 0 {
			pause = min(pause, wait)
		}
	case OnlyConflicts(err):
		r.env.Log.V(1).Info("Lost a race, and trying again", "loop", r.Name, "conflict", err.Error())
		wait = Soonest(wait, firstRetry)
	default:
		r.env.Log.Error(err, "A pass failed", "loop", r.Name)
		r.retry = lo.Clamp(2*r.retry, firstRetry, longestRetry)
		failure, wait, pause = err, Soonest(wait, r.retry), max(pause, min(r.retry, longestFailurePause))
	}
	now = r.env.Clock.Now()
	r.due, r.notBefore = lo.Ternary(wait > 0, now.Add(wait), time.Time{}), now.Add(pause)
	return failure
}

// OnlyConflicts reports whether all that went wrong is that writes lost a race, which is routine.
func OnlyConflicts(err error) bool {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		return !slices.ContainsFunc(joined.Unwrap(), func(one error) bool { return !OnlyConflicts(one) })
	}
	if inner := errors.Unwrap(err); inner != nil {
		return OnlyConflicts(inner)
	}
	return apierrors.IsConflict(err)
}
