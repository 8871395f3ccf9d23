package provisioning

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

const (
	// eventsPerPlan keeps thousands of refused pods from flooding the API server. Later plans tell the rest.
	eventsPerPlan = 250
	// repeatAfter is within the hour that the API server keeps an event.
	repeatAfter = 30 * time.Minute
)

// unschedulableReporter tells pods why no node is coming, once for each reason.
type unschedulableReporter struct {
	env   loop.Env
	sent  map[types.UID]sentEvent
	gauge *prometheus.GaugeVec
}

type sentEvent struct {
	reason string
	at     time.Time
}

func newUnschedulableReporter(env loop.Env) *unschedulableReporter {
	return &unschedulableReporter{env: env, gauge: env.Metrics.Gauge("unschedulable_pods", "Pods that the last plan had no place for.")}
}

func (r *unschedulableReporter) report(refused []scheduling.Unschedulable) {
	r.gauge.WithLabelValues().Set(float64(len(refused)))
	now, eventsLeft := r.env.Clock.Now(), eventsPerPlan
	current := make(map[types.UID]sentEvent, len(refused))
	for _, refusal := range refused {
		pod := refusal.Pod
		last := r.sent[pod.UID]
		if eventsLeft > 0 && (last.reason != refusal.Reason || now.Sub(last.at) > repeatAfter) {
			eventsLeft--
			last = sentEvent{reason: refusal.Reason, at: now}
			subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			r.env.Events.Event(subject, corev1.EventTypeWarning, "NotProvisioned", refusal.Reason)
		}
		current[pod.UID] = last
	}
	r.sent = current
}
