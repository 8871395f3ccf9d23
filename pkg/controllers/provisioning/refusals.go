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

// refusals tells pods why no node is coming, once for each reason.
type refusals struct {
	env   loop.Env
	told  map[types.UID]told
	gauge *prometheus.GaugeVec
}

type told struct {
	reason string
	at     time.Time
}

func newRefusals(env loop.Env) *refusals {
	return &refusals{env: env, gauge: env.Metrics.Gauge("unschedulable_pods", "Pods that the last plan had no place for.")}
}

func (r *refusals) report(refused []scheduling.Unschedulable) {
	r.gauge.WithLabelValues().Set(float64(len(refused)))
	now, budget := r.env.Clock.Now(), eventsPerPlan
	current := make(map[types.UID]told, len(refused))
	for _, refusal := range refused {
		pod := refusal.Pod
		last := r.told[pod.UID]
		if budget > 0 && (last.reason != refusal.Reason || now.Sub(last.at) > repeatAfter) {
			budget--
			last = told{reason: refusal.Reason, at: now}
			subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			r.env.Events.Event(subject, corev1.EventTypeWarning, "NotProvisioned", refusal.Reason)
		}
		current[pod.UID] = last
	}
	r.told = current
}
