// Package launch gives each Machine exactly one instance, even if the controller crashes at any point. The lifecycle loop takes
// over from there.
//
// Machines with the same request form a batch, which is one CreateFleet call. Only the first member, the leader, stores the
// request, and it is written last, both before the call and after it. A batch is open until its outcome is saved. If its leader
// has the request, an open batch may have been sent and is safe to send again. Otherwise it was never sent.
//
// Start with jobs.go, which finds the work. Then start.go sends a new batch through cloud.Provider.Launch, complete.go records
// its outcome, and resume.go finishes a batch after a crash or an error.
package launch

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/pace"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=fleetwright.sh,resources=provisioners,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status;provisioners/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// newJobsInterval is how often a pass that waits for slow batches looks for new ones.
const newJobsInterval = 100 * time.Millisecond

// maxRunningJobs caps the jobs that run at once. AWS takes only a few calls a second, so more would time out in the
// queue, and each such batch would then cost a listing of all Machines.
const maxRunningJobs = 16

// writeAttempts is above one because a batch needs all of its writes, and a large batch would seldom get them at once.
const writeAttempts = 3

type launcher struct {
	loop.Env
	cloud cloud.Provider

	// batchGaps spaces out the batches of one request. The first goes at once, and a stream of Machines
	// is gathered into ever fewer calls.
	batchGaps *pace.Pacer[requestKey]
	retries   *pace.Pacer[types.UID]
	// isolated holds the Machines that could not be written lately. Each gets a batch of its own, so that it cannot fail others.
	isolated *pace.Pacer[types.UID]
	keys     map[types.UID]requestKey

	launched, failures *prometheus.CounterVec
}

// New returns the loop that launches instances for Machines.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	l := &launcher{
		Env:       env,
		cloud:     provider,
		batchGaps: pace.New[requestKey](env.Clock, 200*time.Millisecond, 4*time.Second).ResetAfter(500 * time.Millisecond),
		retries:   pace.New[types.UID](env.Clock, time.Second, 30*time.Second),
		isolated:  pace.New[types.UID](env.Clock, time.Minute, time.Minute),
		launched: env.Metrics.Counter("machines_launched_total",
			"Machines that got their instance.", "provisioner", "capacity_type"),
		failures: env.Metrics.Counter("launch_errors_total",
			"Reasons that AWS gave for not launching, counted once for each batch.", "kind", "code"),
	}
	return loop.Loop{Name: "launch", Wakes: state.Machines | state.NodeSources, Pause: 25 * time.Millisecond, Pass: l.pass}
}

// pass runs jobs side by side, and takes on new ones for as long as any is running, so that a slow call holds up
// no other. A job that fails is retried at its own pace, and does not fail the pass.
func (l *launcher) pass(ctx context.Context) (loop.Result, error) {
	busy := sets.New[string]()
	done := make(chan job)
	running := 0
	for {
		room := maxRunningJobs - running
		jobs, due := l.jobs(ctx, busy, room)
		if len(jobs) == 0 && running == 0 {
			return due, ctx.Err()
		}
		for _, next := range jobs[:min(len(jobs), room)] { // The others are found again.
			busy.Insert(next.keys()...)
			running++
			go func() {
				l.run(ctx, next)
				done <- next
			}()
		}
		timer := l.Clock.NewTimer(newJobsInterval)
		for timedOut := false; running > 0 && !timedOut; {
			select {
			case finished := <-done:
				busy.Delete(finished.keys()...)
				running--
			case <-timer.C():
				timedOut = true
			}
		}
		timer.Stop()
	}
}

func (l *launcher) run(ctx context.Context, j job) {
	if err := j.do(ctx); err != nil && ctx.Err() == nil {
		l.Log.Error(err, "Launching failed, and will be tried again", "machine", j.members[0].Name, "machines", len(j.members))
	}
}
