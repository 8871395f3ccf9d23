package disruption

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/metrics"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

type instruments struct {
	actions, nodes, pods, savings, relaunches *prometheus.CounterVec
	blocked, found                            *prometheus.GaugeVec
	duration                                  *prometheus.HistogramVec
}

func newInstruments(registry *metrics.Registry) *instruments {
	m := &instruments{
		actions: registry.Counter("disruption_actions_total",
			"Disruption actions, by reason and by outcome: started, completed (its nodes are being drained) or undone.", "reason", "outcome"),
		nodes: registry.Counter("disruption_nodes_total", "Nodes that disruption has taken away.", "provisioner", "reason"),
		pods:  registry.Counter("disruption_pods_total", "Pods that disruption has displaced, other than DaemonSets' pods.", "provisioner", "reason"),
		savings: registry.Counter("disruption_savings_dollars_per_hour_total",
			"Sum of the hourly savings of completed consolidations, at the prices of what really launched.", "reason"),
		relaunches: registry.Counter("disruption_relaunches_total", "Machines launched for pods that a consolidation left without room."),
		blocked: registry.Gauge("disruption_blocked_nodes",
			"Nodes that something keeps from disruption, by their verdict, such as PodDisruptionBudget or ProtectedPod.", "provisioner", "verdict"),
		found: registry.Gauge("disruption_found_savings_dollars_per_hour",
			"Hourly saving of the last decision's actions. In a dry run, this is what is being missed."),
		duration: registry.Histogram("disruption_decision_duration_seconds", "Time that one disruption decision took.",
			prometheus.ExponentialBuckets(0.001, 3, 10)),
	}
	// A counter must be seen at 0 for its first increase to show in a rate.
	m.relaunches.WithLabelValues()
	for _, reason := range []v1alpha1.DisruptionReason{
		v1alpha1.ReasonEmpty, v1alpha1.ReasonUnderutilized, v1alpha1.ReasonDrifted, v1alpha1.ReasonExpired, v1alpha1.ReasonUnhealthy,
	} {
		for _, outcome := range []string{"started", "completed", "undone"} {
			m.actions.WithLabelValues(string(reason), outcome)
		}
		if reason.SavesMoney() {
			m.savings.WithLabelValues(string(reason))
		}
	}
	return m
}

func (m *instruments) observe(decision *disruption.Decision, took time.Duration) {
	m.duration.WithLabelValues().Observe(took.Seconds())
	m.found.WithLabelValues().Set(lo.SumBy(decision.Actions, func(action *disruption.Action) float64 { return action.Saving }))
	m.blocked.Reset()
	for _, verdict := range decision.Verdicts {
		if verdict.Code.Blocks() {
			m.blocked.WithLabelValues(verdict.Node.Supplier, string(verdict.Code)).Inc()
		}
	}
}

func (m *instruments) carriedOut(a *action) {
	reason := string(a.Reason)
	m.actions.WithLabelValues(reason, "completed").Inc()
	for _, node := range a.chosen {
		m.nodes.WithLabelValues(node.Supplier, reason).Inc()
		m.pods.WithLabelValues(node.Supplier, reason).Add(float64(lo.CountBy(node.Pods, (*cluster.Pod).Moves)))
	}
	if a.Reason.SavesMoney() {
		price := func(node *cluster.Node) float64 { return node.Price }
		m.savings.WithLabelValues(reason).Add(max(lo.SumBy(a.chosen, price)-lo.SumBy(a.replacements, price), 0))
	}
}
