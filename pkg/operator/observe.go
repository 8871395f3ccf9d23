package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleetwright/fleetwright/pkg/controllers/observe"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// runObserver runs the one loop of --observe-only. It has no client that writes, its events go nowhere, and it never connects to AWS.
func runObserver(ctx context.Context, m manager.Manager, options *options, live *liveSettings, env loop.Env) error {
	env.Events = record.NewBroadcaster(record.WithContext(ctx)).NewRecorder(m.GetScheme(), corev1.EventSource{Component: name})
	observed, err := newObservedCluster(m, env.Log)
	if err != nil {
		return err
	}
	runner := newRunner(env, []loop.Loop{observe.New(env, observed, options.ObserveInterval)})
	if err := errors.Join(runner.watchSettings(ctx, m, live), runner.register(m), readyOnce(m, observed.synced.Load)); err != nil {
		return err
	}
	return m.Start(ctx)
}

// readOnly refuses every request that could change the cluster, so that an observer is harmless whatever its rights.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("--observe-only forbids %s %s", request.Method, request.URL.Path)
	}
	return r.next.RoundTrip(request)
}
