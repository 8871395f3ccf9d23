package workloads

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
	"github.com/fleetwright/fleetwright/test/virtual/internal/scheduler"
)

// daemonTolerations are those that the DaemonSet controller adds to each pod.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodePIDPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

type daemonKey struct{ set, node string }

// syncDaemons gives a node a pod of each DaemonSet that matches it, and deletes the pods of a node that has gone.
func (m *Manager) syncDaemons(nodeName string) {
	node := store.Named[*corev1.Node](m.store, nodeName)
	for _, set := range store.All[*appsv1.DaemonSet](m.store) {
		key := daemonKey{set.Name, nodeName}
		pod := m.owned[set.UID][m.daemonPods[key]]
		switch {
		case node == nil:
			if pod != nil {
				m.store.DeleteWithin(pod, 0)
			}
			delete(m.daemonPods, key)
		case pod == nil && belongsOn(set, node):
			pod = m.daemonPod(set, nodeName)
			m.daemonPods[key] = pod.Name
			apiserver.CreatePod(m.store, pod)
		}
	}
}

func belongsOn(set *appsv1.DaemonSet, node *corev1.Node) bool {
	spec := set.Spec.Template.Spec
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}).Match(node) // A term that is not valid matches nothing.
	return matches && scheduler.Tolerates(slices.Concat(spec.Tolerations, daemonTolerations), node)
}

func (m *Manager) daemonPod(set *appsv1.DaemonSet, node string) *corev1.Pod {
	pod := m.newPod(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"), &set.Spec.Template)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, daemonTolerations...)
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	return pod
}
