package campaign

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

func (w *world) bind(pod *corev1.Pod, node string) *corev1.Pod {
	return edit(w.store, pod, func(p *corev1.Pod) { p.Spec.NodeName, p.Status.Conditions = node, nil })
}

// seat is a node as the scheduler sees it.
type seat struct {
	*corev1.Node
	pods        []*corev1.Pod
	cpu, memory int64
}

func (s *seat) add(pod *corev1.Pod) {
	requests := pod.Spec.Containers[0].Resources.Requests
	s.pods, s.cpu, s.memory = append(s.pods, pod), s.cpu-requests.Cpu().MilliValue(), s.memory-requests.Memory().Value()
}

// schedule is the DaemonSet controller, and a kube-scheduler for the rules that the workloads use.
func (w *world) schedule() {
	byNode := lo.GroupBy(all[*corev1.Pod](w.store), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	seats := lo.Map(all[*corev1.Node](w.store), func(node *corev1.Node, _ int) *seat {
		s := &seat{Node: node, cpu: node.Status.Allocatable.Cpu().MilliValue(), memory: node.Status.Allocatable.Memory().Value()}
		for _, pod := range byNode[node.Name] {
			if !kubelet.Finished(pod) {
				s.add(pod)
			}
		}
		if w.daemon != nil && !slices.ContainsFunc(s.pods, isDaemon) && s.fits(w.daemon) {
			pod := w.newPod(w.daemon)
			pod.Spec.NodeName = node.Name
			w.store.save(pod)
			s.add(pod)
		}
		return s
	})
	full := map[string]bool{}
	for _, pod := range byNode[""] {
		var best *seat
		zone := w.zoneOf(claimOf(pod))
		if !full[app(pod)+zone] {
			open := lo.Filter(seats, func(s *seat, _ int) bool {
				return !s.Spec.Unschedulable && s.fits(pod) && spreads(pod, s, seats) && (zone == "" || zone == s.Labels[corev1.LabelTopologyZone])
			})
			best = w.bestSeat(pod, open, seats)
		}
		if full[app(pod)+zone] = best == nil; best != nil {
			w.provision(pod, best.Node)
			best.add(w.bind(pod, best.Name))
		} else if len(pod.Status.Conditions) == 0 {
			edit(w.store, pod, func(p *corev1.Pod) {
				p.Status.Conditions = []corev1.PodCondition{{
					Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: w.store.now(),
				}}
			})
		}
	}
}

// bestSeat scores the nodes that could take a pod, by their free CPU and by how few of its workload's pods they and their
// zones have. As in kube-scheduler, spreading is only one score among others, for which chance stands here.
func (w *world) bestSeat(pod *corev1.Pod, open, seats []*seat) *seat {
	inZone := podsByZone(pod, seats)
	crowding := lo.Map(open, func(s *seat, _ int) int { return s.replicasOf(pod) + inZone[s.Labels[corev1.LabelTopologyZone]] })
	var best *seat
	highest := -1
	for i, s := range open {
		score := int(100*s.cpu/s.Status.Allocatable.Cpu().MilliValue()) + 200*(1+lo.Min(crowding))/(1+crowding[i]) + w.random.IntN(150)
		if score > highest {
			best, highest = s, score
		}
	}
	return best
}

func (s *seat) replicasOf(pod *corev1.Pod) int {
	return lo.CountBy(s.pods, func(other *corev1.Pod) bool { return app(other) == app(pod) && other.DeletionTimestamp == nil })
}

func podsByZone(pod *corev1.Pod, seats []*seat) map[string]int {
	counts := map[string]int{}
	for _, s := range seats {
		if zone := s.Labels[corev1.LabelTopologyZone]; zone != "" && s.selected(pod) {
			counts[zone] += s.replicasOf(pod)
		}
	}
	return counts
}

func (s *seat) selected(pod *corev1.Pod) bool {
	return labels.ValidatedSetSelector(pod.Spec.NodeSelector).Matches(labels.Set(s.Labels))
}

func (s *seat) fits(pod *corev1.Pod) bool {
	requests := pod.Spec.Containers[0].Resources.Requests
	tolerated := func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" || t.Key == taint.Key })
	}
	return requests.Cpu().MilliValue() <= s.cpu && requests.Memory().Value() <= s.memory && int64(len(s.pods)) < s.Status.Allocatable.Pods().Value() &&
		!clashes(pod, s.pods) && s.selected(pod) && lo.EveryBy(s.Spec.Taints, tolerated) && (isDaemon(pod) || kubelet.Ready(s.Node))
}

func clashes(pod *corev1.Pod, others []*corev1.Pod) bool {
	apart := pod.Spec.Affinity != nil && len(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	return apart && slices.ContainsFunc(others, func(other *corev1.Pod) bool { return app(other) == app(pod) })
}

// spreads reports whether a pod with a required zone spread would keep its skew within 1.
func spreads(pod *corev1.Pod, target *seat, seats []*seat) bool {
	if lo.FirstOrEmpty(pod.Spec.TopologySpreadConstraints).WhenUnsatisfiable != corev1.DoNotSchedule {
		return true
	}
	counts := podsByZone(pod, seats)
	return counts[target.Labels[corev1.LabelTopologyZone]] == lo.Min(lo.Values(counts))
}
