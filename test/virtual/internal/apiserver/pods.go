package apiserver

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// CreatePod saves a pod with what defaulting and admission add to it. It modifies the pod.
func CreatePod(s *store.Store, pod *corev1.Pod) {
	spec := &pod.Spec
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.Priority = cmp.Or(spec.Priority, new(int32(0)))
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == key || t.Key == "" }) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	mergeLabelKeys(pod)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	s.Save(pod)
}

// mergeLabelKeys writes matchLabelKeys into the selectors that they narrow.
func mergeLabelKeys(pod *corev1.Pod) {
	narrow := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		narrow(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
	affinity := lo.FromPtr(pod.Spec.Affinity)
	near, far := lo.FromPtr(affinity.PodAffinity), lo.FromPtr(affinity.PodAntiAffinity)
	terms := slices.Concat(near.RequiredDuringSchedulingIgnoredDuringExecution, far.RequiredDuringSchedulingIgnoredDuringExecution)
	preferred := slices.Concat(near.PreferredDuringSchedulingIgnoredDuringExecution, far.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range preferred {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	for _, term := range terms {
		narrow(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		narrow(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

// Bind gives a pod its node, and the binding's annotations.
func Bind(s *store.Store, pod *corev1.Pod, node string, annotations map[string]string) error {
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return store.Conflict(pod)
	}
	bound := WithCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: s.Now()})
	bound.Spec.NodeName = node
	if len(annotations) > 0 {
		bound.Annotations = lo.Assign(pod.Annotations, annotations)
	}
	s.Save(bound)
	return nil
}

// WithCondition returns a shallow copy of a pod that has a condition.
func WithCondition(pod *corev1.Pod, condition corev1.PodCondition) *corev1.Pod {
	changed := *pod
	others := slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	changed.Status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
	return &changed
}

// DeletePod deletes a pod within its own grace period, unless another is given. One that does not run goes at once.
func DeletePod(s *store.Store, pod *corev1.Pod, grace *int64) {
	seconds := *cmp.Or(grace, pod.Spec.TerminationGracePeriodSeconds)
	if pod.Spec.NodeName == "" || kubelet.Finished(pod) {
		seconds = 0
	}
	if pod.DeletionGracePeriodSeconds == nil || seconds < *pod.DeletionGracePeriodSeconds {
		s.DeleteWithin(pod, seconds)
	}
}

// IsActive reports whether a pod is neither terminating nor finished.
func IsActive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !kubelet.Finished(pod) }

// IsHealthy reports whether a pod is Ready and not terminating.
func IsHealthy(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && TrueCondition(pod, corev1.PodReady) != nil
}

// TrueCondition returns a pod's condition if it is True, and otherwise nil.
func TrueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind && c.Status == corev1.ConditionTrue {
			return c
		}
	}
	return nil
}
