// Package loop is what all controllers have in common: a pass over the cluster, and the means to act on it.
package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// Loop is one controller. It looks at all of its objects in each pass, which is what lets it batch its calls.
type Loop struct {
	Name string
	// Wakes is the changes that call for a pass.
	Wakes state.Change
	// Pause is the least time from the end of one pass to the start of the next.
	Pause time.Duration
	// Pass returns when it is next due without any change, or 0 for never. After an error it is run again
	// with backoff. Passes of one Loop never overlap.
	Pass func(ctx context.Context) (time.Duration, error)
}

// Env is what loops depend on.
type Env struct {
	// Client reads from the cache. Its writes show in State as soon as they return.
	Client client.Client
	// Reader reads from the API server, for the few checks that a stale cache could get dangerously wrong.
	Reader   client.Reader
	State    *state.Cache
	Clock    clock.Clock
	Events   record.EventRecorder
	Settings func() settings.Settings
	Metrics  *metrics.Registry
	Log      logr.Logger
	// ProvisioningLock is shared by all loops, which take it with BeginBuying.
	ProvisioningLock *sync.Mutex
	// Workers is how many objects a pass acts on at once. Unset, it is one.
	Workers int
}

// DefaultWorkers is the controller's Workers. The API server's fairness rules do the rest.
const DefaultWorkers = 16

// Snapshot returns the cluster as it is now.
func (e Env) Snapshot() *cluster.Snapshot {
	config := e.Settings()
	config.Policy.NoBinding = !config.PodBinding
	return e.State.Snapshot(e.Clock.Now(), config.Policy)
}

// LockProvisioning comes before the snapshot behind a purchase, and done once its Machines exist, so that two loops
// cannot each spend the last of a limit. It fails while the outcome of an earlier write is unknown.
func (e Env) LockProvisioning(ctx context.Context) (done func(), err error) {
	e.ProvisioningLock.Lock()
	if err := e.catchUp(ctx); err != nil {
		e.ProvisioningLock.Unlock()
		return nil, err
	}
	return e.ProvisioningLock.Unlock, nil
}

// ReadPods asks the API server for a node's pods that have not finished. The cache may lack the latest to arrive.
func (e Env) ReadPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := e.Reader.List(ctx, &list, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}), nil
}

// Each acts on every item, whatever becomes of the others, and returns the soonest time that one is due again.
// An object that has gone meanwhile is no error.
func Each[T any](ctx context.Context, env Env, items []T, act func(context.Context, T) (time.Duration, error)) (time.Duration, error) {
	due, errs := make([]time.Duration, len(items)), make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(max(env.Workers, 1))
	for i, item := range items {
		group.Go(func() error {
			wait, err := act(ctx, item)
			due[i], errs[i] = wait, client.IgnoreNotFound(err)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return Soonest(due...), errors.Join(errs...)
}

// Do is Each for steps that need no later pass.
func Do[T any](ctx context.Context, env Env, items []T, act func(T) error) error {
	_, err := Each(ctx, env, items, func(_ context.Context, item T) (time.Duration, error) { return 0, act(item) })
	return err
}

// Soonest returns the shortest of the waits, where 0 means never.
func Soonest(waits ...time.Duration) time.Duration {
	var soonest time.Duration
	for _, wait := range waits {
		if wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return soonest
}

// Until returns the wait for a deadline. It is never 0, which would mean never.
func Until(deadline, now time.Time) time.Duration {
	return max(deadline.Sub(now), time.Millisecond)
}
