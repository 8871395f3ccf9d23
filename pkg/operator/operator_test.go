package operator

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

func TestAFailedPassIsCountedAndRequeued(t *testing.T) {
	registry, clock := prometheus.NewRegistry(), clocktesting.NewFakeClock(time.Now())
	failure := errors.New("broken")
	r := newRunner(loop.Env{State: state.NewCache(state.Options{}), Clock: clock, Metrics: metrics.NewRegistry(registry)},
		[]loop.Loop{{Name: "test", Pass: func(context.Context) (loop.Result, error) { return loop.Result{}, failure }}})
	run := r.reconciler(r.loops[0])
	first := lo.Must(run(t.Context(), reconcile.Request{}))
	clock.Step(first.RequeueAfter)
	failure = nil
	if second := lo.Must(run(t.Context(), reconcile.Request{})); first.IsZero() || !second.IsZero() {
		t.Errorf("the results are %+v and %+v, want one requeue", first, second)
	}
	counted := 0.0
	for _, family := range lo.Must(registry.Gather()) {
		if family.GetName() == "fleetwright_loop_errors_total" {
			counted = family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	if counted != 1 {
		t.Errorf("%v failures were counted, want 1", counted)
	}
}

func TestABadEditKeepsTheLastGoodSettings(t *testing.T) {
	live := newLiveSettings(settings.Default())
	for i, step := range []struct {
		timeout, other string
		want           time.Duration
	}{{"7m", "never", 7 * time.Minute}, {"8m", "never", 7 * time.Minute}, {"9m", "1m", 9 * time.Minute}} {
		err := live.load(&corev1.ConfigMap{Data: map[string]string{"launch-timeout": step.timeout, "shortage-ttl": step.other}}, i == 0)
		if got := live.get().LaunchTimeout; got != step.want || (err != nil) != (step.other == "never") {
			t.Errorf("after %+v the timeout is %s, and the error %v", step, got, err)
		}
	}
}

func TestAFailingProbeIsNotLogged(t *testing.T) {
	var written strings.Builder
	_, framework := newLog(&written, slog.LevelInfo)
	ctrllog.SetLogger(framework)
	probes := &healthz.Handler{Checks: map[string]healthz.Checker{"caches": func(*http.Request) error { return errors.New("not yet") }}}
	probes.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	ctrllog.Log.WithName("metrics").Info("Serving")
	if log := written.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "Serving") {
		t.Errorf("the log is:\n%s", log)
	}
}
