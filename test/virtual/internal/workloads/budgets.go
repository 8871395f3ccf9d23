package workloads

import (
	"cmp"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	pods     map[string]*corev1.Pod
}

func (b *budget) selects(pod *corev1.Pod) bool {
	return pod != nil && b.selector.Matches(labels.Set(pod.Labels)) && pod.Namespace == b.Namespace
}

// budgetChanged takes a budget's selector to be fixed.
func (m *Manager) budgetChanged(object *policyv1.PodDisruptionBudget) {
	m.budgetQueue.Add(object.Name)
	if b := m.budgets[object.Name]; b != nil {
		b.PodDisruptionBudget = object
		return
	}
	b := &budget{object, selectorOf(object.Spec.Selector), map[string]*corev1.Pod{}}
	m.budgets[object.Name] = b
	for _, pod := range store.All[*corev1.Pod](m.store) {
		if b.selects(pod) {
			b.pods[pod.Name] = pod
		}
	}
}

func (m *Manager) updateMembers(before, after *corev1.Pod) {
	name := cmp.Or(after, before).Name
	for _, b := range m.budgets {
		switch {
		case b.selects(after):
			b.pods[name] = after
		case b.pods[name] != nil:
			delete(b.pods, name)
		default:
			continue
		}
		m.budgetQueue.Add(b.Name)
	}
}

func (m *Manager) syncBudget(b *budget) {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: b.Generation}
	for _, pod := range b.pods {
		if apiserver.IsHealthy(pod) {
			status.CurrentHealthy++
		}
	}
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case most != nil:
		status.ExpectedPods = m.expectedPods(b)
		status.DesiredHealthy = max(status.ExpectedPods-scaled(most, status.ExpectedPods, true), 0)
	case least != nil && least.Type == intstr.Int:
		status.ExpectedPods, status.DesiredHealthy = int32(len(b.pods)), least.IntVal
	case least != nil:
		status.ExpectedPods = m.expectedPods(b)
		status.DesiredHealthy = scaled(least, status.ExpectedPods, true)
	}
	if status.ExpectedPods > 0 {
		status.DisruptionsAllowed = max(status.CurrentHealthy-status.DesiredHealthy, 0)
	}
	if !reflect.DeepEqual(status, b.Status) {
		store.Edit(m.store, b.PodDisruptionBudget, func(changed *policyv1.PodDisruptionBudget) { changed.Status = status })
	}
}

// expectedPods adds up the replicas of the Deployments whose pods a budget selects.
func (m *Manager) expectedPods(b *budget) (pods int32) {
	owners, deployments := sets.Set[string]{}, sets.Set[*deployment]{}
	for _, pod := range b.pods {
		owners.Insert(controllerOf(pod).Name)
	}
	for name := range owners {
		if set := store.Named[*appsv1.ReplicaSet](m.store, name); set != nil {
			deployments.Insert(m.deployments[controllerOf(set).Name])
		}
	}
	for d := range deployments {
		pods += d.replicas
	}
	return pods
}
