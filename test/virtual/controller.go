package virtual

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

// LoopUse is what one loop did in a day.
type LoopUse struct {
	Name             string
	Passes, Failures int
	// CPU is the whole process's during the passes, so it includes serving their calls.
	CPU time.Duration
}

// controller runs the real loops, one pass at a time.
type controller struct {
	world   *world
	state   *state.Cache
	trimmer state.Trimmer
	watched sets.Set[reflect.Type]
	runners []*loop.Runner
	use     []LoopUse

	// held are the writes of the pass under way. Nobody sees them until it ends.
	held      []write
	inPass    bool
	calledAWS atomic.Bool
}

type write struct{ before, after client.Object }

func newController(ctx context.Context, w *world, config *settings.Settings) *controller {
	c := &controller{world: w, state: state.NewCache(state.Options{}), watched: sets.Set[reflect.Type]{}}
	for _, kind := range state.Kinds() {
		c.watched.Insert(reflect.TypeOf(kind))
	}
	env := testrig.Env(apiserver.NewClient(w.store), c.state, w.clock, config)
	env.Events, env.Log = w.trace, w.trace.logger()
	provider := account.Provider(ctx, c, env)
	c.runners = loop.NewRunners(env, controllers.Loops(env, provider, nil, settings.NewGates()))
	c.use = lo.Map(c.runners, func(r *loop.Runner, _ int) LoopUse { return LoopUse{Name: r.Name} })
	return c
}

// RoundTrip is the provider's way to the simulator.
func (c *controller) RoundTrip(request *http.Request) (*http.Response, error) {
	c.calledAWS.Store(true)
	return c.world.nodes.sim.RoundTrip(request)
}

func (c *controller) inform(object client.Object, gone bool) {
	switch {
	case !c.watched.Has(reflect.TypeOf(object)):
	case gone:
		c.state.Delete(lo.Must(c.trimmer.Trim(object.DeepCopyObject())).(client.Object))
	default:
		c.state.Update(lo.Must(c.trimmer.Trim(object.DeepCopyObject())).(client.Object))
	}
}

// hold keeps a write for later if a pass made it.
func (c *controller) hold(before, after client.Object) bool {
	if c.inPass {
		c.held = append(c.held, write{before, after})
	}
	return c.inPass
}

// runOne runs a pass of the first loop that is due, and reports whether one was.
func (c *controller) runOne(ctx context.Context, now time.Time) bool {
	due := slices.IndexFunc(c.runners, func(r *loop.Runner) bool {
		next, wanted := r.Next()
		return wanted && !next.After(now)
	})
	if due < 0 {
		return false
	}
	use, began := &c.use[due], processCPU()
	c.inPass = true
	if c.runners[due].RunIfDue(ctx) != nil {
		use.Failures++
	}
	c.inPass = false
	use.Passes, use.CPU = use.Passes+1, use.CPU+processCPU()-began

	// A pass writes from many goroutines, in an order that must not show.
	slices.SortStableFunc(c.held, func(a, b write) int {
		return strings.Compare(cmp.Or(a.after, a.before).GetName(), cmp.Or(b.after, b.before).GetName())
	})
	for _, w := range c.held {
		c.world.changed(w.before, w.after)
	}
	c.held = nil
	if c.calledAWS.Swap(false) {
		c.world.nodes.poll(now)
	}
	return true
}

// next returns when a loop is next due, or the limit if that is sooner.
func (c *controller) next(limit time.Time) time.Time {
	for _, r := range c.runners {
		if next, wanted := r.Next(); wanted && next.Before(limit) {
			limit = next
		}
	}
	return limit
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	lo.Must0(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
