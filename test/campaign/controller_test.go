package campaign

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// controller is one life of the controller's process: the real loops and AWS provider. As in production, each loop has
// a goroutine, and each pass has its workers.
type controller struct {
	ctx     context.Context
	kill    context.CancelFunc
	started time.Time
	// killAfter counts down before and after each call, and the controller is killed when it reaches 0. If it is 0 already,
	// nothing happens.
	killAfter int

	state   *state.Cache
	metrics *prometheus.Registry
	queue   *longPoll
	loops   []*loopGoroutine

	sequencer sequencer
	// calls have been made, and have had no reply yet.
	calls []*call
	// events are on their way from the API server. Those of one kind keep their order.
	events []event
}

type event struct {
	object client.Object
	gone   bool
	due    time.Time
}

// loopGoroutine runs a pass of its loop each time that it is told to.
type loopGoroutine struct {
	*loop.Runner
	start chan struct{}
	busy  atomic.Bool
}

func (l *loopGoroutine) run(ctx context.Context) {
	ctx = context.WithValue(ctx, loopKey{}, l.Name)
	for range l.start {
		_ = l.RunIfDue(ctx) // It is tried again, and the audit judges what comes of that.
		l.busy.Store(false)
	}
}

// due returns when the next pass should start, and false if none should.
func (l *loopGoroutine) due() (time.Time, bool) {
	if l.busy.Load() {
		return time.Time{}, false
	}
	return l.Next()
}

// shortTimeouts lets a run see several rounds of failed boots.
func shortTimeouts() *settings.Settings {
	s := settings.Default()
	s.RegistrationTimeout, s.InitializationTimeout = 4*time.Minute, 4*time.Minute
	return &s
}

// startController starts one that remembers nothing.
func (w *world) startController() {
	w.note("the controller starts")
	c := &controller{state: state.NewCache(state.Options{}), metrics: prometheus.NewRegistry(), started: w.clock.Now()}
	c.ctx, c.kill = context.WithCancel(w.ctx)
	w.controller, w.lastChange = c, w.clock.Now()
	for _, kind := range state.Kinds() {
		for _, object := range w.store.List(reflect.TypeOf(kind)) {
			c.state.Update(lo.Must(state.Trim(w.controllerCopy(object))).(client.Object))
		}
	}
	env := testrig.Env(api{world: w}, c.state, w.clock, shortTimeouts())
	env.Metrics = metrics.NewRegistry(c.metrics)
	if *verbose {
		env.Log = funcr.New(func(_, line string) { w.transcript.Print(w.dated("log: " + line)) }, funcr.Options{})
	}
	provider := account.Provider(c.ctx, sequencedTransport{&c.sequencer, w.mutation.transport(w.sim)}, env)
	c.queue = &longPoll{NoticeQueue: aws.NewQueue(provider.SDKConfig(), awssim.QueueName), ended: make(chan struct{}, 1)}
	gates := settings.NewGates()
	lo.Must0(gates.Set("AllAlpha=true"))
	for _, runner := range loop.NewRunners(env, controllers.Loops(env, provider, c.queue, gates)) {
		l := &loopGoroutine{Runner: runner, start: make(chan struct{}, 1)}
		c.loops = append(c.loops, l)
		go l.run(c.ctx)
	}
}

// stopController kills the controller, fails the calls that it still makes, and ends its goroutines.
func (w *world) stopController() {
	c := w.controller
	c.kill()
	for slices.ContainsFunc(c.loops, func(l *loopGoroutine) bool { return l.busy.Load() }) {
		c.calls = append(c.calls, c.sequencer.collect()...)
		if len(c.calls) > 0 {
			c.advance(c.calls[0])
		}
	}
	for _, l := range c.loops {
		close(l.start)
	}
	c.loops = nil
}

func (c *controller) dead() bool { return c == nil || c.ctx.Err() != nil }

// survives is asked before and after each write and each call to AWS.
func (c *controller) survives() bool {
	if c.killAfter > 0 {
		c.killAfter--
		if c.killAfter == 0 {
			c.kill()
		}
	}
	return !c.dead()
}

// inform queues an event behind the others of its kind.
func (c *controller) inform(next event) {
	for _, earlier := range slices.Backward(c.events) {
		if reflect.TypeOf(earlier.object) == reflect.TypeOf(next.object) {
			next.due = lo.Latest(next.due, earlier.due)
			break
		}
	}
	c.events = append(c.events, next)
}

func (c *controller) deliverEvents(now time.Time) {
	c.events = slices.DeleteFunc(c.events, func(e event) bool {
		switch {
		case e.due.After(now):
			return false
		case e.gone:
			c.state.Delete(e.object)
		default:
			c.state.Update(lo.Must(state.Trim(e.object)).(client.Object))
		}
		return true
	})
}

// maxSteps is far more than the controller has reason to take in one instant.
const maxSteps = 20_000

// work takes the controller through all that is due, one step at a time, and returns when more will be.
func (w *world) work(now time.Time) time.Time {
	c := w.controller
	w.admitCalls(now) // The clock may have woken a goroutine.
	c.deliverEvents(now)
	c.queue.expire(now)
	for range maxSteps {
		if c.dead() || w.audit.broken != nil {
			return now
		}
		w.admitCalls(now)
		steps, next := c.steps(now)
		if len(steps) == 0 {
			return next
		}
		steps[w.order.IntN(len(steps))]()
	}
	w.fail(settles, "the controller never rests")
	return now
}

func (w *world) admitCalls(now time.Time) {
	c := w.controller
	for _, arrived := range c.sequencer.collect() {
		if len(c.calls) > 0 {
			w.count(callsOverlap)
		}
		arrived.due = now.Add(w.latency(arrived))
		c.calls = append(c.calls, arrived)
	}
}

// latency is how long a call takes to be served. Launches are slow, so that the other loops run in the middle of them.
func (w *world) latency(c *call) time.Duration {
	switch {
	case strings.HasPrefix(c.name, "Action=CreateFleet&"):
		return w.between(0, 2*time.Second)
	case w.apiFaultHits(callSlow, w.apiFaults.slow):
		return w.between(0, 200*time.Millisecond)
	}
	return 0
}

// steps returns what could happen now, and when anything else can.
func (c *controller) steps(now time.Time) (steps []func(), next time.Time) {
	next = c.queue.ends
	for _, e := range c.events {
		next = lo.Earliest(next, e.due)
	}
	for _, made := range c.calls {
		if made.due.After(now) {
			next = lo.Earliest(next, made.due)
			continue
		}
		steps = append(steps, func() { c.advance(made) })
	}
	for _, l := range c.loops {
		switch due, wanted := l.due(); {
		case !wanted:
		case due.After(now):
			next = lo.Earliest(next, due)
		default:
			steps = append(steps, func() {
				l.busy.Store(true)
				l.start <- struct{}{}
			})
		}
	}
	return steps, next
}

// advance serves a call, or replies to one that has been served.
func (c *controller) advance(made *call) {
	if made.serve != nil {
		made.serve()
		made.serve = nil
		return
	}
	c.calls = lo.Without(c.calls, made)
	close(made.replied)
}

// longPoll stands for the wait of an empty queue, on the virtual clock.
type longPoll struct {
	cloud.NoticeQueue
	// ends is when the queue is next asked.
	ends  time.Time
	ended chan struct{}
}

func (p *longPoll) Receive(ctx context.Context) ([]cloud.Message, error) {
	messages, err := p.NoticeQueue.Receive(ctx)
	if err == nil && len(messages) == 0 {
		select {
		case <-p.ended:
		case <-ctx.Done():
		}
	}
	return messages, err
}

func (p *longPoll) expire(now time.Time) {
	if now.Before(p.ends) {
		return
	}
	p.ends = now.Add(20 * time.Second)
	select {
	case p.ended <- struct{}{}:
	default:
	}
}
