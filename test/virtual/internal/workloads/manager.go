// Package workloads models the controllers of kube-controller-manager 1.34 that make and delete pods, and the one that
// keeps the status of PodDisruptionBudgets. Each has a file. They write no other status, and ignore minReadySeconds.
package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
	"github.com/fleetwright/fleetwright/test/virtual/internal/work"
)

// Manager runs the controllers on a store. They take no time.
type Manager struct {
	store  *store.Store
	random *rand.Rand

	// owned holds pods by their controller and name. Those that have no controller are under the empty UID.
	owned       map[types.UID]map[string]*corev1.Pod
	deployments map[string]*deployment
	jobs        map[string]*job
	budgets     map[string]*budget
	// daemonPods names the last pod that each DaemonSet made for each node.
	daemonPods map[daemonKey]string

	deploymentQueue, replicaSetQueue, jobQueue, nodeQueue, budgetQueue work.Queue
}

// New returns a Manager that draws the names and UIDs of pods at random.
func New(s *store.Store, random *rand.Rand) *Manager {
	return &Manager{
		store: s, random: random, owned: map[types.UID]map[string]*corev1.Pod{},
		deployments: map[string]*deployment{}, jobs: map[string]*job{}, budgets: map[string]*budget{}, daemonPods: map[daemonKey]string{},
	}
}

// Changed must be told of every write.
func (m *Manager) Changed(before, after client.Object) {
	switch object := cmp.Or(after, before).(type) {
	case *corev1.Pod:
		old, _ := before.(*corev1.Pod)
		current, _ := after.(*corev1.Pod)
		m.podChanged(old, current)
	case *appsv1.Deployment:
		m.deploymentChanged(object)
	case *appsv1.ReplicaSet:
		m.replicaSetQueue.Add(object.Name)
	case *batchv1.Job:
		m.jobQueue.Add(object.Name)
	case *policyv1.PodDisruptionBudget:
		m.budgetChanged(object)
	case *corev1.Node:
		m.nodeQueue.Add(object.Name)
	case *appsv1.DaemonSet:
		for _, node := range store.All[*corev1.Node](m.store) {
			m.nodeQueue.Add(node.Name)
		}
	}
}

func (m *Manager) podChanged(before, after *corev1.Pod) {
	if before != nil {
		delete(m.owned[controllerOf(before).UID], before.Name)
	}
	if after != nil {
		owner := controllerOf(after).UID
		if m.owned[owner] == nil {
			m.owned[owner] = map[string]*corev1.Pod{}
		}
		m.owned[owner][after.Name] = after
	}
	if before != nil && len(m.owned[controllerOf(before).UID]) == 0 {
		delete(m.owned, controllerOf(before).UID)
	}
	if before != nil && after != nil && countsAlike(before, after) {
		return
	}
	for _, pod := range []*corev1.Pod{before, after} {
		if pod != nil {
			m.wakeController(pod)
		}
	}
	m.updateMembers(before, after)
}

// countsAlike reports whether no controller can tell two versions of a pod apart.
func countsAlike(a, b *corev1.Pod) bool {
	return apiserver.IsActive(a) == apiserver.IsActive(b) && apiserver.IsHealthy(a) == apiserver.IsHealthy(b) &&
		controllerOf(a).UID == controllerOf(b).UID && maps.Equal(a.Labels, b.Labels)
}

func (m *Manager) wakeController(pod *corev1.Pod) {
	switch owner := controllerOf(pod); owner.Kind {
	case "ReplicaSet":
		m.replicaSetQueue.Add(owner.Name)
	case "Job":
		m.jobQueue.Add(owner.Name)
	case "DaemonSet":
		m.nodeQueue.Add(pod.Spec.NodeName)
	case "":
		for _, set := range store.All[*appsv1.ReplicaSet](m.store) {
			if selects(set, pod) {
				m.replicaSetQueue.Add(set.Name)
			}
		}
	}
}

// Sync runs each controller once over what has changed or come due.
func (m *Manager) Sync(now time.Time) {
	for _, name := range m.deploymentQueue.Take(now) {
		m.syncDeployment(m.deployments[name])
	}
	for _, name := range m.replicaSetQueue.Take(now) {
		m.syncReplicaSet(name, now)
	}
	for _, name := range m.jobQueue.Take(now) {
		m.syncJob(name, now)
	}
	for _, name := range m.nodeQueue.Take(now) {
		m.syncDaemons(name)
	}
	for _, name := range m.budgetQueue.Take(now) {
		m.syncBudget(m.budgets[name])
	}
}

// Idle reports whether Sync has nothing to do at once.
func (m *Manager) Idle() bool { return m.deploymentQueue.Empty() }

// Next returns when there is more to do though nothing changes, or the limit if that is sooner.
func (m *Manager) Next(limit time.Time) time.Time { return m.jobQueue.Next(limit) }

func controllerOf(object metav1.Object) metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return *owner
	}
	return metav1.OwnerReference{}
}

// podsOf returns an owner's pods, sorted by name.
func (m *Manager) podsOf(owner types.UID) []*corev1.Pod {
	return slices.SortedFunc(maps.Values(m.owned[owner]), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// newPod returns a pod that has not been created yet.
func (m *Manager) newPod(owner client.Object, kind schema.GroupVersionKind, template *corev1.PodTemplateSpec) *corev1.Pod {
	own := template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: own.ObjectMeta, Spec: own.Spec}
	pod.Namespace, pod.GenerateName = owner.GetNamespace(), owner.GetName()+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
	for pod.Name == "" || m.store.Current(pod) != nil {
		pod.UID = types.UID(fmt.Sprintf("%016x", m.random.Uint64()))
		pod.Name = pod.GenerateName + utilrand.SafeEncodeString(string(pod.UID[:5]))
	}
	return pod
}
