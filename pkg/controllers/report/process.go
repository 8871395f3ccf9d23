// Package report turns the state of the cluster and of this process into metrics.
package report

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/internal/version"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// Process holds the metrics that every replica reports, whether or not it leads.
type Process struct {
	clock         clock.PassiveClock
	failedPasses  *prometheus.CounterVec
	passSeconds   *prometheus.HistogramVec
	settingsValid prometheus.Gauge
	podStartup    prometheus.Observer
}

// NewProcess registers the process's metrics.
func NewProcess(env loop.Env) *Process {
	env.Metrics.Gauge("build_info", "Always 1, with the controller's version.", "version").WithLabelValues(version.String()).Set(1)
	p := &Process{
		clock:        env.Clock,
		failedPasses: env.Metrics.Counter("loop_errors_total", "Passes of a control loop that ended in an error.", "loop"),
		passSeconds: env.Metrics.Histogram("loop_pass_duration_seconds", "Time that one pass of a control loop took, with its waits.",
			prometheus.ExponentialBuckets(0.001, 10, 6), "loop"),
		settingsValid: env.Metrics.Gauge("settings_valid", "1, or 0 while the settings ConfigMap has an error.").WithLabelValues(),
		podStartup: env.Metrics.Histogram("pod_startup_duration_seconds",
			"Time from a pod's creation until it ran. Every replica sees every pod.",
			[]float64{1, 5, 15, 30, 45, 60, 90, 120, 180, 300, 600, 1800}).WithLabelValues(),
	}
	p.settingsValid.Set(1)
	return p
}

// PassFailed counts a pass that ended in an error.
func (p *Process) PassFailed(loopName string) { p.failedPasses.WithLabelValues(loopName).Inc() }

// PassTook records the length of a pass.
func (p *Process) PassTook(loopName string, took time.Duration) {
	p.passSeconds.WithLabelValues(loopName).Observe(took.Seconds())
}

// SettingsLoaded records how reading the settings went.
func (p *Process) SettingsLoaded(err error) {
	if err != nil {
		p.settingsValid.Set(0)
		return
	}
	p.settingsValid.Set(1)
}

// PodChanged records how long a pod took, if this is the change in which it started to run.
func (p *Process) PodChanged(before, after *corev1.Pod) {
	if before.Status.Phase == corev1.PodPending && after.Status.Phase == corev1.PodRunning {
		p.podStartup.Observe(p.clock.Since(after.CreationTimestamp.Time).Seconds())
	}
}
