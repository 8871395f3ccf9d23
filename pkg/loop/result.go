package loop

import "time"

// Result says when a loop needs its next pass even if nothing changes. The zero Result asks for none.
type Result struct {
	requeue bool
	after   time.Duration
}

// RequeueNow asks for another pass at once.
func RequeueNow() Result { return Result{requeue: true} }

// RequeueAfter asks for a pass after a delay. A delay that is not positive means at once.
func RequeueAfter(delay time.Duration) Result { return Result{requeue: true, after: max(delay, 0)} }

// RequeueAt asks for a pass at a deadline. If the deadline is not set, it asks for none.
func RequeueAt(deadline, now time.Time) Result {
	if deadline.IsZero() {
		return Result{}
	}
	return RequeueAfter(deadline.Sub(now))
}

// Delay returns the time until the pass that was asked for, and whether one was.
func (r Result) Delay() (delay time.Duration, requeue bool) { return r.after, r.requeue }

// Soonest returns the result that asks for the earliest pass.
func Soonest(results ...Result) Result {
	var soonest Result
	for _, result := range results {
		if result.requeue && (!soonest.requeue || result.after < soonest.after) {
			soonest = result
		}
	}
	return soonest
}
