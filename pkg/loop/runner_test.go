package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const ms = time.Millisecond

func newRunner(l Loop) (*Runner, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(Now)
	return NewRunners(Env{State: state.NewCache(state.Options{}), Clock: clock}, []Loop{l})[0], clock
}

func TestTheGapsBetweenPasses(t *testing.T) {
	broken, conflict := errors.New("broken"), apierrors.NewConflict(schema.GroupResource{}, "a", nil)
	for name, c := range map[string]struct {
		pause  time.Duration
		result Result
		// errs are those of the passes in turn, and wakes is true if something changes during each.
		errs     []error
		wakes    bool
		gaps     []time.Duration
		failures int
	}{
		"nothing to do": {errs: []error{nil, nil}},
		"as it asks": {
			result: RequeueAfter(time.Minute), errs: []error{nil, nil}, gaps: []time.Duration{time.Minute, time.Minute},
		},
		"changes wait for the pause": {
			pause: time.Second, result: RequeueAfter(time.Minute), wakes: true, errs: []error{nil}, gaps: []time.Duration{time.Second},
		},
		"its own requeue does not": {pause: time.Second, result: RequeueNow(), errs: []error{nil}, gaps: []time.Duration{ms}},
		"errors back off, until one pass succeeds": {
			result: RequeueAfter(time.Minute), errs: []error{broken, broken, nil, broken},
			gaps: []time.Duration{50 * ms, 100 * ms, time.Minute, 50 * ms}, failures: 3,
		},
		"the backoff has a cap": {
			errs: slices.Repeat([]error{broken}, 12), failures: 12,
			gaps: []time.Duration{
				50 * ms, 100 * ms, 200 * ms, 400 * ms, 800 * ms, 1600 * ms, 3200 * ms, 6400 * ms, 12800 * ms, 25600 * ms, 30000 * ms,
				30000 * ms,
			},
		},
		"errors hold up changes for a second at most": {
			wakes: true, errs: slices.Repeat([]error{broken}, 7), failures: 7,
			gaps: []time.Duration{50 * ms, 100 * ms, 200 * ms, 400 * ms, 800 * ms, time.Second, time.Second},
		},
		"conflicts are no failures": {
			errs: []error{conflict, errors.Join(conflict, fmt.Errorf("saving: %w", conflict))}, gaps: []time.Duration{50 * ms, 50 * ms},
		},
		"a conflict hides no failure": {
			errs: []error{fmt.Errorf("saving: %w", errors.Join(conflict, broken))}, gaps: []time.Duration{50 * ms}, failures: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, clock := newRunner(Loop{Pause: c.pause})
			var gaps []time.Duration
			passes, failures := 0, 0
			r.Pass = func(context.Context) (Result, error) {
				clock.Step(time.Second) // Gaps count from the end of a pass.
				passes++
				if c.wakes {
					r.Wake()
				}
				return c.result, c.errs[passes-1]
			}
			for range c.errs {
				if err := r.RunIfDue(t.Context()); err != nil {
					failures++
				}
				if next, wanted := r.Next(); wanted {
					gaps = append(gaps, next.Sub(clock.Now()))
					clock.SetTime(next.Add(-1))
					_ = r.RunIfDue(t.Context()) // It is too early.
					clock.SetTime(next)
				}
			}
			if !slices.Equal(gaps, c.gaps) || failures != c.failures || passes != max(len(c.gaps), 1) {
				t.Errorf("%d passes had the gaps %v and %d failures, want %v and %d", passes, gaps, failures, c.gaps, c.failures)
			}
		})
	}
}

func TestOnlyTheChangesThatALoopAsksForWakeIt(t *testing.T) {
	r, _ := newRunner(Loop{Wakes: state.Nodes, Pass: func(context.Context) (Result, error) { return Result{}, nil }})
	<-r.Woken
	lo.Must0(r.RunIfDue(t.Context()))
	Update(r.env.State, Pod("web"))
	if _, wanted := r.Next(); wanted || len(r.Woken) > 0 {
		t.Error("a pod woke it")
	}
	Update(r.env.State, Node("a", "m5.large", ZoneA), Node("b", "m5.large", ZoneA))
	if _, wanted := r.Next(); !wanted || len(r.Woken) != 1 {
		t.Error("the nodes did not wake it once")
	}
}

func TestAPassThatPanicsStaysDue(t *testing.T) {
	r, _ := newRunner(Loop{Pass: func(context.Context) (Result, error) { panic("broken") }})
	lo.Try(func() error { return r.RunIfDue(t.Context()) })
	if next, wanted := r.Next(); !wanted || next.After(Now) {
		t.Errorf("the next pass is wanted=%t at %v", wanted, next)
	}
}

func TestIgnoredChangesWaitForOneThatIsNot(t *testing.T) {
	results := []Result{Result{}.Ignoring(state.PendingPods), {}}
	passes := 0
	r, _ := newRunner(Loop{Wakes: state.Nodes | state.PendingPods, Pass: func(context.Context) (Result, error) {
		passes++
		return results[min(passes-1, 1)], nil
	}})
	<-r.Woken
	lo.Must0(r.RunIfDue(t.Context()))
	for i, step := range []struct {
		object runtime.Object
		wakes  bool
	}{{Pod("first"), false}, {Node("a", "m5.large", ZoneA), true}, {Pod("second"), true}} {
		Update(r.env.State, step.object)
		if _, wanted := r.Next(); wanted != step.wakes || (len(r.Woken) == 1) != step.wakes {
			t.Fatalf("after change %d a pass is wanted=%t, with %d signals", i, wanted, len(r.Woken))
		}
		if step.wakes {
			<-r.Woken
		}
		lo.Must0(r.RunIfDue(t.Context()))
	}
}
