package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// move is consolidation's work on one workload, from its first eviction until all replicas are Ready on nodes that stay.
type move struct {
	// decided is the earliest moment that the decision may have been based on.
	decided time.Time
	before  spread
}

// spread counts a workload's pods by node and by zone.
type spread struct{ nodes, zones map[string]int }

func (w *world) spreadOf(pods []*corev1.Pod) spread {
	s := spread{map[string]int{}, map[string]int{}}
	for _, pod := range pods {
		if node := store.Named[*corev1.Node](w.store, pod.Spec.NodeName); node != nil {
			s.nodes[node.Name]++
			s.zones[node.Labels[corev1.LabelTopologyZone]]++
		}
	}
	return s
}

func (s spread) mostOnANode() int { return lo.Max(lo.Values(s.nodes)) }

func (s spread) zoneSkew() int {
	counts := lo.Map(zones, func(zone string, _ int) int { return s.zones[zone] })
	return lo.Max(counts) - lo.Min(counts)
}

// beginMove leaves out a workload that is short of pods for another reason, since those may land anywhere.
func (w *world) beginMove(load *workload, from *v1alpha1.Machine) {
	pods := w.podsOf(load)
	placed := lo.EveryBy(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if load.history.move == nil && load.kind != job && load.replicas > 1 && len(pods) == load.replicas && placed {
		load.history.move = &move{decided: from.Status.Disruption.Since.Add(-maxCacheLag), before: w.spreadOf(pods)}
	}
}

// checkMove judges a move that has ended, unless a fault or a user came in between.
func (w *world) checkMove(load *workload) {
	if load.history.move == nil {
		return
	}
	if w.audit.disturbedUntil.After(load.history.move.decided) {
		load.history.move = nil
		return
	}
	pods := w.podsOf(load)
	moving := func(pod *corev1.Pod) bool {
		m := w.machineOn(pod.Spec.NodeName)
		return !isHealthy(pod) || m == nil || m.DeletionTimestamp != nil || m.Status.Disruption != nil
	}
	if len(pods) != load.replicas || slices.ContainsFunc(pods, moving) {
		return
	}
	w.count(staysSpread)
	before, after := load.history.move.before, w.spreadOf(pods)
	load.history.move = nil
	switch third := (load.replicas + 2) / 3; {
	case len(after.nodes) < min(len(before.nodes), 2), len(after.zones) < min(len(before.zones), 2),
		load.rule == softZones && after.zoneSkew() > max(before.zoneSkew(), 1),
		(load.rule == softHostnames || load.rule == softApart) && after.mostOnANode() > max(before.mostOnANode(), third):
		w.fail(staysSpread, "%s (%s) went from %v to %v", load.name, load.rule, before, after)
	}
}
