// Package work runs the sandbox's small controllers: a queue of names, and workers that retry.
package work

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Queue hands each name to one worker at a time.
type Queue struct {
	workqueue.TypedRateLimitingInterface[string]
	handle func(ctx context.Context, name string) error
}

// NewQueue returns a queue whose names go to handle, again and again until it returns nil.
func NewQueue(handle func(ctx context.Context, name string) error) *Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 2*time.Second)
	return &Queue{workqueue.NewTypedRateLimitingQueue(backoff), handle}
}

// AddObject adds an object under its namespace and name.
func (q *Queue) AddObject(object metav1.Object) { q.Add(cache.MetaObjectToName(object).String()) }

// Run works until the context ends.
func (q *Queue) Run(ctx context.Context, workers int, log *slog.Logger) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for q.next(ctx, log) {
			}
		})
	}
	<-ctx.Done()
	q.ShutDown()
	group.Wait()
}

func (q *Queue) next(ctx context.Context, log *slog.Logger) bool {
	name, closed := q.Get()
	if closed {
		return false
	}
	defer q.Done(name)
	err := q.handle(ctx, name)
	if err == nil || ctx.Err() != nil {
		q.Forget(name)
		return true
	}
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		log.Warn("trying again", "name", name, "error", err)
	}
	q.AddRateLimited(name)
	return true
}

// OnChange calls changed with every object that an informer adds, updates or deletes.
func OnChange[T any](informer cache.SharedInformer, changed func(T)) error {
	notify := func(object any) {
		if tombstone, is := object.(cache.DeletedFinalStateUnknown); is {
			object = tombstone.Obj
		}
		if typed, is := object.(T); is {
			changed(typed)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, UpdateFunc: func(_, object any) { notify(object) }, DeleteFunc: notify,
	})
	return err
}
