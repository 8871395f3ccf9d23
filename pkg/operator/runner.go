package operator

import (
	"context"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleetwright/fleetwright/pkg/controllers/report"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// runner runs each loop as a controller with a single key.
type runner struct {
	env     loop.Env
	loops   []*loop.Runner
	watches []toolscache.ResourceEventHandlerRegistration
	process *report.Process
}

func newRunner(env loop.Env, loops []loop.Loop) *runner {
	return &runner{env: env, loops: loop.NewRunners(env, loops), process: report.NewProcess(env)}
}

func (r *runner) wakeAll() {
	for _, l := range r.loops {
		l.Wake()
	}
}

func (r *runner) register(m manager.Manager) error {
	for _, l := range r.loops {
		c, err := controller.New(l.Name, m, controller.Options{Reconciler: r.reconciler(l), NewQueue: newQueue})
		if err != nil {
			return err
		}
		if err := c.Watch(r.wakeUps(l)); err != nil {
			return err
		}
	}
	return nil
}

// newQueue returns a queue with no name, and so no metrics. They say nothing about a single key, and each queue would wake twice a
// second to update them.
func newQueue(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return workqueue.NewTypedRateLimitingQueue(limiter)
}

func (r *runner) wakeUps(l *loop.Runner) source.Func {
	return func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			// A pass over a partly filled cache would conclude that the other objects have been deleted.
			if !toolscache.WaitForCacheSync(ctx.Done(), r.synced) {
				return
			}
			for {
				select {
				case <-ctx.Done():
					return
				case <-l.Woken:
					queue.Add(reconcile.Request{})
				}
			}
		}()
		return nil
	}
}

// reconciler returns no error to controller-runtime, which would then ignore when the next pass is due.
func (r *runner) reconciler(l *loop.Runner) reconcile.Func {
	return func(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
		if l.RunIfDue(ctx) != nil {
			r.process.PassFailed(l.Name)
		}
		if next, wanted := l.Next(); wanted {
			result.RequeueAfter = max(next.Sub(r.env.Clock.Now()), time.Nanosecond) // To controller-runtime, 0 means never.
		}
		return result, nil
	}
}
