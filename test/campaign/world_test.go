// Package campaign runs the controller's real loops and AWS provider through seeded faults, in process and on a
// virtual clock, and checks what must hold whatever goes wrong. To read all that happens in one seed:
//
//	go test ./test/campaign -run TestCampaign -seeds 1 -first 42 -story
package campaign

import (
	"context"
	"log"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

var hardware = sync.OnceValue(func() *catalog.Catalog {
	return account.Catalog("c5.large", "c5.xlarge", "c5.2xlarge", "m5.large", "m5.xlarge", "m5.2xlarge", "r5.large")
})

var eksCluster = awssim.Cluster{Name: awssim.ClusterName, Endpoint: "https://127.0.0.1:1", CA: []byte("ca"), ServiceCIDR: "10.100.0.0/16"}

// world is a cluster and an AWS account. All that happens in it follows from the seed.
type world struct {
	ctx    context.Context
	random *rand.Rand
	// order decides which of the controller's goroutines goes next.
	order *rand.Rand
	clock *clocktesting.FakeClock
	store *store
	sim   *awssim.Simulator

	workloads []*workload
	// workloadsMade and provisionersMade number their names.
	workloadsMade, provisionersMade int
	// poolNames are those of the pools that the user makes, edits and deletes. Half of the seeds have none.
	poolNames []v1alpha1.PoolRef
	// stays are the neighbours that are present, and visit is set while one of them has the cluster to itself.
	stays []stay
	visit *visit
	// balancer is nil in an account without a load balancer.
	balancer *balancer
	hosts    map[string]*host
	// ticked and tickedVersion are the time and the store's version when Kubernetes last did its work.
	ticked        time.Time
	tickedVersion int
	// scheduledVersion is the last one that the workloads' controllers saw.
	scheduledVersion int

	controller *controller
	// downtime is how long the controller stays away once it is killed, and restartAt is the end of that.
	downtime  time.Duration
	restartAt time.Time
	lastWrite time.Time
	// lastChange is when an object was last written, or the controller started.
	lastChange time.Time
	// leapt is where the clock last jumped to. It then runs for a second, for the passes that follow from others.
	leapt time.Time
	// trap is a move that waits for the controller to start on a node, and sprung says that it has.
	trap   func()
	sprung bool
	// stormy is true until the faults stop for good.
	stormy bool

	trouble  trouble
	sabotage sabotage
	// hiddenFrom names the nodes that the controller is told no DaemonSet matches.
	hiddenFrom []string
	audit      audit
	happened   map[happening]int
	story      []string
	transcript *log.Logger
}

// trouble is what is wrong with the API server at present.
type trouble struct {
	until time.Time
	// These are shares of the calls.
	failures, lostReplies, conflicts, slow float64
	// lag is how late an event may come.
	lag time.Duration
}

// longestLag is the most that a cache is behind.
const longestLag = 20 * time.Second

// horizon is the moment before which the controller knows all that has happened. It allows for a pass's own length.
func (w *world) horizon() time.Time {
	now := w.clock.Now()
	if now.Before(w.audit.laggingUntil) {
		return now.Add(-longestLag - longestPass)
	}
	return now.Add(-longestPass)
}

// longestPass is the most that slow calls add to the age of a pass's snapshot.
const longestPass = 3 * time.Second

// newWorld seeds the sources of Machines' names and batch ids too. Those are global, so worlds cannot run in parallel.
func newWorld(t *testing.T, seed uint64, broken sabotage) *world {
	runAlone(t)
	cryptotest.SetGlobalRandom(t, seed)
	utilrand.Seed(int64(seed))
	w := &world{
		ctx: t.Context(), random: rand.New(rand.NewPCG(seed, 1)), clock: clocktesting.NewFakeClock(testobjects.Now),
		order: rand.New(rand.NewPCG(seed, 2)), hosts: map[string]*host{}, sabotage: broken, audit: newAudit(), happened: map[happening]int{},
		transcript: newTranscript(t),
	}
	w.store = &store{clock: w.clock, objects: map[reflect.Type][]client.Object{}, changed: w.changed}
	w.sim = awssim.New(awssim.Options{Clock: w.clock, Catalog: hardware(), Cluster: eksCluster, Seed: seed, AwaitBoots: true, AwaitDrains: true})
	w.addStrangers()
	if w.random.IntN(4) == 0 {
		w.addBalancer()
	}
	w.sim.SetHooks(w.hooks())
	w.furnish(seed%2 == 1)
	w.startController()
	t.Cleanup(func() {
		if w.controller != nil {
			w.stopController()
		}
	})
	return w
}

// strikes reports whether the API server's trouble meets one call or event.
func (w *world) strikes(what happening, share float64) bool {
	struck := share > 0 && w.clock.Now().Before(w.trouble.until) && w.random.Float64() < share
	if struck {
		w.count(what)
	}
	return struck
}

// shown returns the controller's copy of an object.
func (w *world) shown(object client.Object) client.Object {
	shown := object.DeepCopyObject().(client.Object)
	w.falsify(shown)
	return shown
}

func (w *world) changed(before, after client.Object) {
	if line := summary(after); line != summary(before) {
		w.note("%s%s: %s", lo.Ternary(w.audit.controllerActs, "controller: ", ""), lo.CoalesceOrEmpty(after, before).GetName(), line)
	}
	w.lastChange = w.clock.Now()
	w.checkWrite(before, after)
	if w.controller.dead() {
		return
	}
	lag := 10 * time.Millisecond
	if w.strikes(cacheLags, w.trouble.lag.Seconds()) {
		lag = w.between(0, w.trouble.lag)
	}
	w.controller.inform(event{object: w.shown(lo.CoalesceOrEmpty(after, before)), gone: after == nil, due: w.clock.Now().Add(lag)})
}

// run lets time pass, or less of it if a promise is broken.
func (w *world) run(length time.Duration) {
	collectGarbage()
	end := w.clock.Now().Add(length)
	for standstill := 0; w.audit.broken == nil; standstill++ {
		now := w.clock.Now()
		if !now.Before(w.nextTick()) {
			w.ticked, w.tickedVersion = now, w.store.version
			w.springTrap()
			w.tick()
		}
		next := lo.Earliest(w.tendController(now), w.nextTick())
		next = lo.Earliest(lo.Latest(next, now.Add(w.leap(end))), end)
		switch {
		case !now.Before(end):
			return
		case next.After(now):
			w.clock.SetTime(next)
			standstill = 0
		case standstill > 1000:
			w.fail(settles, "the controller never rests")
		}
	}
}

// leap is how far the clock jumps at least. Once nothing has changed for a while it makes ever longer jumps, so that
// hours of waiting cost a few rounds of polling. To the controller, a timer may then take twice as long.
func (w *world) leap(end time.Time) time.Duration {
	idle := w.clock.Since(w.lastChange)
	if idle < time.Minute || w.controller.dead() || len(w.controller.calls) > 0 || w.leapt.Add(time.Second).After(w.clock.Now()) {
		return 0
	}
	if w.visit != nil && w.clock.Since(w.visit.began) < time.Hour {
		idle = min(idle, longestVisitLeap)
	}
	w.leapt = lo.Earliest(w.clock.Now().Add(idle), end)
	return w.leapt.Sub(w.clock.Now())
}

// nextTick is when Kubernetes next does its work: soon after a write, and otherwise often enough to follow EC2.
func (w *world) nextTick() time.Time {
	return w.ticked.Add(lo.Ternary(w.store.version != w.tickedVersion, time.Second, 5*time.Second))
}

func (w *world) tendController(now time.Time) time.Time {
	if !w.controller.dead() {
		return w.work(now)
	}
	if w.restartAt.IsZero() {
		w.note("the controller has died")
		w.count(restarted)
		if slices.ContainsFunc(all[*corev1.Pod](w.store), func(pod *corev1.Pod) bool { return isReleased(pod) && isActive(pod) }) {
			w.count(noneLeftReleased)
		}
		w.stopController()
		w.upset(w.downtime)
		w.restartAt = now.Add(w.downtime)
	}
	if now.Before(w.restartAt) {
		return w.restartAt
	}
	w.restartAt = time.Time{}
	w.startController()
	return now
}
