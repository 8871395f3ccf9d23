package apiserver

import (
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

func evict(s *store.Store, pod *corev1.Pod) error {
	if IsActive(pod) && pod.Status.Phase != corev1.PodPending {
		if err := takeFromBudget(s, pod); err != nil {
			return err
		}
	}
	if TrueCondition(pod, corev1.DisruptionTarget) == nil {
		pod = WithCondition(pod, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", LastTransitionTime: s.Now(),
		})
		s.Save(pod)
	}
	DeletePod(s, pod, nil)
	return nil
}

func takeFromBudget(s *store.Store, pod *corev1.Pod) error {
	budgets := lo.Filter(store.All[*policyv1.PodDisruptionBudget](s), func(b *policyv1.PodDisruptionBudget, _ int) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err == nil && b.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
	})
	if len(budgets) == 0 {
		return nil
	}
	if len(budgets) > 1 {
		return apierrors.NewInternalError(errors.New("the pod has more than one PodDisruptionBudget"))
	}
	budget := budgets[0]
	met := budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy && budget.Status.DesiredHealthy > 0
	if !IsHealthy(pod) && (met || lo.FromPtr(budget.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow) {
		return nil
	}
	if budget.Status.DisruptionsAllowed <= 0 {
		err := apierrors.NewTooManyRequests("it would violate the pod's disruption budget", 0)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
		return err
	}
	store.Edit(s, budget, func(b *policyv1.PodDisruptionBudget) { b.Status.DisruptionsAllowed-- })
	return nil
}
